// Adds to one file of the task cache. NFS has no atomic append, so each driver locks a file for itself.
import * as fs from "node:fs";
import { codeOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { formatSize, KiB, MiB } from "../../common/units.js";
import { firstLineOf } from "../checkpoint/format.js";
import { hasLiveWriter, lock, type Lock } from "../checkpoint/lock.js";
import type { CacheFile, RecordSpan } from "./cache-file.js";
import { CACHE_FORMAT, PREFIXES } from "./records.js";

/** Besides what its last writer has used, a file keeps this much. The oldest records go first. */
const MAX_UNUSED_BYTES = 256 * MiB;
/** A smaller file is not worth rewriting. */
const MIN_COMPACTED_BYTES = 16 * KiB;
const COPY_BYTES = MiB;
const FIRST_LINE = firstLineOf(CACHE_FORMAT);

export class CacheWriter {
  readonly file: CacheFile;
  readonly #lock: Lock;
  #size = 0;

  /** Undefined if another driver has the file. */
  static async open(file: CacheFile): Promise<CacheWriter | undefined> {
    if (await hasLiveWriter(file.path)) return undefined;
    let held: Lock | undefined;
    try {
      held = lock(file.path);
      return new CacheWriter(file, held);
    } catch (error) {
      held?.release();
      if (codeOf(error) === "CHECKPOINT_IN_USE") return undefined;
      throw error;
    }
  }

  /** Only `open` calls this. It cuts off what a driver that was killed has left half written. */
  constructor(file: CacheFile, held: Lock) {
    this.file = file;
    this.#lock = held;
    file.close();
    file.refresh();
    if (file.isDamaged) {
      notify(`The task cache ${file.path} is damaged at byte ${file.goodLength}. Tasks recorded after that run again.`);
    }
    if (file.goodLength === 0) fs.writeFileSync(file.path, FIRST_LINE);
    else fs.truncateSync(file.path, file.goodLength);
    this.#size = file.goodLength || FIRST_LINE.length;
    file.refresh();
  }

  /**
   * Gives false if the file is no longer as this writer left it, as when the user has deleted the cache.
   * The file is closed each time, since that is when NFS shows a write to other hosts.
   */
  append(records: Buffer): boolean {
    let descriptor: number;
    try {
      descriptor = fs.openSync(this.file.path, fs.constants.O_WRONLY | fs.constants.O_APPEND);
    } catch (error) {
      if (codeOf(error) === "ENOENT") return false;
      throw error;
    }
    try {
      if (fs.fstatSync(descriptor).size !== this.#size) return false;
      fs.writeFileSync(descriptor, records);
      this.#size += records.length;
      return true;
    } finally {
      fs.closeSync(descriptor);
    }
  }

  /** Rewrites the file without the records that later ones have replaced, and the oldest of those that are not `isUsed`. */
  compact(isUsed: (subject: string) => boolean): void {
    const { file } = this;
    file.refresh();
    if (file.goodLength !== this.#size || this.#size < MIN_COMPACTED_BYTES || !this.#lock.isHeld()) return;
    const { kept, droppedBytes } = chooseRecords(file, isUsed);
    const keptBytes = kept.reduce((sum, { start, end }) => sum + end - start, FIRST_LINE.length);
    if (droppedBytes === 0 && keptBytes > this.#size / 2) return;

    // The draft's name is always the same, so that a kill at this point leaves no more than one.
    const draft = `${file.path}.draft`;
    copySpans(file.path, draft, [{ start: 0, end: FIRST_LINE.length }, ...kept]);
    fs.renameSync(draft, file.path);
    this.#size = keptBytes;
    file.close();
    file.refresh();
    if (droppedBytes > 0) {
      notify(
        `The task cache is full, so it has forgotten the oldest ${formatSize(droppedBytes)} that this run did not use.`,
      );
    }
  }

  close(): void {
    this.#lock.release();
  }
}

/** The spans come in the order of the file, which keeps each result next to its task. */
function chooseRecords(
  file: CacheFile,
  isUsed: (subject: string) => boolean,
): { kept: RecordSpan[]; droppedBytes: number } {
  const kept = [...file.claims.values()];
  let unusedBytes = 0;
  let droppedBytes = 0;
  for (const [key, last] of [...file.records].sort(([, a], [, b]) => b.start - a.start)) {
    if (key.startsWith(PREFIXES.result)) continue;
    const subject = key.slice(1);
    const first = key.startsWith(PREFIXES.task) ? file.spanOfResult(subject) : last;
    if (first === undefined) continue;
    const bytes = last.end - first.start;
    if (!isUsed(subject)) unusedBytes += bytes;
    if (isUsed(subject) || unusedBytes <= MAX_UNUSED_BYTES) kept.push({ start: first.start, end: last.end });
    else droppedBytes += bytes;
  }
  return { kept: kept.sort((a, b) => a.start - b.start), droppedBytes };
}

function copySpans(from: string, to: string, spans: RecordSpan[]): void {
  const source = fs.openSync(from, "r");
  const target = fs.openSync(to, "w");
  try {
    const buffer = Buffer.allocUnsafe(COPY_BYTES);
    let filled = 0;
    for (const { start, end } of spans) {
      for (let position = start; position < end;) {
        const count = fs.readSync(source, buffer, filled, Math.min(end - position, COPY_BYTES - filled), position);
        if (count === 0) throw new Error("it was cut short while it was being copied");
        position += count;
        filled += count;
        if (filled < COPY_BYTES) continue;
        fs.writeFileSync(target, buffer);
        filled = 0;
      }
    }
    fs.writeFileSync(target, buffer.subarray(0, filled));
    fs.fdatasyncSync(target);
  } finally {
    fs.closeSync(source);
    fs.closeSync(target);
  }
}
