// What the scheduler shows of itself, and is told about the pools. Times are epoch milliseconds.
import { GiB, MiB } from "../common/units.js";
import type { Need, WorkerResources } from "./resources.js";

/** What the scaling policy knows of the workers that a pool could bring. The scheduler learns the rest as they join. */
export interface PoolCapacity {
  name: string;
  /** What the pool's options ask for. An amount that they leave to the site is `Infinity`. */
  worker: WorkerResources;
  /** What a worker gets on each of the pool's nodes, where the batch system has listed them. */
  nodes?: readonly WorkerResources[];
  /** The most workers over which one task can spread. */
  span: number;
  /** Its jobs are the nodes of one allocation, so a task may spread over several jobs. */
  isOneAllocation?: boolean;
  /** Why no option can raise `span` above 1, in a sentence. */
  whyNoSpan?: string;
  /** Its goal and the site allow it another job. */
  mayGrow: boolean;
  /** `Infinity` if the options state no walltime. */
  walltimeMs: number;
  /** Jobs have been submitted whose workers have yet to join. */
  expectsWorkers: boolean;
  /** Its goal is no jobs at all. */
  isUnused?: boolean;
  /** Set while the pool has stopped. Tasks that only stopped pools could run fail with this error. */
  failure?: Error;
}

export interface WorkerView {
  id: string;
  /** Absent for a worker that was started by hand. */
  jobId?: string;
  pool?: string;
  host: string;
  /** The scheduler's address that this worker took. */
  address: string;
  resources: WorkerResources;
  joinedAt: number;
  /** When it leaves because of its walltime, or `Infinity`. */
  endsAt: number;
  /** How many tasks run on it. Those that wait for their children count only if there is no other, and then as one. */
  running: number;
  /** Since when it has had no task. */
  idleSince?: number;
  draining: boolean;
}

/**
 * Why a worker left.
 * - `drained`: it was asked to, and had finished its tasks.
 * - `walltime`: its job ends soon, or sooner than any waiting task would.
 * - `signal`: it got SIGTERM, as on `scancel` or preemption.
 * - `lost`: it vanished.
 */
export type LeaveReason = "drained" | "walltime" | "signal" | "lost";

/** Tasks of one function that can run on the same workers. Those that wait for a dependency are not counted. */
export interface Demand {
  /** The function's name. */
  name: string;
  /** What one holds on each of its `nodes`. */
  need: Need;
  /** How many workers of one job each of them takes. */
  nodes: number;
  /** Set if they ran out of memory on a worker with this much. `need` then has more than they state. */
  outgrownBytes?: number;
  /** How many are ready to run. */
  waiting: number;
  /** How many have been handed to a worker, less those that wait for their children. */
  running: number;
  /** How long one takes: as stated, or else as measured, or else as long as one has been running so far. */
  taskMs?: number;
  /** The pools in which they may cause jobs, in tiers of equally suitable pools, the most suitable first. */
  poolTiers: PoolFit[][];
  /**
   * No connected worker can run them, and a new job may land on a node that is too small. If `poolTiers` is empty, no
   * node so far has been large enough, and they fail unless a job that is on its way is.
   */
  awaitsLargerNode: boolean;
  /** They take several nodes, and no job has enough workers for them. */
  awaitsWholeJob?: boolean;
  /** Tasks that wait for these hold what they need, so only another job lets anything go on. */
  awaitsAnotherJob?: boolean;
}

export interface PoolFit {
  pool: string;
  /** How many of the tasks one of the pool's workers runs at once. At least 1. */
  tasksPerWorker: number;
}

/** The input of the scaling policy. */
export interface Load {
  demands: Demand[];
  workers: WorkerView[];
  /** All tasks that have not settled, including those that wait for a dependency. */
  unfinished: number;
  /** Tasks settled since the scheduler started. */
  completed: number;
  failed: number;
  clients: number;
}

/** One of a cluster's jobs. The scheduler passes these on to clients, so that they can say why tasks wait. */
export interface JobView {
  id: string;
  pool: string;
  /** The same on every batch system, unlike `state`. */
  phase: "pending" | "running" | "ending" | "ended";
  /** The batch system's own word, such as `PENDING` or `qw`. */
  state: string;
  /** For an ended job: it was cancelled, by the cluster or by somebody else. */
  cancelled?: boolean;
  reason?: string;
  expectedStartAt?: number;
  logPath?: string;
}

/** Why a job that lost a worker has ended, as far as the batch system says. */
export type JobEndCause = "outOfMemory" | "otherCause" | "unknown";

/** Tasks of one function that one runner ran back to back. */
export interface Span {
  workerId: string;
  /** Which of the worker's `processes`, from 0. */
  slot: number;
  /** The number of the client that submitted them. */
  client: number;
  /** The function's, or for one that has none, the start of its source. */
  name: string;
  /** Set for a single task that has a name of its own. */
  taskName?: string;
  /** On all nodes together. */
  cores: number;
  endedAt: number;
  busyMs: number;
  /** The part of `busyMs` in which a task waited for its children, and had no cores. */
  waitedMs?: number;
  tasks: number;
  failures: number;
  /** The most that the runner and its programs used. */
  peakBytes?: number;
  /** It ends with a task that did not finish, because its runner or its worker went. That is not among `tasks`. */
  isCutOff?: boolean;
}

/** One attempt at a task. Quick tasks that shared a batch have the batch's times and memory. */
export interface TaskRun {
  /** From 1. */
  attempt: number;
  host: string;
  jobId?: string;
  startedAt: number;
  endedAt?: number;
  peakBytes?: number;
}

/** A sign that jobs have too little memory or too little time. */
export type Shortage =
  /** A task was killed for memory. */
  | { kind: "killed"; workerId: string }
  /** A task has met the limit that the user has put on V8's heap. */
  | { kind: "heapLimit"; workerId: string }
  /** Memory keeps some of a worker's cores idle. A worker with `wantedBytes` would use them all. */
  | { kind: "throttled"; workerId: string; wantedBytes: number }
  /** A task was stopped by its job's walltime. */
  | { kind: "cutOff"; workerId: string }
  /** Tasks have failed because every pool's walltime is too short for them. */
  | { kind: "tooLong" };

/** So many bytes, rounded up to an amount that a user would ask for. */
export function roundMemoryRequest(bytes: number): number {
  const step = bytes > 2 * GiB ? GiB : 256 * MiB;
  return Math.ceil(bytes / step) * step;
}

/** The option that asks for at least so many bytes, such as `memory: "2GB"`. */
export function describeMemoryOption(bytes: number): string {
  const rounded = roundMemoryRequest(bytes);
  const size = rounded % GiB === 0 ? `${rounded / GiB}GB` : `${rounded / MiB}MB`;
  return `memory: "${size}"`;
}
