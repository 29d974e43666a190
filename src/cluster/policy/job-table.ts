import type { JobStatus } from "../../batch/system.js";
import type { WorkerView } from "../../protocol/views.js";
import { Job } from "./job.js";
import type { Instruct, QueueAnswer } from "./types.js";
import { Waits } from "./waits.js";

export interface JobTableListener {
  /** A job's first worker has joined. */
  onJoined(): void;
  /** More is known of what the job was given. */
  onShown(job: Job): void;
  onEnded(job: Job): void;
}

/** A pool's jobs, kept in step with what the queue and the scheduler say of them. It decides nothing. */
export class JobTable {
  readonly waits = new Waits();
  readonly #jobs = new Map<string, Job>();

  constructor(
    readonly pool: string,
    readonly instruct: Instruct,
    readonly listener: JobTableListener,
  ) {}

  /** Oldest first. */
  all(): Job[] {
    return [...this.#jobs.values()];
  }

  get(id: string): Job | undefined {
    return this.#jobs.get(id);
  }

  add(id: string, submittedAt: number, acceptedAt: number): void {
    if (this.#jobs.has(id)) return;
    const job = new Job(id, this.pool, submittedAt, acceptedAt);
    this.#jobs.set(id, job);
    this.instruct({ type: "announce", event: "jobSubmitted", job: job.view() });
  }

  onAnswer({ jobs, askedAt }: QueueAnswer, now: number): void {
    for (const job of this.#jobs.values()) {
      const status = jobs.get(job.id);
      // A question that was asked before the job was accepted, or before its worker joined, says nothing of it.
      if (!status && askedAt <= job.acceptedAt) continue;
      if (status?.phase === "pending" && job.phase !== "pending" && askedAt <= job.phaseSince) continue;
      job.status = status;
      job.statusAt = askedAt;
      job.stuckAnswers = status?.stuck ? job.stuckAnswers + 1 : 0;
      if (job.stuckAnswers === 1) this.instruct({ type: "pollSoon" });
      if (!status || status.phase === "ended") this.#end(job);
      else this.#update(job, status, askedAt, now);
    }
  }

  onWorkers(workersByJob: ReadonlyMap<string, WorkerView[]>, now: number): void {
    for (const job of this.#jobs.values()) {
      job.workers = workersByJob.get(job.id) ?? [];
      if (job.workers.length === 0) continue;
      job.endsAt = job.workers.reduce((end, worker) => Math.min(end, worker.endsAt), Infinity);
      this.markJoined(job, job.workers[0]!.joinedAt, now);
    }
  }

  markJoined(job: Job, joinedAt: number, now: number): void {
    if (job.joinedAt !== undefined) return;
    job.joinedAt = joinedAt;
    if (job.phase === "pending") this.#start(job, now);
    if (!job.requeued) this.waits.arrivals.add(joinedAt - job.submittedAt);
    this.#timeStartup(job);
    if (job.status?.phase !== "running") this.instruct({ type: "pollSoon" }); // to learn when it ends
    this.listener.onJoined();
    this.listener.onShown(job);
  }

  #update(job: Job, { phase, endsAt }: JobStatus, askedAt: number, now: number): void {
    if (phase === "pending" && job.phase !== "pending") {
      job.requeue(now);
      this.instruct({ type: "drop", id: job.id });
      if (job.retirement) this.instruct({ type: "drain", id: job.id });
    } else if (phase === "ending") {
      job.enter("ending", now);
    } else if (phase === "running") {
      // After `ending`, it was requeued and has started again between two questions.
      if (job.phase === "ending" && askedAt > job.phaseSince) job.enter("running", now);
      if (job.phase === "pending") this.#start(job, now);
      this.#timeStartup(job);
      if (endsAt === undefined || endsAt === job.reportedEnd) return;
      job.reportedEnd = endsAt;
      this.instruct({ type: "setJobEnd", id: job.id, endsAt });
      this.listener.onShown(job);
    }
  }

  #start(job: Job, now: number): void {
    job.enter("running", now);
    this.instruct({ type: "announce", event: "jobStarted", job: job.view() });
  }

  #timeStartup(job: Job): void {
    const startedAt = job.status?.phase === "running" ? job.status.startedAt : undefined;
    if (job.timed || startedAt === undefined || job.joinedAt === undefined) return;
    job.timed = true;
    // Batch systems round to seconds, and have clocks of their own.
    this.waits.startups.add(job.joinedAt - Math.max(startedAt, job.submittedAt));
  }

  #end(job: Job): void {
    this.#jobs.delete(job.id);
    this.instruct({ type: "drop", id: job.id });
    const { id, pool, status } = job;
    const cancelled =
      job.cancelledAt > -Infinity || job.retirement === "cancelling" || status?.outcome?.result === "cancelled";
    const view = { id, pool, phase: "ended" as const, state: status?.state ?? "ENDED", cancelled };
    this.instruct({ type: "announce", event: "jobEnded", job: view });
    this.listener.onEnded(job);
  }
}
