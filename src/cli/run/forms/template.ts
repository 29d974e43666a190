// Puts an item into a command line.
import { show } from "../../../common/errors.js";
import { badInput } from "./limits.js";
import {
  isPlaceholder,
  PATH_PARTS,
  piecesOf,
  refuseLackingForms,
  unknownNameIn,
  type Piece,
  type Placeholder,
} from "./placeholders.js";

export interface RunItem {
  /** What `{#}` stands for. The first item has 1. */
  number: number;
  /** One for each list, or for each column of each list. */
  values: string[];
  /** Only in a rerun, for a command that its first run has several times: how many of those came before it. */
  replicate?: number;
}

/** All that decides what a command line means. It is plain JSON. */
export interface TemplateSpec {
  words: string[];
  /** The name of each of an item's values, with `--header`. Otherwise empty. */
  names: string[];
  /** What looks like a placeholder in `words` but is text, such as the `{3}` of a regular expression. */
  literals: string[];
}

export class CommandTemplate {
  readonly #names: string[];
  readonly #words: Piece[][];

  constructor({ words, names, literals }: TemplateSpec) {
    this.#names = names;
    this.#words = words.map((word) => piecesOf(word, names, literals));
    if (!this.#words.flat().some(isPlaceholder)) this.#words.push(piecesOf("{}", names));
  }

  /** The program and its arguments. A placeholder that is a word by itself gives one argument for each value. */
  commandFor(item: RunItem): string[] {
    return this.#words.flatMap((pieces) => {
      const [first = ""] = pieces;
      return pieces.length === 1 && isPlaceholder(first) ? valuesFor(first, item) : join(pieces, item);
    });
  }

  /** Fills the placeholders of a text that is not part of the command, such as a path of `--outputs`. */
  fill(text: string, item: RunItem): string {
    refuseLackingForms(text);
    const unknown = this.#names.length > 0 ? unknownNameIn(text, this.#names) : undefined;
    if (unknown) throw badInput(`${unknown} in ${show(text)} names no column. Use one of: ${this.#names.join(", ")}.`);
    return join(piecesOf(text, this.#names), item);
  }

  /** What `--tag` puts before each line, without the tab that follows it. */
  tagOf(item: RunItem): string {
    return item.values.join(" ");
  }

  /** The item as the record and messages show it: on one line. */
  textOf(item: RunItem): string {
    return item.values.map((value) => (/^$|[\r\n]/.test(value) ? JSON.stringify(value) : value)).join(" ");
  }
}

function join(pieces: Piece[], item: RunItem): string {
  return pieces.map((piece) => (isPlaceholder(piece) ? valuesFor(piece, item).join(" ") : piece)).join("");
}

export function valuesFor(placeholder: Placeholder, { number, values }: RunItem): string[] {
  if (placeholder.kind === "number") return [String(number)];
  const partOf = PATH_PARTS[placeholder.part];
  if (placeholder.kind === "item") return values.map(partOf);
  const { position, written } = placeholder;
  const value = values.at(position > 0 ? position - 1 : position);
  if (value === undefined) {
    throw badInput(`Item ${number}, ${show(values)}, has no value for ${written}. Check the number, and --colsep.`);
  }
  return [partOf(value)];
}
