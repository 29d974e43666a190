import { countOf, formatAmount, formatCount, formatRate, formatSeconds, formatShare } from "../../common/figures.js";
import { countByState } from "../../common/job-labels.js";
import type { Advice, Snapshot } from "../snapshot.js";
import { h, type Child } from "./dom.js";
import { badge, formatClock, heading, meter } from "./parts.js";

const HOUR_MS = 3_600_000;
const RATE_WINDOW_MS = 5000;
/** With few, long tasks, the window grows until it holds this many. */
const RATE_TASKS = 20;

export type PageConnection = "live" | "saved" | "lost";

export function header({ title, host, startedAt, now, isClosed }: Snapshot, connection: PageConnection): Child[] {
  const status = {
    live: badge("Live", "good"),
    saved: badge(isClosed ? "Report" : "Report of a run in progress", "quiet"),
    lost: badge("Not connected", "bad"),
  }[connection];
  return [
    h("h1", {}, "batchpool"),
    h("span.note", {}, `${title} on ${host} · started ${formatClock(startedAt)} · ${formatSeconds(now)}`),
    status,
  ];
}

/** Says why no task is running, when the connection is lost or there is no worker. */
export function banner({ samples, jobs, startedAt, now, isClosed }: Snapshot, connection: PageConnection): Child {
  const say = (text: string): Child => h("p.banner", { role: "status" }, text);
  if (connection === "lost") {
    return say(`No answer since ${formatClock(startedAt + now)}: the cluster has closed, or the tunnel is down.`);
  }
  const { workers, waiting } = samples.at(-1)!;
  const queued = jobs.filter(({ endedAt }) => endedAt === undefined);
  if (isClosed || workers > 0 || waiting + queued.length === 0) return undefined;
  if (queued.length === 0) return say(`${countOf(waiting, "task")} cannot run: there is no worker and no job.`);
  return say(`No worker has joined. Jobs: ${countByState(queued).join(", ")}.`);
}

export function tiles(snapshot: Snapshot): Child[] {
  const { samples, allocatedCoreMs, usedCoreMs, now, isClosed } = snapshot;
  const { completed, failed, waiting, busyRunners, runners, workers } = samples.at(-1)!;
  const share = Math.min(1, usedCoreMs / allocatedCoreMs || 0);
  const tile = (label: string, value: string, ...notes: Child[]): Child =>
    h("div.tile", { "data-tile": label }, h("h2", {}, label), h("strong", {}, value), h("span.note", {}, ...notes));
  const meanRate = formatRate((1000 * (completed + failed)) / Math.max(now, 1));
  const peakWorkers = Math.max(...samples.map((sample) => sample.workers));
  return [
    tile("Done", formatCount(completed), h(failed > 0 ? "span.bad" : "span", {}, `${formatCount(failed)} failed`)),
    isClosed
      ? tile("Throughput", meanRate, "on average")
      : tile("Throughput", formatRate(recentRate(snapshot)), `${meanRate} on average`),
    tile("Backlog", formatCount(waiting), isClosed ? "left at the end" : `and ${formatCount(busyRunners)} running`),
    isClosed
      ? tile("Workers", formatCount(peakWorkers), "at the most")
      : tile("Workers", formatCount(workers), `with ${countOf(runners, "runner")}`),
    tile(
      "Core-hours used",
      formatAmount(usedCoreMs / HOUR_MS),
      `of ${formatAmount(allocatedCoreMs / HOUR_MS)} allocated`,
    ),
    tile("Busy share", formatShare(share), meter(share)),
  ];
}

function recentRate({ samples, now }: Snapshot): number {
  const { completed, failed, busyRunners } = samples.at(-1)!;
  const doneSince = (sample: { completed: number; failed: number }): number =>
    completed + failed - sample.completed - sample.failed;
  const from =
    samples.findLast(
      (sample) => now - sample.at >= RATE_WINDOW_MS && (busyRunners === 0 || doneSince(sample) >= RATE_TASKS),
    ) ?? samples[0]!;
  return (1000 * doneSince(from)) / Math.max(now - from.at, 1);
}

export function adviceSection({ advice }: Snapshot): Child[] {
  const hasPools = advice.some(({ pool }) => pool !== advice[0]!.pool);
  const item = ({ pool, subject, request, finding }: Advice): Child =>
    h(
      "li",
      {},
      h("span.subject", {}, hasPools ? `${pool}: ${subject}` : subject),
      h("span", {}, request ? h("code", {}, request) : h("span.note", {}, "no change")),
      h("span", {}, finding),
    );
  return [
    heading("What to request next time"),
    advice.length > 0 ? h("ul.advice", {}, ...advice.map(item)) : h("p.empty", {}, "No worker has been measured."),
  ];
}
