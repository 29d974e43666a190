import { countOf, formatAmount, formatCount, formatRate, formatSeconds, formatShare } from "../../common/figures.js";
import { countByState } from "../../common/job-labels.js";
import type { RecordedState } from "../../protocol/task-history.js";
import type { Advice, Snapshot } from "../snapshot.js";
import { STATE_WORDS } from "../state-words.js";
import { h, type Child } from "./dom.js";
import { badge, formatClock, heading, meter, placeOf, type BadgeTone } from "./parts.js";

const HOUR_MS = 3_600_000;

const INCOMPLETE = "The run's record could not be written in full, or has been deleted. Much may be missing here.";

export type PageConnection = "live" | "saved" | "lost";

export function header(snapshot: Snapshot, connection: PageConnection): Child[] {
  const { name, title, host, startedAt, now } = snapshot;
  return [
    h("h1", {}, name ?? "batchpool"),
    h("span.note", {}, `${title} on ${host} · started ${formatClock(startedAt)} · ${formatSeconds(now)}`),
    badge(...statusOf(snapshot, connection)),
  ];
}

function statusOf({ isClosed, end, totals }: Snapshot, connection: PageConnection): [string, BadgeTone] {
  if (!isClosed && connection === "lost") return ["Not connected", "bad"];
  if (!isClosed) return connection === "live" ? ["Live", "good"] : ["Report of a run in progress", "quiet"];
  if (end === undefined) return ["Lost", "bad"];
  if (end.reason === "cancelled") return ["Cancelled", "waiting"];
  if (end.message !== undefined) return ["Stopped", "bad"];
  return ["Finished", totals.failed + totals.cancelled > 0 ? "waiting" : "good"];
}

/** How the run has ended, or else why no task is running. And whether workers, or parts of the record, were lost. */
export function banners(snapshot: Snapshot, connection: PageConnection): Child[] {
  const news = snapshot.isClosed ? describeEnd(snapshot) : describeHoldUp(snapshot, connection);
  const tone = snapshot.isClosed ? statusOf(snapshot, connection)[1] : "waiting";
  const lost = snapshot.workers.filter(({ state }) => state === "lost");
  const [first] = lost;
  const subject =
    lost.length === 1 ? "A worker was lost:" : `${formatCount(lost.length)} workers were lost, among them`;
  return [
    news && h(`p.banner.${tone}`, {}, news),
    snapshot.isIncomplete && h("p.banner.bad", {}, INCOMPLETE),
    first && h("p.banner.waiting", {}, `${subject} ${placeOf(first)}. ${first.explanation}`),
  ];
}

function describeEnd({ end, totals, startedAt, now }: Snapshot): string {
  const figures = statesOf(totals).map((state) => `${formatCount(totals[state])} ${STATE_WORDS[state]}`);
  const when = `at ${formatClock(startedAt + now)}, after ${formatSeconds(now)}: ${figures.join(", ") || "no tasks"}.`;
  if (end === undefined) return `The run was lost: its driver died without ending it. It was last heard of ${when}`;
  if (end.reason === "cancelled") return `The run was cancelled ${when}`;
  return end.message === undefined ? `The run finished ${when}` : `The run stopped ${when} ${end.message}`;
}

function describeHoldUp({ samples, jobs, startedAt, now }: Snapshot, connection: PageConnection): string | undefined {
  if (connection === "lost") {
    const advice = "`batchpool report` shows what the run has recorded.";
    return `No answer since ${formatClock(startedAt + now)}: the driver is gone or busy, or the tunnel is down. ${advice}`;
  }
  const { workers, waiting } = samples.at(-1)!;
  const queued = jobs.filter(({ endedAt }) => endedAt === undefined);
  if (workers > 0 || waiting + queued.length === 0) return undefined;
  if (queued.length === 0) return `${countOf(waiting, "task")} cannot run: there is no worker and no job.`;
  return `No worker is connected. Jobs: ${countByState(queued).join(", ")}.`;
}

/** The states that have tasks. */
function statesOf(totals: Snapshot["totals"]): RecordedState[] {
  return (Object.keys(STATE_WORDS) as RecordedState[]).filter((state) => totals[state] > 0);
}

export function progressSection({ totals, isOpenEnded }: Snapshot): Child[] {
  const states = statesOf(totals);
  const total = states.reduce((sum, state) => sum + totals[state], 0);
  if (total === 0) return [heading("No task has been submitted")];
  const ended = totals.done + totals.cached + totals.failed;
  const share = isOpenEnded ? ", and more are to come" : ` (${formatShare(ended / total)})`;
  const key = (state: RecordedState): Child =>
    h("span.key", {}, h(`i.part.${state}Part`), `${formatCount(totals[state])} ${STATE_WORDS[state]}`);
  return [
    heading(
      `${formatCount(ended)} of ${countOf(total, "task")} ended${share}`,
      h("span.legend", {}, ...states.map(key)),
    ),
    h(
      "div.parts",
      { "aria-hidden": "true" },
      ...states.map((state) => h(`span.part.${state}Part`, { style: `flex-grow: ${totals[state]}` })),
    ),
  ];
}

export function tiles(snapshot: Snapshot): Child[] {
  const { samples, totals, allocatedCoreMs, usedCoreMs, mostWorkers, isClosed, isClient } = snapshot;
  const { waiting, busyRunners, runners, workers } = samples.at(-1)!;
  const share = Math.min(1, usedCoreMs / allocatedCoreMs || 0);
  const failures = h(totals.failed > 0 ? "span.bad" : "span", {}, `${formatCount(totals.failed)} failed`);
  const allocated = isClient ? "of shared workers" : `of ${formatAmount(allocatedCoreMs / HOUR_MS)} allocated`;
  return [
    tile("Done", formatCount(totals.done + totals.cached), failures),
    timeTile(snapshot),
    throughputTile(snapshot),
    !isClosed && tile("Backlog", formatCount(waiting), `and ${formatCount(busyRunners)} running`),
    isClosed
      ? tile("Workers", formatCount(mostWorkers), "at the most")
      : tile("Workers", formatCount(workers), `with ${countOf(runners, "runner")}`),
    tile("Core-hours used", formatAmount(usedCoreMs / HOUR_MS), allocated),
    !isClient && tile("Busy share", formatShare(share), meter(share)),
  ];
}

function tile(label: string, value: string, note: Child): Child {
  return h("div.tile", { "data-tile": label }, h("h2", {}, label), h("strong", {}, value), h("span.note", {}, note));
}

function timeTile({ pace: { leftMs, whyUnknown }, startedAt, now, isClosed }: Snapshot): Child {
  if (isClosed) return tile("Time taken", formatSeconds(now), `until ${formatClock(startedAt + now)}`);
  if (whyUnknown !== undefined) return tile("Time left", "cannot tell", whyUnknown);
  if (leftMs === undefined) return tile("Time left", "none", "no task is unfinished");
  return tile("Time left", formatSeconds(leftMs), `until ${formatClock(startedAt + now + leftMs)}`);
}

function throughputTile({ pace: { tasksPerSecond, lastEndedAt }, totals, now, isClosed }: Snapshot): Child {
  const meanRate = formatRate((1000 * (totals.done + totals.failed)) / Math.max(now, 1));
  if (isClosed) return tile("Throughput", meanRate, "on average");
  const isStalled = tasksPerSecond === 0 && lastEndedAt !== undefined;
  const note = isStalled ? `none for ${formatSeconds(now - lastEndedAt)}` : `${meanRate} on average`;
  return tile("Throughput", formatRate(tasksPerSecond), note);
}

export function adviceSection({ advice, isClient }: Snapshot): Child[] {
  if (isClient) return [];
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
