// Undoes what a word processor or a web page does to a directive, where there is only one way to read it.
import { optionName, readOptions, SBATCH_OPTIONS } from "./sbatch-options.js";
import type { Word } from "./words.js";

const DASH = /[\u2010-\u2015\u2212\uFE63\uFF0D]/g;
const LEADING_DASHES = /^[-\u2010-\u2015\u2212\uFE63\uFF0D]+/;
const TAKES_RANGES = new Set(["array", "nodes", "time", "time-min"]);

// Escapes, plain quotes and comments are matched first, so that what they hold is left alone.
const LEFT_ALONE = String.raw`\\.|"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?|#.*`;
const CURLY_PAIR = String.raw`(?<=[\s=]|-\w)(?:[“„”][^"“„”]*[”“]|[‘‚][^'‘‚]*?’)(?=\s|$)`;
const ODD_BLANK = String.raw`[\u00A0\u2000-\u200B\u202F\u3000]`;
const PASTED = new RegExp(`${LEFT_ALONE}|(${CURLY_PAIR})|(${ODD_BLANK})`, "gs");

type Report = (found: string) => void;

/** The directive with plain quotes and blanks. Its length stays the same, so positions in it still hold. */
export function plainQuotesAndBlanks(directive: string, report: Report): string {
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
export function plainDashes({ text }: Word, previous: string, report: Report): string {
  if (text.search(DASH) < 0) return text;
  const isValue = readOptions([previous]).problems[0]?.kind === "missing-value";
  const word = isValue ? text : plainOption(text);
  const repaired = TAKES_RANGES.has(optionName(isValue ? previous : word) ?? "") ? word.replace(DASH, "-") : word;
  if (repaired !== text) report("a typographic dash");
  return repaired;
}

/** One long dash may stand for one hyphen or for two, so the name decides. */
function plainOption(word: string): string {
  const dashes = LEADING_DASHES.exec(word)?.[0];
  if (!dashes || dashes === "-") return word;
  const rest = word.slice(dashes.length);
  const written = rest.split("=", 1)[0] ?? "";
  const name = written.replace(DASH, "-");
  const long = `--${name}${rest.slice(written.length)}`;
  if (dashes.length > 1 || SBATCH_OPTIONS.some((option) => option.name === name)) return long;
  const isShort = optionName(`-${name}`) !== undefined;
  if (name.length === 1 || !optionName(long))
    return isShort && (written === rest || !/^[a-z]{3}/.test(name)) ? `-${rest}` : long;
  return isShort && written === rest ? word : long;
}
