import type { EndSign, QueueAnswer, SubmittedJob } from "../../batch/job-belief.js";
import type { JobStatus } from "../../batch/system.js";
import type { LeaveReason, WorkerView } from "../../protocol/views.js";
import { PoolJob } from "./job.js";
import { StartTimes } from "./start-times.js";
import type { AddInstruction } from "./types.js";
import { WrittenOffJobs } from "./written-off-jobs.js";

/** Workers that were started by hand are under `undefined`. */
export type WorkersByJob = ReadonlyMap<string | undefined, readonly WorkerView[]>;

interface JobTableListener {
  onFirstWorkerJoined(job: PoolJob): void;
  onJobEnded(job: PoolJob): void;
}

/**
 * A pool's jobs, kept in step with what the queue and the scheduler say of them. An answer of the queue may be a minute
 * out of date, so a connected worker outweighs it. When a job that is out of sight has ended is for its `JobBelief` to say.
 */
export class JobTable {
  readonly startTimes = new StartTimes();
  readonly writtenOff: WrittenOffJobs;
  readonly #jobs = new Map<string, PoolJob>();
  readonly #pool: string;
  readonly #instruct: AddInstruction;
  readonly #listener: JobTableListener;

  constructor(pool: string, instruct: AddInstruction, listener: JobTableListener) {
    this.writtenOff = new WrittenOffJobs(instruct);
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
  add(submitted: SubmittedJob, avoidedNodes: readonly string[] = []): void {
    if (this.#jobs.has(submitted.id) || this.writtenOff.has(submitted.id)) return;
    const job = new PoolJob(this.#pool, submitted, avoidedNodes);
    this.#jobs.set(job.id, job);
    this.#instruct({ type: "announce", event: "jobSubmitted", job: job.view() });
  }

  /** The batch system has given this id to a new job, so any that had it before is gone. */
  onIdAssigned(id: string): void {
    this.writtenOff.forget(id);
    const job = this.#jobs.get(id);
    if (job) this.#remove(job);
  }

  onQueried(answer: QueueAnswer, now: number): void {
    this.writtenOff.onQueried(answer, now);
    for (const job of this.#jobs.values()) {
      job.belief.onAnswer(answer, now);
      if (job.status) this.#onListed(job, job.status, answer.askedAt, now);
      this.#afterQuery(job, now);
    }
  }

  onQueryFailed(askedAt: number, now: number): void {
    for (const job of this.#jobs.values()) {
      job.belief.onFailedQuery(askedAt);
      this.#afterQuery(job, now);
    }
  }

  /** The job may have ended meanwhile. */
  onInspected(id: string, sign: EndSign, now: number): void {
    const job = this.#jobs.get(id);
    if (job === undefined) return;
    job.isBeingInspected = false;
    job.inspectedSign = sign;
    this.#judge(job, now);
  }

  onWorkersListed(workersByJob: WorkersByJob, now: number): void {
    for (const job of this.#jobs.values()) {
      job.workers = workersByJob.get(job.id) ?? [];
      const [first] = job.workers;
      if (first === undefined) {
        if (job.status?.phase === "ending") job.enter("ending", now);
        this.#judge(job, now);
        continue;
      }
      job.endsAt = job.workers.reduce((end, worker) => Math.min(end, worker.endsAt), Infinity);
      if (job.joinedAt === undefined) this.#onFirstWorkerJoined(job, first.joinedAt, now);
      // It was requeued, and has started again.
      if (job.phase === "ending") job.enter("running", now);
    }
  }

  onWorkerLeft(job: PoolJob, reason: LeaveReason, now: number): void {
    // The worker may have come and gone between two ticks.
    if (job.joinedAt === undefined) this.#onFirstWorkerJoined(job, now, now);
    job.lastLeave = { at: now, reason };
    if (reason === "lost" || reason === "signal") job.hasUnexplainedLoss = true;
    const wasLastWorker = job.workers.length <= 1;
    if (reason === "walltime" && wasLastWorker) job.isExpiring = true;
  }

  #onListed(job: PoolJob, status: JobStatus, askedAt: number, now: number): void {
    job.statusAt = askedAt;
    // A second answer must confirm it.
    if (status.stuck && job.belief.stuckForMs === 0) this.#instruct({ type: "pollSoon" });
    if (status.phase === "running") this.#onRunning(job, status, askedAt, now);
    if (status.phase === "running" || status.phase === "ending") job.wasListedAsStarted = true;
    if (job.workers.length > 0) return;
    if (status.isHeldForMemory && job.hasUnexplainedLoss) {
      job.hasUnexplainedLoss = false;
      this.#instruct({ type: "setJobVerdict", id: job.id, verdict: "outOfMemory" });
    }
    if (status.phase === "ending") job.enter("ending", now);
    // Unless the queue itself has shown the job as started, "pending" may be all that it has heard so far.
    if (status.phase === "pending" && job.wasListedAsStarted && askedAt > job.phaseSince) this.#onRequeued(job, now);
  }

  #afterQuery(job: PoolJob, now: number): void {
    const { pool, belief } = job;
    if (job.workers.length > 0) belief.onSignOfLife();
    // Only its log and the records can show that a job has failed before its worker joined.
    const needsInspecting = belief.isOutOfSight && job.joinedAt === undefined && !job.retirement;
    if (!needsInspecting) {
      job.inspectedSign = "none";
      this.#judge(job, now);
    } else if (!job.isBeingInspected) {
      job.isBeingInspected = true;
      const asksRecords = belief.judge("likely") !== "live";
      this.#instruct({ type: "inspect", pool, job: job.toEndedJob(), asksRecords });
    }
  }

  #judge(job: PoolJob, now: number): void {
    const { belief } = job;
    // A report that bears the job's tag is believed, since a dead node's connection can linger.
    const isEndReported = belief.hasQueueEndedIt && belief.isListedWithTag;
    if (job.workers.length > 0 && !isEndReported) return;
    const verdict = belief.judge(job.endSign);
    if (verdict === "doubtful" && !job.retirement) job.isDoubtful = true;
    if (verdict === "live" || verdict === "doubtful") return;
    this.#remove(job);
    if (!belief.hasQueueEndedIt) this.writtenOff.add(job, now);
  }

  #onFirstWorkerJoined(job: PoolJob, joinedAt: number, now: number): void {
    job.joinedAt = joinedAt;
    job.isDoubtful = false;
    if (job.phase === "pending") this.#onStarted(job, now);
    if (!job.wasRequeued) this.startTimes.arrivals.add(joinedAt - job.submittedAt);
    this.#measureStartup(job);
    // The queue tells the end of a job once it lists it as running.
    if (job.status?.phase !== "running") this.#instruct({ type: "pollSoon" });
    this.#listener.onFirstWorkerJoined(job);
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
    // A job is requeued after preemption or the loss of its node, and never for its use of memory.
    this.#instruct({ type: "setJobVerdict", id: job.id, verdict: "otherCause" });
    // The scheduler forgets that a dropped job was draining.
    if (job.retirement) this.#instruct({ type: "drain", id: job.id });
  }

  #remove(job: PoolJob): void {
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
    // Batch systems round to seconds, so a start may seem to precede the submission.
    this.startTimes.startups.add(job.joinedAt - Math.max(startedAt, job.submittedAt));
  }
}
