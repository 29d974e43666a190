// What is remembered of jobs, workers and pools. Times are epoch milliseconds.
import type { Usage } from "../../protocol/usage.js";
import type { JobView, LeaveReason, Shortage, Span } from "../../protocol/views.js";
import type { RecordedWorker } from "../record/format.js";
import { workingMsOf } from "../working-time.js";

export interface JobRecord {
  view: JobView;
  submittedAt: number;
  startedAt?: number;
  endedAt?: number;
  /** When a worker of the job last left. The job's time until then has been counted as allocated. */
  countedUntil?: number;
  hadWorker: boolean;
  hasLostWorker: boolean;
}

export interface WorkerRecord {
  view: RecordedWorker;
  pool: PoolRecord;
  /** The start of its job if that was seen, since the prologue is paid for too. Otherwise, when it joined. */
  allocatedAt: number;
  left?: { at: number; reason: LeaveReason };
  tasks: number;
  /** When it last finished a task. */
  workedAt: number;
  /** By slot: when that runner last finished tasks that are too quick to be recorded as running. */
  quickAt: number[];
  /** The tasks that it was running when it left: how many, and the first few in words. */
  cutOff: { count: number; examples: string[] };
  usage?: Usage & { at: number; cpuCores: number };
  peakBytes: number;
}

/** A pool's totals. They are kept when the records of single workers are dropped. */
export class PoolRecord {
  // These two cover the workers that have left.
  allocatedCoreMs = 0;
  longestStayMs = 0;
  // These three cover the tasks that have ended.
  usedCoreMs = 0;
  busyMs = 0;
  tasks = 0;
  cpuMs = 0;
  /** The most memory that any one worker has used. */
  peakBytes = 0;
  /** The most memory that any one runner has used. */
  runnerPeakBytes = 0;
  /** The most slots that any one worker has used. */
  slotsUsed = 0;
  workers = 0;
  mostWorkers = 0;
  /** The walltime of the worker that joined last. */
  walltimeMs = Infinity;
  /** Tasks that were killed for memory. */
  memoryKills = 0;
  hasMetHeapLimit = false;
  /** The memory with which a worker would have used all its cores, or 0 if memory has kept none idle. */
  unthrottledBytes = 0;
  /** Tasks that were stopped by the walltime. */
  cutOffs = 0;

  constructor(
    readonly name: string,
    public resources: RecordedWorker["resources"],
  ) {}

  addAllocatedTime({ view, allocatedAt }: WorkerRecord, until: number): void {
    this.allocatedCoreMs += view.resources.cores * (until - allocatedAt);
    this.longestStayMs = Math.max(this.longestStayMs, until - allocatedAt);
  }

  addSpan(span: Pick<Span, "cores" | "busyMs" | "waitedMs" | "tasks" | "slot">): void {
    const { cores, tasks, slot } = span;
    const busyMs = workingMsOf(span);
    this.usedCoreMs += cores * busyMs;
    this.busyMs += busyMs;
    this.tasks += tasks;
    this.slotsUsed = Math.max(this.slotsUsed, slot + 1);
  }

  addShortage(shortage: Shortage): void {
    if (shortage.kind === "killed") this.memoryKills++;
    if (shortage.kind === "heapLimit") this.hasMetHeapLimit = true;
    if (shortage.kind === "cutOff") this.cutOffs++;
    if (shortage.kind === "throttled") this.unthrottledBytes = shortage.wantedBytes;
  }

  copy(): PoolRecord {
    return Object.assign(new PoolRecord(this.name, this.resources), this);
  }
}
