// Takes the header off a list's rows, drops the blank ones, and checks that the others fit together.
import { show } from "../../../common/errors.js";
import { badInput } from "./limits.js";
import type { Row } from "./rows.js";

export interface TableRules {
  hasHeader: boolean;
  /** Whether every row must have as many cells as the first. */
  isRectangular: boolean;
  /** `refuse` is about a blank row before another row. Those at the end are dropped. */
  blankRows: "keep" | "drop" | "refuse";
}

export class Table {
  /** The header's cells. */
  names: string[] = [];
  /** How many cells the first row has, once it has come. */
  width: number | undefined;
  /** The line of the first row, which may be the header. */
  firstLine = 1;
  readonly #listName: string;
  readonly #rules: TableRules;
  #blankLine: number | undefined;

  constructor(listName: string, rules: TableRules) {
    this.#listName = listName;
    this.#rules = rules;
  }

  /** Takes the next row, and gives its values if it is an item. */
  valuesOf({ line, cells }: Row): string[] | undefined {
    const { hasHeader, isRectangular, blankRows } = this.#rules;
    if (blankRows !== "keep" && cells.every(isEmpty)) {
      this.#blankLine ??= line;
      return undefined;
    }
    if (blankRows === "refuse" && this.#blankLine !== undefined) {
      const problem = "is blank, but this list is paired with another, line by line. Remove the line, or fill it in.";
      throw this.#badLine(this.#blankLine, problem);
    }
    if (this.width === undefined) {
      this.firstLine = line;
      if (hasHeader) this.names = this.#namesIn(cells);
      this.width = hasHeader ? this.names.length : cells.length;
      return hasHeader ? undefined : cells;
    }
    if (!isRectangular || cells.length === this.width) return cells;
    if (cells.length > this.width && cells.slice(this.width).every(isEmpty)) return cells.slice(0, this.width);
    const nextStep = howToEvenOut(cells.length, this.width);
    const columns = cells.length === 1 ? "1 column" : `${cells.length} columns`;
    throw this.#badLine(
      line,
      `has ${columns}, but line ${this.firstLine} has ${this.width}: ${show(cells)}. ${nextStep}`,
    );
  }

  /** A spreadsheet may save empty columns after the last one in use. */
  #namesIn(cells: string[]): string[] {
    const lastNamed = cells.findLastIndex((cell) => !isEmpty(cell));
    const names = cells.slice(0, Math.max(lastNamed + 1, 1));
    const repeated = repeatedName(names);
    if (repeated) throw this.#badLine(this.firstLine, `names two columns ${show(repeated)}. Rename one of them.`);
    return names;
  }

  #badLine(line: number, problem: string): Error {
    return badInput(`Line ${line} of ${this.#listName} ${problem}`);
  }
}

function howToEvenOut(cellCount: number, width: number): string {
  if (cellCount < width) return "Add the missing cells, even if they are empty.";
  if (width === 1) return "Check that --colsep is what separates the columns, and remove any lines above the table.";
  return "Put quotes around a cell that holds the separator, and remove any lines above the table.";
}

export function repeatedName(names: string[]): string | undefined {
  const seen = new Set<string>();
  for (const name of names) {
    if (!isEmpty(name) && seen.has(name)) return name;
    seen.add(name);
  }
  return undefined;
}

function isEmpty(cell: string): boolean {
  return cell === "";
}
