// Directives of single-dash flags, as Grid Engine, PBS and LSF have them.
import { invalidOption } from "../common/errors.js";
import type { DirectiveSetting } from "./system.js";

export interface FlagRules {
  /** Whether a flag is one letter, which its value may touch: `-lmem=1gb`. */
  areLetters?: boolean;
  /** For the flags that say several things, how to split a value into parts that each start with their name. */
  parts: Record<string, (value: string) => string[]>;
}

/** Each part of `-l a=1,b=2` is a setting of its own, so that one can be replaced and the others stay. */
export function readFlags(directive: string, { areLetters, parts }: FlagRules): DirectiveSetting[] {
  const flags: { option: string; words: string[] }[] = [];
  for (const [word] of directive.matchAll(/(?:"[^"]*"|'[^']*'|[^\s"'])+|["']/g)) {
    if (word.startsWith("#")) break;
    if (word === '"' || word === "'") throw new Error(`Close the ${word} quote.`);
    const text = word.replaceAll(/"([^"]*)"|'([^']*)'/g, "$1$2");
    if (/^-[a-z]/i.test(word)) {
      const end = areLetters ? 2 : text.length;
      flags.push({ option: text.slice(1, end), words: end < text.length ? [text.slice(end)] : [] });
    } else if (flags.length > 0) flags.at(-1)!.words.push(text);
    else throw new Error('Start with the option and its one dash, as in "-q long" or "-l walltime".');
  }
  return flags.flatMap(({ option, words }): DirectiveSetting[] => {
    if (words.length === 0) return [{ option }];
    const value = words.join(" ");
    if (!Object.hasOwn(parts, option)) return [{ option, value }];
    return parts[option]!(value).map((part) => ({ option: `${option} ${/^[\w.-]*/.exec(part)![0]}`, value: part }));
  });
}

/** Splits at the commas that are outside quotes. */
export function splitList(list: string): string[] {
  return (list.match(/(?:"[^"]*"|'[^']*'|[^,])+/g) ?? []).map((part) => part.trim());
}

/** A value that these systems read back unchanged. They share no way to escape a quote, so `unsafe` is refused. */
export function quoteFlag(option: string, value: string, unsafe: RegExp): string {
  const character = unsafe.exec(value)?.[0];
  if (character !== undefined) {
    throw invalidOption(option, value, `This batch system cannot take \`${character}\` there. Leave it out.`);
  }
  return /^[\w@%+=:,./$-]+$/.test(value) ? value : `"${value}"`;
}
