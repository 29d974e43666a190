import type { Value } from "../values/types.js";

/** An upload that no task has been given for this long is released. */
const IDLE_MS = 1000;

export interface ValueSharer {
  /** Has the scheduler keep `value` until it is released. Gives the number by which tasks can refer to it. */
  share(value: Value): number;
  release(shared: number): void;
}

/**
 * A future's large result that has no file at this client's scheduler must be stored again to be a task's argument. This
 * cache does that once for all the tasks that are given it in a row.
 */
export class ResultUploadCache {
  readonly #sharer: ValueSharer;
  readonly #uploads = new Map<object, { encoded: Value; expiry: NodeJS.Timeout }>();

  constructor(sharer: ValueSharer) {
    this.#sharer = sharer;
  }

  /** Calls `store`, unless it has done so for this `result` a moment ago. */
  upload(result: object, store: () => Value): Value {
    const known = this.#uploads.get(result);
    if (known) {
      known.expiry.refresh();
      return known.encoded;
    }

    const encoded = store();
    // Unless the value is shared, the scheduler deletes its file as soon as the first tasks that use it have settled.
    const shared = this.#sharer.share(encoded);
    const expire = (): void => {
      this.#uploads.delete(result);
      this.#sharer.release(shared);
    };
    this.#uploads.set(result, { encoded, expiry: setTimeout(expire, IDLE_MS).unref() });
    return encoded;
  }
}
