// A file that the worker appends to. Nothing here blocks, since a slow file system must not stop the worker's heartbeats.
import type { FileHandle } from "node:fs/promises";
import { codeOf, messageOf } from "../common/errors.js";

/** NFS shows other hosts only what has been flushed, which it does by itself after half a minute. */
const FLUSH_AFTER_MS = 500;

export class BackgroundFile {
  readonly #onProgress: () => void;
  #handle: FileHandle | undefined;
  /** The last of the operations on the file, which run one after another. It never rejects. */
  #queue: Promise<void> = Promise.resolve();
  #waiting: Uint8Array[] = [];
  #unwrittenBytes = 0;
  #flushTimer: NodeJS.Timeout | undefined;
  /** The first failure. Nothing is written after it. */
  #problem: string | undefined;

  /** `onProgress` is called when `unwrittenBytes` has fallen, or a `problem` has come up. */
  constructor(open: () => Promise<FileHandle>, onProgress: () => void) {
    this.#onProgress = onProgress;
    this.#enqueue(async () => {
      this.#handle = await open();
    });
  }

  get unwrittenBytes(): number {
    return this.#unwrittenBytes;
  }

  get problem(): string | undefined {
    return this.#problem;
  }

  write(data: Uint8Array): void {
    this.#waiting.push(data);
    this.#unwrittenBytes += data.length;
    if (this.#waiting.length === 1) this.#enqueue(() => this.#writeWaiting());
    this.#flushTimer ??= setTimeout(() => this.#enqueue(() => this.#flush()), FLUSH_AFTER_MS);
  }

  /** Waits for all that has been asked so far, and gives the reason if any of it has failed. */
  async findProblem(): Promise<string | undefined> {
    await this.#queue;
    return this.#problem;
  }

  /** Gives the reason if the file is incomplete. NFS flushes a file when it is closed. */
  close(): Promise<string | undefined> {
    clearTimeout(this.#flushTimer);
    this.#enqueue(async () => this.#handle?.close());
    return this.findProblem();
  }

  #enqueue(operation: () => Promise<void>): void {
    this.#queue = this.#queue.then(operation).catch((error) => {
      this.#problem ??= messageOf(error);
      this.#onProgress();
    });
  }

  async #writeWaiting(): Promise<void> {
    const data = Buffer.concat(this.#waiting.splice(0));
    try {
      if (this.#problem === undefined) await this.#handle?.appendFile(data);
    } finally {
      this.#unwrittenBytes -= data.length;
      this.#onProgress();
    }
  }

  async #flush(): Promise<void> {
    this.#flushTimer = undefined;
    try {
      await this.#handle?.datasync();
    } catch (error) {
      // A device such as /dev/null has nothing to flush.
      if (codeOf(error) !== "EINVAL") throw error;
    }
  }
}
