import { notifyOnce } from "../common/notify.js";
import { MiB } from "../common/units.js";
import { storedBytes, type StoredValue, type Value } from "../values/types.js";
import type { ClientSession } from "./session.js";

/** The most that this process spends on copies of large results. */
const COPIES_BYTES = 32 * MiB;

let copiedBytes = 0;
const whenUnreachable = new FinalizationRegistry<() => void>((free) => free());

/**
 * A future's large result as its task returned it. The driver may change the value that it was given, and later pass
 * the future to another task, so the original is kept for as long as the future can be reached.
 *
 * The first few are copied in memory, and their files deleted at once. For the rest the scheduler keeps the files, which
 * costs the driver neither time nor memory.
 */
export class LargeResult {
  readonly #session: ClientSession;
  readonly #stored: StoredValue;
  readonly #copy?: Uint8Array[];

  /** The scheduler must not yet have been told that the result was received. `parts` is what its file holds. */
  constructor(session: ClientSession, stored: StoredValue, parts: Uint8Array[]) {
    this.#session = session;
    this.#stored = stored;
    const bytes = storedBytes(stored);
    // A client that cannot see the file could not read it again in time for another client's task.
    const canKeepFile = session.store.readSync !== undefined;
    if (canKeepFile && copiedBytes + bytes > COPIES_BYTES) {
      whenUnreachable.register(this, keepFile(session, stored));
    } else {
      // The driver's value uses the memory of each part but the first.
      this.#copy = parts.map((part, at) => (at === 0 ? part : new Uint8Array(part)));
      whenUnreachable.register(this, countCopy(bytes));
    }
  }

  /** The result as an argument of a task of `session`. `encodeDriversCopy` is the last resort. */
  asArgument(session: ClientSession, encodeDriversCopy: () => Value): Value {
    if (this.#copy === undefined && session === this.#session) return this.#stored;
    return session.resultUploads.upload(this, () => {
      const parts = this.readParts();
      if (parts) return session.store.write(parts);
      notifyOnce(
        "future of a closed client",
        "A task was given a future whose client is closed, and whose large result was deleted with it. The task gets " +
          "this script's copy, with any changes made to it. Close that client later, or pass the awaited value.",
      );
      return encodeDriversCopy();
    });
  }

  /** Undefined if its file was deleted when its client closed. */
  readParts(): Uint8Array[] | undefined {
    if (this.#copy) return this.#copy;
    return this.#session.closedBy ? undefined : this.#session.store.readSync?.(this.#stored);
  }
}

// Each of these two gives a function that undoes it. They are not methods, because that function must not hold `this`.

function keepFile(session: ClientSession, stored: StoredValue): () => void {
  const shared = session.share(stored);
  return () => session.release(shared);
}

function countCopy(bytes: number): () => void {
  copiedBytes += bytes;
  return () => {
    copiedBytes -= bytes;
  };
}
