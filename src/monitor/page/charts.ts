import { formatAmount } from "../../common/figures.js";
import type { Sample, Snapshot } from "../snapshot.js";
import { h, type Child } from "./dom.js";
import { heading, timeAxis } from "./parts.js";

type Point = [at: number, value: number];

/** The run is cut into this many stretches with one rate each, since rates between single samples are too spiky. */
const RATE_STRETCHES = 40;
const SHORTEST_STRETCH_MS = 900;

export function charts({ samples, now }: Snapshot): Child[] {
  const line = (field: keyof Sample): Point[] => samples.map((sample) => [sample.at, sample[field]]);
  // A task that waits for its children counts as running, and has no cores.
  const busy = samples.map(({ at, busyRunners, runners }): Point => [at, Math.min(busyRunners, runners)]);
  const rates = ratesOf(samples, now);
  const peak = Math.max(0, ...rates.map(([, rate]) => rate));
  const { seconds, unit } = unitFor(peak);
  return [
    chart("Throughput", `tasks per ${unit}`, now, { throughput: rates.map(([at, rate]) => [at, rate * seconds]) }),
    chart("Backlog", "tasks waiting", now, { backlog: line("waiting") }),
    chart("Runners", "busy, of those available", now, { capacity: line("runners"), busy }),
  ];
}

/** The shortest unit of time in which the peak rate, given per second, is at least one task. */
function unitFor(peak: number): { seconds: number; unit: string } {
  if (peak >= 1 || peak === 0) return { seconds: 1, unit: "second" };
  return peak >= 1 / 60 ? { seconds: 60, unit: "minute" } : { seconds: 3600, unit: "hour" };
}

function ratesOf(samples: Sample[], now: number): Point[] {
  const points: Point[] = [];
  const stretchMs = Math.max(now / RATE_STRETCHES, SHORTEST_STRETCH_MS);
  let from = samples[0]!;
  for (const to of samples) {
    const isLast = to === samples.at(-1) && to.at > from.at;
    // A short remainder at the end of the run joins the last stretch.
    if (!isLast && (to.at - from.at < stretchMs || now - to.at < stretchMs / 2)) continue;
    const rate = (1000 * (to.completed + to.failed - from.completed - from.failed)) / (to.at - from.at);
    points.push([from.at, rate], [to.at, rate]);
    from = to;
  }
  return points;
}

function chart(title: string, note: string, now: number, lines: Record<string, Point[]>): Child {
  const top = roundUp(Math.max(1, ...Object.values(lines).flatMap((points) => points.map(([, value]) => value))));
  const x = (at: number): string => ((1000 * at) / Math.max(now, 1)).toFixed(1);
  const paths = Object.entries(lines).flatMap(([name, points]) => {
    const [first] = points;
    if (first === undefined) return [];
    const trace = points.map(([at, value]) => `${x(at)},${(100 - (100 * value) / top).toFixed(1)}`).join(" ");
    return [
      h(`path.area.${name}`, { d: `M${x(first[0])},100 ${trace} V100 Z` }),
      h(`path.line.${name}`, { d: `M${trace}` }),
    ];
  });
  const plot = h(
    "svg",
    { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title}: ${note}` },
    h("path.grid", { d: "M0,0H1000M0,50H1000M0,100H1000" }),
    ...paths,
  );
  const scale = h("div.scale", {}, ...[top, top / 2, 0].map((value) => h("span", {}, abbreviate(value))));
  return h("section", {}, heading(title, note), h("div.chart", {}, scale, plot, h("span"), timeAxis(now, 5)));
}

/** Rounds up to a number whose half is round too, since the scale shows both. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= value)!;
}

function abbreviate(value: number): string {
  if (value >= 1e6) return `${formatAmount(value / 1e6)}M`;
  return value >= 1e3 ? `${formatAmount(value / 1e3)}k` : formatAmount(value);
}
