// How a worker and its runner talk.
import type { Message, Row, RowCodec } from "../envelope.js";
import type { Definition } from "../messages.js";
import { toMicroseconds } from "../row-codec.js";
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

export const ORDER_SHORTHAND: RowCodec = {
  write(message: Message): Row | undefined {
    const { type, group, deadline, items } = message as Run;
    return type === "run" ? [group, deadline, items] : undefined;
  },
  read: (row: Row): Run => ({ type: "run", group: row[0], deadline: row[1], items: row[2] }) as Run,
};

export const ANSWER_SHORTHAND: RowCodec = {
  write(message: Message): Row | undefined {
    const { type, busyMs, outcomes } = message as Done;
    return type === "done" ? [toMicroseconds(busyMs), outcomes] : undefined;
  },
  read: (row: Row): Done => ({ type: "done", busyMs: (row[0] as number) / 1000, outcomes: row[1] as Outcome[] }),
};
