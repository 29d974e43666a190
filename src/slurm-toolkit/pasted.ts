// Undoes what a word processor or a web page does to a directive, where there is only one way to read it.
import { optionName, readOptions, SBATCH_OPTIONS } from "./sbatch-options.js";
import type { Word } from "./words.js";

const DASH = /[\u2010-\u2015\u2212\uFE63\uFF0D]/g;
const LEADING_DASHES = /^[-\u2010-\u2015\u2212\uFE63\uFF0D]+/;
/** The options whose values are numbers and dashes, so that a dash in one can only be a hyphen. */
const TAKES_RANGES = new Set(["array", "nodes", "time", "time-min"]);

// Escapes, plain quotes and comments are matched first, so that what they hold is left alone.
const LEFT_ALONE = String.raw`\\.|"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?|#.*`;
const CURLY_PAIR = String.raw`(?<=[\s=]|-\w)(?:[“„”][^"“„”]*[”“]|[‘‚][^'‘‚]*?’)(?=\s|$)`;
const ODD_BLANK = String.raw`[\u00A0\u2000-\u200B\u202F\u3000]`;
const PASTED = new RegExp(`${LEFT_ALONE}|(${CURLY_PAIR})|(${ODD_BLANK})`, "gs");

/** Told of each kind of character that was repaired. */
type OnRepair = (found: string) => void;

/** The directive with plain quotes and blanks. Its length stays the same, so positions in it still hold. */
export function plainQuotesAndBlanks(directive: string, report: OnRepair): string {
  return directive.replace(PASTED, (match, pair?: string, blank?: string) => {
    if (blank) {
      report("a non-breaking or invisible space");
      return " ";
    }
    if (!pair) return match;
    report("curly quotes");
    const quote = pair.endsWith("’") ? "'" : '"';
    return quote + pair.slice(1, -1) + quote;
  });
}

/** The word with plain hyphens in its option's name, and in a value that is made of numbers. */
export function plainDashes({ text }: Word, previous: string, report: OnRepair): string {
  if (text.search(DASH) < 0) return text;
  const isValue = readOptions([previous]).problems[0]?.kind === "missing-value";
  const word = isValue ? text : plainOption(text);
  const option = optionName(isValue ? previous : word);
  const repaired = option !== undefined && TAKES_RANGES.has(option) ? word.replace(DASH, "-") : word;
  if (repaired !== text) report("a typographic dash");
  return repaired;
}

/** Repairs the dashes before an option. One long dash may stand for one hyphen or for two, so the name must decide. */
function plainOption(word: string): string {
  const dashes = LEADING_DASHES.exec(word)?.[0];
  if (!dashes || dashes === "-") return word;
  const rest = word.slice(dashes.length);
  const written = rest.split("=", 1)[0] ?? "";
  const name = written.replace(DASH, "-");
  const long = `--${name}${rest.slice(written.length)}`;
  if (dashes.length > 1 || SBATCH_OPTIONS.some((option) => option.name === name)) return long;

  const canBeShort = optionName(`-${name}`) !== undefined;
  if (!canBeShort) return long;
  const hasEquals = written !== rest;
  const canBeAbbreviation = name.length > 1 && optionName(long) !== undefined;
  // Without `=`, "–par" could be `-p ar` or `--partition`. It is left as it is, and is then reported as a stray word.
  if (canBeAbbreviation) return hasEquals ? long : word;
  // A word before `=` is more likely a plugin's long option than a short option with its value attached.
  const looksLong = hasEquals && /^[a-z]{3}/.test(name);
  return looksLong ? long : `-${rest}`;
}
