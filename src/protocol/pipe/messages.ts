// What a worker and its runners say to each other, and the file descriptors that carry it.
import type { Argument, Outcome } from "../../values/types.js";
import type { Definition, ModuleChanged } from "../messages.js";

export const TO_RUNNER_DESCRIPTOR = 3;
/** Each direction has a pipe of its own, so that the runner can write with a blocking call. */
export const FROM_RUNNER_DESCRIPTOR = 4;
export const JOURNAL_DESCRIPTOR = 5;
/** The worker never writes to this pipe. The runner's watchdog waits for it to close. */
export const WATCHDOG_DESCRIPTOR = 6;

export interface RunTasks {
  type: "run";
  group: number;
  items: Argument[];
  /** When the worker sent this. No stop request can be older. Both times are on `hostClock`. */
  sentAt: number;
  /** After this time no task but the first may start, so the worker can give the others back. */
  deadline: number;
  maxOutcomeBytes?: number;
}

export type ToRunner =
  | Definition
  | RunTasks
  /** The driver's arguments. They are not on the runner's command line, which all users of the node can read. */
  | { type: "scriptArgs"; args: string[] }
  /** The worker has had no work for a while. */
  | { type: "freeMemory" };

export interface TasksDone {
  type: "done";
  /** One for each task that the runner started. */
  outcomes: Outcome[];
  /** The time that the tasks took, without the loading of their modules. */
  busyMs: number;
}

export type FromRunner =
  /** Node has started, and the runner reads its pipe. */
  | { type: "ready" }
  /** The runner has loaded a group's function and modules, which it does in the group's first batch. */
  | { type: "loaded"; group: number }
  /** The runner holds another version of a module than its batch needs, so it has started no task, and never will. */
  | { type: "outdated" }
  | Omit<ModuleChanged, "client">
  /** The runner is about to write a large outcome to this file. */
  | { type: "storing"; file: string }
  | TasksDone;

// Read at start-up, because a task may install fake timers.
const { hrtime } = process;

/** Milliseconds on the monotonic clock that all processes of a host share. */
export function hostClock(): number {
  const time = hrtime();
  return time[0] * 1e3 + time[1] / 1e6;
}
