// How a worker and its runner talk.
import type { Definition } from "../messages.js";
import type { Argument, Outcome } from "../../values/types.js";

export const TO_RUNNER_DESCRIPTOR = 3;
/** A pipe of its own, so that the runner can write to it with one blocking call. */
export const FROM_RUNNER_DESCRIPTOR = 4;
export const JOURNAL_DESCRIPTOR = 5;
export const WATCHDOG_DESCRIPTOR = 6;

export interface Run {
  type: "run";
  group: number;
  items: Argument[];
  /** On `hostClock`. Past it, no task but the first may start, so the worker can take the others back unasked. */
  deadline: number;
}

/** `rest`: no work has come for a while. */
export type ToRunner = Definition | Run | { type: "rest" };

export interface Done {
  type: "done";
  /** Of all the tasks that it started. */
  outcomes: Outcome[];
  busyMs: number;
}

export type FromRunner = { type: "ready" } | { type: "storing"; file: string } | Done;

// Taken now, because a task may install fake timers.
const { hrtime } = process;

/** Milliseconds on the monotonic clock that all processes of a host share. */
export function hostClock(): number {
  const time = hrtime();
  return time[0] * 1e3 + time[1] / 1e6;
}
