// Reads the manual's reference tables, and asks the product which names it accepts, so that a test can compare the two.
import { join } from "node:path";
import { execa } from "execa";
import { read, ROOT, withoutFences } from "./pages.js";

export const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, capture]) => capture);

/** The anchor that a link uses for this heading. */
function anchorOf(heading) {
  return heading
    .toLowerCase()
    .replaceAll(/[^\w -]/g, "")
    .replaceAll(" ", "-");
}

/** The text under each heading of a page, up to the next heading of any level, by the heading's anchor. */
export function sectionsOf(page) {
  const [, ...sections] = withoutFences(read(page)).split(/^#+ /m);
  return new Map(sections.map((section) => [anchorOf(section.split("\n")[0]), section]));
}

/** `place` is a link within docs/, such as `tasks.md#options`. */
export function sectionAt(place) {
  const [page, anchor] = place.split("#");
  const section = sectionsOf(`docs/${page}`).get(anchor);
  if (section === undefined) throw new Error(`The manual has no section ${place}.`);
  return section;
}

/** Each table in the text, as rows of cells. The first row is the header, and the second is the line under it. */
function tablesIn(text) {
  const cellsOf = (row) => captures(row, /\|([^|]*)(?=\|)/g).map((cell) => cell.trim());
  return captures(text, /((?:^\|.*\n)+)/gm).map((table) => table.trimEnd().split("\n").map(cellsOf));
}

/**
 * The names that have an entry in a section. An entry is a table row with the name under the header `column`, and
 * with text in another cell. A name starts a code span, so `--jobs N` and `scale(options)` give `--jobs` and `scale`.
 */
export function entries(place, column) {
  return tablesIn(sectionAt(place)).flatMap(([header, , ...rows]) => {
    const index = header.indexOf(column);
    if (index < 0) return [];
    const explained = rows.filter((cells) => cells.filter(Boolean).length > 1);
    return explained.flatMap((cells) => captures(cells[index], /`([\w-]+)[^`]*`/g));
  });
}

/** The options that a call accepts. It is given an unknown one, and its error lists the others. */
export async function optionsOf(call) {
  try {
    await call({ zzzzzzzz: true });
  } catch (error) {
    const list = /The options are: (.+?)\./.exec(error.message)?.[1];
    if (list === undefined) throw error;
    return list.split(", ");
  }
  throw new Error("The call accepted an unknown option.");
}

async function helpOf(...words) {
  const { stdout } = await execa(process.execPath, [join(ROOT, "dist/cli.js"), ...words, "--help"]);
  return stdout;
}

/** Each command of `batchpool`, with its long and short flags. */
export async function flagsByCommand() {
  const [, commandList] = (await helpOf()).split("\nCommands:\n");
  const commands = captures(commandList, /^ {2}(\w+)/gm).filter((command) => command !== "help");
  const flags = new Map();
  for (const command of commands) {
    const spellings = captures(await helpOf(command), /^ {2}((?:-\w, )?--[\w-]+)/gm);
    const ownFlags = spellings.filter((spelling) => spelling !== "-h, --help");
    flags.set(
      command,
      ownFlags.flatMap((spelling) => spelling.split(", ")),
    );
  }
  return flags;
}
