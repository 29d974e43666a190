// What the scaling policy is told, and what it asks for. Times are epoch milliseconds.
import type { JobOutcome, JobStatus, SubmitResult } from "../../batch/system.js";
import type { BatchpoolError } from "../../common/errors.js";
import type { WorkerResources } from "../../protocol/resources.js";
import type { JobView, LeaveReason, Load } from "../../protocol/views.js";

export interface PoolConfig {
  name: string;
  /** `Infinity` for an amount that is not known until a worker joins. */
  worker: WorkerResources;
  /** Workers in each job. */
  nodes: number;
  /** `Infinity` if it is not known. */
  walltimeMs: number;
  maxPendingJobs: number;
  /** Whether one submission can bring many jobs. */
  jobArray: boolean;
  /** How long a job that has lost its workers is given to end, to be requeued, or to get them back. */
  graceMs: number;
}

export interface AdaptGoal {
  mode: "adapt";
  minimumJobs: number;
  maximumJobs: number;
  /** Absent: it follows the queue's waits. */
  idleTimeoutMs?: number;
}

export type Goal = { mode: "scale"; jobs: number } | AdaptGoal;

/** What one successful status query found. */
export interface QueueAnswer {
  jobs: ReadonlyMap<string, JobStatus>;
  askedAt: number;
}

/** Other events only keep the books. Jobs are submitted and retired on a `tick`. */
export type PolicyEvent =
  /** `awaitedWorkers`: the most that somebody is waiting for. */
  | { type: "tick"; load: Load; awaitedWorkers?: number }
  | { type: "goal"; pool: string; goal: Goal }
  | { type: "queried"; answer: QueueAnswer }
  | { type: "workerLeft"; jobId: string; reason: LeaveReason }
  // The replies to the instructions `submit`, `cancel` and `explain`. Each must get its one reply.
  | { type: "submitted"; pool: string; tag: string; result: SubmitResult }
  | { type: "cancelled"; ids: string[]; failure?: string }
  | { type: "explained"; pool: string; id: string; end: JobEnd };

export interface JobEnd {
  outcome: JobOutcome;
  logPath?: string;
  /** Absent if there is no log. */
  logTail?: string;
}

export type Instruction =
  // For the batch system.
  | { type: "submit"; pool: string; tag: string; count: number }
  | { type: "cancel"; ids: string[] }
  | { type: "explain"; pool: string; id: string; status?: JobStatus }
  /** Something is about to change in the queue: ask it soon. */
  | { type: "pollSoon" }
  // For the scheduler.
  | { type: "drain"; id: string }
  | { type: "drop"; id: string }
  | { type: "setJobEnd"; id: string; endsAt: number }
  /** The policy's `offers()` have changed. */
  | { type: "offer" }
  // For the user.
  | { type: "notify"; message: string }
  | { type: "announce"; event: "jobSubmitted" | "jobStarted" | "jobEnded"; job: JobView }
  | { type: "stopped"; pool: string; error: BatchpoolError };

export type Instruct = (instruction: Instruction) => void;
