import { hostname } from "node:os";
import { stripVTControlCharacters } from "node:util";
import { show } from "../common/errors.js";
import { decodeInline } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import { isStored } from "../values/types.js";
import type { JobView, Span, WorkerView } from "../protocol/views.js";
import { adviceFor } from "./advice.js";
import type { Recorder } from "./recorder.js";
import type { FailureRecord, JobRecord, PoolRecord, WorkerRecord } from "./records.js";
import type { Bar, FailureRow, JobRow, Snapshot, WorkerRow } from "./snapshot.js";
import type { MonitorSource } from "./source.js";

const NAME_LENGTH = 200;
const TEXT_LENGTH = 4000;
const LOG_LINES = 40;

export function takeSnapshot(source: MonitorSource, clock: number): Snapshot {
  const { recorder, title } = source;
  const { startedAt, timeline, finalSample } = recorder;
  const now = finalSample ? startedAt + finalSample.at : clock;
  const load = source.load();
  const running = finalSample ? [] : source.running();
  const pools = poolsAt(recorder, running, now);

  // The bar of the task that each runner is at work on, by that runner's finished bars.
  const runningBars = new Map<Bar[], Bar>();
  for (const span of running) {
    const bars = timeline.barsOf(span);
    if (bars) runningBars.set(bars, timeline.toBar(span, bars.at(-1)));
  }
  const runnersOf = (id: string): WorkerRow["runners"] =>
    timeline.runnersOf(id).map(([slot, bars]) => {
      const open = runningBars.get(bars);
      return { slot, bars: (open ? [...bars, open] : bars).map(rounded) };
    });
  const workers = new Map(load.workers.map((view) => [view.id, view]));
  const jobs = new Map(source.jobs().map((view) => [view.id, view]));

  return {
    title,
    host: hostname(),
    startedAt,
    now: now - startedAt,
    isClosed: finalSample !== undefined,
    allocatedCoreMs: pools.reduce((sum, pool) => sum + pool.allocatedCoreMs, 0),
    usedCoreMs: pools.reduce((sum, pool) => sum + pool.usedCoreMs, 0),
    samples: recorder.series.endingWith(finalSample ?? recorder.sampleOf(load, now)),
    names: timeline.names,
    workers: Array.from(recorder.workers, ([id, worker]) =>
      workerRow(worker, workers.get(id), runnersOf(id), startedAt),
    ),
    isPartial: timeline.isPartial,
    jobs: Array.from(recorder.jobs, ([id, job]) => jobRow(job, jobs.get(id), startedAt)),
    failures: recorder.failures.map((failure) => failureRow(failure, startedAt)).reverse(),
    advice: pools.flatMap((pool) => adviceFor(pool, recorder.hadTooLongTasks)),
  };
}

/** The end of a job's log, or why there is none. Gives `undefined` for a job that is not this cluster's. */
export async function readJobLog(source: MonitorSource, jobId: string): Promise<string | undefined> {
  const job = source.recorder.jobs.get(jobId);
  if (job === undefined) return undefined;
  const { logPath } = job.view;
  const tail = logPath === undefined ? undefined : await source.logTail(logPath, LOG_LINES);
  return stripVTControlCharacters(tail ?? "(This job has written no log.)") || "(The log is empty.)";
}

/** The pools' totals, with the workers and the tasks that have not ended yet. */
function poolsAt({ pools, workers }: Recorder, running: Span[], now: number): PoolRecord[] {
  const copies = new Map(Array.from(pools.values(), (pool) => [pool, pool.copy()]));
  for (const worker of workers.values()) {
    if (!worker.left) copies.get(worker.pool)!.addAllocatedTime(worker, now);
  }
  for (const span of running) {
    const worker = workers.get(span.workerId);
    if (worker) copies.get(worker.pool)!.addSpan(span);
  }
  return [...copies.values()];
}

function rounded([start, end, busyMs, ...counts]: Bar): Bar {
  return [start, end, Math.round(100 * busyMs) / 100, ...counts];
}

function workerRow(
  worker: WorkerRecord,
  present: WorkerView | undefined,
  runners: WorkerRow["runners"],
  origin: number,
): WorkerRow {
  const { left, usage, tasks } = worker;
  const { id, host, jobId, resources, joinedAt, endsAt, running, draining } = present ?? worker.view;
  const measured = usage?.rssBytes ? usage : undefined;
  const meanCpuCores = measured && measured.cpuMs / Math.max(1, measured.at - worker.allocatedAt);
  const cpuCores = left ? meanCpuCores : measured?.cpuCores;
  const activity = running > 0 ? "running" : "idle";
  return {
    id,
    host: host.slice(0, NAME_LENGTH),
    jobId,
    state: left?.reason ?? (draining ? "draining" : activity),
    cores: resources.cores,
    processes: resources.processes,
    memoryBytes: resources.memoryBytes,
    joinedAt: joinedAt - origin,
    leftAt: since(origin, left?.at),
    endsAt: since(origin, endsAt),
    running: left ? 0 : running,
    tasks,
    cpuCores: cpuCores && Math.round(100 * cpuCores) / 100,
    rssBytes: measured?.rssBytes,
    peakBytes: measured && worker.peakBytes,
    runners,
  };
}

function jobRow(job: JobRecord, present: JobView | undefined, origin: number): JobRow {
  const { id, pool, state, reason, logPath, expectedStartAt } = present ?? job.view;
  return {
    id,
    pool,
    state,
    reason,
    logPath,
    submittedAt: job.submittedAt - origin,
    expectedStartAt: since(origin, expectedStartAt),
    startedAt: since(origin, job.startedAt),
    endedAt: since(origin, job.endedAt),
    isTroubled: job.hasLostWorker || (job.endedAt !== undefined && !job.hadWorker && !job.view.cancelled),
  };
}

function failureRow({ number, at, name, host, failure: { error } }: FailureRecord, origin: number): FailureRow {
  const row = { number, at: at - origin, name: name.slice(0, NAME_LENGTH), host };
  if (isStored(error)) return { ...row, message: "(This error is too large to show. The script has it.)" };
  const plain = (text: string): string => stripVTControlCharacters(text.slice(0, TEXT_LENGTH));
  try {
    const thrown = rebuildThrown(decodeInline(error));
    if (!(thrown instanceof Error)) return { ...row, message: plain(show(thrown)) };
    return { ...row, message: plain(`${thrown.name}: ${thrown.message}`), stack: thrown.stack && plain(thrown.stack) };
  } catch (cause) {
    return { ...row, message: plain(`(This error cannot be read: ${String(cause)})`) };
  }
}

function since(origin: number, time: number | undefined): number | undefined {
  return time !== undefined && Number.isFinite(time) ? time - origin : undefined;
}
