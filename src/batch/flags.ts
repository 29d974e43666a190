// Directives of single-dash flags, as Grid Engine, PBS and LSF have them.
import { invalidOption } from "../common/errors.js";
import type { DirectiveSetting } from "./system.js";

export interface FlagRules {
  /** Whether a flag is one letter, so that its value may follow without a space: `-lmem=1gb`. */
  areLetters?: boolean;
  /** For the flags that say several things, how to split a value into parts that each start with their name. */
  parts: Record<string, (value: string) => string[]>;
}

interface Flag {
  /** Without its dash. */
  name: string;
  /** The words of its value, without their quotes. */
  words: string[];
  /** The flag and its value as they were written. */
  text: string;
}

const NEEDS_NO_QUOTES = /^[\w@%+=:,./$-]+$/;
/** A run of quoted and unquoted text, or else a quote that is never closed. */
const WORD = /(?:"[^"]*"|'[^']*'|[^\s"'])+|["']/g;

/** Each part of `-l a=1,b=2` is a setting of its own, so that one can be replaced and the others stay. */
export function readFlags(directive: string, rules: FlagRules): DirectiveSetting[] {
  return scanFlags(directive, rules).flatMap((flag): DirectiveSetting[] => {
    const parts = partsOf(flag, rules);
    if (parts) return parts.map((part) => ({ option: `${flag.name} ${/^[\w.-]*/.exec(part)![0]}`, value: part }));
    return flag.words.length > 0 ? [{ option: flag.name, value: flag.words.join(" ") }] : [{ option: flag.name }];
  });
}

/** One directive for each setting that `readFlags` finds in this one. */
export function splitFlags(directive: string, rules: FlagRules): string[] {
  return scanFlags(directive, rules).flatMap(
    (flag) => partsOf(flag, rules)?.map((part) => `-${flag.name} ${requote(part)}`) ?? [flag.text],
  );
}

function scanFlags(directive: string, { areLetters }: FlagRules): Flag[] {
  const flags: Flag[] = [];
  for (const [word] of directive.matchAll(WORD)) {
    if (word.startsWith("#")) break;
    if (word === '"' || word === "'") throw new Error(`Close the ${word} quote.`);
    const unquoted = word.replaceAll(/"([^"]*)"|'([^']*)'/g, "$1$2");
    const current = flags.at(-1);
    if (/^-[a-z]/i.test(word)) {
      const nameEnd = areLetters ? 2 : unquoted.length;
      const attached = unquoted.slice(nameEnd);
      flags.push({ name: unquoted.slice(1, nameEnd), words: attached ? [attached] : [], text: word });
    } else if (current) {
      current.words.push(unquoted);
      current.text += ` ${word}`;
    } else {
      throw new Error('Start with the option and its one dash, as in "-q long" or "-l walltime".');
    }
  }
  return flags;
}

/** Nothing if the flag has no value, or is not one that says several things. */
function partsOf({ name, words }: Flag, { parts }: FlagRules): string[] | undefined {
  return words.length > 0 && Object.hasOwn(parts, name) ? parts[name]!(words.join(" ")) : undefined;
}

function requote(value: string): string {
  if (NEEDS_NO_QUOTES.test(value)) return value;
  return value.includes('"') ? `'${value}'` : `"${value}"`;
}

/** Splits at the commas that are outside quotes. */
export function splitList(list: string): string[] {
  return (list.match(/(?:"[^"]*"|'[^']*'|[^,])+/g) ?? []).map((part) => part.trim());
}

/** A comma-separated list less the parts that match `unwanted`. Nothing if none is left. */
export function withoutParts(list: string, unwanted: RegExp): string | undefined {
  const others = splitList(list).filter((part) => !unwanted.test(part));
  return others.join() || undefined;
}

/** Quotes a value so that it is read back unchanged. These systems cannot escape a quote, so `unsafe` is refused. */
export function quoteFlag(option: string, value: string, unsafe: RegExp): string {
  const character = unsafe.exec(value)?.[0];
  if (character !== undefined) {
    throw invalidOption(option, value, `This batch system cannot take \`${character}\` there. Leave it out.`);
  }
  return NEEDS_NO_QUOTES.test(value) ? value : `"${value}"`;
}
