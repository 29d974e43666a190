// Writes what tasks print into the worker's file in the run's record. It never makes a task wait, and it limits what is
// kept, since most of the output is stored somewhere else too.
import { mkdir, open, type FileHandle } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { KiB, MiB } from "../common/units.js";
import type { StreamName } from "../protocol/command.js";
import { encodeBlock, lengthOfFrame, OUTPUT_FILE_HEADER, type OutputFrame } from "../protocol/output-file.js";
import { BackgroundFile } from "./background-file.js";

/** How much is kept of the start and of the end of one attempt's output, both streams together. */
export interface KeptOutput {
  startBytes: number;
  endBytes: number;
}

/** Attempts that first print when the file has reached `largeFileBytes` keep less. docs/runs.md states these. */
export const OUTPUT_LIMITS = {
  usual: { startBytes: 4 * MiB, endBytes: 1 * MiB },
  largeFileBytes: 128 * MiB,
  inLargeFile: { startBytes: 4 * KiB, endBytes: 16 * KiB },
};

/** Frames wait this long for others to share their block, unless they fill one. */
const BLOCK = { waitMs: 20, bytes: 256 * KiB };
/** While more than this waits for the file server, output is left out. */
const BACKED_UP_BYTES = 32 * MiB;

/** The file is made at the first output. */
export class OutputRecorder {
  readonly #path: string;
  #file: BackgroundFile | undefined;
  #frames: OutputFrame[] = [];
  #bytesInFrames = 0;
  #totalBytes = 0;
  #timer: NodeJS.Timeout | undefined;
  /** The file has failed, or has been closed. */
  #isOver = false;

  constructor(path: string) {
    this.#path = path;
  }

  get isBackedUp(): boolean {
    return (this.#file?.unwrittenBytes ?? 0) > BACKED_UP_BYTES;
  }

  get limits(): KeptOutput {
    return this.#totalBytes < OUTPUT_LIMITS.largeFileBytes ? OUTPUT_LIMITS.usual : OUTPUT_LIMITS.inLargeFile;
  }

  add(frame: OutputFrame): void {
    if (this.#isOver) return;
    const length = lengthOfFrame(frame);
    this.#frames.push(frame);
    this.#bytesInFrames += length;
    this.#totalBytes += length;
    if (this.#bytesInFrames >= BLOCK.bytes) this.#writeBlock();
    else this.#timer ??= setTimeout(() => this.#writeBlock(), BLOCK.waitMs);
  }

  /** Resolves when all is written, which on a stalled file server may be never. */
  async close(): Promise<void> {
    this.#writeBlock();
    await this.#file?.close();
    this.#isOver = true;
  }

  #writeBlock(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const frames = this.#frames.splice(0);
    this.#bytesInFrames = 0;
    if (frames.length === 0 || this.#isOver) return;
    if (this.#file === undefined) {
      this.#file = new BackgroundFile(
        () => createOutputFile(this.#path),
        () => this.#warnOfProblem(),
      );
      this.#file.write(Buffer.from(OUTPUT_FILE_HEADER));
    }
    this.#file.write(encodeBlock(frames));
  }

  #warnOfProblem(): void {
    const problem = this.#file?.problem;
    if (problem === undefined || this.#isOver) return;
    this.#isOver = true;
    notify(`The tasks' output in ${this.#path} stays incomplete, and the work goes on: ${problem}`);
  }
}

async function createOutputFile(path: string): Promise<FileHandle> {
  try {
    // Not `recursive`: a record that has been deleted must not come back in part.
    await mkdir(dirname(path), { mode: 0o700 });
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
  return open(path, "ax", 0o600);
}

type PrintedFrame = Extract<OutputFrame, { bytes: Uint8Array }>;

/** One attempt's output. Its start is written as it comes. The rest waits here, where only the newest of it is kept. */
export class AttemptOutput {
  readonly #recorder: OutputRecorder;
  readonly #batch: number;
  readonly #position: number;
  readonly #endBytes: number;
  #roomAtStart: number;
  #end: OutputEnd | undefined;

  constructor(recorder: OutputRecorder, batch: number, position: number) {
    this.#recorder = recorder;
    this.#batch = batch;
    this.#position = position;
    this.#roomAtStart = recorder.limits.startBytes;
    this.#endBytes = recorder.limits.endBytes;
  }

  add(stream: StreamName, bytes: Uint8Array): void {
    if (this.#recorder.isBackedUp) this.#roomAtStart = 0;
    const length = Math.min(bytes.length, this.#roomAtStart);
    this.#roomAtStart -= length;
    if (length === bytes.length) return this.#write(stream, bytes);
    if (length > 0) this.#write(stream, bytes.subarray(0, length));
    if (this.#end === undefined) {
      this.#end = new OutputEnd(this.#endBytes);
      this.#recorder.add({ kind: "cut", batch: this.#batch, position: this.#position });
    }
    this.#end.add(stream, bytes.subarray(length));
  }

  finish(): void {
    if (this.#end === undefined) return;
    const pieces = this.#recorder.isBackedUp ? [] : this.#end.pieces();
    const count = pieces.reduce((rest, { bytes }) => rest - bytes.length, this.#end.addedBytes);
    if (count > 0) this.#recorder.add({ kind: "gap", batch: this.#batch, position: this.#position, count });
    for (const { kind, bytes } of pieces) this.#write(kind, bytes);
  }

  #write(kind: StreamName, bytes: Uint8Array): void {
    this.#recorder.add({ kind, batch: this.#batch, position: this.#position, bytes });
  }
}

type Piece = Pick<PrintedFrame, "kind" | "bytes">;

/** The last bytes of both streams, in their order. */
class OutputEnd {
  addedBytes = 0;
  readonly #limit: number;
  #pieces: Piece[] = [];
  #bytesInPieces = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  add(kind: StreamName, bytes: Uint8Array): void {
    this.#pieces.push({ kind, bytes });
    this.addedBytes += bytes.length;
    this.#bytesInPieces += bytes.length;
    // Dropping many pieces at once keeps the time for each one constant.
    if (this.#bytesInPieces >= 2 * this.#limit) this.#dropOldest();
  }

  pieces(): Piece[] {
    this.#dropOldest();
    return this.#pieces;
  }

  #dropOldest(): void {
    let excess = Math.max(0, this.#bytesInPieces - this.#limit);
    this.#bytesInPieces -= excess;
    const kept: Piece[] = [];
    for (const { kind, bytes } of this.#pieces) {
      if (bytes.length > excess) kept.push({ kind, bytes: bytes.subarray(excess) });
      excess = Math.max(0, excess - bytes.length);
    }
    this.#pieces = kept;
  }
}
