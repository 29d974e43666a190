// The runner's end of the pipes to its worker.
import { Socket } from "node:net";
import { writeSync } from "../common/original-fs.js";
import { frameReader, toFrame } from "../protocol/pipe/frames.js";
import {
  FROM_RUNNER_DESCRIPTOR,
  TO_RUNNER_DESCRIPTOR,
  type FromRunner,
  type ToRunner,
} from "../protocol/pipe/messages.js";

export function listen(onMessage: (message: ToRunner) => void): void {
  new Socket({ fd: TO_RUNNER_DESCRIPTOR, writable: false }).on("data", frameReader(onMessage));
}

/** Blocks until the message is in the pipe, so that it arrives even if the next task never yields. */
export function answer(message: FromRunner): void {
  const frame = toFrame([message]);
  let written = 0;
  // A signal can cut a long write short.
  while (written < frame.length) written += writeSync(FROM_RUNNER_DESCRIPTOR, frame, written);
}
