// What the page is given, as JSON. Times are milliseconds since `startedAt`.
import type { AttemptEnd, RecordedState } from "../protocol/task-history.js";
import type { TaskTotals } from "../protocol/task-totals.js";
import type { RecordedError, RunEnd } from "./record/format.js";

export interface Snapshot {
  /** The kind of cluster. */
  title: string;
  /** The run's name. */
  name?: string;
  host: string;
  /** Epoch milliseconds. */
  startedAt: number;
  /** For a run that is over: its end, or the last that was heard of it. */
  now: number;
  /** Whether the run is over. `end` then says how, unless its driver was lost. */
  isClosed: boolean;
  end?: Omit<RunEnd, "at">;
  /** Its jobs and workers are a shared scheduler's, and also work for others. */
  isClient: boolean;
  /** Its record could not be written to the end, or has been deleted. */
  isIncomplete: boolean;
  totals: TaskTotals;
  /** A stream has more items to take, and cannot tell how many. */
  isOpenEnded: boolean;
  pace: Pace;
  mostWorkers: number;
  allocatedCoreMs: number;
  usedCoreMs: number;
  /** Oldest first. The last is the present. */
  samples: Sample[];
  /** The functions that have a colour of their own. */
  names: string[];
  workers: WorkerRow[];
  /** Whether some runners are left out of the timeline. */
  isPartial: boolean;
  jobs: JobRow[];
  /** The most time first. */
  byName: NameRow[];
  /** The slowest first. */
  slowest: TaskRow[];
  /** Those that have run longest, the longest first. */
  running: TaskRow[];
  /** Failed, then dependent, then retried. Within each kind, in the order in which they first occurred. */
  failureGroups: FailureGroupRow[];
  /** The first tasks of each group, newest first. */
  failures: FailureRow[];
  advice: Advice[];
}

export interface Pace {
  /** Lately. It is 0 in a stall. */
  tasksPerSecond: number;
  /** When a task last ended. */
  lastEndedAt?: number;
  /** While there are unfinished tasks, one of these two is present. */
  leftMs?: number;
  whyUnknown?: string;
}

export interface Sample {
  at: number;
  /** These two count from the start. `completed` leaves out cached tasks. */
  completed: number;
  failed: number;
  /** Unfinished tasks that no runner is at work on. */
  waiting: number;
  busyRunners: number;
  runners: number;
  workers: number;
}

/**
 * Tasks that one runner ran. `name` is an index into `names`, or -1 for a function without a colour of its own.
 * `taskName` is for a bar of one task that has a name of its own. `cutOffs` counts the tasks that did not finish, because
 * their runner or their worker went. They are not among `tasks`. A bar with neither stands for a task that still runs.
 */
export type Bar = [
  start: number,
  end: number,
  busyMs: number,
  name: number,
  tasks: number,
  failures: number,
  taskName?: string,
  cutOffs?: number,
];

export interface WorkerRow {
  id: string;
  host: string;
  jobId?: string;
  /** `running`, `idle`, `draining`, or why it left. */
  state: string;
  /** What happened to it, if it vanished or left in the middle of a task. */
  explanation?: string;
  cores: number;
  processes: number;
  memoryBytes: number;
  joinedAt: number;
  leftAt?: number;
  endsAt?: number;
  running: number;
  tasks: number;
  /** How many cores it keeps busy: lately, or on average once it has left. */
  cpuCores?: number;
  rssBytes?: number;
  peakBytes?: number;
  runners: { slot: number; bars: Bar[] }[];
}

export interface JobRow {
  id: string;
  pool: string;
  state: string;
  reason?: string;
  logPath?: string;
  submittedAt: number;
  expectedStartAt?: number;
  startedAt?: number;
  endedAt?: number;
  /** It ended without bringing a worker, or lost one. */
  isTroubled: boolean;
}

/** The tasks of one name, or of several names that were too many to list. */
export interface NameRow {
  name: string;
  /** The function or the program. */
  code: string;
  /** The first few of the names, if it stands for several. */
  examples?: string[];
  /** Those that are done or have failed. */
  tasks: number;
  failed: number;
  /** Of all their attempts. */
  busyMs: number;
  /** Absent if all were too quick to be timed one by one. */
  longestMs?: number;
  peakBytes?: number;
}

/** One attempt at a task. */
export interface TaskRow {
  id: number;
  name: string;
  index?: number;
  item: string;
  state: RecordedState;
  attempt: number;
  host: string;
  jobId?: string;
  durationMs: number;
  peakBytes?: number;
}

/** `retried`: an attempt went wrong, but the task has not failed. `dependent`: it never ran, since one that it needs failed. */
export type FailureKind = "failed" | "dependent" | "retried";

export interface FailureGroupRow {
  number: number;
  kind: FailureKind;
  tasks: number;
  /** The first few names among its tasks. */
  names: string[];
  /** It holds the errors for which there was no room for a group of their own. */
  isMixed: boolean;
}

export interface FailureRow {
  /** Counts from 1. */
  number: number;
  /** The `number` of its group. */
  group: number;
  /** The task's. */
  id: number;
  /** The `id` of the task that has submitted it. */
  parent?: number;
  at: number;
  name: string;
  index?: number;
  item: string;
  state: RecordedState;
  /** Of the attempt that went wrong. A task that never ran has none. */
  host?: string;
  jobId?: string;
  message: string;
  stack?: string;
  /** The error's `cause`, that one's, and so on. For an `AggregateError` also its `errors`. */
  causes: Pick<RecordedError, "message" | "stack">[];
  attempts: AttemptRow[];
}

export interface AttemptRow {
  number: number;
  host: string;
  jobId?: string;
  durationMs?: number;
  peakBytes?: number;
  end?: AttemptEnd;
  cause?: string;
}

export interface Advice {
  pool: string;
  subject: "memory" | "jobs" | "cores" | "walltime";
  /** The option or the call to use, if a change is worth making. */
  request?: string;
  finding: string;
}

/** What a saved report holds. */
export interface SavedReport {
  snapshot: Snapshot;
  logs: [jobId: string, tail: string][];
  /** What the tasks in `failures` printed. */
  outputs: [taskId: number, tail: string][];
}
