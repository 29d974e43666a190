import { open, rm } from "node:fs/promises";
import { BatchpoolError } from "../common/errors.js";
import { encodeFailure } from "../values/failure.js";
import { readAll, valueStorageFailed, writeAll, type DirectoryStore } from "../values/store.js";
import type { Transfers } from "../values/transfer.js";
import { isFailure, isStored, storedBytes, type Outcome, type StoredValue } from "../values/types.js";

/** Large values on the node's own disk, for a worker that cannot see the cluster's directory. Each comes once. */
export class LocalValueCache {
  private readonly fetched = new Map<string, Promise<void>>();

  constructor(
    private readonly store: DirectoryStore,
    private readonly transfers: Transfers,
  ) {}

  async fetch(files: StoredValue[]): Promise<void> {
    for (const stored of files) {
      if (!this.fetched.has(stored.file)) this.fetched.set(stored.file, this.download(stored));
      await this.fetched.get(stored.file);
    }
  }

  async discard(file: string): Promise<void> {
    const download = this.fetched.get(file);
    this.fetched.delete(file);
    // Its error, if any, went to the batch that wanted it.
    await Promise.allSettled([download]);
    await rm(this.store.pathOf(file), { force: true });
  }

  /** Sends the files of `outcomes` to the scheduler. One that cannot be sent becomes a failure. */
  async upload(outcomes: Outcome[]): Promise<Outcome[]> {
    for (const [at, outcome] of outcomes.entries()) {
      const value = isFailure(outcome) ? outcome.error : outcome;
      if (isStored(value))
        await this.send(value).catch((error) => (outcomes[at] = encodeFailure(this.explain("read", error))));
    }
    return outcomes;
  }

  private async download(stored: StoredValue): Promise<void> {
    const path = this.store.pathOf(stored.file);
    try {
      const handle = await open(path, "w", 0o600);
      await this.transfers
        .download(stored.file, 0, storedBytes(stored), (data, offset) => writeAll(handle, data, offset))
        .finally(() => handle.close());
    } catch (error) {
      this.fetched.delete(stored.file);
      await rm(path, { force: true });
      throw this.explain("write", error);
    }
  }

  private async send(stored: StoredValue): Promise<void> {
    const path = this.store.pathOf(stored.file);
    const handle = await open(path, "r");
    try {
      await this.transfers.upload(stored.file, storedBytes(stored), async (offset, size) => {
        const data = Buffer.allocUnsafeSlow(size);
        await readAll(handle, data, offset);
        return data;
      });
    } finally {
      await handle.close();
      await rm(path, { force: true });
    }
  }

  private explain(action: "read" | "write", error: unknown): BatchpoolError {
    return error instanceof BatchpoolError ? error : valueStorageFailed(action, this.store.directory, error);
  }
}
