import { NOTABLE_TASK_MS, type TaskAttempt } from "../../protocol/task-history.js";
import type { Usage } from "../../protocol/usage.js";
import type { JobView, LeaveReason, Shortage } from "../../protocol/views.js";
import type { RecordedSpan, RecordedTask, RecordedWorker } from "../record/format.js";
import { PoolRecord, type JobRecord, type WorkerRecord } from "./records.js";
import { Timeline } from "./timeline.js";

/** How many that have ended are kept in detail. Totals cover them all. */
export const KEPT = { workers: 2000, jobs: 500 };
const CUT_OFF_EXAMPLES = 3;
/** The name that is shown as the pool of workers that have none. */
const BY_HAND = "started by hand";
/** The kernel counts CPU time in ticks, which are too coarse to give a rate over a shorter interval. */
const SHORTEST_RATE_MS = 1000;

/** A run's jobs, workers and pools, and what their runners did. */
export class Fleet {
  readonly timeline: Timeline;
  readonly pools = new Map<string, PoolRecord>();
  readonly workers = new Map<string, WorkerRecord>();
  readonly jobs = new Map<string, JobRecord>();
  /** Whether tasks have failed because no pool's walltime was long enough. */
  hadTooLongTasks = false;
  readonly #departedWorkers: string[] = [];
  readonly #endedJobs: string[] = [];
  readonly #startedAt: number;
  #hasEnded = false;

  constructor(startedAt: number) {
    this.#startedAt = startedAt;
    this.timeline = new Timeline(startedAt);
  }

  onJob(event: "submitted" | "started" | "changed" | "ended", view: JobView, at: number): void {
    if (this.#hasEnded) return;
    const job = this.jobs.get(view.id) ?? { view, submittedAt: at, hadWorker: false, hasLostWorker: false };
    this.jobs.set(view.id, job);
    job.view = { ...view, logPath: view.logPath ?? job.view.logPath };
    // A job's worker may join before the batch system reports the start. Then `onWorker` has set the time.
    const isStartKnown = job.hadWorker && !job.countedUntil;
    if (event === "started" && !isStartKnown) job.startedAt = at;
    if (event !== "ended" || job.endedAt !== undefined) return;
    job.endedAt = at;
    // A shared scheduler's record begins before that of its client.
    if (at < this.#startedAt) this.jobs.delete(view.id);
    else this.#endedJobs.push(view.id);
    for (const id of dropOldest(this.#endedJobs, KEPT.jobs)) this.jobs.delete(id);
  }

  /** It has joined, or has changed. */
  onWorker(view: RecordedWorker): void {
    if (this.#hasEnded) return;
    const worker = this.workers.get(view.id) ?? this.#join(view);
    worker.view = view;
    worker.pool.walltimeMs = (view.endsAt ?? Infinity) - worker.allocatedAt;
  }

  onWorkerLeft(id: string, reason: LeaveReason, at: number): void {
    const worker = this.workers.get(id);
    if (worker === undefined || worker.left) return;
    worker.left = { at, reason };
    worker.pool.workers--;
    worker.pool.addAllocatedTime(worker, at);
    const job = this.jobs.get(worker.view.jobId ?? "");
    if (job) {
      job.countedUntil = at;
      if (reason === "lost") job.hasLostWorker = true;
    }
    this.timeline.onWorkerLeft(id);
    if (at < this.#startedAt) this.workers.delete(id);
    else this.#departedWorkers.push(id);
    for (const oldest of dropOldest(this.#departedWorkers, KEPT.workers)) {
      this.workers.delete(oldest);
      this.timeline.forget(oldest);
    }
  }

  onSpan(span: RecordedSpan): void {
    const worker = this.workers.get(span.workerId);
    if (worker === undefined) return;
    worker.tasks += span.tasks;
    worker.workedAt = Math.max(worker.workedAt, span.endedAt);
    if (span.busyMs < NOTABLE_TASK_MS * span.tasks) worker.quickAt[span.slot] = span.endedAt;
    worker.pool.addSpan(span);
    this.timeline.add(span);
  }

  onAttemptEnded({ name, item }: RecordedTask, { workerId, end }: TaskAttempt): void {
    if (end !== "workerLost" && end !== "jobEnded" && end !== "walltime") return;
    const cutOff = this.workers.get(workerId)?.cutOff;
    if (cutOff === undefined) return;
    cutOff.count++;
    if (cutOff.examples.length < CUT_OFF_EXAMPLES) cutOff.examples.push(item === "" ? name : `${name} (${item})`);
  }

  onShortage(shortage: Shortage): void {
    if (shortage.kind === "tooLong") this.hadTooLongTasks = true;
    else this.workers.get(shortage.workerId)?.pool.addShortage(shortage);
  }

  onUsage(id: string, usage: Usage, at: number): void {
    const worker = this.workers.get(id);
    if (worker === undefined) return;
    const { pool, view } = worker;
    const before = worker.usage ?? { at: view.joinedAt, cpuMs: 0, cpuCores: 0 };
    // A worker's total can fall: it loses the CPU time of a program that was killed with its runner.
    const cpuMs = Math.max(0, usage.cpuMs - before.cpuMs);
    const cpuCores = at - before.at < SHORTEST_RATE_MS ? before.cpuCores : cpuMs / (at - before.at);
    worker.usage = { ...usage, at, cpuCores };
    worker.peakBytes = Math.max(worker.peakBytes, usage.peakBytes);
    pool.cpuMs += cpuMs;
    pool.peakBytes = Math.max(pool.peakBytes, usage.peakBytes);
    pool.runnerPeakBytes = Math.max(pool.runnerPeakBytes, usage.runnerPeakBytes);
  }

  /** Closing the cluster ends every job and every worker. How each of them then goes is no sign of trouble. */
  onClosing(at: number): void {
    for (const id of [...this.workers.keys()]) this.onWorkerLeft(id, "drained", at);
    for (const { view, endedAt } of [...this.jobs.values()]) {
      if (endedAt !== undefined) continue;
      // `reason` is kept, so that the report says why a job never started.
      const ended: JobView = { ...view, phase: "ended", state: "CLOSED", cancelled: true, expectedStartAt: undefined };
      this.onJob("ended", ended, at);
    }
    this.#hasEnded = true;
  }

  #join(view: RecordedWorker): WorkerRecord {
    const { id, jobId, resources, joinedAt } = view;
    const job = jobId === undefined ? undefined : this.jobs.get(jobId);
    let allocatedAt = joinedAt;
    if (job) {
      job.hadWorker = true;
      job.startedAt ??= joinedAt;
      const uncountedFrom = Math.max(job.startedAt, job.countedUntil ?? 0);
      allocatedAt = Math.min(joinedAt, uncountedFrom);
    }

    const name = view.pool ?? BY_HAND;
    const pool = this.pools.get(name) ?? new PoolRecord(name, resources);
    this.pools.set(name, pool);
    pool.resources = resources;
    pool.workers++;
    pool.mostWorkers = Math.max(pool.mostWorkers, pool.workers);
    const cutOff = { count: 0, examples: [] };
    const worker = { view, pool, allocatedAt, tasks: 0, workedAt: 0, quickAt: [], cutOff, peakBytes: 0 };
    this.workers.set(id, worker);
    return worker;
  }
}

/** Shortens `list` from its start to at most `limit` entries, and gives those that it removed. */
function dropOldest<Entry>(list: Entry[], limit: number): Entry[] {
  return list.splice(0, Math.max(0, list.length - limit));
}
