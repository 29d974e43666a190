import type { JobStatus } from "../../batch/system.js";
import type { JobView, LeaveReason, WorkerView } from "../../protocol/views.js";
import { CANCEL_RETRY_MS, ENDING_COUNTS_FOR_MS, EPILOGUE_MS, LAST_TASK_SHARE, STUCK_ANSWERS } from "./tuning.js";

/** A cancel command is under way, has been accepted, or has failed. */
type Cancellation = "cancelling" | "cancelled" | "cancel failed";

/** What a pool knows of one of its jobs, from its acceptance until the queue says that it is over. */
export class PoolJob {
  phase: "pending" | "running" | "ending" = "pending";
  /** When the policy learned of the phase. The answer to an older query cannot undo it. */
  phaseSince: number;
  /** What the latest query said of it, and when that query was made. */
  status?: JobStatus;
  statusAt = -Infinity;
  /** How many answers in a row have said that it cannot start. */
  stuckAnswers = 0;
  wasRequeued = false;
  /** The end that the scheduler was last told of. */
  reportedEnd?: number;

  /** As of the latest tick. */
  workers: readonly WorkerView[] = [];
  /** When its first worker joined. */
  joinedAt?: number;
  /** When the first of its workers leaves because of the walltime. */
  endsAt = Infinity;
  /** When a worker last left it, and why. */
  lastLeave?: { at: number; reason: LeaveReason };
  isStartupMeasured = false;

  /** Its walltime is near, and its place in the pool's target has passed to a successor. */
  isExpiring = false;
  /** Set once the policy has decided to be rid of it. */
  retirement?: "draining" | Cancellation;
  /** When `retirement` last became a `Cancellation`. */
  #cancellationAt = -Infinity;

  constructor(
    readonly id: string,
    readonly pool: string,
    readonly submittedAt: number,
    readonly acceptedAt: number,
  ) {
    this.phaseSince = acceptedAt;
  }

  /** Whether it takes tasks, or will. */
  get isServing(): boolean {
    const hasLostAllWorkers = this.lastLeave !== undefined && this.workers.length === 0;
    return !this.retirement && !hasLostAllWorkers && this.phase !== "ending";
  }

  /** Whether it has left the queue, and its first worker has yet to join. */
  get isStarting(): boolean {
    return this.phase === "running" && this.joinedAt === undefined && !this.retirement;
  }

  /** Whether the batch system says that it can never start. */
  get isStuck(): boolean {
    return this.phase === "pending" && this.stuckAnswers >= STUCK_ANSWERS && !this.retirement;
  }

  /** Whether it runs, is not being cancelled, and the last worker to leave it did so as planned. */
  get isEndingAsPlanned(): boolean {
    const reason = this.lastLeave?.reason;
    return this.phase === "running" && !this.#hasCancellation && (reason === "drained" || reason === "walltime");
  }

  /** This goes by the queue's answers and not by the clock, since a job that was ending may have been requeued. */
  get countsAgainstLimit(): boolean {
    return this.phase !== "ending" || this.statusAt - this.phaseSince < ENDING_COUNTS_FOR_MS;
  }

  get runningTasks(): number {
    return this.workers.reduce((sum, worker) => sum + worker.running, 0);
  }

  get #hasCancellation(): boolean {
    return this.retirement !== undefined && this.retirement !== "draining";
  }

  /** About when its workers stop taking tasks of this length, because another would not finish in time. */
  takesTasksUntil(taskMs: number): number {
    const lifetimeMs = this.endsAt - (this.joinedAt ?? this.phaseSince);
    return this.endsAt - Math.min(taskMs, LAST_TASK_SHARE * lifetimeMs);
  }

  enter(phase: PoolJob["phase"], now: number): void {
    if (phase === this.phase) return;
    this.phase = phase;
    this.phaseSince = now;
  }

  /** It is back in the queue under the same id, and what was known of its earlier run does not hold for the next. */
  requeue(now: number): void {
    this.enter("pending", now);
    this.wasRequeued = true;
    this.reportedEnd = undefined;
    this.workers = [];
    this.joinedAt = undefined;
    this.endsAt = Infinity;
    this.lastLeave = undefined;
    this.isExpiring = false;
  }

  setCancellation(cancellation: Cancellation, now: number): void {
    this.retirement = cancellation;
    this.#cancellationAt = now;
  }

  /** Whether it holds an allocation, or a place in the queue, that is of no more use. */
  needsCancelling(now: number, graceMs: number): boolean {
    if (this.retirement === "cancelling" || this.phase === "ending") return false;
    if (this.retirement === "cancel failed") return now - this.#cancellationAt >= CANCEL_RETRY_MS;
    // A job that the queue still lists long after its cancellation is cancelled again.
    if (this.retirement === "cancelled") return this.statusAt - this.#cancellationAt >= CANCEL_RETRY_MS;
    if (this.phase === "pending") {
      // Slurm holds a requeued job back for two minutes, so a new one starts sooner.
      return this.wasRequeued && (this.retirement === "draining" || now - this.phaseSince >= graceMs);
    }
    if (this.lastLeave === undefined || this.workers.length > 0) return false;
    return now - this.lastLeave.at >= (this.isEndingAsPlanned ? EPILOGUE_MS : graceMs);
  }

  view(): JobView {
    const { id, pool, phase } = this;
    // A worker may have shown that the job runs before the queue has said so.
    const isStatusCurrent = this.status?.phase === phase || this.status?.phase === "unknown";
    const status = isStatusCurrent ? this.status : undefined;
    const state = status?.state ?? phase.toUpperCase();
    return { id, pool, phase, state, reason: status?.reason, expectedStartAt: status?.expectedStartAt };
  }

  viewAfterEnd(): JobView {
    const { id, pool, status } = this;
    const cancelled = this.#hasCancellation || status?.outcome?.result === "cancelled";
    return { id, pool, phase: "ended", state: status?.state ?? "ENDED", cancelled };
  }
}

/** Sorts first the job whose loss costs least. Among equals that is the one which ends soonest, and then the newest. */
export function byLeastLoss(a: PoolJob, b: PoolJob): number {
  return lossOf(a) - lossOf(b) || a.endsAt - b.endsAt || b.submittedAt - a.submittedAt;
}

/** Pending jobs cost least, then those with no worker, and then those with the fewest running tasks. */
function lossOf(job: PoolJob): number {
  if (job.phase === "pending") return 0;
  return job.workers.length === 0 ? 1 : 2 + job.runningTasks;
}
