// The file in a run's record that has what one worker's tasks printed. docs/stored-formats.md describes it.
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { StreamName } from "./command.js";

export const OUTPUT_FILE_HEADER = "batchpool task output 1\n";

/**
 * The name has the run's start, because a scheduler that is started again in the same directory numbers its workers
 * anew, while a worker of the old one may still be writing.
 */
export function outputFilePath(recordDirectory: string, runStartedAt: number, workerId: string): string {
  return join(recordDirectory, "output", `${runStartedAt}-${workerId}.out`);
}

export type OutputFrame = { batch: number } & (
  | { kind: StreamName; position: number; bytes: Uint8Array }
  /** The attempt has printed more than is kept of its start. Its later frames come when it has ended. */
  | { kind: "cut"; position: number }
  /** So many bytes of the attempt's output are missing here. */
  | { kind: "gap"; position: number; count: number }
  /** The batch has no more frames. So many bytes were printed during it that nobody can tell the task of. */
  | { kind: "end"; count: number }
);

/** A frame's first byte is its kind's place in this list. */
const KINDS = ["end", "stdout", "stderr", "cut", "gap"] as const;
/** Where the fields of a frame start, after its kind. `count` is also the length of `bytes`. */
const FIELDS = { batch: 1, position: 7, count: 11, bytes: 17 };
const WIDE_NUMBER_BYTES = 6;
/** The length of a block's frames, and their CRC. */
export const BLOCK_HEAD_BYTES = 8;

export function lengthOfFrame(frame: OutputFrame): number {
  return FIELDS.bytes + ("bytes" in frame ? frame.bytes.length : 0);
}

/** Frames are written in blocks with a CRC, since NFS may show a later page of a file before an earlier one. */
export function encodeBlock(frames: readonly OutputFrame[]): Buffer {
  const length = frames.reduce((sum, frame) => sum + lengthOfFrame(frame), 0);
  const block = Buffer.alloc(BLOCK_HEAD_BYTES + length);
  let start = BLOCK_HEAD_BYTES;
  for (const frame of frames) {
    block[start] = KINDS.indexOf(frame.kind);
    block.writeUIntLE(frame.batch, start + FIELDS.batch, WIDE_NUMBER_BYTES);
    if ("position" in frame) block.writeUInt32LE(frame.position, start + FIELDS.position);
    if ("count" in frame) block.writeUIntLE(frame.count, start + FIELDS.count, WIDE_NUMBER_BYTES);
    if ("bytes" in frame) {
      block.writeUIntLE(frame.bytes.length, start + FIELDS.count, WIDE_NUMBER_BYTES);
      block.set(frame.bytes, start + FIELDS.bytes);
    }
    start += lengthOfFrame(frame);
  }
  block.writeUInt32LE(length, 0);
  block.writeUInt32LE(crc32(block.subarray(BLOCK_HEAD_BYTES)), 4);
  return block;
}

/** The frames of the block with which `bytes` starts, still encoded. Nothing unless the block is whole and sound. */
export function bodyOfBlock(bytes: Buffer): Buffer | undefined {
  if (bytes.length < BLOCK_HEAD_BYTES) return undefined;
  const length = bytes.readUInt32LE(0);
  const body = bytes.subarray(BLOCK_HEAD_BYTES, BLOCK_HEAD_BYTES + length);
  const isSound = length > 0 && body.length === length && crc32(body) === bytes.readUInt32LE(4);
  return isSound ? body : undefined;
}

/** Gives the frames of the wanted batches. Their `bytes` point into `body`. */
export function* decodeFrames(body: Buffer, isWanted: (batch: number) => boolean): Generator<OutputFrame> {
  let next = 0;
  while (next < body.length) {
    const start = next;
    const kind = KINDS[body[start]!]!;
    const batch = body.readUIntLE(start + FIELDS.batch, WIDE_NUMBER_BYTES);
    const position = body.readUInt32LE(start + FIELDS.position);
    const count = body.readUIntLE(start + FIELDS.count, WIDE_NUMBER_BYTES);
    const hasBytes = kind === "stdout" || kind === "stderr";
    next = start + FIELDS.bytes + (hasBytes ? count : 0);
    if (!isWanted(batch)) continue;
    if (hasBytes) yield { kind, batch, position, bytes: body.subarray(start + FIELDS.bytes, next) };
    else if (kind === "end") yield { kind, batch, count };
    else if (kind === "gap") yield { kind, batch, position, count };
    else yield { kind, batch, position };
  }
}
