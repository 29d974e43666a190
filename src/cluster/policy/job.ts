import type { JobStatus } from "../../batch/system.js";
import type { JobView, LeaveReason, WorkerView } from "../../protocol/views.js";
import { CANCEL_RETRY_MS, ENDING_COUNTS_FOR_MS, EPILOGUE_MS } from "./tuning.js";

/** What a pool knows of one of its jobs, from its acceptance until the queue says that it is over. */
export class Job {
  phase: "pending" | "running" | "ending" = "pending";
  /** When we learned of the phase. An answer to an older question cannot undo it. */
  phaseSince: number;
  /** The queue's latest word, and when it was asked for. */
  status?: JobStatus;
  statusAt = -Infinity;
  /** Answers in a row that said it cannot start. The first may give a reason that the system goes on to refine. */
  stuckAnswers = 0;
  workers: readonly WorkerView[] = [];
  /** When its first worker joined. */
  joinedAt?: number;
  lastLeave?: { at: number; reason: LeaveReason };
  endsAt = Infinity;
  /** The end that the scheduler was last told of. */
  reportedEnd?: number;
  requeued = false;
  /** Its walltime is near, and its place in the target has passed to a successor. */
  expiring = false;
  /** Set once we have decided to be rid of it. */
  retirement?: "draining" | "cancelling" | "cancelled" | "cancel failed";
  cancelledAt = -Infinity;
  /** Whether its start-up has been measured. */
  timed = false;

  constructor(
    readonly id: string,
    readonly pool: string,
    readonly submittedAt: number,
    readonly acceptedAt: number,
  ) {
    this.phaseSince = acceptedAt;
  }

  /** Whether it had workers, and has none now. */
  get isVacated(): boolean {
    return this.lastLeave !== undefined && this.workers.length === 0;
  }

  /** Whether it runs, has not been cancelled, and the last worker to leave it did so as planned. */
  get isWindingUp(): boolean {
    const isCancelled = this.retirement !== undefined && this.retirement !== "draining";
    return this.phase === "running" && !isCancelled && ["drained", "walltime"].includes(this.lastLeave?.reason ?? "");
  }

  /** Whether it takes tasks, or will. */
  get isServing(): boolean {
    return !this.retirement && !this.isVacated && this.phase !== "ending";
  }

  get isStarting(): boolean {
    return this.phase === "running" && this.joinedAt === undefined && !this.retirement;
  }

  get isStuck(): boolean {
    return this.phase === "pending" && this.stuckAnswers >= 2 && !this.retirement;
  }

  get runningTasks(): number {
    return this.workers.reduce((sum, worker) => sum + worker.running, 0);
  }

  /** By the queue's word and not by the clock: a job that was ending may since have been requeued. */
  get countsAgainstLimit(): boolean {
    return this.phase !== "ending" || this.statusAt - this.phaseSince < ENDING_COUNTS_FOR_MS;
  }

  enter(phase: Job["phase"], now: number): void {
    if (phase === this.phase) return;
    this.phase = phase;
    this.phaseSince = now;
  }

  /** It is back in the queue under the same id. */
  requeue(now: number): void {
    this.enter("pending", now);
    this.requeued = true;
    this.expiring = false;
    this.endsAt = Infinity;
    this.workers = [];
    this.joinedAt = this.lastLeave = this.reportedEnd = undefined;
  }

  /** Whether it holds an allocation, or a place in the queue, that will do us no more good. */
  needsCancelling(now: number, graceMs: number): boolean {
    if (this.retirement === "cancelling" || this.phase === "ending") return false;
    if (this.retirement === "cancel failed") return now - this.cancelledAt >= CANCEL_RETRY_MS;
    if (this.retirement === "cancelled") return this.statusAt - this.cancelledAt >= CANCEL_RETRY_MS;
    // Slurm holds a requeued job back for two minutes, and a new one not at all.
    if (this.phase === "pending") return this.requeued && (!!this.retirement || now - this.phaseSince >= graceMs);
    if (!this.lastLeave || !this.isVacated) return false;
    return now - this.lastLeave.at >= (this.isWindingUp ? EPILOGUE_MS : graceMs);
  }

  view(): JobView {
    const status = this.status?.phase === this.phase || this.status?.phase === "unknown" ? this.status : undefined;
    const { id, pool, phase } = this;
    const state = status?.state ?? phase.toUpperCase();
    return { id, pool, phase, state, reason: status?.reason, expectedStartAt: status?.expectedStartAt };
  }
}

/** Sorts the cheapest loss first: the shortest wait in the queue, then jobs with no worker, then the least busy. */
export function byLeastLoss(a: Job, b: Job): number {
  const rank = (job: Job): number => (job.phase === "pending" ? -2 : job.workers.length === 0 ? -1 : job.runningTasks);
  return rank(a) - rank(b) || a.endsAt - b.endsAt || b.submittedAt - a.submittedAt;
}
