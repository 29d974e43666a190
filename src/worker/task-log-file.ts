// The file that a task's `log` names. Nothing here blocks, since a slow file system must not stop the worker's heartbeats.
import { constants, open, type FileHandle } from "node:fs/promises";
import { codeOf, messageOf } from "../common/errors.js";
import { MiB } from "../common/units.js";

/** NFS shows other hosts only what has been flushed, which it does by itself after half a minute. */
const FLUSH_AFTER_MS = 500;
/** While more than this waits to be written, the task has to wait too. */
const BACKED_UP_BYTES = 1 * MiB;

export class TaskLogFile {
  readonly path: string;
  readonly #onCaughtUp: () => void;
  #handle: FileHandle | undefined;
  /** The last of the operations on the file, which run one after another. It never rejects. */
  #queue: Promise<void> = Promise.resolve();
  #waiting: Uint8Array[] = [];
  #unwrittenBytes = 0;
  #flushTimer: NodeJS.Timeout | undefined;
  /** The first failure. Nothing is written after it. */
  #problem: string | undefined;

  /** `onCaughtUp` is called when `isBackedUp` may have become false. */
  constructor(path: string, { append }: { append: boolean }, onCaughtUp: () => void) {
    this.path = path;
    this.#onCaughtUp = onCaughtUp;
    const flags = constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND | (append ? 0 : constants.O_TRUNC);
    this.#enqueue(async () => {
      // Without O_NONBLOCK, a named pipe that nobody reads would take one of the worker's few threads for ever.
      this.#handle = await open(path, flags | constants.O_NONBLOCK);
    });
  }

  get isBackedUp(): boolean {
    return this.#unwrittenBytes > BACKED_UP_BYTES;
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

  /** Gives the reason if the log is incomplete. NFS flushes a file when it is closed. */
  close(): Promise<string | undefined> {
    clearTimeout(this.#flushTimer);
    this.#enqueue(async () => this.#handle?.close());
    return this.findProblem();
  }

  #enqueue(operation: () => Promise<void>): void {
    this.#queue = this.#queue.then(operation).catch((error) => {
      this.#problem ??= messageOf(error);
    });
  }

  async #writeWaiting(): Promise<void> {
    const data = Buffer.concat(this.#waiting.splice(0));
    try {
      if (this.#problem === undefined) await this.#handle?.appendFile(data);
    } finally {
      this.#unwrittenBytes -= data.length;
      this.#onCaughtUp();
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
