import { h } from "./dom.js";

/** What the reader has chosen. It is kept from one snapshot to the next. */
export interface Choices {
  filter: string;
  /** The page that each list shows, by the id of its section. */
  pages: Map<string, number>;
  /** What is unfolded, as `job:ID`, `task:ID` or `group:NUMBER`. */
  open: Set<string>;
  /** The ends of the logs and the outputs that have been loaded, by the same keys. */
  texts: Map<string, string>;
}

export function matchesFilter({ filter }: Choices, ...texts: (string | undefined)[]): boolean {
  const wanted = filter.trim().toLowerCase();
  return wanted === "" || texts.some((text) => text?.toLowerCase().includes(wanted));
}

export function noMatch({ filter }: Choices): string {
  return `No match for “${filter.trim()}”.`;
}

/** `subject` tells it from the other buttons with this label, for those who hear the page. */
export function unfoldButton(key: string, label: string, subject: string, { open }: Choices): HTMLElement {
  const state = { "aria-expanded": String(open.has(key)), "aria-label": `${label}: ${subject}` };
  return h("button.link", { "data-unfold": key, ...state }, label);
}
