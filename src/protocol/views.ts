// What the scheduler shows of itself, and is told about the pools. Times are epoch milliseconds.
import type { Need, WorkerResources } from "./resources.js";
import type { Failure } from "../values/types.js";

/** The workers that a pool could bring. A task that fits no offer and no worker is `UNSATISFIABLE`. */
export interface PoolCapacity {
  name: string;
  /** `Infinity` for an amount that is not known until a worker joins. */
  worker: WorkerResources;
  /** `Infinity` if its jobs have no known walltime. */
  walltimeMs: number;
  /** Set while the pool has given up. Tasks that only such pools could run fail with this error. */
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
  /** How many of its runners have a task. */
  running: number;
  /** Since when it has had no task. */
  idleSince?: number;
  draining: boolean;
}

/**
 * - `drained`: it was asked to, and had finished its tasks.
 * - `walltime`: its job ends soon, or sooner than any waiting task would.
 * - `signal`: it got SIGTERM, as on `scancel` or preemption.
 * - `lost`: it vanished.
 */
export type LeaveReason = "drained" | "walltime" | "signal" | "lost";

/** Unfinished tasks of one function and one need. */
export interface Demand {
  need: Need;
  /** Ready to run. Tasks that wait for a dependency are not counted. */
  waiting: number;
  /** Handed to a worker. */
  running: number;
  /** What such a task takes: declared, else measured, else as long as one has been running so far. Else absent. */
  taskMs?: number;
  /** A pool whose walltime is below this cannot run these tasks. */
  minimumWalltimeMs: number;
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

/** The jobs of a cluster, as the scheduler passes them on to clients that want to know why nothing happens. */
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

/** Tasks of one function that one runner ran back to back. */
export interface Span {
  workerId: string;
  /** Which of the worker's `processes`, from 0. */
  slot: number;
  name: string;
  cores: number;
  endedAt: number;
  busyMs: number;
  tasks: number;
  failures: number;
}

/** A task that failed for good. */
export interface TaskFailure {
  name: string;
  at: number;
  workerId?: string;
  failure: Failure;
}
