import { MiB } from "../common/units.js";
import type { KeptContents, KnownClasses } from "../functions/payload.js";
import { restoreValue } from "../functions/restore/restore.js";
import { decodeInline, decodeParts, type KeptValue } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import type { DirectoryStore } from "../values/store.js";
import {
  isFailure,
  isKept,
  isShared,
  isStored,
  refersToNothing,
  totalBytes,
  type Argument,
  type Inline,
  type SharedReference,
  type Value,
} from "../values/types.js";

/** Runs one task of a group, given its item as it was sent. Each file in kinds/ makes these for one kind of group. */
export type TaskCall = (item: Argument) => unknown;

/** From this size on, an item's files are read by several threads at once. */
const LARGE_BYTES = 8 * MiB;

interface SharedEntry {
  encoded: Value;
  decoded?: { value: unknown };
  /** For a value that keeps its classes: what it was last restored as, and with which of them. */
  restored?: { value: unknown; classes: KnownClasses };
}

/** Turns arguments as they travel into the user's values. It holds the shared values, and decodes each only once. */
export class ArgumentDecoder {
  readonly #store: DirectoryStore;
  readonly #shared = new Map<number, SharedEntry>();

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

  /**
   * Decodes any argument, also one that is large or keeps its classes. Those that `classes` has are used, and the others
   * are added. The value is wrapped in an object, because a promise would call a `then` method that it has.
   */
  async decodeAsync(argument: Argument, classes: KnownClasses): Promise<{ value: unknown }> {
    if (isStored(argument) && totalBytes(argument) >= LARGE_BYTES) {
      return { value: decodeParts(await this.#store.read(argument)) };
    }
    if (isKept(argument)) {
      let last = { value: undefined as unknown };
      for (const part of argument.kept) last = await this.#restore(part, classes);
      return last;
    }
    if (!Array.isArray(argument)) return { value: this.decode(argument) };
    const values = [];
    for (const element of argument) values.push((await this.decodeAsync(element, classes)).value);
    return { value: values };
  }

  async #restore(argument: Value | SharedReference, classes: KnownClasses): Promise<{ value: unknown }> {
    if (!isShared(argument)) return restoreValue(await this.#payloadOf(argument), classes);

    const shared = this.#sharedEntry(argument.shared);
    // An instance is used again only if it is of the classes that this task has.
    const fits = ([identity, type]: [number, unknown]): boolean => (classes.get(identity) ?? type) === type;
    if (shared.restored && [...shared.restored.classes].every(fits)) {
      for (const [identity, type] of shared.restored.classes) classes.set(identity, type);
      return shared.restored;
    }
    const payload = await this.#payloadOf(shared.encoded);
    const { value } = await restoreValue(payload, classes);
    const used = (payload.identities ?? []).filter(({ identity }) => classes.has(identity));
    shared.restored = { value, classes: new Map(used.map(({ identity }) => [identity, classes.get(identity)])) };
    return shared.restored;
  }

  async #payloadOf(encoded: Value): Promise<KeptContents["payload"]> {
    const kept = isStored(encoded) ? decodeParts(await this.#store.read(encoded)) : decodeInline(encoded);
    return (kept as KeptValue<KeptContents>).contents.payload;
  }

  #decodeShared(id: number): unknown {
    const shared = this.#sharedEntry(id);
    shared.decoded ??= { value: this.decode(shared.encoded) };
    return shared.decoded.value;
  }

  #sharedEntry(id: number): SharedEntry {
    const shared = this.#shared.get(id);
    if (shared === undefined) throw new Error(`Shared value ${id} has been released.`);
    return shared;
  }
}

/** Whether `decode` will do for this argument. */
export function canDecodeAtOnce(argument: Argument): boolean {
  return refersToNothing(argument) || (!holdsKept(argument) && totalBytes(argument) < LARGE_BYTES);
}

function holdsKept(argument: Argument): boolean {
  return Array.isArray(argument) ? argument.some(holdsKept) : isKept(argument);
}
