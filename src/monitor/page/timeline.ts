import { countOf, formatShare } from "../../common/figures.js";
import { formatDuration } from "../../common/units.js";
import type { Bar, Snapshot, WorkerRow } from "../snapshot.js";
import { matchesFilter, noMatch, type Choices } from "./choices.js";
import { h, update, type Child } from "./dom.js";
import { textsOfWorker } from "./fleet.js";
import { heading, placeOf, timeAxis } from "./parts.js";

const ROW_PX = 16;
/** With many rows, each gets thinner, so that the canvas is no higher than this. */
const HEIGHT_PX = 400;
const LABEL_PX = 14;
const TIME_LABEL_PX = 55;
/** Rows and bars of at least this size are drawn with a gap between them. */
const ROOMY_PX = 4;

const CANVAS_LABEL = "Tasks on each runner over time. The arrow keys choose a bar.";
/** How far each key moves the choice, in rows and in bars. */
const KEY_STEPS: Record<string, [rows: number, bars: number] | undefined> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

interface Row {
  worker: WorkerRow;
  slot: number;
  bars: Bar[];
}

/** A row for each runner, on a canvas, because there can be tens of thousands of bars. */
export class TimelineView {
  readonly #heading = h("div");
  readonly #labels = h("div.labels");
  readonly #canvas = h("canvas", { role: "application", tabindex: 0, "aria-label": CANVAS_LABEL }) as HTMLCanvasElement;
  readonly #marker = h("div.marker");
  readonly #axis = h("div");
  readonly #caption = h("p.note.caption");
  readonly element = h(
    "section",
    { id: "timeline" },
    this.#heading,
    h("div.timeline", {}, this.#labels, h("div.plot", {}, this.#canvas, this.#marker), h("span"), this.#axis),
    this.#caption,
  );
  #shown?: { snapshot: Snapshot; rows: Row[]; whenEmpty: string };
  /** The runner and the time that the reader has chosen. It stays on its bar when the picture changes. */
  #choice?: { workerId: string; slot: number; at: number };

  constructor() {
    const canvas = this.#canvas;
    canvas.addEventListener("pointermove", (event) => this.#onPointer(event));
    canvas.addEventListener("pointerdown", (event) => this.#onPointer(event));
    canvas.addEventListener("pointerleave", () => document.activeElement !== canvas && this.#choose());
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
    canvas.addEventListener("focus", () => this.#caption.setAttribute("aria-live", "polite"));
    canvas.addEventListener("blur", () => {
      this.#caption.removeAttribute("aria-live");
      this.#choose();
    });
  }

  show(snapshot: Snapshot, choices: Choices): void {
    const allRows = snapshot.workers.flatMap((worker) => worker.runners.map((runner) => ({ worker, ...runner })));
    const rows = allRows.flatMap((row) => filterRow(row, snapshot, choices));
    const rowPx = Math.min(ROW_PX, HEIGHT_PX / rows.length);
    this.#shown = { snapshot, rows, whenEmpty: allRows.length > 0 ? noMatch(choices) : "No task has started." };
    const key = (colour: string, text: string): Child =>
      h("span.key", { title: text }, h("i", { style: `background: var(${colour})` }), text);
    const legend = snapshot.names.map((name, index) => key(`--series-${index}`, name));
    legend.push(key("--bad", "failed"), key("--stripes", "cut off"));
    update(this.#heading, heading("Tasks by runner", h("span.legend", {}, ...legend)));
    update(this.#labels, ...labelsOf(rows, rowPx));
    update(
      this.#axis,
      rows.length > 0 && timeAxis(snapshot.now, Math.min(10, this.#canvas.clientWidth / TIME_LABEL_PX)),
    );
    this.#canvas.style.height = `${rows.length * rowPx}px`;
    this.#canvas.tabIndex = rows.length > 0 ? 0 : -1;
    if (rows.length > 0) this.#paint(rows, rowPx, Math.max(snapshot.now, 1));
    this.#updateCaption();
  }

  #paint(rows: Row[], rowPx: number, now: number): void {
    const canvas = this.#canvas;
    const width = canvas.clientWidth;
    canvas.width = width * devicePixelRatio;
    canvas.height = rows.length * rowPx * devicePixelRatio;
    const pen = canvas.getContext("2d")!;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const colours = new Map<string, string | CanvasPattern>([["--stripes", stripes(pen, style)]]);
    const height = rowPx >= ROOMY_PX ? rowPx - Math.min(2, rowPx / 4) : Math.max(rowPx, 1);
    const snap = (px: number): number => Math.round(px * devicePixelRatio) / devicePixelRatio;

    // Where several rows share a pixel, only one of them is drawn, but the failed and cut-off tasks of all are.
    const isDrawn = (index: number): boolean => Math.floor(index * rowPx) !== Math.floor((index - 1) * rowPx);
    const fill = (colour: string, alpha: number, index: number, start: number, end: number, leastPx = 0): void => {
      const fillStyle = colours.get(colour) ?? style.getPropertyValue(colour);
      colours.set(colour, fillStyle);
      pen.fillStyle = fillStyle;
      pen.globalAlpha = alpha;
      const left = snap((width * start) / now);
      const right = snap((width * end) / now);
      const gap = right - left >= ROOMY_PX && rowPx >= ROOMY_PX ? 1 : 0;
      const px = Math.max(right - left - gap, leastPx);
      pen.fillRect(Math.min(left, width - px), snap(index * rowPx), px, Math.max(snap(height), leastPx));
    };
    rows.forEach(({ worker, bars }, index) => {
      if (!isDrawn(index)) return;
      fill("--track", 1, index, worker.joinedAt, worker.leftAt ?? now);
      for (const [start, end, busyMs, name] of bars) {
        const alpha = 0.25 + 0.75 * Math.min(1, busyMs / Math.max(end - start, 1));
        fill(name < 0 ? "--muted" : `--series-${name}`, alpha, index, start, end, 1);
      }
    });
    rows.forEach(({ bars }, index) => {
      for (const [start, end, , , tasks, failures, , cutOffs = 0] of bars) {
        const taskMs = (end - start) / (tasks + cutOffs);
        const cutAt = end - cutOffs * taskMs;
        if (failures > 0) fill("--bad", 1, index, cutAt - failures * taskMs, cutAt, 2);
        if (cutOffs > 0) fill("--stripes", 1, index, cutAt, end, 3);
      }
    });
  }

  #onPointer({ offsetX, offsetY }: PointerEvent): void {
    const { snapshot, rows } = this.#shown!;
    const { clientWidth, clientHeight } = this.#canvas;
    this.#choose(rows[Math.floor((rows.length * offsetY) / clientHeight)], (snapshot.now * offsetX) / clientWidth);
  }

  #onKey(event: KeyboardEvent): void {
    const step = KEY_STEPS[event.key];
    const { rows } = this.#shown!;
    if (step === undefined || rows.length === 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const from = this.#chosenRowIndex();
    const row = rows[from === -1 ? 0 : clampIndex(from + step[0], rows)]!;
    const at = this.#choice?.at ?? 0;
    const nearest = row.bars.findLastIndex(([start]) => start <= at);
    const [start = at, end = at] = row.bars[clampIndex(nearest + step[1], row.bars)] ?? [];
    this.#choose(row, (start + end) / 2);
  }

  #choose(row?: Row, at = 0): void {
    this.#choice = row && { workerId: row.worker.id, slot: row.slot, at };
    this.#updateCaption();
  }

  #chosenRowIndex(): number {
    const choice = this.#choice;
    return this.#shown!.rows.findIndex(({ worker, slot }) => worker.id === choice?.workerId && slot === choice.slot);
  }

  #updateCaption(): void {
    const { snapshot, rows, whenEmpty } = this.#shown!;
    const index = this.#chosenRowIndex();
    const row = rows[index];
    const at = this.#choice?.at ?? NaN;
    const barWithin = (ms: number): Bar | undefined =>
      row?.bars.find(([start, end]) => start <= at + ms && end >= at - ms);
    const bar = barWithin(0) ?? barWithin(snapshot.now / this.#canvas.clientWidth);
    this.#marker.style.cssText = bar ? outlineOf(bar, index, rows.length, snapshot.now) : "display: none";
    const overview =
      `${countOf(rows.length, "runner")}${snapshot.isPartial ? ", and others that are not shown" : ""}. ` +
      "A paler bar was less busy. Point at one, or use the arrow keys, for its tasks.";
    if (row === undefined) return update(this.#caption, rows.length > 0 ? overview : whenEmpty);
    update(this.#caption, `${placeOf(row.worker)}, runner ${row.slot + 1}: ${bar ? describe(bar, snapshot) : "idle"}`);
  }
}

/** The whole row if its worker matches the filter, and otherwise its bars that do. */
function filterRow(row: Row, { names }: Snapshot, choices: Choices): Row[] {
  if (matchesFilter(choices, ...textsOfWorker(row.worker))) return [row];
  const bars = row.bars.filter(([, , , name, , failures, taskName, cutOffs]) =>
    matchesFilter(choices, names[name], taskName, failures > 0 ? "failed" : "", cutOffs ? "cut off" : ""),
  );
  return bars.length > 0 ? [{ ...row, bars }] : [];
}

function clampIndex(index: number, list: unknown[]): number {
  return Math.max(0, Math.min(index, list.length - 1));
}

function outlineOf([start, end]: Bar, row: number, rows: number, now: number): string {
  const horizontal = `left: ${(100 * start) / now}%; width: ${(100 * (end - start)) / now}%`;
  return `${horizontal}; top: ${(100 * row) / rows}%; height: ${100 / rows}%`;
}

/** As `--stripes` in the style sheet. A pattern tells cut-off tasks from failed ones, whatever colours the reader sees. */
function stripes(pen: CanvasRenderingContext2D, style: CSSStyleDeclaration): CanvasPattern {
  const tile = h("canvas", { width: 4, height: 1 }) as HTMLCanvasElement;
  const tilePen = tile.getContext("2d")!;
  ["--bad", "--card"].forEach((colour, half) => {
    tilePen.fillStyle = style.getPropertyValue(colour);
    tilePen.fillRect(2 * half, 0, 2, 1);
  });
  return pen.createPattern(tile, "repeat")!;
}

/** A label for each worker, except where it would overlap the one above. */
function labelsOf(rows: Row[], rowPx: number): Child[] {
  let freeFrom = 0;
  return rows.map(({ worker }, index) => {
    if (worker === rows[index - 1]?.worker || index * rowPx < freeFrom) return undefined;
    freeFrom = index * rowPx + LABEL_PX;
    return h("span", { style: `top: ${Math.round(index * rowPx)}px`, title: placeOf(worker) }, placeOf(worker));
  });
}

function describe(
  [start, end, busyMs, index, tasks, failures, taskName, cutOffs = 0]: Bar,
  { names }: Snapshot,
): string {
  const name = taskName || (names[index] ?? "another function");
  if (tasks === 0) return `${name}, ${cutOffs > 0 ? "cut off" : "unfinished"} after ${formatDuration(busyMs)}`;
  if (tasks + cutOffs === 1) return `${name}, ${failures > 0 ? "failed after " : ""}${formatDuration(busyMs)}`;
  const share = formatShare(Math.min(1, busyMs / Math.max(end - start, 1)));
  const ends = `${failures} failed${cutOffs > 0 ? `, ${cutOffs} cut off` : ""}`;
  return `${name}, ${countOf(tasks + cutOffs, "task")} in ${formatDuration(end - start)}, ${share} busy, ${ends}`;
}
