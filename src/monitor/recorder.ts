import type { Usage } from "../protocol/usage.js";
import type { JobView, LeaveReason, Load, Shortage, Span, TaskFailure, WorkerView } from "../protocol/views.js";
import { PoolRecord, type FailureRecord, type JobRecord, type WorkerRecord } from "./records.js";
import { Series } from "./series.js";
import type { Sample } from "./snapshot.js";
import { Timeline } from "./timeline.js";

/** How much of the past is kept in detail. Totals cover all of it. */
export const KEPT = { workers: 2000, jobs: 500, failures: 50 };
/** The name that is shown as the pool of workers that have none. */
const BY_HAND = "started by hand";
/** The kernel counts CPU time in ticks, which are too coarse to give a rate over a shorter interval. */
const SHORTEST_RATE_MS = 1000;

/** The history of a cluster, in bounded memory. Its cost is per batch, not per task. */
export class Recorder {
  readonly timeline: Timeline;
  readonly series = new Series();
  readonly pools = new Map<string, PoolRecord>();
  readonly workers = new Map<string, WorkerRecord>();
  readonly jobs = new Map<string, JobRecord>();
  /** Oldest first. */
  readonly failures: FailureRecord[] = [];
  /** The load when the cluster closed. */
  finalSample?: Sample;
  /** Whether tasks have failed because no pool's walltime was long enough. */
  hadTooLongTasks = false;
  readonly #departedWorkers: string[] = [];
  readonly #endedJobs: string[] = [];
  #failureCount = 0;

  constructor(readonly startedAt: number) {
    this.timeline = new Timeline(startedAt);
  }

  onJob(event: "jobSubmitted" | "jobStarted" | "jobEnded", view: JobView, now: number): void {
    const job = this.#jobOf(view, now);
    job.view = { ...view, logPath: view.logPath ?? job.view.logPath };
    // A job's worker may join before the batch system reports the start. Then `onWorkerJoined` has set the time.
    const isStartKnown = job.hadWorker && !job.countedUntil;
    if (event === "jobStarted" && !isStartKnown) job.startedAt = now;
    if (event !== "jobEnded" || job.endedAt !== undefined) return;
    job.endedAt = now;
    this.#endedJobs.push(view.id);
    for (const id of dropOldest(this.#endedJobs, KEPT.jobs)) this.jobs.delete(id);
  }

  onWorkerJoined(view: WorkerView): void {
    const { id, jobId, resources, joinedAt, endsAt } = view;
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
    pool.walltimeMs = endsAt - allocatedAt;
    pool.workers++;
    pool.mostWorkers = Math.max(pool.mostWorkers, pool.workers);
    this.workers.set(id, { view, pool, allocatedAt, tasks: 0, workedAt: 0, peakBytes: 0 });
  }

  onWorkerLeft(id: string, reason: LeaveReason, now: number): void {
    const worker = this.workers.get(id);
    if (worker === undefined || worker.left) return;
    worker.left = { at: now, reason };
    worker.pool.workers--;
    worker.pool.addAllocatedTime(worker, now);
    const job = this.jobs.get(worker.view.jobId ?? "");
    if (job) {
      job.countedUntil = now;
      if (reason === "lost") job.hasLostWorker = true;
    }
    this.timeline.onWorkerLeft(id);
    this.#departedWorkers.push(id);
    for (const oldest of dropOldest(this.#departedWorkers, KEPT.workers)) {
      this.workers.delete(oldest);
      this.timeline.forget(oldest);
    }
  }

  onSpans(spans: readonly Span[]): void {
    for (const span of spans) {
      const worker = this.workers.get(span.workerId);
      if (worker === undefined) continue;
      worker.tasks += span.tasks;
      worker.workedAt = span.endedAt;
      worker.pool.addSpan(span);
      this.timeline.add(span);
    }
  }

  onFailures(failures: readonly TaskFailure[]): void {
    const latest = failures.slice(-KEPT.failures);
    this.#failureCount += failures.length - latest.length;
    for (const failure of latest) {
      const host = this.workers.get(failure.workerId ?? "")?.view.host;
      this.#failureCount++;
      this.failures.push({ ...failure, number: this.#failureCount, host });
    }
    dropOldest(this.failures, KEPT.failures);
  }

  onShortages(shortages: readonly Shortage[]): void {
    for (const shortage of shortages) {
      if (shortage.kind === "tooLong") this.hadTooLongTasks = true;
      else this.workers.get(shortage.workerId)?.pool.addShortage(shortage);
    }
  }

  onUsage(id: string, usage: Usage, now: number): void {
    const worker = this.workers.get(id);
    if (worker === undefined) return;
    const { pool, view } = worker;
    const before = worker.usage ?? { at: view.joinedAt, cpuMs: 0, cpuCores: 0 };
    // A worker's total can fall: it loses the CPU time of a program that was killed with its runner.
    const cpuMs = Math.max(0, usage.cpuMs - before.cpuMs);
    const cpuCores = now - before.at < SHORTEST_RATE_MS ? before.cpuCores : cpuMs / (now - before.at);
    worker.usage = { ...usage, at: now, cpuCores };
    worker.peakBytes = Math.max(worker.peakBytes, usage.peakBytes);
    pool.cpuMs += cpuMs;
    pool.peakBytes = Math.max(pool.peakBytes, usage.peakBytes);
    pool.runnerPeakBytes = Math.max(pool.runnerPeakBytes, usage.runnerPeakBytes);
  }

  onLoad(load: Load, now: number): void {
    if (!this.finalSample && this.series.isDue(now - this.startedAt)) this.series.add(this.sampleOf(load, now));
  }

  /** Closing the cluster ends every job and every worker, without an event for each. */
  onClose(load: Load, jobs: readonly JobView[], now: number): void {
    this.finalSample = this.sampleOf(load, now);
    for (const { id } of load.workers) this.onWorkerLeft(id, "drained", now);
    for (const job of jobs) {
      // `reason` is kept, so that the report says why a job never started.
      const ended: JobView = { ...job, phase: "ended", state: "CLOSED", cancelled: true, expectedStartAt: undefined };
      this.onJob("jobEnded", ended, now);
    }
  }

  sampleOf({ workers, unfinished, completed, failed }: Load, now: number): Sample {
    let busyRunners = 0;
    let runners = 0;
    for (const { running, resources } of workers) {
      busyRunners += running;
      runners += resources.processes;
    }
    const waiting = Math.max(0, unfinished - busyRunners);
    return { at: now - this.startedAt, completed, failed, waiting, busyRunners, runners, workers: workers.length };
  }

  #jobOf(view: JobView, now: number): JobRecord {
    const job = this.jobs.get(view.id) ?? { view, submittedAt: now, hadWorker: false, hasLostWorker: false };
    this.jobs.set(view.id, job);
    return job;
  }
}

/** Shortens `list` from its start to at most `limit` entries, and gives those that it removed. */
function dropOldest<Entry>(list: Entry[], limit: number): Entry[] {
  return list.splice(0, Math.max(0, list.length - limit));
}
