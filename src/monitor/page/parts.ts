// Elements that several sections use.
import { formatCount } from "../../common/figures.js";
import { formatDuration } from "../../common/units.js";
import { h, type Child } from "./dom.js";

const PAGE_ROWS = 20;

/** What the reader has chosen. It is kept from one snapshot to the next. */
export interface Choices {
  filter: string;
  /** The page that each table shows, by the table's name. */
  pages: Map<string, number>;
  /** The rows that are unfolded, as `job:ID` or `failure:NUMBER`. */
  open: Set<string>;
  /** The ends of the logs that have been loaded, by job id. */
  logs: Map<string, string>;
}

export function heading(title: string, note?: Child): HTMLElement {
  return h("div.heading", {}, h("h2", {}, title), h("span.note", {}, note));
}

export function meter(share: number, isAlarming = false): HTMLElement {
  const width = `width: ${(100 * Math.min(1, share || 0)).toFixed(1)}%`;
  return h(isAlarming ? "span.meter.alarming" : "span.meter", {}, h("span", { style: width }));
}

export type BadgeTone = "good" | "waiting" | "bad" | "quiet";

export function badge(text: string, tone: BadgeTone): HTMLElement {
  return h(`span.badge.${tone}`, {}, text);
}

export function unfoldButton(key: string, label: string, { open }: Choices): HTMLElement {
  return h("button.link", { "data-unfold": key, "aria-expanded": String(open.has(key)) }, label);
}

export function formatClock(epochMs: number): string {
  const date = new Date(epochMs);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    dateStyle: isToday ? undefined : "medium",
    timeStyle: "medium",
    hourCycle: "h23",
  });
}

interface Table<Item> {
  name: string;
  /** The headings. A `#` at the end of one marks a column of numbers, and is not shown. */
  columns: string[];
  items: Item[];
  rowsOf(item: Item): Child[];
  whenEmpty: string;
}

/** Renders only the chosen page of the items. */
export function pagedTable<Item>(table: Table<Item>, { pages }: Choices): Child[] {
  const { name, columns, items, whenEmpty } = table;
  if (items.length === 0) return [h("p.empty", {}, whenEmpty)];
  const lastPage = Math.ceil(items.length / PAGE_ROWS) - 1;
  const page = Math.min(pages.get(name) ?? 0, lastPage);
  const first = page * PAGE_ROWS;
  const end = Math.min(first + PAGE_ROWS, items.length);
  const headings = columns.map((text) => h(text.endsWith("#") ? "th.number" : "th", {}, text.replace(/#$/, "")));
  const rows = items.slice(first, end).flatMap((item) => table.rowsOf(item));
  const pageButton = (label: string, to: number): Child =>
    h("button", { "data-table": name, "data-page": to, disabled: to < 0 || to > lastPage }, label);
  const range = `${formatCount(first + 1)}–${formatCount(end)} of ${formatCount(items.length)}`;
  return [
    h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, ...headings)), h("tbody", {}, ...rows))),
    lastPage > 0 && h("div.pager", {}, range, pageButton("Previous", page - 1), pageButton("Next", page + 1)),
  ];
}

const TIME_STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];
const DAY_MS = 86_400_000;

/** Labels at round times from the start. */
export function timeAxis(nowMs: number, mostLabels: number): HTMLElement {
  const stepMs =
    TIME_STEPS_S.map((seconds) => 1000 * seconds).find((ms) => nowMs / ms <= mostLabels) ??
    Math.ceil(nowMs / mostLabels / DAY_MS) * DAY_MS;
  const labels: Child[] = [];
  for (let at = 0; at < 0.97 * nowMs; at += stepMs) {
    labels.push(h("span", { style: `left: ${((100 * at) / nowMs).toFixed(2)}%` }, at ? formatDuration(at) : "0"));
  }
  return h("div.axis", {}, ...labels);
}
