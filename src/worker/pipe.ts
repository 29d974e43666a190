// How a worker and its runner talk.
import { seal, unseal } from "../protocol/envelope.js";
import type { Definition } from "../protocol/messages.js";
import type { Argument, Outcome } from "../protocol/values/types.js";

export const ORDERS_DESCRIPTOR = 3;
/** A pipe of its own, so that the runner can write to it with one blocking call. */
export const ANSWERS_DESCRIPTOR = 4;
export const JOURNAL_DESCRIPTOR = 5;
export const LIFELINE_DESCRIPTOR = 6;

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

/** A frame starts with the length of the rest, in hexadecimal, so that a frame of text is one string. */
const HEADER_BYTES = 8;

export function toFrame(messages: readonly (ToRunner | FromRunner)[]): string | Buffer {
  const body = seal(messages);
  const header = Buffer.byteLength(body).toString(16).padStart(HEADER_BYTES, "0");
  return typeof body === "string" ? header + body : Buffer.concat([Buffer.from(header), body]);
}

/** Gives the function that takes a stream's chunks. It keeps them, so they must not be written to again. */
export function frameReader<Message>(onMessage: (message: Message) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = [];
  let available = 0;
  let wanted = HEADER_BYTES;
  return (chunk) => {
    chunks.push(chunk);
    available += chunk.length;
    while (available >= wanted) {
      const bytes = chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks);
      const end = HEADER_BYTES + parseInt(bytes.toString("latin1", 0, HEADER_BYTES), 16);
      if (end > available) {
        chunks = [bytes];
        wanted = end;
        return;
      }
      available -= end;
      chunks = available === 0 ? [] : [bytes.subarray(end)];
      wanted = HEADER_BYTES;
      (unseal(bytes.subarray(HEADER_BYTES, end)) as Message[]).forEach(onMessage);
    }
  };
}
