// What the recorder remembers. Times are epoch milliseconds.
import type { Usage } from "../protocol/usage.js";
import type { JobView, LeaveReason, Span, TaskFailure, WorkerView } from "../protocol/views.js";

export interface JobRecord {
  view: JobView;
  submittedAt: number;
  startedAt?: number;
  endedAt?: number;
  /** Its time up to here has been counted as allocated. */
  countedUntil?: number;
  hadWorker: boolean;
  hasLostWorker: boolean;
}

export interface WorkerRecord {
  view: WorkerView;
  pool: PoolRecord;
  /** From its job's start, if that was seen: a prologue is paid for too. */
  allocatedAt: number;
  left?: { at: number; reason: LeaveReason };
  tasks: number;
  /** When it last finished a task. */
  workedAt: number;
  usage?: Usage & { at: number; cpuCores: number };
  peakBytes: number;
}

export interface FailureRecord extends TaskFailure {
  number: number;
  host?: string;
}

/** Totals that outlast the records of single workers. */
export class PoolRecord {
  /** Of the workers that have left. */
  allocatedCoreMs = 0;
  longestStayMs = 0;
  /** Of the tasks that have ended. */
  usedCoreMs = 0;
  busyMs = 0;
  tasks = 0;
  cpuMs = 0;
  /** The most that any one worker, or runner, has had. */
  peakBytes = 0;
  runnerPeakBytes = 0;
  slotsUsed = 0;
  workers = 0;
  mostWorkers = 0;
  /** Of its latest worker. */
  walltimeMs = Infinity;

  constructor(
    readonly name: string,
    public resources: WorkerView["resources"],
  ) {}

  /** Counts the time that a worker has been held. */
  charge({ view, allocatedAt }: WorkerRecord, until: number): void {
    this.allocatedCoreMs += view.resources.cores * (until - allocatedAt);
    this.longestStayMs = Math.max(this.longestStayMs, until - allocatedAt);
  }

  count({ cores, busyMs, tasks, slot }: Span): void {
    this.usedCoreMs += cores * busyMs;
    this.busyMs += busyMs;
    this.tasks += tasks;
    this.slotsUsed = Math.max(this.slotsUsed, slot + 1);
  }

  copy(): PoolRecord {
    return Object.assign(new PoolRecord(this.name, this.resources), this);
  }
}
