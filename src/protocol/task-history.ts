// What the scheduler tells the run's record about tasks.
import type { Argument, Failure } from "../values/types.js";
import type { GroupDefinition } from "./messages.js";
import type { TaskTotals } from "./task-totals.js";

/** A task that succeeds more quickly than this at its first attempt is only counted, unless it is a command. */
export const NOTABLE_TASK_MS = 100;

/** So many of one attempt's children are recorded by themselves, however quick they are. */
export const NOTABLE_CHILDREN = 1000;

export type RecordedState = keyof TaskTotals;

export type AttemptEnd =
  | "done"
  /** It threw, or its command failed. */
  | "failed"
  | "timeout"
  /** Its runner exited or died. */
  | "crashed"
  /** It was killed for memory, or to leave memory for older tasks. */
  | "outOfMemory"
  | "walltime"
  /** Its job was cancelled or preempted. */
  | "jobEnded"
  | "workerLost"
  | "cancelled";

/** Times are epoch milliseconds, by the scheduler's clock. */
export interface TaskAttempt {
  /** From 1. */
  number: number;
  workerId: string;
  /** Which of the worker's `processes`, from 0. */
  slot: number;
  host: string;
  jobId?: string;
  /** These two name its output among its worker's. */
  batch: number;
  position: number;
  startedAt: number;
  endedAt?: number;
  /** It was quick, and its times are a share of those of its batch. */
  isEstimated?: true;
  peakBytes?: number;
  /** The cores that it holds, while it runs. Afterwards its span has them. */
  cores?: number;
  /** For an MPI task on several nodes: those besides `host`. */
  otherHosts?: string[];
  /** How long it has waited for its children, without its cores. */
  waitedMs?: number;
  /** Absent while it runs. */
  end?: AttemptEnd;
  /** More about its end, in a line. */
  cause?: string;
}

export interface SchedulerAttempt extends TaskAttempt {
  /** What it threw. The file of a large one is deleted soon after the task has been reported. */
  failure?: Failure;
}

export type ReportedGroup = Pick<GroupDefinition, "name" | "label" | "key" | "kind" | "fn" | "args" | "settings">;

/** A task as it is now. */
export interface TaskNews {
  /** No other task of this scheduler has it. Tasks that were submitted later have higher ones. */
  id: number;
  /** For a child, the driver's client that it descends from. */
  client: number;
  /** The `id` of the task that has submitted it. */
  parent?: number;
  group: ReportedGroup;
  index: number;
  name: string;
  item: Argument;
  state: Exclude<RecordedState, "cutOff">;
  /** The latest few, oldest first. */
  attempts: SchedulerAttempt[];
  failure?: Failure;
  /** It never ran, because a task that it needs has failed. */
  isDependent?: boolean;
}

/** Whether a group's tasks are commands. Those of `batchpool run` are a map. */
export function holdsCommands({ kind, fn }: Pick<GroupDefinition, "kind" | "fn">): boolean {
  return kind === "commands" || (kind === "map" && fn === null);
}
