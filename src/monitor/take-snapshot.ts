import { adviceFor } from "./advice.js";
import { failureGroupRow, failureRowsOf } from "./failure-rows.js";
import { jobRowsOf, workerRowsOf } from "./fleet-rows.js";
import type { Fleet } from "./fold/fleet.js";
import type { PoolRecord } from "./fold/records.js";
import type { RunHistory } from "./fold/run-history.js";
import { taskRowOf } from "./fold/task-times.js";
import { paceOf } from "./pace.js";
import type { RecordedError, RecordedSpan, RecordedTask } from "./record/format.js";
import type { RunStatus } from "./record/run-record.js";
import type { Snapshot } from "./snapshot.js";

const RUNNING_SHOWN = 200;

interface SnapshotContext {
  status: RunStatus;
  /** Epoch milliseconds. It is used only for a run that is not over. */
  clock: number;
  /** Points an error's stack at the user's files. */
  locate: (error: RecordedError) => RecordedError;
}

export function takeSnapshot(history: RunHistory, { status, clock, locate }: SnapshotContext): Snapshot {
  const { startedAt, fleet, series, times } = history;
  const { state, header, progress } = status;
  const isClosed = state !== "running";
  const isClient = header.tasksIn !== undefined;
  const now = header.end?.at ?? Math.max(history.lastAt, progress.at, isClosed ? 0 : clock);
  const present = history.sampleOf({ ...progress, at: now });
  const latest = history.sampleOf(progress);
  const recent = [...series.recent.filter(({ at }) => at < latest.at), latest, present];

  // An incomplete record does not say whether its tasks have ended.
  const knownToRun = progress.isIncomplete ? [] : [...history.running.values()];
  // A task whose worker has gone is on the timeline already, although the scheduler may have yet to decide its fate.
  const unfinished = knownToRun.filter((task) => {
    const left = fleet.workers.get(task.attempts.at(-1)!.workerId)?.left;
    return left === undefined || (isClosed && left.reason === "drained");
  });
  const openSpans = unfinished.map((task) => {
    // Until its end says otherwise, a parent is taken to wait from the start of its first child.
    const waitsSince = history.firstChildAt.get(task.id);
    const waitedMs = waitsSince === undefined ? undefined : Math.max(0, now - waitsSince);
    return { ...spanUntil(task, now, isClosed), waitedMs };
  });
  const pools = poolsAt(fleet, openSpans, now);
  const moment = { startedAt, now, isClosed, hasRunningTasks: progress.tasks.running > 0 };
  const groups = history.failures.all();

  return {
    title: header.title,
    name: header.name,
    host: header.driver.host,
    startedAt,
    now: now - startedAt,
    isClosed,
    end: header.end && { reason: header.end.reason, message: header.end.message },
    isClient,
    isIncomplete: progress.isIncomplete ?? false,
    totals: progress.tasks,
    isOpenEnded: progress.isOpenEnded ?? false,
    pace: isClosed ? { tasksPerSecond: 0 } : paceOf(recent, progress.isOpenEnded ?? false),
    mostWorkers: Math.max(
      series.mostWorkers,
      progress.workers,
      ...pools.map(({ mostWorkers }) => (isClient ? 0 : mostWorkers)),
    ),
    allocatedCoreMs: isClient ? 0 : pools.reduce((sum, pool) => sum + pool.allocatedCoreMs, 0),
    usedCoreMs: pools.reduce((sum, pool) => sum + pool.usedCoreMs, 0),
    samples: series.endingWith(present),
    workers: workerRowsOf(fleet, openSpans, moment),
    // After the workers, since a task that still runs may add a name, or find no room.
    names: fleet.timeline.names,
    isPartial: fleet.timeline.isPartial,
    jobs: jobRowsOf(fleet, moment),
    byName: times.rows(),
    slowest: times.slowest,
    running: unfinished
      .map((task) => taskRowOf(task, task.attempts.at(-1)!, now))
      .sort((a, b) => b.durationMs - a.durationMs)
      .slice(0, RUNNING_SHOWN),
    failureGroups: groups.map(failureGroupRow),
    failures: failureRowsOf(groups, { startedAt, state, locate }),
    // A client's share of the workers says nothing about what they should request.
    advice: isClient ? [] : pools.flatMap((pool) => adviceFor(pool, fleet.hadTooLongTasks)),
  };
}

/** The time that a running task has had so far. */
function spanUntil({ client, name, code, attempts }: RecordedTask, now: number, isCutOff: boolean): RecordedSpan {
  const { workerId, slot, startedAt, cores = 1 } = attempts.at(-1)!;
  const taskName = name === code ? undefined : name;
  const times = { startedAt, endedAt: now, busyMs: Math.max(0, now - startedAt) };
  return { workerId, slot, client, name: code, taskName, cores, ...times, tasks: 0, failures: 0, isCutOff };
}

/** The pools' totals, with the workers and the tasks that have not ended yet. */
function poolsAt({ pools, workers }: Fleet, openSpans: RecordedSpan[], now: number): PoolRecord[] {
  const copies = new Map(Array.from(pools.values(), (pool) => [pool, pool.copy()]));
  for (const worker of workers.values()) {
    if (!worker.left) copies.get(worker.pool)!.addAllocatedTime(worker, now);
  }
  for (const span of openSpans) {
    const worker = workers.get(span.workerId);
    if (worker) copies.get(worker.pool)!.addSpan(span);
  }
  return [...copies.values()];
}
