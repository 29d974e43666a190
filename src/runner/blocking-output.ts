// Makes a task wait until what it prints is in the pipe. The output then comes before the task's outcome, survives its
// crash, and cannot pile up in this process while the worker is not reading.
import { codeOf } from "../common/errors.js";
import { writeSync } from "../common/original-fs.js";
import type { StreamName } from "../protocol/command.js";

type StandardStream = (typeof process.stdout | typeof process.stderr) & {
  _handle?: { setBlocking?(isBlocking: boolean): void };
};

// Read at start-up, because a task may replace them.
const streams: Record<StreamName, StandardStream> = { stdout: process.stdout, stderr: process.stderr };

/** `aroundWrite` must call `write` before it returns. */
export function makeOutputBlocking(aroundWrite: (stream: StreamName, write: () => void) => void): void {
  for (const name of ["stdout", "stderr"] as const) {
    const stream = streams[name];
    stream._handle?.setBlocking?.(true);
    // Node's own write gives up waiting if a signal cuts it short, and then queues all later ones until the task yields.
    stream._writev = undefined;
    stream._write = (chunk: string | Uint8Array, encoding, done) => {
      try {
        const bytes = typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk;
        aroundWrite(name, () => writeWhole(name, bytes, stream.fd));
      } catch (error) {
        return done(error as Error);
      }
      done();
    };
  }
}

/** `descriptor` is the stream's, or a copy of that. */
export function writeWhole(stream: StreamName, bytes: Uint8Array, descriptor: number): void {
  let written = 0;
  while (written < bytes.length) {
    try {
      written += writeSync(descriptor, bytes, written);
    } catch (error) {
      if (codeOf(error) !== "EAGAIN") throw error;
      // A program that shares the pipe has made it non-blocking, as another Node does.
      streams[stream]._handle?.setBlocking?.(true);
    }
  }
}
