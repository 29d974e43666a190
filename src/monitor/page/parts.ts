// Elements that several sections use.
import { formatDuration } from "../../common/units.js";
import { h, type Child } from "./dom.js";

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

/** A long text scrolls, so it must be able to take the focus. */
export function textBox(title: string, text: string): Child[] {
  return [h("div.note", {}, title), h("pre", { tabindex: 0, role: "region", "aria-label": title }, text)];
}

export function placeOf({ host, jobId }: { host?: string; jobId?: string }): string {
  return [host, jobId !== undefined && `job ${jobId}`].filter(Boolean).join(" · ");
}

/** Such as "#15 s01.fastq". */
export function itemOf({ index, item }: { index?: number; item: string }): string {
  return index === undefined ? item : `#${index} ${item}`;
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

const TIME_STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];
const DAY_MS = 86_400_000;

/** Labels at round times from the start. */
export function timeAxis(nowMs: number, room: number): HTMLElement {
  const mostLabels = Math.max(1, room);
  const stepMs =
    TIME_STEPS_S.map((seconds) => 1000 * seconds).find((ms) => nowMs / ms <= mostLabels) ??
    Math.ceil(nowMs / mostLabels / DAY_MS) * DAY_MS;
  const labels: Child[] = [];
  for (let at = 0; at < 0.97 * nowMs; at += stepMs) {
    labels.push(h("span", { style: `left: ${((100 * at) / nowMs).toFixed(2)}%` }, at ? formatDuration(at) : "0"));
  }
  return h("div.axis", {}, ...labels);
}
