import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { BatchpoolError } from "../../common/errors.js";
import { storageFailed } from "../../host/files.js";
import type { Inline } from "../../values/types.js";
import { areSameModules, changesBetween, type Fingerprint } from "./fingerprint.js";
import { encodeRecord, FINGERPRINT_KEY, FIRST_LINE, RecordReader } from "./format.js";
import { type Lock, lock } from "./lock.js";
import { RecordPositions } from "./positions.js";

export interface CheckpointRequest {
  path: string;
  /** Accept results that another function, or other arguments, gave. */
  reuse: boolean;
  /** How the user asks for `reuse`, for the error that suggests it. */
  reuseHint?: string;
}

/** How often results are forced to the disk, in case the whole host goes down. The lock is checked as often. */
const SYNC_MS = 500;

/** A file of results, open for one `map` or `stream`. */
export class Checkpoint {
  readonly #path: string;
  readonly #descriptor: number;
  readonly #lock: Lock;
  readonly #onFailure: (error: BatchpoolError) => void;
  readonly #positions = new RecordPositions();
  readonly #reader: RecordReader;
  #unwritten: Buffer[] = [];
  #syncTimer: NodeJS.Timeout | undefined;
  #hasUnsynced = false;
  #lockCheckedAt = Date.now();
  #failure: BatchpoolError | undefined;
  #isClosed = false;

  /** `onFailure` is called when a write fails. Nothing more is written after that. */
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

  /** Only `open` calls this. */
  constructor(path: string, descriptor: number, held: Lock, onFailure: (error: BatchpoolError) => void) {
    this.#path = path;
    this.#descriptor = descriptor;
    this.#lock = held;
    this.#onFailure = onFailure;
    this.#reader = new RecordReader(path, descriptor, fs.fstatSync(descriptor).size);
  }

  /** Finds the records, checks that they belong to `fingerprint`, and makes the file ready for more. */
  #resume(request: CheckpointRequest, fingerprint: Fingerprint): void {
    let fingerprintAt: number | undefined;
    const wholeLength = this.#reader.scan((key, position) => {
      if (key === FINGERPRINT_KEY) fingerprintAt = position;
      else this.#positions.add(key, position);
    });
    const recorded = fingerprintAt === undefined ? undefined : this.#readFingerprint(fingerprintAt);
    const changes = recorded ? changesBetween(recorded, fingerprint) : [];
    const { count } = this.#positions;
    if (changes.length > 0 && count > 0 && !request.reuse) throw mismatch(request, count, changes);

    if (wholeLength < fs.fstatSync(this.#descriptor).size) fs.ftruncateSync(this.#descriptor, wholeLength);
    if (wholeLength === 0) fs.appendFileSync(this.#descriptor, FIRST_LINE);
    // A fingerprint of version 1 can match and yet list the wrong modules.
    const isUpToDate = recorded && changes.length === 0 && areSameModules(recorded.modules, fingerprint.modules);
    if (!isUpToDate) {
      fs.appendFileSync(this.#descriptor, encodeRecord(FINGERPRINT_KEY, JSON.stringify(fingerprint)));
    }
  }

  #readFingerprint(position: number): Fingerprint {
    return JSON.parse(this.#reader.valueAt(position) as string) as Fingerprint;
  }

  /** A result from an earlier run. Each result is given once, so that equal items, such as replicates, get one each. */
  take(key: string): { encoded: Inline } | undefined {
    const position = this.#positions.take(key);
    return position === undefined ? undefined : { encoded: this.#reader.valueAt(position) };
  }

  /** Results that arrive together are written together. That uses no timer, since the script may block next. */
  record(key: string, encoded: Inline): void {
    if (this.#failure || this.#isClosed) return;
    this.#unwritten.push(encodeRecord(key, encoded));
    if (this.#unwritten.length === 1) queueMicrotask(() => this.#write());
  }

  #write(): void {
    const records = this.#unwritten;
    this.#unwritten = [];
    if (records.length === 0 || this.#failure) return;
    try {
      this.#checkLock();
      fs.appendFileSync(this.#descriptor, records.length === 1 ? records[0]! : Buffer.concat(records));
      this.#hasUnsynced = true;
      this.#syncTimer ??= setTimeout(() => this.#sync(), SYNC_MS).unref();
    } catch (error) {
      this.#fail(error);
    }
  }

  #checkLock(): void {
    if (Date.now() - this.#lockCheckedAt < SYNC_MS) return;
    this.#lockCheckedAt = Date.now();
    if (this.#lock.isHeld()) return;
    const message = `The lock on ${this.#path} was removed, or taken over while this process was suspended. Run it again.`;
    throw new BatchpoolError("CHECKPOINT_IN_USE", message);
  }

  #sync(): void {
    this.#hasUnsynced = false;
    fs.fdatasync(this.#descriptor, (error) => {
      if (this.#isClosed) return;
      if (error) this.#fail(error);
      if (this.#hasUnsynced) this.#syncTimer?.refresh();
      else this.#syncTimer = undefined;
    });
  }

  #fail(error: unknown): void {
    if (this.#failure) return;
    this.#failure = storageFailure(this.#path, error);
    this.#onFailure(this.#failure);
  }

  /** An arrow function, because it is also the listener for the exit of the process. */
  readonly close = (): void => {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#write();
    clearTimeout(this.#syncTimer);
    process.off("exit", this.close);
    try {
      fs.fdatasyncSync(this.#descriptor);
    } catch (error) {
      this.#fail(error);
    } finally {
      this.#lock.release();
      fs.closeSync(this.#descriptor);
    }
  };
}

/** Resolves symbolic links, so that two names for one file lead to one lock. Makes the directory if it is missing. */
function realPathOf(path: string): string {
  fs.mkdirSync(dirname(path), { recursive: true });
  if (!fs.existsSync(path)) return join(fs.realpathSync(dirname(path)), basename(path));
  if (!fs.statSync(path).isFile()) throw new Error("it is not an ordinary file");
  return fs.realpathSync(path);
}

function mismatch(request: CheckpointRequest, count: number, changes: string[]): BatchpoolError {
  const { path, reuseHint = "pass `checkpoint: { path, reuse: true }`" } = request;
  return new BatchpoolError(
    "CHECKPOINT_MISMATCH",
    `The checkpoint ${path} holds ${count} result${count === 1 ? "" : "s"}, but this has changed since: ` +
      `${changes.join("; ")}. To start afresh, move or delete the file, or name another. ` +
      `To reuse its results anyway, ${reuseHint}.`,
    { details: { changes } },
  );
}

function storageFailure(path: string, cause: unknown): BatchpoolError {
  if (cause instanceof BatchpoolError) return cause;
  return storageFailed("write", `the checkpoint ${path}`, cause, { advice: "Any results that it holds are kept." });
}
