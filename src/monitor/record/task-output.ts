// Reads what tasks have printed from their workers' files in the record, on any host, during the run or after it.
import type { FileHandle } from "node:fs/promises";
import { dirname } from "node:path";
import { BatchpoolError } from "../../common/errors.js";
import { asNotice } from "../../common/notify.js";
import { formatSize, MiB } from "../../common/units.js";
import { refreshDirectoryOf, withFileIfPresent } from "../../host/files.js";
import type { StreamName } from "../../protocol/command.js";
import { BLOCK_HEAD_BYTES, bodyOfBlock, decodeFrames, OUTPUT_FILE_HEADER } from "../../protocol/output-file.js";
import { outputFilePath, type OutputFrame } from "../../protocol/output-file.js";
import type { TaskAttempt } from "../../protocol/task-history.js";
import type { RunRecord } from "./run-record.js";

/** More than the largest block: that has 256 KiB, and one more frame of at most the 4 MiB kept of an attempt's start. */
const CHUNK_BYTES = 8 * MiB;

export interface OutputPiece {
  stream: StreamName;
  bytes: Uint8Array;
}

/** One attempt's output. Where some was left out, a notice on stderr says how much. */
export class TaskOutputReader {
  /** Whether the worker has said that no more will come. It says nothing of a batch that has printed nothing. */
  isComplete = false;
  /** Whether the attempt has printed more than is kept of its start. The end of it comes when the attempt is over. */
  isCut = false;
  /** What was printed during the attempt's batch, and may be this task's or another's. Only the job's log has it. */
  unattributedBytes = 0;
  readonly #attempt: TaskAttempt;
  readonly #frames: FrameReader;

  /** `record` is the one that `recordOfTasks` gives. */
  constructor(record: RunRecord, attempt: TaskAttempt) {
    this.#attempt = attempt;
    this.#frames = new FrameReader(record, attempt.workerId, (batch) => batch === attempt.batch);
  }

  /** Whether the last `read` stopped at bytes that are damaged, or have yet to arrive. */
  get hasUnreadableRest(): boolean {
    return !this.isComplete && this.#frames.hasUnreadableRest;
  }

  /** Gives what has been added since the last call. */
  async *read(): AsyncGenerator<OutputPiece[]> {
    if (this.isComplete) return;
    for await (const frames of this.#frames.read()) {
      const pieces = frames.flatMap((frame) => this.#take(frame) ?? []);
      if (pieces.length > 0) yield pieces;
      if (this.isComplete) return;
    }
  }

  #take(frame: OutputFrame): OutputPiece | undefined {
    if (frame.kind === "end") {
      this.isComplete = true;
      this.unattributedBytes = frame.count;
      return undefined;
    }
    if (frame.position !== this.#attempt.position) return undefined;
    if (frame.kind === "cut") this.isCut = true;
    return pieceOf(frame);
  }
}

/** The last `maxBytes` of each attempt's output, both streams together, as text. Each worker's file is read once. */
export async function readOutputTails(record: RunRecord, attempts: TaskAttempt[], maxBytes: number): Promise<string[]> {
  // A batch goes to one worker, so its number and a position name an attempt in the whole run.
  const keyOf = ({ batch, position }: Pick<TaskAttempt, "batch" | "position">): string => `${batch} ${position}`;
  const tails = new Map(attempts.map((attempt) => [keyOf(attempt), Buffer.alloc(0)]));
  const batches = new Set(attempts.map(({ batch }) => batch));
  for (const workerId of new Set(attempts.map(({ workerId }) => workerId))) {
    for await (const frames of new FrameReader(record, workerId, (batch) => batches.has(batch)).read()) {
      for (const frame of frames) {
        if (frame.kind === "end") continue;
        const tail = tails.get(keyOf(frame));
        const piece = tail && pieceOf(frame);
        if (piece === undefined) continue;
        const added = lastOf(piece.bytes, maxBytes);
        tails.set(keyOf(frame), Buffer.concat([lastOf(tail!, maxBytes - added.length), added]));
      }
    }
  }
  return attempts.map((attempt) => tails.get(keyOf(attempt))!.toString());
}

function lastOf(bytes: Uint8Array, count: number): Uint8Array {
  return bytes.subarray(Math.max(0, bytes.length - count));
}

function pieceOf(frame: OutputFrame): OutputPiece | undefined {
  if ("bytes" in frame) return { stream: frame.kind, bytes: frame.bytes };
  if (frame.kind !== "gap") return undefined;
  const notice = asNotice(`${formatSize(frame.count)} of output is left out here.`);
  return { stream: "stderr", bytes: Buffer.from(`\n${notice}`) };
}

/** Reads the frames of some batches from a file that its worker may be adding to. */
class FrameReader {
  hasUnreadableRest = false;
  readonly #path: string;
  readonly #isWanted: (batch: number) => boolean;
  /** Where the first block starts that has not been read. 0 before the header has been. */
  #position = 0;

  constructor({ directory, header }: RunRecord, workerId: string, isWanted: (batch: number) => boolean) {
    this.#path = outputFilePath(directory, header.startedAt, workerId);
    this.#isWanted = isWanted;
  }

  async *read(): AsyncGenerator<OutputFrame[]> {
    // A worker on another host may have just made the file's directory.
    refreshDirectoryOf(dirname(this.#path));
    // It stops where the file ended at first. A busy worker would otherwise keep it reading for ever.
    const size = (await withFileIfPresent(this.#path, (file) => file.stat()))?.size ?? 0;
    while (this.#position < size) {
      const bodies = await withFileIfPresent(this.#path, (file) => this.#readBlocks(file, size));
      if (!bodies?.length) return;
      yield bodies.flatMap((body) => [...decodeFrames(body, this.#isWanted)]);
    }
  }

  async #readBlocks(file: FileHandle, size: number): Promise<Buffer[]> {
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - this.#position));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, this.#position);
    const bytes = buffer.subarray(0, bytesRead);
    const bodies: Buffer[] = [];
    let end = this.#position === 0 ? this.#lengthOfHeader(bytes) : 0;
    while (this.#position + end > 0) {
      const body = bodyOfBlock(bytes.subarray(end));
      if (body === undefined) break;
      bodies.push(body);
      end += BLOCK_HEAD_BYTES + body.length;
    }
    this.#position += end;
    this.hasUnreadableRest = end < bytes.length;
    return bodies;
  }

  /** 0 if the header has yet to arrive. */
  #lengthOfHeader(bytes: Buffer): number {
    const [line] = /^batchpool task output \d+\n/.exec(bytes.toString("latin1", 0, 2 * OUTPUT_FILE_HEADER.length)) ?? [
      "",
    ];
    if (line === "" || line === OUTPUT_FILE_HEADER) return line.length;
    throw new BatchpoolError(
      "VERSION_MISMATCH",
      `${this.#path} is from a later release. Upgrade batchpool to read it.`,
    );
  }
}
