// Stores a run's line and its items. In the foreground the items are stored as fast as they come, and the run reads them
// back at its own pace. So the list is complete long before the commands are, and it is never all in memory.
import { closeSync, openSync, readSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { settlesWithin } from "../../../common/timer.js";
import { KiB, MiB } from "../../../common/units.js";
import { Waiters } from "../../../common/waiters.js";
import { storageFailed } from "../../../host/files.js";
import { warnOfIncompleteRecord } from "../../../monitor/record/record-files.js";
import { recordDirectory } from "../../../protocol/connection-file.js";
import type { RunItem } from "../forms/run-line.js";
import { LINE_FILES, OWNER_ONLY, prepareRecordDirectory, writeStoredLine, type StoredLine } from "./stored-line.js";

const BATCH_CHARACTERS = 32 * KiB;
/** This keeps a pipe that never ends from filling the disk. */
const MAX_AHEAD_BYTES = 256 * MiB;
/** How long a run that has ended early goes on storing what its pipe gives. */
const LAST_ITEMS_MS = 2000;

/** Stores all of the items before it resolves, and gives how many there are. Any failure rejects. */
export async function storeWholeLine(
  runDirectory: string,
  line: StoredLine,
  items: AsyncIterable<RunItem>,
): Promise<number> {
  const file = new ItemFile(runDirectory);
  let size = 0;
  let batch = "";
  try {
    for await (const item of items) {
      size++;
      batch += lineOf(item);
      if (batch.length < BATCH_CHARACTERS) continue;
      file.append(batch);
      batch = "";
    }
    file.append(batch);
  } finally {
    file.close();
  }
  writeStoredLine(recordDirectory(runDirectory), { ...line, size });
  return size;
}

/** Passes items on, and stores them ahead of whoever takes them. If it cannot, it warns and only passes them on. */
export class ItemsStoredAhead implements AsyncIterable<RunItem> {
  readonly #runDirectory: string;
  readonly #line: StoredLine;
  readonly #source: AsyncIterable<RunItem>;
  readonly #waiters = new Waiters();
  #file?: ItemFile;
  #hasFailed = false;
  /** The batches that have yet to be taken: the length of one that is in the file, or the text of one that is not. */
  readonly #batches: (number | string)[] = [];
  #takenBytes = 0;
  #unwritten = "";
  #storing?: Promise<void>;
  #sourceEnd?: { error?: unknown };
  #isClosing = false;
  #isClosed = false;

  /** Touches no file before the first item is asked for, so a run that is refused leaves nothing behind. */
  constructor(runDirectory: string, line: StoredLine, source: AsyncIterable<RunItem>) {
    this.#runDirectory = runDirectory;
    this.#line = line;
    this.#source = source;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<RunItem> {
    this.start();
    const hasNews = (): boolean => this.#batches.length > 0 || this.#sourceEnd !== undefined || this.#isClosed;
    for (;;) {
      if (!hasNews()) await this.#waiters.until(hasNews);
      const batch = this.#batches.shift();
      if (batch === undefined || this.#isClosed) break;
      const text = typeof batch === "string" ? batch : this.#readBatch(batch);
      this.#waiters.review();
      for (const line of text.split("\n").slice(0, -1)) yield JSON.parse(line) as RunItem;
    }
    if (this.#sourceEnd && "error" in this.#sourceEnd) throw this.#sourceEnd.error;
  }

  start(): void {
    this.#storing ??= this.#storeAll();
  }

  /** A run that has ended early still stores the rest of its items, for `rerun`, but does not wait long for a pipe. */
  async close(): Promise<void> {
    this.#isClosing = true;
    this.#waiters.review();
    if (this.#line.size !== undefined) await this.#storing;
    else if (this.#storing) await settlesWithin(LAST_ITEMS_MS, this.#storing);
    this.#writeBatch();
    this.#isClosed = true;
    this.#waiters.review();
    this.#attempt(() => this.#file?.close());
  }

  async #storeAll(): Promise<void> {
    this.#attempt(() => {
      this.#file = new ItemFile(this.#runDirectory);
      writeStoredLine(recordDirectory(this.#runDirectory), this.#line);
    });
    let size = 0;
    let sourceEnd = {};
    try {
      for await (const item of this.#source) {
        if (this.#isClosed) return;
        size++;
        // An item of a slow pipe must not wait for its batch to fill.
        if (this.#unwritten === "") setImmediate(() => this.#writeBatch());
        this.#unwritten += lineOf(item);
        if (this.#unwritten.length >= BATCH_CHARACTERS) await nextTurn();
        if (!this.#hasRoom()) await this.#waiters.until(() => this.#hasRoom() || this.#isClosing || this.#isClosed);
        if (!this.#hasRoom()) return;
      }
      // A pipe that has been let go of ends too, but not at its end.
      if (this.#isClosed) return;
      this.#writeBatch();
      // Also after a failure: the number shows how many items the file lacks.
      this.#attempt(() => writeStoredLine(recordDirectory(this.#runDirectory), { ...this.#line, size }));
    } catch (error) {
      this.#writeBatch();
      sourceEnd = { error };
    }
    this.#sourceEnd = sourceEnd;
    this.#waiters.review();
  }

  #hasRoom(): boolean {
    if (this.#hasFailed) return this.#batches.length === 0;
    return this.#file!.bytes - this.#takenBytes < MAX_AHEAD_BYTES;
  }

  #writeBatch(): void {
    const text = this.#unwritten;
    if (text === "" || this.#isClosed) return;
    this.#unwritten = "";
    // After a failure nothing is added, since a line may have been cut short.
    if (!this.#hasFailed) this.#attempt(() => this.#file!.append(text));
    this.#batches.push(this.#hasFailed ? text : Buffer.byteLength(text));
    this.#waiters.review();
  }

  #readBatch(length: number): string {
    const text = this.#file!.read(this.#takenBytes, length);
    this.#takenBytes += length;
    return text;
  }

  #attempt(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#hasFailed = true;
      warnOfIncompleteRecord(recordDirectory(this.#runDirectory), (error as Error).cause ?? error);
    }
  }
}

class ItemFile {
  readonly #path: string;
  readonly #descriptor: number;
  /** How much has been appended. */
  bytes = 0;

  constructor(runDirectory: string) {
    this.#path = join(prepareRecordDirectory(runDirectory), LINE_FILES.items);
    this.#descriptor = this.#use("write", () => openSync(this.#path, "ax+", OWNER_ONLY));
  }

  append(text: string): void {
    this.#use("write", () => writeFileSync(this.#descriptor, text));
    this.bytes += Buffer.byteLength(text);
  }

  read(position: number, length: number): string {
    return this.#use("read", () => {
      const buffer = Buffer.allocUnsafe(length);
      if (readSync(this.#descriptor, buffer, 0, length, position) < length) throw new Error("it has been cut short");
      return buffer.toString();
    });
  }

  /** NFS may report a full disk only now. */
  close(): void {
    this.#use("write", () => closeSync(this.#descriptor));
  }

  #use<Result>(action: "read" | "write", use: () => Result): Result {
    try {
      return use();
    } catch (cause) {
      throw storageFailed(action, this.#path, cause);
    }
  }
}

function lineOf(item: RunItem): string {
  return `${JSON.stringify(item)}\n`;
}
