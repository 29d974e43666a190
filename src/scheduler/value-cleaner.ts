import { readdir, rm } from "node:fs/promises";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { FILE_NAME, writerOf, type DirectoryStore } from "../values/store.js";

/** How soon after a peer has gone to look for its files. Peers often go together, and one look then serves them all. */
const FIRST_LOOK_MS = 500;
/** The looks go on, because a runner whose worker is frozen or disconnected may write its result much later. */
const LATER_LOOKS_MS = 60_000;

/** Deletes stored values: those that the scheduler is done with, and those of lost peers that it never heard of. */
export class ValueCleaner {
  private timer?: NodeJS.Timeout;
  private dueAt = Infinity;
  private isStopped = false;

  constructor(
    private readonly store: DirectoryStore,
    private readonly isInUse: (file: string, writer: number) => boolean,
  ) {}

  delete(file: string): void {
    rm(this.store.pathOf(file), { force: true }).catch((error) => this.complain(error));
  }

  deleteOrphansSoon(inMs = FIRST_LOOK_MS): void {
    if (this.isStopped || this.dueAt <= Date.now() + inMs) return;
    this.dueAt = Date.now() + inMs;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.deleteOrphans().catch((error) => this.complain(error)), inMs).unref();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }

  private async deleteOrphans(): Promise<void> {
    this.dueAt = Infinity;
    this.deleteOrphansSoon(LATER_LOOKS_MS);
    for (const file of await readdir(this.store.directory)) {
      const writer = writerOf(file);
      if (FILE_NAME.test(file) && writer !== 0 && !this.isInUse(file, writer)) this.delete(file);
    }
  }

  private complain(error: unknown): void {
    if (!this.isStopped) notify(`Cannot delete a stored value: ${messageOf(error)}`);
  }
}
