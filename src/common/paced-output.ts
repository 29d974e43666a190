import type { Writable } from "node:stream";

/**
 * Writes to this process's stdout or stderr, and tells when its reader has fallen behind. On a pipe, Node keeps in memory
 * all that the reader has not taken, so a writer must wait of its own accord.
 */
export class PacedOutput {
  readonly #stream: Writable;
  readonly #onFirstError: ((error: Error) => void) | undefined;
  #hasFailed = false;
  #caughtUp: Promise<void> | undefined;

  /** As with `console.log`, a write that fails does not end the process. */
  constructor(stream: Writable, onFirstError?: (error: Error) => void) {
    this.#stream = stream;
    this.#onFirstError = onFirstError;
  }

  get isBackedUp(): boolean {
    // A failed write empties the stream's buffer, but leaves `writableNeedDrain` set.
    return this.#stream.writableNeedDrain && this.#stream.writableLength > 0;
  }

  write(data: Uint8Array): void {
    this.#stream.write(data, this.#onWritten);
  }

  /** Resolves when the reader has taken what was written, or has gone. */
  whenCaughtUp(): Promise<void> {
    if (!this.isBackedUp) return Promise.resolve();
    this.#caughtUp ??= new Promise((resolve) => {
      const finish = (): void => {
        this.#stream.off("drain", finish).off("close", finish);
        this.#caughtUp = undefined;
        resolve();
      };
      this.#stream.on("drain", finish).on("close", finish);
    });
    return this.#caughtUp;
  }

  readonly #onWritten = (error?: Error | null): void => {
    if (!error) return;
    // The stream is about to emit this error too.
    if (!this.#stream.listeners("error").includes(ignoreError)) this.#stream.once("error", ignoreError);
    if (this.#hasFailed) return;
    this.#hasFailed = true;
    this.#onFirstError?.(error);
  };
}

function ignoreError(): void {}
