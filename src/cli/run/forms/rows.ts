// Splits lines into cells.
import { invalidOption, messageOf } from "../../../common/errors.js";
import type { FormFlags } from "./flags.js";
import { readLines, type Chunks, type LineBatch } from "./lines.js";

export interface Row {
  /** The line on which it starts, from 1. */
  line: number;
  cells: string[];
}

/** Plain text, or a pattern. Undefined if a line is one value. */
export type Separator = string | RegExp | undefined;

/** A regular expression that matches just one text, such as `,`, `\t` or `\|`. */
const PLAIN_TEXT = /^(?:[^\\^$.|?*+()[\]{}]|\\t|\\\W)+$/;

export function separatorOf({ colsep, header }: FormFlags): Separator {
  if (colsep === undefined) return header === undefined ? undefined : "\t";
  if (PLAIN_TEXT.test(colsep)) return colsep.replaceAll(/\\(.)/gs, (_, sign: string) => (sign === "t" ? "\t" : sign));
  let pattern: RegExp;
  try {
    pattern = new RegExp(colsep, "u");
  } catch (error) {
    throw invalidOption("colsep", colsep, `${messageOf(error)}. Write a separator such as ',', '\\t' or '\\s+'.`);
  }
  if (colsep === "." || pattern.test("")) {
    const nextStep = "It is a regular expression, and would split at every character. For | or . write '\\|' or '\\.'.";
    throw invalidOption("colsep", colsep, nextStep);
  }
  return pattern;
}

/** The rows of a file or of stdin, blank ones included, in batches. */
export async function* readRows(chunks: Chunks, listName: string, flags: FormFlags): AsyncGenerator<Row[]> {
  const separator = separatorOf(flags);
  const batches = readLines(chunks, listName, flags.null ?? false);
  if (typeof separator === "string" && !flags.null) {
    const { readSheet } = await import("./sheet.js");
    yield* readSheet(batches, listName, separator);
    return;
  }
  const isTrimmed = !flags.null || flags.colsep !== undefined;
  for await (const batch of batches) yield splitLines(batch, separator, isTrimmed);
}

/** The rows of the words after `:::`. */
export function rowsOfWords(words: string[], flags: FormFlags): Row[] {
  return splitLines({ firstLine: 1, lines: words }, separatorOf(flags), flags.colsep !== undefined);
}

function splitLines({ firstLine, lines }: LineBatch, separator: Separator, isTrimmed: boolean): Row[] {
  return lines.map((text, index) => {
    const cells = separator === undefined ? [text] : text.split(separator);
    // `split` also gives a pattern's groups, and `undefined` for one that did not match.
    return { line: firstLine + index, cells: isTrimmed ? cells.map((cell = "") => cell.trim()) : cells };
  });
}
