import { encodeValue, type ValueWriter } from "../values/codec.js";
import type { Value } from "../values/types.js";

/** An upload that no task has been given for this long is released. */
const IDLE_MS = 1000;

export interface ValueSharer {
  readonly store: ValueWriter;
  /** Has the scheduler keep `value` until it is released. Gives the number by which tasks can refer to it. */
  share(value: Value): number;
  release(shared: number): void;
}

/**
 * The file of a future's large result is deleted once the client has read it. To be a later task's argument, the result
 * must be stored again. This cache does that once for all the tasks that are given it in a row.
 */
export class ResultUploadCache {
  readonly #sharer: ValueSharer;
  readonly #uploads = new Map<Promise<unknown>, { encoded: Value; expiry: NodeJS.Timeout }>();

  constructor(sharer: ValueSharer) {
    this.#sharer = sharer;
  }

  /** `result` is what `future` was fulfilled with. */
  upload(future: Promise<unknown>, result: unknown): Value {
    const known = this.#uploads.get(future);
    if (known) {
      known.expiry.refresh();
      return known.encoded;
    }

    const encoded = encodeValue(result, "a future's value", this.#sharer.store);
    // Unless the value is shared, the scheduler deletes its file as soon as the first tasks that use it have settled.
    const shared = this.#sharer.share(encoded);
    const expire = (): void => {
      this.#uploads.delete(future);
      this.#sharer.release(shared);
    };
    this.#uploads.set(future, { encoded, expiry: setTimeout(expire, IDLE_MS).unref() });
    return encoded;
  }
}
