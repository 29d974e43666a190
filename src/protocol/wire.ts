// What both ends of a ZeroMQ link agree on.
import { createRequire } from "node:module";
import type * as ZeroMq from "zeromq";
import { formatSize } from "../common/units.js";
import { encodeMessages, decodeMessages, type Encoded, type Message } from "./encoding.js";
import { FRAME_BYTES, LIST_BYTES, MAX_MESSAGE_BYTES } from "../values/limits.js";
import { inlineBytes, type Argument } from "../values/types.js";

let zeromq: typeof ZeroMq | undefined;

/** Loaded on first use, and as CommonJS, which takes half as long as importing it. */
export function loadZeroMq(): typeof ZeroMq {
  return (zeromq ??= createRequire(import.meta.url)("zeromq") as typeof ZeroMq);
}

const CURVE_OVERHEAD_BYTES = 64;

export function socketOptions(heartbeatTimeoutMs: number): ZeroMq.SocketOptions<ZeroMq.Dealer> {
  const timeout = Math.ceil(Math.min(heartbeatTimeoutMs, 2 ** 31 - 1));
  return {
    // ZeroMQ's own thread answers these, so a blocked event loop is not taken for dead.
    heartbeatInterval: Math.ceil(timeout / 4),
    heartbeatTimeout: timeout,
    // A full queue drops messages, silences heartbeats and can abort the process. See back-pressure.ts instead.
    sendHighWaterMark: 0,
    receiveHighWaterMark: 0,
    sendTimeout: 0,
    maxMessageSize: FRAME_BYTES + CURVE_OVERHEAD_BYTES,
    linger: 500,
  };
}

/** Hands `send` the frames of one ZeroMQ message, or of several if `messages` hold many large lists. */
export function sendAsFrames(messages: readonly Message[], send: (frames: Encoded[]) => void): void {
  let first = 0;
  let bytes = 0;
  for (let next = 1; next < messages.length; next++) {
    bytes += inlineBytes(Object.values(messages[next - 1]!) as Argument[]);
    if (bytes < LIST_BYTES) continue;
    send(toFrames(messages.slice(first, next)));
    first = next;
    bytes = 0;
  }
  send(toFrames(messages.slice(first)));
}

function toFrames(messages: readonly Message[]): Encoded[] {
  const encoded = encodeMessages(messages);
  if (Buffer.byteLength(encoded) <= FRAME_BYTES) return [encoded];
  const bytes = typeof encoded === "string" ? Buffer.from(encoded) : encoded;
  const frames: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += FRAME_BYTES) frames.push(bytes.subarray(at, at + FRAME_BYTES));
  return frames;
}

export function fromFrames(frames: Buffer[]): unknown[] {
  if (frames.length * FRAME_BYTES > MAX_MESSAGE_BYTES) {
    throw new RangeError(`a message is above the limit of ${formatSize(MAX_MESSAGE_BYTES)}`);
  }
  const messages = decodeMessages(frames.length === 1 ? frames[0]! : Buffer.concat(frames));
  if (!Array.isArray(messages)) throw new TypeError("a message is not a list");
  return messages;
}
