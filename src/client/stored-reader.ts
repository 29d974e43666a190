import { MiB } from "../common/units.js";
import type { ValueStore } from "../values/store.js";
import { storedBytes, type StoredValue } from "../values/types.js";

/** Further reads wait while this much is being read. */
const MAX_READING_BYTES = 128 * MiB;

/** Reads large outcomes a few at a time, so that hundreds which arrive together need not all be in memory at once. */
export class StoredValueReader {
  readonly #waiting: { bytes: number; start: () => void }[] = [];
  #readingBytes = 0;
  #maxReadingBytes = MAX_READING_BYTES;

  readOneAtATime(): void {
    this.#maxReadingBytes = 1;
  }

  async read(store: ValueStore, stored: StoredValue): Promise<Uint8Array[]> {
    const bytes = storedBytes(stored);
    await new Promise<void>((start) => {
      this.#waiting.push({ bytes, start });
      this.#startReads();
    });
    try {
      return await store.read(stored);
    } finally {
      this.#readingBytes -= bytes;
      this.#startReads();
    }
  }

  #startReads(): void {
    while (this.#readingBytes < this.#maxReadingBytes) {
      const next = this.#waiting.shift();
      if (next === undefined) return;
      this.#readingBytes += next.bytes;
      next.start();
    }
  }
}
