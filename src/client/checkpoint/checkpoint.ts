import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { BatchpoolError, messageOf } from "../../common/errors.js";
import type { Inline } from "../../values/types.js";
import { areSameModules, changesBetween, type Fingerprint } from "./fingerprint.js";
import { encodeRecord, FINGERPRINT_KEY, FIRST_LINE, RecordReader } from "./format.js";
import { type Lock, lock } from "./lock.js";
import { Positions } from "./positions.js";

export interface CheckpointRequest {
  path: string;
  /** Accept results that another function, or other arguments, gave. */
  reuse: boolean;
  /** How the user asks for that. */
  reuseHint?: string;
}

/** How often results are forced to the disk, against the loss of the whole host. */
const SYNC_MS = 500;

/** A file of results, open for one `map` or `stream`. */
export class Checkpoint {
  readonly #positions = new Positions();
  readonly #reader: RecordReader;
  #unwritten: Buffer[] = [];
  #syncTimer: NodeJS.Timeout | undefined;
  #hasUnsynced = false;
  #lockCheckedAt = Date.now();
  #failure: BatchpoolError | undefined;
  #isClosed = false;

  /** `onFailure` hears of a write that failed. Nothing more is written after one. */
  static open(
    request: CheckpointRequest,
    fingerprint: Fingerprint,
    onFailure: (error: BatchpoolError) => void,
  ): Checkpoint {
    let held: Lock | undefined;
    let descriptor: number | undefined;
    try {
      const path = realPathOf(request.path);
      held = lock(path);
      descriptor = fs.openSync(path, "a+");
      const checkpoint = new Checkpoint(request.path, descriptor, held, onFailure);
      checkpoint.#resume(request, fingerprint);
      process.on("exit", checkpoint.close);
      return checkpoint;
    } catch (error) {
      if (descriptor !== undefined) fs.closeSync(descriptor);
      held?.release();
      throw storageFailure(request.path, error);
    }
  }

  private constructor(
    private readonly path: string,
    private readonly descriptor: number,
    private readonly lock: Lock,
    private readonly onFailure: (error: BatchpoolError) => void,
  ) {
    this.#reader = new RecordReader(path, descriptor, fs.fstatSync(descriptor).size);
  }

  #resume(
    { reuse, reuseHint = "pass `checkpoint: { path, reuse: true }`" }: CheckpointRequest,
    now: Fingerprint,
  ): void {
    let recordedAt: number | undefined;
    const length = this.#reader.scan((key, position) => {
      if (key === FINGERPRINT_KEY) recordedAt = position;
      else this.#positions.add(key, position);
    });
    const recorded = recordedAt ? (JSON.parse(this.#reader.valueAt(recordedAt) as string) as Fingerprint) : undefined;
    const changes = recorded ? changesBetween(recorded, now) : [];
    const { count } = this.#positions;
    if (changes.length > 0 && count > 0 && !reuse) {
      throw new BatchpoolError(
        "CHECKPOINT_MISMATCH",
        `The checkpoint ${this.path} holds ${count} result${count === 1 ? "" : "s"}, but this has changed since: ` +
          `${changes.join("; ")}. To start afresh, move or delete the file, or name another. ` +
          `To reuse its results anyway, ${reuseHint}.`,
        { details: { changes } },
      );
    }
    if (length < fs.fstatSync(this.descriptor).size) fs.ftruncateSync(this.descriptor, length);
    if (length === 0) fs.appendFileSync(this.descriptor, FIRST_LINE);
    // A fingerprint of version 1 can match and yet list the wrong modules.
    const isUpToDate = recorded && changes.length === 0 && areSameModules(recorded.modules, now.modules);
    if (!isUpToDate) fs.appendFileSync(this.descriptor, encodeRecord(FINGERPRINT_KEY, JSON.stringify(now)));
  }

  /** A result from an earlier run. Each is given once, so that equal items, such as replicates, get one each. */
  take(key: string): { encoded: Inline } | undefined {
    const position = this.#positions.take(key);
    return position === undefined ? undefined : { encoded: this.#reader.valueAt(position) };
  }

  /** Results that arrive together are written together. No timer is involved, since the driver may block. */
  record(key: string, encoded: Inline): void {
    if (this.#failure || this.#isClosed) return;
    if (this.#unwritten.push(encodeRecord(key, encoded)) === 1) queueMicrotask(() => this.#write());
  }

  #write(): void {
    const records = this.#unwritten;
    this.#unwritten = [];
    if (records.length === 0 || this.#failure) return;
    try {
      this.#checkLock();
      fs.appendFileSync(this.descriptor, records.length === 1 ? records[0]! : Buffer.concat(records));
      this.#hasUnsynced = true;
      this.#syncTimer ??= setTimeout(() => this.#sync(), SYNC_MS).unref();
    } catch (error) {
      this.#fail(error);
    }
  }

  #checkLock(): void {
    if (Date.now() - this.#lockCheckedAt < SYNC_MS) return;
    this.#lockCheckedAt = Date.now();
    if (this.lock.isHeld()) return;
    const message = `The lock on ${this.path} was removed, or taken over while this process was suspended. Run it again.`;
    throw new BatchpoolError("CHECKPOINT_IN_USE", message);
  }

  #sync(): void {
    this.#hasUnsynced = false;
    fs.fdatasync(this.descriptor, (error) => {
      if (this.#isClosed) return;
      if (error) this.#fail(error);
      this.#syncTimer = this.#hasUnsynced ? this.#syncTimer!.refresh() : undefined;
    });
  }

  #fail(error: unknown): void {
    if (this.#failure) return;
    this.#failure = storageFailure(this.path, error);
    this.onFailure(this.#failure);
  }

  readonly close = (): void => {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#write();
    clearTimeout(this.#syncTimer);
    process.off("exit", this.close);
    try {
      fs.fdatasyncSync(this.descriptor);
    } catch (error) {
      this.#fail(error);
    } finally {
      this.lock.release();
      fs.closeSync(this.descriptor);
    }
  };
}

/** Two names for one file must lead to one lock. */
function realPathOf(path: string): string {
  fs.mkdirSync(dirname(path), { recursive: true });
  if (!fs.existsSync(path)) return join(fs.realpathSync(dirname(path)), basename(path));
  if (!fs.statSync(path).isFile()) throw new Error("it is not an ordinary file");
  return fs.realpathSync(path);
}

function storageFailure(path: string, cause: unknown): BatchpoolError {
  if (cause instanceof BatchpoolError) return cause;
  const message = `Cannot write the checkpoint ${path}: ${messageOf(cause)}. Any results that it holds are kept.`;
  return new BatchpoolError("STORAGE_FAILED", message, { cause });
}
