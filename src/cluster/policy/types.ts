// What the scaling policy is told, and what it asks for. Times are epoch milliseconds.
import type { JobOutcome, JobStatus, SubmitResult } from "../../batch/system.js";
import type { BatchpoolError } from "../../common/errors.js";
import type { WorkerResources } from "../../protocol/resources.js";
import type { JobView, LeaveReason, Load, PoolCapacity } from "../../protocol/views.js";

/** What a pool's options say. */
export interface PoolConfig {
  name: string;
  /** An amount that the options leave to the site is `Infinity`. */
  worker: WorkerResources;
  /** The number of workers in each job. */
  nodes: number;
  /** `Infinity` if the options state none. */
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
  /** If absent, it follows how long jobs wait in the queue. */
  idleTimeoutMs?: number;
}

export type Goal = { mode: "scale"; jobs: number } | AdaptGoal;

/** What one successful status query found. */
export interface QueueAnswer {
  jobs: ReadonlyMap<string, JobStatus>;
  askedAt: number;
}

export type PolicyEvent =
  /** `awaitedWorkers` is the largest count that a `waitForWorkers` is waiting for. */
  | { type: "tick"; load: Load; awaitedWorkers?: number }
  | { type: "goal"; pool: string; goal: Goal }
  | { type: "queried"; answer: QueueAnswer }
  | { type: "workerLeft"; jobId: string; reason: LeaveReason }
  /** The batch system has listed all nodes that the pool can get, each with what a worker will have on it. */
  | { type: "nodesListed"; pool: string; nodes: readonly WorkerResources[] }
  // The replies to the instructions `submit`, `cancel` and `explain`. Each instruction must get exactly one.
  | { type: "submitted"; pool: string; tag: string; result: SubmitResult }
  | { type: "cancelled"; ids: string[]; failure?: string }
  | { type: "explained"; pool: string; id: string; end: JobEnd };

/** How a job ended, and what its log says. */
export interface JobEnd {
  outcome: JobOutcome;
  logPath?: string;
  /** Absent if there is no log. */
  logTail?: string;
}

export type PolicyInstruction =
  // For the batch system.
  | { type: "submit"; pool: string; tag: string; count: number }
  | { type: "cancel"; ids: string[] }
  /** Find out why this job ended. */
  | { type: "explain"; pool: string; id: string; status?: JobStatus }
  /** Something is about to change in the queue, so ask it soon. */
  | { type: "pollSoon" }
  // For the scheduler, which has a method of each name.
  | { type: "drain"; id: string }
  | { type: "drop"; id: string }
  | { type: "setJobEnd"; id: string; endsAt: number }
  | { type: "setPools"; pools: PoolCapacity[] }
  // For the user.
  | { type: "notify"; message: string }
  | { type: "announce"; event: "jobSubmitted" | "jobStarted" | "jobEnded"; job: JobView }
  | { type: "stopped"; pool: string; error: BatchpoolError };

/** Adds an instruction to those that the present event returns. */
export type AddInstruction = (instruction: PolicyInstruction) => void;
