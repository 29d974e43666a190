// The files of a run's record. docs/stored-formats.md describes them. Times are epoch milliseconds.
import type { ProcessIdentity } from "../../host/process-identity.js";
import type { RecordedState, TaskAttempt } from "../../protocol/task-history.js";
import type { TaskProgress } from "../../protocol/task-totals.js";
import type { Usage } from "../../protocol/usage.js";
import type { JobView, LeaveReason, Shortage, Span, WorkerView } from "../../protocol/views.js";

export const RECORD_VERSION = 1;

/** A script that exits with an error this soon after closing its cluster, as after a `finally`, has that in its run's end. */
export const EXIT_AFTER_CLOSE_MS = 2000;

/** In the record's directory. */
export const RECORD_FILES = {
  /** A `RunHeader`. It is replaced as a whole. */
  header: "run.json",
  /** A `RunProgress`. It is written over in place, and touched while the driver lives. */
  progress: "progress.json",
  /** A line for each `RunEvent`. */
  events: "events.jsonl",
  /** The lines of `events` for the tasks that have failed, again, so that they are found quickly. */
  failed: "failed.jsonl",
  /** Lines of `{ FRAME: POSITION }`: where in the user's files the stack frames of shipped functions are. */
  frames: "frames.jsonl",
  /** Empty until somebody wants the run cancelled. */
  cancel: "cancel",
} as const;

export interface RunHeader {
  version: number;
  /** The cluster option `runName`. */
  name?: string;
  /** The kind of cluster. */
  title: string;
  /** The driver's script and its arguments. */
  command: string[];
  driver: ProcessIdentity;
  startedAt: number;
  /** Absent while the driver lives, and if it was lost. */
  end?: RunEnd;
  /** For a run whose tasks go to a shared scheduler: that scheduler's own directory, and the run's number as its client. */
  tasksIn?: { directory: string; client: number };
  /** Set while the run waits for its master job to start a driver. `driver` is then only who wrote this. */
  isQueued?: true;
}

export interface RunEnd {
  at: number;
  /** `exited`: the driver ended without closing its cluster. `failed`: the cluster could not go on. */
  reason: "closed" | "cancelled" | "exited" | "failed";
  message?: string;
}

export interface RunProgress extends TaskProgress {
  /** When the counts last changed. */
  at: number;
  /** When the driver last wrote this, which it does every second. It is absent among the events. */
  aliveAt?: number;
  /** Writing has failed, so the lines of the record stop early. The counts here go on. */
  isIncomplete?: true;
  /** Only if the header could not be replaced to say this, as on a full disk. */
  end?: RunEnd;
}

export interface RecordedError {
  /** Absent if what was thrown is no `Error`. */
  name?: string;
  message: string;
  code?: string;
  stack?: string;
  exitCode?: number;
  signal?: string;
  cause?: RecordedError;
  /** Of an `AggregateError`. */
  errors?: RecordedError[];
}

export interface RecordedTask {
  /** Unique in the run. Tasks that were submitted later have higher ones. A task's last line is the one that holds. */
  id: number;
  /** The number of the client that submitted it. */
  client: number;
  /** The `id` of the task that has submitted it. `client` is then that task's. */
  parent?: number;
  name: string;
  /** What it runs: a program, or a function's name or the start of its source. It differs between inline functions. */
  code: string;
  isCommand?: true;
  /** Its item's, in a map. */
  index?: number;
  /** The start of its item, of its arguments, or of its command line. */
  item: string;
  /** `waiting` after an attempt means that it is to run again. */
  state: RecordedState;
  /** When it got into this state. */
  at: number;
  /** The latest 20, oldest first. Empty if it never ran. */
  attempts: TaskAttempt[];
  error?: RecordedError;
  /** It never ran, because a task that it needs has failed. `error` is that task's, or names it. */
  isDependent?: true;
}

/** JSON has no `Infinity`, so `endsAt` is absent for a worker with no walltime. */
export type RecordedWorker = Omit<WorkerView, "endsAt" | "running" | "idleSince" | "address"> & { endsAt?: number };

/** `name` is as a task's `code`. Spans of quick tasks are added up, so there may be pauses after `startedAt`. */
export interface RecordedSpan extends Span {
  startedAt: number;
}

export type RunEvent =
  /** `changed`: its state, its reason or its expected start has. */
  | { type: "job"; at: number; event: "submitted" | "started" | "changed" | "ended"; job: JobView }
  /** It has joined, or else its `endsAt` or `draining` has changed. */
  | { type: "worker"; at: number; worker: RecordedWorker }
  | { type: "workerLeft"; at: number; workerId: string; reason: LeaveReason }
  | { type: "usage"; at: number; workerId: string; usage: Usage }
  | { type: "shortage"; at: number; shortage: Shortage }
  /** The cluster has begun to close. That is what ends the jobs and the workers after this, however they go. */
  | { type: "closing"; at: number }
  | ({ type: "span" } & RecordedSpan)
  | ({ type: "task" } & RecordedTask)
  /** Written when it has changed, and less often as the run gets longer. */
  | ({ type: "progress" } & RunProgress);
