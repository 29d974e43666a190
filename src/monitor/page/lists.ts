// Lists and tables that are filtered, shown a page at a time, and hold still while the reader is in them.
import { formatCount } from "../../common/figures.js";
import { matchesFilter, noMatch, type Choices } from "./choices.js";
import { h, type Child } from "./dom.js";

/** For a cell with nothing to say. */
export const NO_VALUE = "–";

interface List<Item> {
  /** The id of its section. */
  id: string;
  items: Item[];
  pageSize: number;
  keyOf(item: Item): string;
  /** What the filter looks at. */
  textsOf(item: Item): (string | undefined)[];
  whenEmpty: string;
}

interface Column<Item> {
  title: string;
  /** `text` is of any length, and is cut to fit. */
  kind?: "number" | "text";
  cell(item: Item): Child | Child[];
}

interface Table<Item> extends List<Item> {
  columns: Column<Item>[];
  /** What goes under the item's row, at full width. */
  detailsOf?(item: Item): Child[] | false;
}

/** By list: the items that it had last time, in their order. */
const shownBefore = new Map<string, Map<string, unknown>>();

/** `show` renders the items of the chosen page, and gives each one's element its key as `data-key`. */
export function pagedList<Item>(list: List<Item>, choices: Choices, show: (items: Item[]) => Child): Child[] {
  const { id, pageSize, whenEmpty } = list;
  const all = inSteadyOrder(list);
  const items = all.filter((item) => matchesFilter(choices, ...list.textsOf(item)));
  if (items.length === 0) return [h("p.empty", {}, all.length === 0 ? whenEmpty : noMatch(choices))];
  const lastPage = Math.ceil(items.length / pageSize) - 1;
  const page = Math.min(choices.pages.get(id) ?? 0, lastPage);
  const first = page * pageSize;
  const end = Math.min(first + pageSize, items.length);
  // A button with the `disabled` attribute would lose the focus.
  const pageButton = (label: string, to: number): Child =>
    h("button", to < 0 || to > lastPage ? { "aria-disabled": "true" } : { "data-list": id, "data-page": to }, label);
  const range = `${formatCount(first + 1)}–${formatCount(end)} of ${formatCount(items.length)}`;
  const buttons = [pageButton("Previous", page - 1), pageButton("Next", page + 1)];
  return [show(items.slice(first, end)), lastPage > 0 && h("div.pager", { "data-key": "pager" }, range, ...buttons)];
}

export function pagedTable<Item>(table: Table<Item>, choices: Choices): Child[] {
  const { columns } = table;
  const headings = columns.map(({ title, kind }) => h(kind === "number" ? "th.number" : "th", { scope: "col" }, title));
  const rowsOf = (item: Item): Child[] => {
    const key = table.keyOf(item);
    const details = table.detailsOf?.(item);
    return [
      h("tr", { "data-key": key }, ...columns.map((column) => cellOf(column, item))),
      details && h("tr.unfolded", { "data-key": key }, h("td", { colspan: columns.length }, ...details)),
    ];
  };
  return pagedList(table, choices, (items) =>
    h("table", {}, h("thead", {}, h("tr", {}, ...headings)), h("tbody", {}, ...items.flatMap(rowsOf))),
  );
}

/** On a narrow screen a row is a few lines of labelled values, without those that are empty. */
function cellOf<Item>(column: Column<Item>, item: Item): Child {
  const { title, kind } = column;
  const content = column.cell(item);
  const classes = [kind, content === NO_VALUE && "none"].filter(Boolean);
  const cell = h(["td", ...classes].join("."), { "data-label": title }, ...[content].flat());
  if (kind === "text") cell.title = cell.textContent;
  return cell;
}

/** While the focus or the pointer is in a list, its items keep their order, new ones go last, and the focused one stays. */
function inSteadyOrder<Item>(list: List<Item>): Item[] {
  const section = document.getElementById(list.id);
  const present = new Map(list.items.map((item) => [list.keyOf(item), item]));
  const shown = new Map<string, Item>();
  if (section?.matches(":focus-within, :hover")) {
    const focusedKey = section.querySelector("[data-key]:focus-within")?.getAttribute("data-key");
    for (const [key, item] of shownBefore.get(list.id) ?? []) {
      if (present.has(key) || key === focusedKey) shown.set(key, item as Item);
    }
  }
  for (const [key, item] of present) shown.set(key, item);
  shownBefore.set(list.id, shown);
  return [...shown.values()];
}
