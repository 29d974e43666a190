import { invalidOption } from "../common/errors.js";

export interface Word {
  /** The word without its quotes and escapes. */
  text: string;
  /** Where it is written in the directive, quotes included. */
  start: number;
  end: number;
}

export interface ScannedDirective {
  words: Word[];
  /** The quote that the last word leaves open, which sbatch refuses. */
  openQuote?: string;
  /** Where an empty word (`""`) stands. sbatch ignores it and the rest of its line. */
  emptyAt?: number;
}

const BLANKS = " \t\n\v\f\r";

/**
 * Splits what follows `#SBATCH` as sbatch does, which is not as a shell does: nothing is expanded, a backslash
 * escapes within single quotes too but never a blank, and an unquoted `#` starts a comment even inside a word.
 */
export function scanWords(directive: string): ScannedDirective {
  const words: Word[] = [];
  let at = 0;
  while (true) {
    while (at < directive.length && BLANKS.includes(directive.charAt(at))) at++;
    const start = at;
    let text = "";
    let quote: string | undefined;
    let isEscaped = false;
    for (; at < directive.length; at++) {
      const character = directive.charAt(at);
      if (!quote && (BLANKS.includes(character) || (character === "#" && !isEscaped))) break;
      if (isEscaped) {
        text += character;
        isEscaped = false;
      } else if (character === "\\") isEscaped = true;
      else if (character === quote) quote = undefined;
      else if (!quote && (character === '"' || character === "'")) quote = character;
      else text += character;
    }
    if (quote) return { words, openQuote: quote };
    if (text === "") return at > start ? { words, emptyAt: start } : { words };
    words.push({ text, start, end: at });
  }
}

/** The words of what follows `#SBATCH`. */
export function splitWords(directive: string): string[] {
  const { words, openQuote } = scanWords(directive);
  if (openQuote) throw invalidOption("directive", directive, `Close the ${openQuote} quote.`);
  return words.map(({ text }) => text);
}

/** Quotes a value so that sbatch reads it back unchanged. The caller must escape any `%` in a log's path. */
export function quoteWord(value: string, option = "directive"): string {
  if (/[\n\r\0]/.test(value)) {
    throw invalidOption(option, value, "A directive is one line of text: remove the line break or NUL.");
  }
  // Unquoted, these words would start the next component of a heterogeneous job.
  const isSeparator = /^(?::|hetjob$|packjob$)/i.test(value);
  const isPlain = /^[\w@%+=:,./[\]-]+$/.test(value) && !isSeparator;
  return isPlain ? value : `"${value.replaceAll(/["\\]/g, "\\$&")}"`;
}
