import type { BatchpoolError } from "../../common/errors.js";
import { notify, notifyOnce } from "../../common/notify.js";
import type { ModuleSnapshot } from "../../functions/module-snapshot.js";
import type { Payload } from "../../functions/payload.js";
import { decodeIfKept, encodeValue, type KeptValue } from "../../values/codec.js";
import { isStored, type Inline, type Outcome } from "../../values/types.js";
import type { ClassKeeper } from "../class-keeper.js";
import { keyOfArgument, standInOfVersion1, withStandIns } from "./argument-key.js";
import { Checkpoint, type CheckpointRequest, type RunFingerprint } from "./checkpoint.js";
import { fingerprintOf, gapsOf } from "./fingerprint.js";
import { itemKey } from "./item-key.js";
import { renumbered } from "./kept-values.js";
import { fingerprintInVersion1 } from "./version-1/fingerprint.js";
import { keyInVersion1 } from "./version-1/keys.js";
import { trustedKeysInVersion1 } from "./version-1/trusted-keys.js";

/** What each task of a map runs. */
export interface MapCall {
  payload: Payload;
  snapshot: ModuleSnapshot | undefined;
  args: readonly unknown[];
  /** Present with the option `keepClasses`. */
  keeper?: ClassKeeper;
}

/** What a checkpoint's results belong to, and which of them is an item's. */
export interface CheckpointKeys<Item = unknown> {
  fingerprint: RunFingerprint;
  keyOf(item: Item, index: number): string;
  /**
   * For each item, its key of version 1, or undefined if a record under that key may not be its result. `keys` are
   * their present keys, and `countOf` says how many records an older key has left.
   */
  olderKeysOf(items: readonly Item[], keys: string[], countOf: (key: string) => number): (string | undefined)[];
  /** Is told of each item whose result comes from the file. */
  onResumed?(item: Item): void;
  /** The imports that the fingerprint cannot follow, in words. */
  gaps?: string;
  keeper?: ClassKeeper;
}

interface SavedResult {
  encoded: Inline;
  /** What `encoded` holds, if the result keeps its classes. */
  kept?: KeptValue;
}

interface LookUp {
  /** The items that have no result yet. The caller must submit them. */
  missing: unknown[];
  /** The index of each of `missing`. */
  missingIndices: number[];
  saved: ({ index: number } & SavedResult)[];
}

/** The checkpoint of one `map` or `stream`: it finds the items' earlier results, and records the new ones. */
export class MapCheckpoint {
  readonly #request: CheckpointRequest;
  readonly #file: Checkpoint;
  readonly #keys: CheckpointKeys;
  /** The keys of the items that are being computed, by their index. */
  readonly #runningKeys = new Map<number, string>();
  #missingCount = 0;
  #resumedCount = 0;
  #olderCount = 0;
  #hasAnnounced = false;
  #isSaving = true;

  constructor(request: CheckpointRequest, keys: CheckpointKeys, onFailure: (error: BatchpoolError) => void) {
    this.#request = request;
    this.#keys = keys;
    this.#file = Checkpoint.open(request, keys.fingerprint, onFailure);
    const { gaps } = keys;
    if (gaps === undefined) return;
    const message =
      `The checkpoint ${request.path} will not notice changes to: ${gaps}. ` +
      "Name each module with a plain string, or start afresh yourself after you edit one.";
    notifyOnce(gaps, message);
  }

  /** `firstIndex` is the index of `items[0]` among all the items of the map. */
  lookUp(items: readonly unknown[], firstIndex: number): LookUp {
    const keys = Array.from(items, (item, at) => this.#keys.keyOf(item, firstIndex + at));
    const countOlder = (key: string): number => this.#file.countOlder(key);
    const olderKeys = this.#file.hasOlderRecords ? this.#keys.olderKeysOf(items, keys, countOlder) : [];
    const missing: unknown[] = [];
    const missingIndices: number[] = [];
    const saved: LookUp["saved"] = [];
    this.#file.checkRecords();
    for (const [at, key] of keys.entries()) {
      const index = firstIndex + at;
      const result: SavedResult | undefined = this.#takeOlder(olderKeys[at]) ?? this.#take(key);
      if (result) {
        saved.push({ index, encoded: result.encoded, kept: result.kept });
        this.#keys.onResumed?.(items[at]);
      } else {
        missing.push(items[at]);
        missingIndices.push(index);
        this.#runningKeys.set(index, key);
      }
    }
    this.#resumedCount += saved.length;
    this.#missingCount += missing.length;
    return { missing, missingIndices, saved };
  }

  /** Says how many results came from the file, unless it has done so. A stream knows that only at its end. */
  announce(): void {
    if (this.#hasAnnounced || this.#resumedCount === 0) return;
    this.#hasAnnounced = true;
    const total = this.#resumedCount + this.#missingCount;
    const older = this.#olderCount === this.#resumedCount ? "They were" : `${this.#olderCount} of them were`;
    const caveat = this.#olderCount > 0 ? ` ${older} saved by an earlier release, which noticed fewer changes.` : "";
    notify(`${this.#resumedCount} of ${total} results came from the checkpoint ${this.#request.path}.${caveat}`);
  }

  record(index: number, value: unknown, encoded: Outcome): void {
    if (!this.#isSaving) return;
    // A large result came as a file, but the checkpoint must hold the value itself.
    const inline = isStored(encoded) ? encodeValue(value, "the result") : (encoded as Inline);
    this.#file.record(this.#runningKeys.get(index)!, inline);
  }

  /** Some tasks run a module that is newer than the fingerprint, so their results do not belong under it. */
  onEditedModule(file: string): void {
    if (!this.#isSaving || this.#request.reuse) return;
    this.#isSaving = false;
    notify(
      `No more results are saved in the checkpoint ${this.#request.path}, because ${file} has changed. ` +
        "If your tasks write that module themselves, pass `checkpoint: { path, reuse: true }`.",
    );
  }

  /** The item's task has settled. */
  forget(index: number): void {
    this.#runningKeys.delete(index);
  }

  close(): void {
    this.announce();
    this.#file.close();
  }

  /** Passes over the results whose classes this run cannot give them. */
  #take(key: string): SavedResult | undefined {
    for (let result = this.#file.take(key); result; result = this.#file.take(key)) {
      const stored = decodeIfKept(result.encoded);
      if (stored === undefined) return result;
      const { keeper } = this.#keys;
      const kept = keeper && renumbered(stored, keeper);
      if (kept) return { encoded: result.encoded, kept };
      const message =
        `Some results in the checkpoint ${this.#request.path} are computed again, because their classes cannot be ` +
        "found. Set `keepClasses`, give each class a name of its own, and resume from the same directory.";
      notifyOnce(message, message);
    }
    return undefined;
  }

  #takeOlder(key: string | undefined): { encoded: Inline } | undefined {
    const result = key === undefined ? undefined : this.#file.takeOlder(key);
    if (result) this.#olderCount++;
    return result;
  }
}

export function keysOfCall(call: MapCall): CheckpointKeys {
  return {
    fingerprint: fingerprintOfCall(call),
    keyOf: (item, index) => keyOfArgument(item, `items[${index}]`, call.keeper),
    olderKeysOf(items, keys, countOf) {
      const keyed = keys.map((key, at) => ({ key, item: withStandIns(items[at], "items", standInOfVersion1) }));
      return trustedKeysInVersion1(keyed, countOf);
    },
    gaps: gapsOf(call.snapshot),
    keeper: call.keeper,
  };
}

function fingerprintOfCall({ payload, snapshot, args, keeper }: MapCall): RunFingerprint {
  const oldKeyOf = (argument: unknown): string => keyInVersion1(withStandIns(argument, "args", standInOfVersion1)).key;
  return {
    ...fingerprintOf(payload, snapshot),
    args: itemKey(args.map((argument, at) => keyOfArgument(argument, `args[${at}]`, keeper))),
    keepClasses: keeper && true,
    inVersion1: () => ({
      ...fingerprintInVersion1(payload.parts, snapshot),
      args: keyInVersion1(args.map(oldKeyOf)).key,
      keepClasses: keeper && true,
    }),
  };
}
