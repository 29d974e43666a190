import { JobBelief, type EndSign, type SubmittedJob } from "../../batch/job-belief.js";
import type { EndedJob } from "../../batch/outcome.js";
import type { JobStatus } from "../../batch/system.js";
import type { JobView, LeaveReason, WorkerView } from "../../protocol/views.js";
import { CANCEL_RETRY_MS, ENDING_COUNTS_FOR_MS, EPILOGUE_MS, LAST_TASK_SHARE } from "./tuning.js";
import type { PoolConfig } from "./types.js";

/** A cancel command is under way, has been accepted, or has failed. */
type Cancellation = "cancelling" | "cancelled" | "cancel failed";

/** What a pool knows of one of its jobs, from its acceptance until it is believed to be over. */
export class PoolJob {
  readonly id: string;
  readonly pool: string;
  /** For a job that was found in the queue, when that was. */
  readonly submittedAt: number;
  /** The nodes that it was told to keep off. */
  readonly avoidedNodes: readonly string[];
  readonly belief: JobBelief;
  readonly #sentAt?: number;

  phase: "pending" | "running" | "ending" = "pending";
  /** When the policy learned of the phase. The answer to an older query cannot undo it. */
  phaseSince: number;
  /** When the latest query that listed it was made. */
  statusAt = -Infinity;
  /** Whether the queue has shown its present run. */
  wasListedAsStarted = false;
  /** What its log and the records showed, while it is out of sight and no worker has joined. */
  inspectedSign: EndSign = "none";
  isBeingInspected = false;
  /** It seems to have failed, and the queue does not answer. Cancelling it settles the matter. */
  isDoubtful = false;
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
  /** A worker has vanished or had a signal, and the scheduler has yet to be told why. */
  hasUnexplainedLoss = false;
  isStartupMeasured = false;

  /** Its walltime is near, and its place in the pool's target has passed to a successor. */
  isExpiring = false;
  /** Set once the policy has decided to be rid of it. */
  retirement?: "draining" | Cancellation;
  /** When `retirement` last became a `Cancellation`. */
  #cancellationAt = -Infinity;

  constructor(pool: string, submitted: SubmittedJob, avoidedNodes: readonly string[]) {
    this.id = submitted.id;
    this.pool = pool;
    this.submittedAt = submitted.sentAt ?? submitted.acceptedAt;
    this.avoidedNodes = avoidedNodes;
    this.belief = new JobBelief(submitted);
    this.#sentAt = submitted.sentAt;
    this.phaseSince = submitted.acceptedAt;
  }

  get status(): JobStatus | undefined {
    return this.belief.status;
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

  /** Whether the batch system says that it cannot start. Its `belief` tells whether that is final. */
  get seemsStuck(): boolean {
    return this.phase === "pending" && this.belief.stuckForMs > 0 && !this.retirement;
  }

  /** How strongly what is known apart from the queue suggests that it has ended. */
  get endSign(): EndSign {
    if (this.retirement === "cancelled") return "certain";
    if (this.joinedAt === undefined) return this.inspectedSign;
    // Where the queue cannot tell, a job without workers is cancelled in time, and that is its sign.
    const hasLeftQueue = this.belief.wasListed && this.belief.isAbsent;
    return this.lastLeave && hasLeftQueue ? "likely" : "none";
  }

  /** Whether it ended, or seems to have, before a worker joined, and not because the pool had no more use for it. */
  get hasFailedToStart(): boolean {
    return this.joinedAt === undefined && (!this.retirement || this.isDoubtful);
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
    this.wasListedAsStarted = false;
    this.reportedEnd = undefined;
    this.workers = [];
    this.joinedAt = undefined;
    this.endsAt = Infinity;
    this.lastLeave = undefined;
    this.hasUnexplainedLoss = false;
    this.isExpiring = false;
  }

  setCancellation(cancellation: Cancellation, now: number): void {
    this.retirement = cancellation;
    this.#cancellationAt = now;
  }

  /** Whether it holds an allocation, or a place in the queue, that is of no more use. */
  needsCancelling({ graceMs, hasEpilogue }: PoolConfig, now: number): boolean {
    const { isOutOfSight } = this.belief;
    if (this.retirement === "cancelling" || (this.phase === "ending" && !isOutOfSight)) return false;
    if (this.retirement === "cancel failed") return now - this.#cancellationAt >= CANCEL_RETRY_MS;
    // A job that the queue still lists long after its cancellation is cancelled again.
    if (this.retirement === "cancelled") return this.statusAt - this.#cancellationAt >= CANCEL_RETRY_MS;
    if (this.isDoubtful) return true;
    if (this.phase === "pending") {
      // Slurm holds a requeued job back for two minutes, so a new one starts sooner.
      return this.wasRequeued && (this.retirement === "draining" || now - this.phaseSince >= graceMs);
    }
    if (this.lastLeave === undefined || this.workers.length > 0) return false;
    // The end of a job that is out of sight may never be reported, so it is waited for only if that spares an epilogue.
    const isLeftToEnd = this.isEndingAsPlanned && (hasEpilogue || !isOutOfSight);
    return now - this.lastLeave.at >= (isLeftToEnd ? EPILOGUE_MS : graceMs);
  }

  toEndedJob(): EndedJob {
    return { id: this.id, status: this.status, submittedAt: this.#sentAt };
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
    const cancelled = (this.#hasCancellation && !this.isDoubtful) || status?.outcome?.result === "cancelled";
    return { id, pool, phase: "ended", state: status?.phase === "ended" ? status.state : "ENDED", cancelled };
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
