import { BatchpoolError, invalidOption } from "../../common/errors.js";
import { formatSize, MiB } from "../../common/units.js";

const SEPARATOR = ":::";
const MAX_ITEMS = 1_000_000;
const MAX_INPUT_BYTES = 256 * MiB;

export interface CommandItems {
  template: string[];
  /** Each item has one value for each `:::`. */
  items: string[][];
}

export async function readItems(words: string[], isNullSeparated: boolean): Promise<CommandItems> {
  const lists: string[][] = [[]];
  for (const word of words) {
    if (word === SEPARATOR) lists.push([]);
    else lists.at(-1)!.push(word);
  }
  const [template = [], ...sources] = lists;
  if (template.length === 0) throw invalidOption("command", words.join(" "), `Name a program before ${SEPARATOR}.`);
  if (sources.length === 0) sources.push(await readStdin(isNullSeparated));
  const combinations = sources.reduce((count, values) => count * values.length, 1);
  if (combinations > MAX_ITEMS) throw tooMuch(`${MAX_ITEMS} items`);
  const combine = (items: string[][], values: string[]): string[][] =>
    items.flatMap((item) => values.map((value) => [...item, value]));
  return { template, items: sources.reduce(combine, [[]]) };
}

/** Puts an item into the template, or after it if the template has no `{}`. No shell ever reads the item. */
export function commandFor(template: string[], item: string[]): string[] {
  let isUsed = false;
  const fill = (whole: string, position: string): string => {
    const value = valueAt(item, position);
    isUsed ||= value !== undefined;
    return value ?? whole;
  };
  const command = template.flatMap((word) => {
    isUsed ||= word === "{}";
    return word === "{}" ? item : word.replaceAll(/\{(\d*)\}/g, fill);
  });
  return isUsed ? command : [...command, ...item];
}

/** What `{position}` stands for, if anything. */
function valueAt(item: string[], position: string): string | undefined {
  if (position === "") return item.join(" ");
  // With only one list, `{2}` is more likely part of a regular expression.
  return item.length > 1 ? item[Number(position) - 1] : undefined;
}

async function readStdin(isNullSeparated: boolean): Promise<string[]> {
  if (process.stdin.isTTY) throw badInput(`There are no items. List them after ${SEPARATOR}, or pipe them in.`);
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > MAX_INPUT_BYTES) throw tooMuch(`${formatSize(MAX_INPUT_BYTES)} on stdin`);
    chunks.push(chunk);
  }
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  const lines = text.split(isNullSeparated ? "\0" : /\r\n?|\n/);
  const bad = lines.findIndex((line) => /[\0\ufffd]/.test(line));
  if (bad >= 0) {
    throw badInput(
      `Item ${bad + 1} on stdin is not UTF-8 text. Save the list as UTF-8, or use --null if NULs separate it.`,
    );
  }
  return (isNullSeparated ? lines : lines.map((line) => line.trim())).filter((line) => line !== "");
}

function badInput(message: string): BatchpoolError {
  return new BatchpoolError("INVALID_OPTION", message);
}

function tooMuch(limit: string): BatchpoolError {
  return new BatchpoolError("TOO_LARGE", `One run takes at most ${limit}. Split the list, or use \`client.stream\`.`);
}
