// Before a task is sent, its outputs are claimed in the task cache. That has two uses. Another driver waits until the
// claim ends, rather than write the same file. And if this driver is killed, the next one finds what was unfinished.
import { setTimeout as sleep } from "node:timers/promises";
import { countOf } from "../../common/figures.js";
import { notify } from "../../common/notify.js";
import { FileViewer, isUntouched } from "../../host/file-viewer.js";
import { setAsideOrWarn } from "../../host/incomplete.js";
import { encodeRecord } from "../checkpoint/format.js";
import type { CacheFile } from "./cache-file.js";
import type { CacheStore } from "./cache-store.js";
import type { CacheWriter } from "./cache-writer.js";
import { ClaimedPaths } from "./claimed-paths.js";
import type { ProjectPaths } from "./project-paths.js";
import { PREFIXES, type ClaimRecord } from "./records.js";

const POLL_MS = 250;
const LONGEST_STEP_BACK_MS = 100;
const MAX_PATHS_NAMED = 3;

interface Waiter {
  paths: string[];
  isWanted: () => boolean;
  resolve: () => void;
  reject: (error: unknown) => void;
}

export class OutputClaims {
  readonly #store: CacheStore;
  readonly #paths: ProjectPaths;
  readonly #claimedPaths = new Map<CacheFile, ClaimedPaths>();
  #waiters: Waiter[] = [];
  /** The latest write of claims, and the look at the other drivers' files that follows it. */
  #latest?: { written: Promise<void>; refreshed: Promise<void> };
  #hasToldOfWait = false;

  constructor(store: CacheStore, paths: ProjectPaths) {
    this.#store = store;
    this.#paths = paths;
  }

  /** As of the store's last `refresh`. That driver may be dead. */
  isAnyClaimedByAnother(paths: string[]): boolean {
    return this.#firstClaimed(paths) !== undefined;
  }

  /** Also resolves once the wait is no longer wanted. */
  whenUnclaimed(paths: string[], isWanted: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiters.push({ paths, isWanted, resolve, reject });
      if (this.#waiters.length === 1) void this.#poll();
    });
  }

  /** Gives false if another driver has come between. Each of two that claim at once sees the other, and steps back. */
  async claim(outputs: ClaimRecord[]): Promise<boolean> {
    const records = outputs.map(({ path, before }) => {
      const record: ClaimRecord = { path: this.#paths.stored(path), before };
      return encodeRecord(PREFIXES.claim + this.#paths.keyOf(path), JSON.stringify(record));
    });
    const written = this.#store.write(records);
    if (this.#latest?.written !== written)
      this.#latest = { written, refreshed: written.then(() => this.#store.refresh()) };
    await this.#latest.refreshed;
    if (this.#store.othersFiles.length === 0) return true;

    const viewer = new FileViewer();
    const paths = outputs.map(({ path }) => path);
    const areAsBefore = (): boolean => outputs.every(({ path, before }) => isUntouched(before, viewer.look(path)));
    if (!this.isAnyClaimedByAnother(paths) && areAsBefore()) return true;
    await this.end(paths);
    await sleep(Math.random() * LONGEST_STEP_BACK_MS);
    return false;
  }

  end(paths: string[]): Promise<void> {
    return this.#store.write(paths.map((path) => this.#endOf(path)));
  }

  /** Renames what the tasks of the file's last writer have left, and ends their claims. */
  endAbandoned(writer: CacheWriter): void {
    const claims = writer.file.openClaims().map(({ path, before }) => ({ path: this.#paths.absolute(path), before }));
    if (claims.length === 0) return;
    const viewer = new FileViewer();
    const renamed = claims.filter((claim) => setAsideOrWarn(claim, viewer));
    writer.append(Buffer.concat(claims.map(({ path }) => this.#endOf(path))));
    writer.file.refresh();
    if (renamed.length === 0) return;
    const names = renamed.slice(0, MAX_PATHS_NAMED).map(({ path }) => `${this.#paths.shown(path)}.incomplete`);
    const more = renamed.length > MAX_PATHS_NAMED ? " and others" : "";
    notify(
      `An earlier run ended before it had finished ${countOf(renamed.length, "output")}: see ${names.join(", ")}${more}.`,
    );
  }

  #endOf(path: string): Buffer {
    return encodeRecord(PREFIXES.claimEnded + this.#paths.keyOf(path), null);
  }

  #firstClaimed(paths: string[]): string | undefined {
    for (const file of this.#store.othersFiles) {
      const claimed = this.#claimedPaths.get(file) ?? new ClaimedPaths(file, this.#paths);
      this.#claimedPaths.set(file, claimed);
      const path = paths.find((candidate) => claimed.overlaps(candidate));
      if (path !== undefined) return path;
    }
    return undefined;
  }

  async #poll(): Promise<void> {
    try {
      for (;;) {
        await this.#store.takeOverAbandonedFiles();
        this.#store.refresh();
        this.#waiters = this.#waiters.filter((waiter) => this.#goesOnWaiting(waiter));
        if (this.#waiters.length === 0) return;
        this.#tellOfWait(this.#waiters[0]!);
        await sleep(POLL_MS);
      }
    } catch (error) {
      for (const { reject } of this.#waiters.splice(0)) reject(error);
    }
  }

  #goesOnWaiting({ paths, isWanted, resolve }: Waiter): boolean {
    const mustWait = isWanted() && this.isAnyClaimedByAnother(paths);
    if (!mustWait) resolve();
    return mustWait;
  }

  #tellOfWait({ paths }: Waiter): void {
    if (this.#hasToldOfWait) return;
    this.#hasToldOfWait = true;
    const path = this.#firstClaimed(paths)!;
    notify(`Another run is making ${this.#paths.shown(path)}. The tasks that read or write its files wait for it.`);
  }
}
