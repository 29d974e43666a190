// Works out which task has printed what comes from one runner, and passes that to the record. The pipes are emptied
// between two batches, and within a batch the runner's marks tell. runner/output-marker.ts has the overview.
import type { StreamName } from "../protocol/command.js";
import { firstOwner, MarkReader, markPrefix, NO_TASK, type OutputOwner } from "../protocol/pipe/output-marks.js";
import type { SentBatch } from "./core/events.js";
import { AttemptOutput, type OutputRecorder } from "./output-recorder.js";

const STREAMS = ["stdout", "stderr"] as const;

/** What this worker's runners put in their marks. */
export const MARK_KEY = `batchpool-${Math.random().toString(36).slice(2)}`;

interface OpenBatch {
  readonly sent: SentBatch;
  readonly streams: Record<StreamName, StreamState>;
  /** By position. */
  readonly attempts: Map<number, AttemptOutput>;
  unattributedBytes: number;
  /** How many of its tasks have run. A batch may end early. */
  tasksRun: number;
  /** The position of the only task that can still print, once that is known. */
  lastPosition?: number;
}

interface StreamState {
  owner: OutputOwner;
  /** How many tasks have printed into it, and the last of them. */
  printers: number;
  lastPrinter?: number;
  hasUnmarkedOutput: boolean;
}

export class OutputSorter {
  /** Those in which the runner should mark the start of each task of its next batch. */
  streamsToMark: StreamName[] = [];
  readonly #recorder: OutputRecorder | undefined;
  readonly #readers = { stdout: new MarkReader(markPrefix(MARK_KEY)), stderr: new MarkReader(markPrefix(MARK_KEY)) };
  #batch: OpenBatch | undefined;

  /** Without a `recorder`, this only takes the marks out. */
  constructor(recorder: OutputRecorder | undefined) {
    this.#recorder = recorder;
  }

  get hasOpenBatch(): boolean {
    return this.#batch !== undefined;
  }

  beginBatch(sent: SentBatch): void {
    const newStream = (): StreamState => ({ owner: firstOwner(sent), printers: 0, hasUnmarkedOutput: false });
    const streams = { stdout: newStream(), stderr: newStream() };
    this.#batch = { sent, streams, attempts: new Map(), unattributedBytes: 0, tasksRun: sent.size };
  }

  /** Takes what a runner's pipe has delivered, and gives it back without the marks. */
  sort(stream: StreamName, chunk: Buffer): Buffer {
    const output: Buffer[] = [];
    for (const part of this.#readers[stream].split(chunk)) {
      if (typeof part !== "number") {
        this.#addToOwner(stream, part);
        output.push(part);
      } else if (this.#batch !== undefined) {
        this.#batch.streams[stream].owner = part;
      }
    }
    return output.length === 1 ? output[0]! : Buffer.concat(output);
  }

  /** Call this when the pipe is empty. Gives any output that `sort` has held back. */
  release(stream: StreamName): Buffer | undefined {
    const held = this.#readers[stream].release();
    if (held !== undefined) this.#addToOwner(stream, held);
    return held;
  }

  /** For output whose task is known. */
  add(position: number, stream: StreamName, bytes: Uint8Array): void {
    if (this.#batch === undefined || this.#recorder === undefined) return;
    const { sent, attempts } = this.#batch;
    if (!attempts.has(position)) attempts.set(position, new AttemptOutput(this.#recorder, sent.id, position));
    attempts.get(position)!.add(stream, bytes);
  }

  /** Call this when the pipes are empty, and no task of the batch can follow the one at `position`. */
  onLastTask(position: number): void {
    if (this.#batch !== undefined) this.#batch.lastPosition = position;
  }

  onTasksDone(count: number): void {
    if (this.#batch !== undefined) this.#batch.tasksRun = count;
  }

  /** Call this when the pipes are empty. */
  endBatch(): void {
    if (this.#batch === undefined) return;
    const { sent, streams, attempts, unattributedBytes, tasksRun } = this.#batch;
    this.#batch = undefined;
    // Where most tasks print, marking them all costs hardly more than marking those.
    this.streamsToMark = STREAMS.filter(
      (stream) => streams[stream].hasUnmarkedOutput || streams[stream].printers >= tasksRun / 2,
    );
    if (attempts.size === 0 && unattributedBytes === 0) return;
    for (const attempt of attempts.values()) attempt.finish();
    this.#recorder?.add({ kind: "end", batch: sent.id, count: unattributedBytes });
  }

  #addToOwner(stream: StreamName, bytes: Buffer): void {
    const batch = this.#batch;
    if (batch === undefined) return;
    const state = batch.streams[stream];
    const owner = state.owner === NO_TASK.unmarked ? (batch.lastPosition ?? state.owner) : state.owner;
    if (owner === NO_TASK.runner) return;
    if (owner === NO_TASK.unmarked) state.hasUnmarkedOutput = true;
    if (owner === NO_TASK.unmarked || owner === NO_TASK.leftover) {
      batch.unattributedBytes += bytes.length;
      return;
    }
    if (owner !== state.lastPrinter) state.printers++;
    state.lastPrinter = owner;
    this.add(owner, stream, bytes);
  }
}
