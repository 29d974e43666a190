// What the scaling policy is told, and what it asks for. Times are epoch milliseconds.
import type { EndSign, QueueAnswer } from "../../batch/job-belief.js";
import type { StuckJobs } from "../../batch/options/interfaces.js";
import type { EndedJob } from "../../batch/outcome.js";
import type { JobOutcome, SubmitResult } from "../../batch/system.js";
import type { BatchpoolError } from "../../common/errors.js";
import type { WorkerResources } from "../../protocol/resources.js";
import type { JobEndCause, JobView, LeaveReason, Load, PoolCapacity } from "../../protocol/views.js";

/** What a pool's options say. */
export interface PoolConfig {
  name: string;
  /** An amount that the options leave to the site is `Infinity`. */
  worker: WorkerResources;
  /** The number of workers in each job. */
  nodes: number;
  /** Set if its jobs are the nodes of one allocation, which has so many. One task may then spread over several jobs. */
  allocationNodes?: number;
  /** Why no MPI task can have several of its nodes, in a sentence. */
  whyNoSpan?: string;
  /** `Infinity` if the options state none. */
  walltimeMs: number;
  maxPendingJobs: number;
  /** Whether one submission can bring many jobs. */
  jobArray: boolean;
  /** How long a job that has lost its workers is given to end, to be requeued, or to get them back. */
  graceMs: number;
  /** Whether a job has more to do after its workers have left. */
  hasEpilogue?: boolean;
  /** Whether a job can be kept off named nodes. */
  canAvoidNodes?: boolean;
  stuckJobs?: StuckJobs;
}

export interface AdaptGoal {
  mode: "adapt";
  minimumJobs: number;
  maximumJobs: number;
  /** If absent, it follows how long jobs wait in the queue. */
  idleTimeoutMs?: number;
  /** Asks for every job that the tasks can fill, however soon they will be done. `batchpool run --jobs` means that. */
  isEager?: boolean;
}

export type Goal = { mode: "scale"; jobs: number } | AdaptGoal;

export type PolicyEvent =
  /** `awaitedWorkers` is the largest count that a `waitForWorkers` is waiting for. */
  | { type: "tick"; load: Load; awaitedWorkers?: number }
  | { type: "goal"; pool: string; goal: Goal }
  | { type: "queried"; answer: QueueAnswer }
  | { type: "queryFailed"; askedAt: number }
  | { type: "workerLeft"; jobId: string; reason: LeaveReason }
  /** The batch system has listed all nodes that the pool can get, each with what a worker will have on it. */
  | { type: "nodesListed"; pool: string; nodes: readonly WorkerResources[] }
  // The replies to the instructions `submit`, `cancel`, `inspect` and `explain`. Each instruction must get exactly one.
  | { type: "submitted"; pool: string; tag: string; result: SubmitResult }
  | { type: "cancelled"; ids: string[]; failure?: string }
  | { type: "inspected"; pool: string; id: string; sign: EndSign }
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
  | { type: "submit"; pool: string; tag: string; count: number; avoidedNodes: readonly string[] }
  | { type: "cancel"; ids: string[] }
  /** Look for signs that this job, which the queue does not show, has ended: in its log, and perhaps in the records. */
  | { type: "inspect"; pool: string; job: EndedJob; asksRecords: boolean }
  /** Find out why this job ended. With `awaitsRecord`, a record that is late is worth waiting for. */
  | { type: "explain"; pool: string; job: EndedJob; awaitsRecord?: boolean }
  /** Something is about to change in the queue, so ask it soon. */
  | { type: "pollSoon" }
  // For the scheduler, which has a method of each name.
  | { type: "drain"; id: string }
  | { type: "drop"; id: string }
  | { type: "setJobEnd"; id: string; endsAt: number }
  | { type: "setJobVerdict"; id: string; verdict: JobEndCause }
  | { type: "setPools"; pools: PoolCapacity[] }
  // For the user.
  | { type: "notify"; message: string }
  | { type: "announce"; event: "jobSubmitted" | "jobStarted" | "jobEnded"; job: JobView }
  | { type: "stopped"; pool: string; error: BatchpoolError };

/** Adds an instruction to those that the present event returns. */
export type AddInstruction = (instruction: PolicyInstruction) => void;
