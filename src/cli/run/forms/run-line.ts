// Reads the command line of `batchpool run`: what to run, and for which items.
import { invalidOption, show } from "../../../common/errors.js";
import { notify } from "../../../common/notify.js";
import { quoteShell } from "../../../common/shell.js";
import { combinations, countCombinations, groupsOf } from "./combinations.js";
import type { FormFlags } from "./flags.js";
import { badInput, MAX_ITEMS, tooManyItems } from "./limits.js";
import { openList, type List, type Stdin } from "./lists.js";
import { decideMeaning, type ItemShape } from "./meaning.js";
import { isPlaceholder, piecesOf, refuseLackingForms } from "./placeholders.js";
import { separatorOf } from "./rows.js";
import { shellCodeCheck } from "./shell-code.js";
import { splitLine } from "./sources.js";
import { repeatedName } from "./table.js";
import type { RunItem, TemplateSpec } from "./template.js";

export type { RunItem };

export interface RunLine {
  template: TemplateSpec;
  /** How many items there are. Undefined if they come from a pipe. */
  size: number | undefined;
  /** Made as they are asked for. Read them once. With a pipe, a bad line is thrown from here. */
  items: AsyncIterable<RunItem>;
  /** Stops reading a pipe. Call it if the run ends before its items do. */
  close?(): void;
}

/** Says on stderr if there are no items, and if the line may not mean what its writer thinks. */
export async function openRunLine(line: string[], flags: FormFlags, stdin: Stdin = process.stdin): Promise<RunLine> {
  const { words, lists } = await openLists(line, flags, stdin);
  const close = (): void => lists.forEach((list) => list.close?.());
  try {
    const groups = groupsOf(lists);
    const size = countCombinations(groups);
    if (size === 0) {
      notify(
        `There are no items in ${lists.find((list) => list.size === 0)!.source.name}, so there is nothing to run.`,
      );
      return { template: { words, names: [], literals: [] }, size, items: numbered([]) };
    }
    if (size !== undefined && size > MAX_ITEMS) throw tooManyItems();
    const { spec, warnings } = decideMeaning(words, shapeOf(lists, flags));
    warnings.push(...unsplitWarnings(lists, flags), ...groups.flatMap(unpairedWarnings));
    for (const warning of warnings) notify(warning);
    return { template: spec, size, items: warningOfCode(numbered(combinations(groups)), spec), close };
  } catch (error) {
    close();
    throw error;
  }
}

async function openLists(line: string[], flags: FormFlags, stdin: Stdin): Promise<{ words: string[]; lists: List[] }> {
  const hasHeader = flags.header !== undefined;
  if (hasHeader && flags.header !== ":") {
    throw invalidOption("header", flags.header, "Write `--header :`, which takes the names from the first line.");
  }
  const isSplit = separatorOf(flags) !== undefined;
  const { words, sources } = splitLine(line);
  refuseLackingForms(words.join(" "));
  const placeholders = words.flatMap((word) => piecesOf(word, [])).filter(isPlaceholder);
  const isRectangular = hasHeader || (isSplit && placeholders.some(({ kind }) => kind === "column"));

  const lists: List[] = [];
  for (const [index, source] of sources.entries()) {
    // To drop a blank line from one of two paired lists would pair all later lines wrongly.
    const isPaired = (index > 0 && source.isLinked) || sources[index + 1]?.isLinked;
    const rules = { hasHeader, isRectangular, blankRows: isPaired ? "refuse" : "drop" } as const;
    lists.push(await openList(source, { flags, stdin, rules, isAlone: sources.length === 1 }));
  }
  return { words, lists };
}

function shapeOf(lists: List[], flags: FormFlags): ItemShape {
  const names = lists.flatMap(({ table }) => table.names);
  const namesPlace = lists.map(({ table, source }) => `line ${table.firstLine} of ${source.name}`).join(" and ");
  const repeated = repeatedName(names);
  if (repeated) throw badInput(`In ${namesPlace}, two columns are named ${show(repeated)}. Rename one of them.`);
  const width = lists.reduce((sum, { table }) => sum + table.width!, 0);
  return { width, hasColumns: separatorOf(flags) !== undefined, names, namesPlace };
}

function unsplitWarnings(lists: List[], { colsep, header }: FormFlags): string[] {
  // With a header, a wrong separator shows as a name that no column has.
  if (colsep === undefined || header !== undefined || lists.some(({ table }) => table.width !== 1)) return [];
  return [`The first item has only one column. Check that --colsep ${quoteShell(colsep)} is what separates them.`];
}

function unpairedWarnings(group: List[]): string[] {
  if (group.every(({ size }) => size === group[0]!.size)) return [];
  const sizes = group.map(({ source, size }) => `${source.name} has ${size}`).join(", ");
  return [`Paired lists differ in length (${sizes}). Values that have no partner are left out.`];
}

async function* numbered(allValues: AsyncIterable<string[]> | string[][]): AsyncGenerator<RunItem> {
  let number = 0;
  for await (const values of allValues) {
    number++;
    if (number > MAX_ITEMS) throw tooManyItems();
    yield { number, values };
  }
}

/** Passes the items on, and warns of the first that a shell would read as code. */
function warningOfCode(items: AsyncIterable<RunItem>, spec: TemplateSpec): AsyncIterable<RunItem> {
  const warningFor = shellCodeCheck(spec);
  if (!warningFor) return items;
  return (async function* (): AsyncGenerator<RunItem> {
    let hasWarned = false;
    for await (const item of items) {
      const warning: string | undefined = hasWarned ? undefined : warningFor(item);
      if (warning) notify(warning);
      hasWarned ||= warning !== undefined;
      yield item;
    }
  })();
}
