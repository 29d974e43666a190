// The part of a snapshot about workers and jobs.
import { countOf, formatCount, formatSeconds } from "../common/figures.js";
import { groupBy } from "../common/group.js";
import { formatSize } from "../common/units.js";
import type { LeaveReason } from "../protocol/views.js";
import type { Fleet } from "./fold/fleet.js";
import type { JobRecord, WorkerRecord } from "./fold/records.js";
import type { Timeline } from "./fold/timeline.js";
import type { RecordedSpan } from "./record/format.js";
import type { Bar, JobRow, WorkerRow } from "./snapshot.js";

const HOST_LENGTH = 200;
/** A runner that has ended quick tasks this recently counts as busy with more of them. */
const QUICK_BUSY_MS = 1000;

const DEPARTURES: Record<LeaveReason, string> = {
  lost: "It vanished, or stopped answering.",
  signal: "It was told to stop, as when a job is cancelled or preempted.",
  walltime: "Its job reached its walltime.",
  drained: "It was asked to leave.",
};

/** Times are epoch milliseconds. */
interface Moment {
  startedAt: number;
  now: number;
  isClosed: boolean;
  hasRunningTasks: boolean;
}

/** `openSpans` are those of the tasks that have not ended. */
export function workerRowsOf(
  { workers, jobs, timeline }: Fleet,
  openSpans: RecordedSpan[],
  moment: Moment,
): WorkerRow[] {
  const spansByWorker = groupBy(openSpans, ({ workerId }) => workerId);
  return Array.from(workers, ([id, worker]) => {
    const spans = spansByWorker.get(id) ?? [];
    return {
      ...describeWorker(worker, busyRunnersOf(worker, spans, moment), moment),
      explanation: explainDeparture(worker, jobs.get(worker.view.jobId ?? "")),
      runners: runnersOf(timeline, id, spans),
    };
  });
}

export function jobRowsOf({ jobs }: Fleet, { startedAt: origin, now, isClosed }: Moment): JobRow[] {
  return Array.from(jobs.values(), (job) => {
    const { id, pool, state, reason, logPath, expectedStartAt, cancelled } = job.view;
    // The record of a run that was lost, or of a shared scheduler's client, does not say what became of its jobs.
    const isUnknown = isClosed && job.endedAt === undefined;
    return {
      id,
      pool,
      state: isUnknown ? `last seen ${state}` : state,
      reason,
      logPath,
      submittedAt: job.submittedAt - origin,
      expectedStartAt: since(origin, expectedStartAt),
      startedAt: since(origin, job.startedAt),
      endedAt: since(origin, isUnknown ? now : job.endedAt),
      isTroubled: job.hasLostWorker || (job.endedAt !== undefined && !job.hadWorker && !cancelled),
    };
  });
}

function runnersOf(timeline: Timeline, workerId: string, openSpans: RecordedSpan[]): WorkerRow["runners"] {
  const openBars = new Map<number, Bar>();
  for (const span of openSpans) {
    const bars = timeline.barsOf(span);
    if (bars) openBars.set(span.slot, timeline.toBar(span, bars.at(-1)));
  }
  return timeline.runnersOf(workerId).map(([slot, bars]) => {
    const open = openBars.get(slot);
    return { slot, bars: (open ? [...bars, open] : bars).map(rounded) };
  });
}

function rounded([start, end, busyMs, ...counts]: Bar): Bar {
  return [start, end, Math.round(100 * busyMs) / 100, ...counts];
}

function busyRunnersOf({ view, left, quickAt }: WorkerRecord, openSpans: RecordedSpan[], moment: Moment): number {
  if (left || moment.isClosed || !moment.hasRunningTasks) return 0;
  const quickSlots = quickAt.flatMap((at, slot) => (moment.now - at < QUICK_BUSY_MS ? [slot] : []));
  const workingSlots = openSpans.filter(({ waitedMs }) => waitedMs === undefined).map(({ slot }) => slot);
  return Math.min(view.resources.processes, new Set([...quickSlots, ...workingSlots]).size);
}

function describeWorker(worker: WorkerRecord, running: number, moment: Moment): Omit<WorkerRow, "runners"> {
  const { startedAt: origin, now, isClosed } = moment;
  const { usage, tasks } = worker;
  const { id, host, jobId, resources, joinedAt, endsAt, draining } = worker.view;
  const left = worker.left ?? (isClosed ? { at: now, reason: "unknown" } : undefined);
  const measured = usage?.rssBytes ? usage : undefined;
  const meanCpuCores = measured && measured.cpuMs / Math.max(1, measured.at - worker.allocatedAt);
  const cpuCores = left ? meanCpuCores : measured?.cpuCores;
  const activity = running > 0 ? "running" : "idle";
  return {
    id,
    host: host.slice(0, HOST_LENGTH),
    jobId,
    state: left?.reason ?? (draining ? "draining" : activity),
    cores: resources.cores,
    processes: resources.processes,
    memoryBytes: resources.memoryBytes,
    joinedAt: Math.max(0, joinedAt - origin),
    leftAt: since(origin, left?.at),
    endsAt: since(origin, endsAt),
    running,
    tasks,
    cpuCores: cpuCores && Math.round(100 * cpuCores) / 100,
    rssBytes: measured?.rssBytes,
    peakBytes: measured && worker.peakBytes,
  };
}

/** Gives the facts that are known. Which of them is the cause, the record cannot tell. */
function explainDeparture({ view, left, cutOff, usage }: WorkerRecord, job: JobRecord | undefined): string | undefined {
  if (left === undefined || (left.reason !== "lost" && cutOff.count === 0)) return undefined;
  const sentences = [DEPARTURES[left.reason]];
  if (job?.endedAt !== undefined && job.view.state !== "CLOSED") {
    const { state, reason } = job.view;
    sentences.push(`Its job ended as ${state}${reason ? ` (${reason})` : ""}.`);
  }
  if (left.reason === "lost" && usage?.rssBytes) {
    const memory = `${formatSize(usage.rssBytes)} of ${formatSize(view.resources.memoryBytes)}`;
    sentences.push(`It used ${memory} when it was measured, ${formatSeconds(left.at - usage.at)} before.`);
  }
  if (cutOff.count > 0) {
    const more = cutOff.count - cutOff.examples.length;
    const examples = cutOff.examples.join(", ") + (more > 0 ? ` and ${formatCount(more)} more` : "");
    sentences.push(`That cut off ${countOf(cutOff.count, "task")}: ${examples}.`);
  }
  return sentences.join(" ");
}

function since(origin: number, time: number | undefined): number | undefined {
  return time === undefined ? undefined : time - origin;
}
