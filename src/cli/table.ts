/** Lays rows out in columns that line up. A header is a row like any other. */
export function formatTable(rows: readonly (readonly (string | number)[])[]): string {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, String(cell).length);
  }
  const line = (row: readonly (string | number)[]): string =>
    row.map((cell, at) => String(cell).padEnd(widths[at] ?? 0)).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

/** Prints a command's result: as JSON, or as `describe` words it. */
export function report<Result>(result: Result, json: boolean | undefined, describe: (result: Result) => string): void {
  console.log(json ? JSON.stringify(result, null, 2) : describe(result));
}

/** Reads the value of a flag such as `--states idle,mixed`. */
export const commaList = (text: string): string[] => text.split(",").filter(Boolean);

/** A user's text as one cell of a table. */
export function oneLine(text: string, maxCharacters: number): string {
  const line = text.replaceAll(/\p{Control}+/gu, " ");
  return line.length > maxCharacters ? `${line.slice(0, maxCharacters - 3)}...` : line;
}
