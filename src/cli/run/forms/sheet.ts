// Reads the cells of a sheet as a spreadsheet saves it, where a quoted cell may hold separators, quotes and line breaks.
import { CsvError, parse } from "csv-parse/sync";
import { badInput, MAX_LINE_LENGTH } from "./limits.js";
import type { LineBatch } from "./lines.js";

interface SheetRow {
  line: number;
  cells: string[];
}

/** Each batch is parsed by itself, because the library's stream holds back a row until the next one begins. */
export async function* readSheet(
  batches: AsyncIterable<LineBatch>,
  listName: string,
  separator: string,
): AsyncGenerator<SheetRow[]> {
  /** The lines of a row whose quoted cell has not ended yet. */
  let open: LineBatch = { firstLine: 1, lines: [] };
  const badQuote = (): Error =>
    badInput(
      `Line ${open.firstLine} of ${listName} has a cell that starts with a quote and does not end with one. ` +
        'End the cell with a quote, and write each quote inside it as "".',
    );
  for await (const batch of batches) {
    const lines = open.lines.concat(batch.lines);
    const { rows, lineCount, isMalformed } = parseLines({ firstLine: open.firstLine, lines }, separator);
    yield rows;
    open = { firstLine: open.firstLine + lineCount, lines: lines.slice(lineCount) };
    if (isMalformed || open.lines.join("\n").length > MAX_LINE_LENGTH) throw badQuote();
  }
  if (open.lines.length > 0) throw badQuote();
}

interface ParsedLines {
  rows: SheetRow[];
  /** How many of the lines those rows take up. */
  lineCount: number;
  /** Whether the next row is wrong, and not just unfinished. */
  isMalformed: boolean;
}

function parseLines({ firstLine, lines }: LineBatch, separator: string): ParsedLines {
  const parsed: ParsedLines = { rows: [], lineCount: 0, isMalformed: false };
  const addRow = (cells: string[], lastLine: number): void => {
    parsed.rows.push({ line: firstLine + parsed.lineCount, cells: cells.map((cell) => cell.trim()) });
    parsed.lineCount = lastLine;
  };
  // Most sheets have no quotes, and then this is several times faster.
  if (!lines.some((line) => line.includes('"'))) {
    lines.forEach((line, index) => addRow(line.split(separator), index + 1));
    return parsed;
  }
  const strictly = { delimiter: separator, record_delimiter: "\n", trim: true, relax_column_count: true };
  const onRecord = (cells: string[], { lines: lastLine }: { lines: number }): null => {
    // A stray quote, as in `5" disk`, is text. But it must not end a cell that has run on into the next rows.
    if (lastLine > parsed.lineCount + 1) parse(lines.slice(parsed.lineCount, lastLine).join("\n"), strictly);
    addRow(cells, lastLine);
    return null;
  };
  try {
    parse(`${lines.join("\n")}\n`, { ...strictly, relax_quotes: true, on_record: onRecord });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    parsed.isMalformed = error.code !== "CSV_QUOTE_NOT_CLOSED";
  }
  return parsed;
}
