import { MiB } from "../common/units.js";
import { decodeInline, decodeParts } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import type { DirectoryStore } from "../values/store.js";
import {
  isFailure,
  isShared,
  isStored,
  refersToNothing,
  totalBytes,
  type Argument,
  type Inline,
  type Value,
} from "../values/types.js";

/** Runs one task of a group, given its item as it was sent. Each file in kinds/ makes these for one kind of group. */
export type TaskCall = (item: Argument) => unknown;

/** From this size on, an item's files are read by several threads at once. */
const LARGE_BYTES = 8 * MiB;

/** Turns arguments as they travel into the user's values. It holds the shared values, and decodes each only once. */
export class ArgumentDecoder {
  readonly #store: DirectoryStore;
  readonly #shared = new Map<number, { encoded: Value; decoded?: { value: unknown } }>();

  constructor(store: DirectoryStore) {
    this.#store = store;
  }

  share(id: number, encoded: Value): void {
    this.#shared.set(id, { encoded });
  }

  release(id: number): void {
    this.#shared.delete(id);
  }

  /** Throws the error of a dependency that has failed. */
  decode(argument: Argument): unknown {
    if (typeof argument !== "object") return decodeInline(argument);
    if (Array.isArray(argument)) return argument.map((element) => this.decode(element));
    if (isStored(argument)) return decodeParts(this.#store.readSync(argument));
    if (isFailure(argument)) throw rebuildThrown(this.decode(argument.error));
    if (isShared(argument)) return this.#decodeShared(argument.shared);
    // No dependency reaches a runner: the scheduler has put the outcomes in their places.
    return decodeInline(argument as Inline);
  }

  /** Gives what `call` returns for the decoded item. If the item is large, that comes as a promise. */
  callWith(item: Argument, call: (decoded: unknown) => unknown): unknown {
    const isSmall = refersToNothing(item) || totalBytes(item) < LARGE_BYTES;
    return isSmall ? call(this.decode(item)) : this.#decodeLarge(item).then(call);
  }

  #decodeShared(id: number): unknown {
    const shared = this.#shared.get(id);
    if (shared === undefined) throw new Error(`Shared value ${id} has been released.`);
    shared.decoded ??= { value: this.decode(shared.encoded) };
    return shared.decoded.value;
  }

  async #decodeLarge(argument: Argument): Promise<unknown> {
    if (isStored(argument)) return decodeParts(await this.#store.read(argument));
    if (!Array.isArray(argument)) return this.decode(argument);
    const values = [];
    for (const element of argument) values.push(await this.#decodeLarge(element));
    return values;
  }
}
