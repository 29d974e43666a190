// The runner's end of the pipes to its worker.
import { Socket, type OnReadOpts, type SocketConstructorOpts } from "node:net";
import { writeSync } from "../common/original-fs.js";
import { KiB } from "../common/units.js";
import { frameReader, toFrame } from "../protocol/pipe/frames.js";
import { FROM_RUNNER_DESCRIPTOR, TO_RUNNER_DESCRIPTOR } from "../protocol/pipe/messages.js";
import type { FromRunner, RunnerQuestion, ToRunner, WorkerAnswer } from "../protocol/pipe/messages.js";

/** Reads with `onread` and not as a stream, which takes some 7% off a task's round trip. */
export function listenToWorker(onMessage: (message: ToRunner) => void): void {
  const readFrames = frameReader(onMessage);
  const buffer = Buffer.allocUnsafeSlow(64 * KiB);
  const callback = (length: number): boolean => {
    // Messages may point into their chunk, and the next read overwrites the buffer.
    readFrames(Buffer.copyBytesFrom(buffer, 0, length));
    return true;
  };
  const options: SocketConstructorOpts & { onread: OnReadOpts } = {
    fd: TO_RUNNER_DESCRIPTOR,
    writable: false,
    onread: { buffer, callback },
  };
  new Socket(options);
}

/** Blocks until the message is in the pipe, so that it arrives even if the next task never yields. */
export function tellWorker(message: FromRunner): void {
  const frame = toFrame([message]);
  let written = 0;
  // A signal can cut a long write short.
  while (written < frame.length) written += writeSync(FROM_RUNNER_DESCRIPTOR, frame, written);
}

/** By `request`. */
const waitingForAnswers = new Map<number, (answer: WorkerAnswer | undefined) => void>();
let lastRequest = 0;
let expectsAnswers = true;

/** Gives `undefined` once the worker is leaving. */
export function askWorker(question: RunnerQuestion): Promise<WorkerAnswer | undefined> {
  if (!expectsAnswers) return Promise.resolve(undefined);
  const request = ++lastRequest;
  tellWorker({ ...question, request });
  return new Promise((resolve) => waitingForAnswers.set(request, resolve));
}

export function onAnswer(answer: WorkerAnswer): void {
  waitingForAnswers.get(answer.request)?.(answer);
  waitingForAnswers.delete(answer.request);
}

export function expectNoMoreAnswers(): void {
  expectsAnswers = false;
  for (const resolve of waitingForAnswers.values()) resolve(undefined);
  waitingForAnswers.clear();
}
