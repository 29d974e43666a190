import * as fs from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { BatchpoolError } from "../../common/errors.js";
import { storageFailed } from "../../host/files.js";
import { newerFormat } from "../../host/stored-json.js";
import type { Inline } from "../../values/types.js";
import { changesBetween, type Fingerprint, FINGERPRINT_VERSION } from "./fingerprint.js";
import { encodeRecord, FINGERPRINT_KEY, FIRST_LINE, RecordReader } from "./format.js";
import { RecordPositions } from "./positions.js";
import { CheckpointWriter, type LockedFile, openLocked } from "./writer.js";

export interface CheckpointRequest {
  path: string;
  /** Accept results that another function, or other arguments, gave. */
  reuse: boolean;
  /** How the user asks for `reuse`, for the error that suggests it. */
  reuseHint?: string;
}

/** What a run would store, with a way to compare it with what an earlier release has stored. */
export interface RunFingerprint extends Fingerprint {
  inVersion1?: () => Fingerprint;
}

/** How often results are forced to the disk, in case the whole host goes down. The file's name and lock are checked as often. */
const SYNC_MS = 500;

/** A file of results, open for one `map` or `stream`. */
export class Checkpoint {
  readonly #path: string;
  readonly #onFailure: (error: BatchpoolError) => void;
  readonly #positions = new RecordPositions();
  /** The records whose keys are of version 1, if this run's are not. */
  readonly #olderPositions = new RecordPositions();
  readonly #reader: RecordReader;
  readonly #writer: CheckpointWriter;
  readonly #timer: NodeJS.Timeout;
  #unwritten: Buffer[] = [];
  #hasUnsynced = false;
  #isSyncing = false;
  #checkedAt = Date.now();
  #failure: BatchpoolError | undefined;
  #isClosed = false;

  /** `onFailure` is called when a write fails. Nothing more is written after that. */
  static open(
    request: CheckpointRequest,
    fingerprint: RunFingerprint,
    onFailure: (error: BatchpoolError) => void,
  ): Checkpoint {
    let file: LockedFile | undefined;
    try {
      file = openLocked(request.path);
      return new Checkpoint(file, request, fingerprint, onFailure);
    } catch (error) {
      if (file !== undefined) fs.closeSync(file.descriptor);
      file?.lock.release();
      throw storageFailure(request.path, error);
    }
  }

  /** Only `open` calls this. It checks that the records belong to `fingerprint`, and makes the file ready for more. */
  constructor(
    file: LockedFile,
    request: CheckpointRequest,
    fingerprint: RunFingerprint,
    onFailure: (error: BatchpoolError) => void,
  ) {
    const { descriptor } = file;
    const { size } = fs.fstatSync(descriptor);
    this.#path = request.path;
    this.#onFailure = onFailure;
    this.#reader = new RecordReader(request.path, descriptor, size);

    const { recorded, wholeLength } = this.#findRecords(fingerprint);
    const comparable = recorded?.version === undefined ? fingerprint.inVersion1 : undefined;
    const changes = recorded ? changesBetween(recorded, comparable?.() ?? fingerprint) : [];
    const count = this.#positions.count + this.#olderPositions.count;
    if (changes.length > 0 && count > 0 && !request.reuse) throw mismatch(request, count, changes);

    const fingerprintRecord = encodeRecord(FINGERPRINT_KEY, JSON.stringify(fingerprint));
    const isUpToDate = changes.length === 0 && recorded !== undefined && coversAsMuch(recorded, fingerprint);
    if (wholeLength < size) fs.ftruncateSync(descriptor, wholeLength);
    if (wholeLength === 0) fs.appendFileSync(descriptor, FIRST_LINE);
    if (!isUpToDate) fs.appendFileSync(descriptor, fingerprintRecord);
    this.#writer = new CheckpointWriter(file, Buffer.concat([FIRST_LINE, fingerprintRecord]));
    this.#timer = setInterval(() => this.#onTimer(), SYNC_MS).unref();
    process.on("exit", this.close);
  }

  /** Gives the file's last fingerprint, and its length without a last record that was cut off. */
  #findRecords({ version }: Fingerprint): { recorded: Fingerprint | undefined; wholeLength: number } {
    let recorded: Fingerprint | undefined;
    let positions = this.#positions;
    const wholeLength = this.#reader.scan((key, position) => {
      if (key !== FINGERPRINT_KEY) return positions.add(key, position);
      recorded = JSON.parse(this.#reader.valueAt(position, key) as string) as Fingerprint;
      const recordedVersion = recorded.version ?? 1;
      if (recordedVersion > FINGERPRINT_VERSION) throw newerFormat(this.#path, recordedVersion, FINGERPRINT_VERSION);
      // A record's key is of the version of the fingerprint before it.
      positions = recordedVersion < (version ?? 1) ? this.#olderPositions : this.#positions;
    });
    return { recorded, wholeLength };
  }

  /** A result from an earlier run. Each result is given once, so that equal items, such as replicates, get one each. */
  take(key: string): { encoded: Inline } | undefined {
    return this.#takeFrom(this.#positions, key);
  }

  get hasOlderRecords(): boolean {
    return this.#olderPositions.count > 0;
  }

  /** Like `take`, for a key of version 1. */
  takeOlder(key: string): { encoded: Inline } | undefined {
    return this.#takeFrom(this.#olderPositions, key);
  }

  countOlder(key: string): number {
    return this.#olderPositions.countOf(key);
  }

  #takeFrom(positions: RecordPositions, key: string): { encoded: Inline } | undefined {
    const position = positions.take(key);
    if (position === undefined || this.#isClosed || !this.#writer.isOriginalIntact) return undefined;
    return { encoded: this.#reader.valueAt(position, key) };
  }

  /** Call this before `take` if time has passed since the file was opened. It may have been written over since. */
  checkRecords(): void {
    const hasRecords = this.#positions.count > 0 || this.hasOlderRecords;
    if (hasRecords && !this.#isClosed) this.#attempt(() => this.#writer.keepIntact());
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
    if (records.length === 0) return;
    this.#attempt(() => {
      // After a suspension, this may come before the timer.
      if (Date.now() - this.#checkedAt >= 2 * SYNC_MS) this.#checkPlace();
      this.#writer.append(records.length === 1 ? records[0]! : Buffer.concat(records));
      this.#hasUnsynced = true;
    });
  }

  #checkPlace(): void {
    this.#checkedAt = Date.now();
    this.#writer.keepInPlace();
  }

  #onTimer(): void {
    this.#attempt(() => this.#checkPlace());
    if (!this.#hasUnsynced || this.#isSyncing || this.#isClosed) return;
    const { descriptor } = this.#writer;
    this.#hasUnsynced = false;
    this.#isSyncing = true;
    fs.fdatasync(descriptor, (error) => {
      this.#isSyncing = false;
      if (error && !this.#isClosed && descriptor === this.#writer.descriptor) this.#fail(error);
    });
  }

  #attempt(action: () => void): void {
    if (this.#failure) return;
    try {
      action();
    } catch (error) {
      this.#fail(error);
    }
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
    clearInterval(this.#timer);
    process.off("exit", this.close);
    this.#write();
    this.#attempt(() => this.#writer.keepInPlace({ needsLock: false }));
    try {
      fs.fdatasyncSync(this.#writer.descriptor);
    } catch (error) {
      this.#fail(error);
    } finally {
      this.#writer.close();
    }
  };
}

/** A fingerprint that covers less is not a mismatch, but is replaced, so that the next run is checked in full. */
function coversAsMuch(recorded: Fingerprint, now: Fingerprint): boolean {
  return recorded.version === now.version && isDeepStrictEqual(recorded.scripts, now.scripts);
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
