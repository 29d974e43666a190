// What the page is given, as JSON. Times are milliseconds since `startedAt`.

export interface Snapshot {
  /** The kind of cluster. */
  title: string;
  host: string;
  /** Epoch milliseconds. */
  startedAt: number;
  now: number;
  isClosed: boolean;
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
  /** Newest first. */
  failures: FailureRow[];
  advice: Advice[];
}

export interface Sample {
  at: number;
  /** `completed` and `failed` count from the start. */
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
 * A bar whose `tasks` is 0 stands for a task that is still running. `taskName` is for a bar of one task that has a
 * name of its own.
 */
export type Bar = [
  start: number,
  end: number,
  busyMs: number,
  name: number,
  tasks: number,
  failures: number,
  taskName?: string,
];

export interface WorkerRow {
  id: string;
  host: string;
  jobId?: string;
  /** `running`, `idle`, `draining`, or why it left. */
  state: string;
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

export interface FailureRow {
  /** Counts from 1. */
  number: number;
  at: number;
  name: string;
  host?: string;
  message: string;
  stack?: string;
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
}
