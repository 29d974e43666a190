// The runner's end of the pipes to its worker. It goes around Node's streams, which cost as much as all else it does.
import { Socket, type SocketConstructorOpts, type OnReadOpts } from "node:net";
import { writeSync } from "../common/original-fs.js";
import { KiB } from "../common/units.js";
import { frameReader, toFrame } from "../protocol/pipe/frames.js";
import {
  ANSWER_SHORTHAND,
  FROM_RUNNER_DESCRIPTOR,
  ORDER_SHORTHAND,
  TO_RUNNER_DESCRIPTOR,
  type FromRunner,
  type ToRunner,
} from "../protocol/pipe/messages.js";

export function listen(onOrder: (order: ToRunner) => void): void {
  const read = frameReader(onOrder, ORDER_SHORTHAND);
  const buffer = Buffer.allocUnsafeSlow(64 * KiB);
  const callback = (length: number): boolean => {
    read(buffer, length);
    return true;
  };
  const options: SocketConstructorOpts & { onread: OnReadOpts } = {
    fd: TO_RUNNER_DESCRIPTOR,
    writable: false,
    onread: { buffer, callback },
  };
  new Socket(options);
}

export function answer(message: FromRunner): void {
  const frame = toFrame([message], ANSWER_SHORTHAND);
  let written = writeSync(FROM_RUNNER_DESCRIPTOR, frame as string);
  if (written === Buffer.byteLength(frame)) return;
  // A signal can cut a long write short.
  const bytes = Buffer.from(frame);
  while (written < bytes.length) written += writeSync(FROM_RUNNER_DESCRIPTOR, bytes, written);
}
