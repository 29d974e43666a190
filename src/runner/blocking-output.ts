// Makes a task wait until what it prints is in the pipe. The output then comes before the task's outcome, survives its
// crash, and cannot pile up in this process while the worker is not reading.
import { codeOf } from "../common/errors.js";
import { writeSync } from "../common/original-fs.js";

type StandardStream = (typeof process.stdout | typeof process.stderr) & {
  _handle?: { setBlocking?(isBlocking: boolean): void };
};

export function makeOutputBlocking(): void {
  for (const stream of [process.stdout, process.stderr] as StandardStream[]) {
    stream._handle?.setBlocking?.(true);
    // Node's own write gives up waiting if a signal cuts it short, and then queues all later ones until the task yields.
    stream._writev = undefined;
    stream._write = (chunk: string | Uint8Array, encoding, done) => {
      try {
        writeWhole(stream, typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk);
      } catch (error) {
        return done(error as Error);
      }
      done();
    };
  }
}

function writeWhole(stream: StandardStream, bytes: Uint8Array): void {
  let written = 0;
  while (written < bytes.length) {
    try {
      written += writeSync(stream.fd, bytes, written);
    } catch (error) {
      if (codeOf(error) !== "EAGAIN") throw error;
      // A program that shares the pipe has made it non-blocking, as another Node does.
      stream._handle?.setBlocking?.(true);
    }
  }
}
