import { open, rm } from "node:fs/promises";
import { BatchpoolError } from "../common/errors.js";
import { encodeFailure } from "../values/failure.js";
import { readAll, valueStorageFailed, writeAll, type DirectoryStore } from "../values/store.js";
import type { Transfers } from "../protocol/transfer.js";
import { fileOfOutcome, storedBytes, type Outcome, type StoredValue } from "../values/types.js";

/**
 * Large values on the node's own disk, for a worker that cannot see the cluster's directory. An argument is downloaded
 * once for all runners, and an outcome is uploaded before it is reported.
 */
export class LocalValueCache {
  readonly #store: DirectoryStore;
  readonly #transfers: Transfers;
  /** By file name. A finished download stays here until the scheduler discards its file. */
  readonly #downloads = new Map<string, Promise<void>>();

  constructor(store: DirectoryStore, transfers: Transfers) {
    this.#store = store;
    this.#transfers = transfers;
  }

  async fetch(files: StoredValue[]): Promise<void> {
    for (const stored of files) {
      if (!this.#downloads.has(stored.file)) this.#downloads.set(stored.file, this.#download(stored));
      await this.#downloads.get(stored.file);
    }
  }

  async discard(file: string): Promise<void> {
    const download = this.#downloads.get(file);
    this.#downloads.delete(file);
    // If the download fails, the batch that asked for the file gets the error.
    await Promise.allSettled([download]);
    await rm(this.#store.pathOf(file), { force: true });
  }

  mustUpload(outcomes: Outcome[]): boolean {
    return outcomes.some((outcome) => fileOfOutcome(outcome) !== undefined);
  }

  /** Moves the files of `outcomes` to the scheduler. An outcome whose file cannot be moved becomes a failure. */
  async upload(outcomes: Outcome[]): Promise<Outcome[]> {
    const uploaded: Outcome[] = [];
    for (const outcome of outcomes) {
      const stored = fileOfOutcome(outcome);
      try {
        if (stored !== undefined) await this.#uploadFile(stored);
        uploaded.push(outcome);
      } catch (error) {
        uploaded.push(encodeFailure(this.#explain("read", error)));
      }
    }
    return uploaded;
  }

  async #download(stored: StoredValue): Promise<void> {
    const path = this.#store.pathOf(stored.file);
    try {
      const handle = await open(path, "w", 0o600);
      await this.#transfers
        .download(stored.file, 0, storedBytes(stored), (data, offset) => writeAll(handle, data, offset))
        .finally(() => handle.close());
    } catch (error) {
      this.#downloads.delete(stored.file);
      await rm(path, { force: true });
      throw this.#explain("write", error);
    }
  }

  async #uploadFile(stored: StoredValue): Promise<void> {
    const path = this.#store.pathOf(stored.file);
    const handle = await open(path, "r");
    try {
      await this.#transfers.upload(stored.file, storedBytes(stored), async (offset, size) => {
        const data = Buffer.allocUnsafeSlow(size);
        await readAll(handle, data, offset);
        return data;
      });
    } finally {
      await handle.close();
      await rm(path, { force: true });
    }
  }

  #explain(action: "read" | "write", error: unknown): BatchpoolError {
    return error instanceof BatchpoolError ? error : valueStorageFailed(action, this.#store.directory, error);
  }
}
