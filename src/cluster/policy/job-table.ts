import type { JobStatus } from "../../batch/system.js";
import type { LeaveReason, WorkerView } from "../../protocol/views.js";
import { PoolJob } from "./job.js";
import { StartTimes } from "./start-times.js";
import type { AddInstruction, QueueAnswer } from "./types.js";

/** Workers that were started by hand are under `undefined`. */
export type WorkersByJob = ReadonlyMap<string | undefined, readonly WorkerView[]>;

interface JobTableListener {
  onFirstWorkerJoined(): void;
  onJobEnded(job: PoolJob): void;
}

/** A pool's jobs, kept in step with what the queue and the scheduler say of them. It decides nothing. */
export class JobTable {
  readonly startTimes = new StartTimes();
  readonly #jobs = new Map<string, PoolJob>();
  readonly #pool: string;
  readonly #instruct: AddInstruction;
  readonly #listener: JobTableListener;

  constructor(pool: string, instruct: AddInstruction, listener: JobTableListener) {
    this.#pool = pool;
    this.#instruct = instruct;
    this.#listener = listener;
  }

  /** The oldest is first. */
  all(): PoolJob[] {
    return [...this.#jobs.values()];
  }

  serving(): PoolJob[] {
    return this.all().filter((job) => job.isServing);
  }

  get(id: string): PoolJob | undefined {
    return this.#jobs.get(id);
  }

  /** Does nothing if the job is known. */
  add(id: string, submittedAt: number, acceptedAt: number): void {
    if (this.#jobs.has(id)) return;
    const job = new PoolJob(id, this.#pool, submittedAt, acceptedAt);
    this.#jobs.set(id, job);
    this.#instruct({ type: "announce", event: "jobSubmitted", job: job.view() });
  }

  onQueried({ jobs, askedAt }: QueueAnswer, now: number): void {
    for (const job of this.#jobs.values()) {
      const status = jobs.get(job.id);
      // A query that was made before the job was accepted may not list it, and one made before it started shows it as
      // pending. Neither is news.
      if (!status && askedAt <= job.acceptedAt) continue;
      if (status?.phase === "pending" && job.phase !== "pending" && askedAt <= job.phaseSince) continue;
      job.status = status;
      job.statusAt = askedAt;
      job.stuckAnswers = status?.stuck ? job.stuckAnswers + 1 : 0;
      if (job.stuckAnswers === 1) this.#instruct({ type: "pollSoon" });

      if (!status || status.phase === "ended") this.#onEnded(job);
      else if (status.phase === "running") this.#onRunning(job, status, askedAt, now);
      else if (status.phase === "ending") job.enter("ending", now);
      else if (status.phase === "pending" && job.phase !== "pending") this.#onRequeued(job, now);
    }
  }

  onWorkersListed(workersByJob: WorkersByJob, now: number): void {
    for (const job of this.#jobs.values()) {
      job.workers = workersByJob.get(job.id) ?? [];
      const [first] = job.workers;
      if (first === undefined) continue;
      job.endsAt = job.workers.reduce((end, worker) => Math.min(end, worker.endsAt), Infinity);
      if (job.joinedAt === undefined) this.#onFirstWorkerJoined(job, first.joinedAt, now);
    }
  }

  onWorkerLeft(job: PoolJob, reason: LeaveReason, now: number): void {
    // The worker may have come and gone between two ticks.
    if (job.joinedAt === undefined) this.#onFirstWorkerJoined(job, now, now);
    job.lastLeave = { at: now, reason };
    const wasLastWorker = job.workers.length <= 1;
    if (reason === "walltime" && wasLastWorker) job.isExpiring = true;
  }

  #onFirstWorkerJoined(job: PoolJob, joinedAt: number, now: number): void {
    job.joinedAt = joinedAt;
    if (job.phase === "pending") this.#onStarted(job, now);
    if (!job.wasRequeued) this.startTimes.arrivals.add(joinedAt - job.submittedAt);
    this.#measureStartup(job);
    // The queue tells the end of a job once it lists it as running.
    if (job.status?.phase !== "running") this.#instruct({ type: "pollSoon" });
    this.#listener.onFirstWorkerJoined();
  }

  #onRunning(job: PoolJob, { endsAt }: JobStatus, askedAt: number, now: number): void {
    // A job that runs after it was ending has been requeued, and has started again, between two queries.
    if (job.phase === "ending" && askedAt > job.phaseSince) job.enter("running", now);
    if (job.phase === "pending") this.#onStarted(job, now);
    this.#measureStartup(job);
    if (endsAt === undefined || endsAt === job.reportedEnd) return;
    job.reportedEnd = endsAt;
    this.#instruct({ type: "setJobEnd", id: job.id, endsAt });
  }

  #onStarted(job: PoolJob, now: number): void {
    job.enter("running", now);
    this.#instruct({ type: "announce", event: "jobStarted", job: job.view() });
  }

  #onRequeued(job: PoolJob, now: number): void {
    job.requeue(now);
    this.#instruct({ type: "drop", id: job.id });
    // The scheduler forgets that a dropped job was draining.
    if (job.retirement) this.#instruct({ type: "drain", id: job.id });
  }

  #onEnded(job: PoolJob): void {
    this.#jobs.delete(job.id);
    this.#instruct({ type: "drop", id: job.id });
    this.#instruct({ type: "announce", event: "jobEnded", job: job.viewAfterEnd() });
    this.#listener.onJobEnded(job);
  }

  /** This needs both the queue's word and a worker, which may come in either order. */
  #measureStartup(job: PoolJob): void {
    const startedAt = job.status?.phase === "running" ? job.status.startedAt : undefined;
    if (job.isStartupMeasured || startedAt === undefined || job.joinedAt === undefined) return;
    job.isStartupMeasured = true;
    // Batch systems round to seconds and have clocks of their own, so a start may seem to precede the submission.
    this.startTimes.startups.add(job.joinedAt - Math.max(startedAt, job.submittedAt));
  }
}
