import { countOf, formatShare } from "../../common/figures.js";
import { formatDuration } from "../../common/units.js";
import type { Bar, Snapshot, WorkerRow } from "../snapshot.js";
import { h, update, type Child } from "./dom.js";
import { heading, timeAxis } from "./parts.js";

const ROW_PX = 16;
/** With many rows, each gets thinner, so that the canvas is no higher than this. */
const HEIGHT_PX = 400;
const LABEL_PX = 14;
/** Rows and bars of at least this size are drawn with a gap between them. */
const ROOMY_PX = 4;

interface Row {
  worker: WorkerRow;
  slot: number;
  bars: Bar[];
}

/** A row for each runner, on a canvas, because there can be tens of thousands of bars. */
export class TimelineView {
  readonly #heading = h("div");
  readonly #labels = h("div.labels");
  readonly #canvas = h("canvas", { role: "img", "aria-label": "Tasks on each runner over time" }) as HTMLCanvasElement;
  readonly #axis = h("div");
  readonly #caption = h("p.note.caption");
  readonly element = h(
    "section",
    { id: "timeline" },
    this.#heading,
    h("div.timeline", {}, this.#labels, this.#canvas, h("span"), this.#axis),
    this.#caption,
  );
  #shown?: { snapshot: Snapshot; rows: Row[] };
  #pointer?: { x: number; y: number };

  constructor() {
    const point = (at?: { x: number; y: number }): void => {
      this.#pointer = at;
      this.#updateCaption();
    };
    this.#canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => point({ x: offsetX, y: offsetY }));
    this.#canvas.addEventListener("pointerleave", () => point());
  }

  show(snapshot: Snapshot, workers: WorkerRow[]): void {
    const rows = workers.flatMap((worker) => worker.runners.map((runner) => ({ worker, ...runner })));
    const rowPx = Math.min(ROW_PX, HEIGHT_PX / rows.length);
    this.#shown = { snapshot, rows };
    const key = (colour: string, text: string): Child =>
      h("span.key", { title: text }, h("i", { style: `background: var(${colour})` }), text);
    const legend = snapshot.names.map((name, index) => key(`--series-${index}`, name));
    update(this.#heading, heading("Tasks by runner", h("span.legend", {}, ...legend, key("--bad", "failed"))));
    update(this.#labels, ...labelsOf(rows, rowPx));
    update(this.#axis, rows.length > 0 && timeAxis(snapshot.now, 10));
    this.#canvas.style.height = `${rows.length * rowPx}px`;
    this.#paint(rows, rowPx, Math.max(snapshot.now, 1));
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
    const colours = new Map<string, string>();
    const height = rowPx >= ROOMY_PX ? rowPx - Math.min(2, rowPx / 4) : Math.max(rowPx, 1);
    const snap = (px: number): number => Math.round(px * devicePixelRatio) / devicePixelRatio;

    // Where several rows share a pixel, only one of them is drawn, but the failures of all are.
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
      for (const [start, end, , , tasks, failures] of bars) {
        if (failures > 0) fill("--bad", 1, index, end - ((end - start) * failures) / tasks, end, 2);
      }
    });
  }

  #updateCaption(): void {
    if (this.#shown === undefined) return;
    const { snapshot, rows } = this.#shown;
    const { clientWidth, clientHeight } = this.#canvas;
    const { x = NaN, y = NaN } = this.#pointer ?? {};
    const row = rows[Math.floor((rows.length * y) / clientHeight)];
    const msPerPx = snapshot.now / clientWidth;
    const bar = row?.bars.find(([start, end]) => start <= (x + 1) * msPerPx && end >= (x - 1) * msPerPx);
    const overview =
      `${countOf(rows.length, "runner")}${snapshot.isPartial ? ", and others that are not shown" : ""}. ` +
      "A paler bar was less busy. Point at one for its tasks.";
    if (row === undefined) return update(this.#caption, rows.length > 0 ? overview : "No task has started.");
    update(this.#caption, `${labelOf(row.worker)}, runner ${row.slot + 1}: ${bar ? describe(bar, snapshot) : "idle"}`);
  }
}

function labelOf({ host, jobId }: WorkerRow): string {
  return jobId === undefined ? host : `${host} · job ${jobId}`;
}

/** A label for each worker, except where it would overlap the one above. */
function labelsOf(rows: Row[], rowPx: number): Child[] {
  let freeFrom = 0;
  return rows.map(({ worker }, index) => {
    if (worker === rows[index - 1]?.worker || index * rowPx < freeFrom) return undefined;
    freeFrom = index * rowPx + LABEL_PX;
    return h("span", { style: `top: ${Math.round(index * rowPx)}px`, title: labelOf(worker) }, labelOf(worker));
  });
}

function describe([start, end, busyMs, index, tasks, failures, taskName]: Bar, { names }: Snapshot): string {
  const name = taskName ?? names[index] ?? "another function";
  if (tasks === 0) return `${name}, unfinished after ${formatDuration(busyMs)}`;
  if (tasks === 1) return `${name}, ${failures > 0 ? "failed after " : ""}${formatDuration(busyMs)}`;
  const share = formatShare(Math.min(1, busyMs / Math.max(end - start, 1)));
  return `${name}, ${countOf(tasks, "task")} in ${formatDuration(end - start)}, ${share} busy, ${failures} failed`;
}
