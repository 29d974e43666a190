import { invalidOption, type BatchpoolError } from "../../common/errors.js";
import type { Payload } from "../../functions/payload.js";
import { checkValue, encodeValue } from "../../values/codec.js";
import { isStored, type Inline, type Outcome } from "../../values/types.js";
import { stateOfFuture } from "../future.js";
import { SharedValue } from "../shared-value.js";
import { itemKey } from "./canonical.js";
import { Checkpoint, type CheckpointRequest } from "./checkpoint.js";
import { fingerprintOf } from "./fingerprint.js";

interface LookUp {
  /** The items that have no result yet. The caller must submit them, in this order, as its next tasks. */
  missing: unknown[];
  saved: { index: number; encoded: Inline }[];
}

/** The checkpoint of one `map` or `stream`: it finds the items' earlier results, and records the new ones. */
export class MapCheckpoint {
  readonly #file: Checkpoint;
  /** The items that are being computed, by the number of their task. */
  readonly #running = new Map<number, { index: number; key: string }>();
  #taskCount = 0;

  constructor(
    request: CheckpointRequest,
    fn: Payload,
    args: readonly unknown[],
    onFailure: (error: BatchpoolError) => void,
  ) {
    const argsKey = itemKey(args.map((argument, at) => keyOfArgument(argument, `args[${at}]`)));
    this.#file = Checkpoint.open(request, { ...fingerprintOf(fn.parts), args: argsKey }, onFailure);
  }

  /** `firstIndex` is the index of `items[0]` among all the items of the map. */
  lookUp(items: readonly unknown[], firstIndex: number): LookUp {
    const missing: unknown[] = [];
    const saved: LookUp["saved"] = [];
    for (let at = 0; at < items.length; at++) {
      const item = items[at];
      const index = firstIndex + at;
      const key = keyOfArgument(item, `items[${index}]`);
      const result = this.#file.take(key);
      if (result) {
        saved.push({ index, encoded: result.encoded });
      } else {
        missing.push(item);
        this.#running.set(this.#taskCount, { index, key });
        this.#taskCount++;
      }
    }
    return { missing, saved };
  }

  record(task: number, value: unknown, encoded: Outcome): void {
    // A large result came as a file, but the checkpoint must hold the value itself.
    const inline = isStored(encoded) ? encodeValue(value, "the result") : (encoded as Inline);
    this.#file.record(this.#running.get(task)!.key, inline);
  }

  /** The index of the item that a task was for. The task has settled, and is forgotten. */
  takeItemIndex(task: number): number {
    const { index } = this.#running.get(task)!;
    this.#running.delete(task);
    return index;
  }

  close(): void {
    this.#file.close();
  }
}

function keyOfArgument(argument: unknown, path: string): string {
  const replace = (value: unknown): unknown => replaceReference(value, path);
  const hasReferences = Array.isArray(argument) && argument.some((element) => replace(element) !== element);
  const value = hasReferences ? argument.map(replace) : replace(argument);
  checkValue(value, path);
  return itemKey(value);
}

const standIns = new WeakMap<SharedValue, { scattered: string }>();

/** In a key, a scattered value is replaced by the key of what it holds. A future has no value yet, and is refused. */
function replaceReference(value: unknown, path: string): unknown {
  if (stateOfFuture(value)) throw invalidOption(path, "Future", "A checkpoint needs its value, so await it first.");
  if (!(value instanceof SharedValue)) return value;
  if (!standIns.has(value)) standIns.set(value, { scattered: itemKey(value.readBack(path)) });
  return standIns.get(value);
}
