import { types } from "node:util";
import { asGlobalObject } from "./known-values.js";
import { namedKeysOf } from "./own-keys.js";

/** Data that is nested deeper is split into parts, so that the stack overflows neither here nor in the codec. */
const DEEPEST = 100;

/** Classes that a structured clone keeps, and that hold no other objects. */
export const LEAF_CLASSES = new Set(
  `Date RegExp ArrayBuffer DataView Buffer Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array
   Uint32Array Float32Array Float64Array BigInt64Array BigUint64Array Number String Boolean BigInt`.split(/\s+/),
);
const LEAF_PROTOTYPES = new Set(
  [...LEAF_CLASSES].map((name) => (Reflect.get(globalThis, name) as { prototype: unknown }).prototype),
);

/** Tells which values the codec can carry by itself. That is far quicker than to make a part for each object. */
export class PlainData {
  /** The objects that are frozen, or are locked in some other way, which a clone of them is not. */
  readonly locked = new Set<object>();
  /** How many of the objects are views of a SharedArrayBuffer. */
  sharedViewCount = 0;
  readonly #verdicts = new Map<object, boolean>();

  /** Whether `includes` has said yes to this object, or to one that holds it. */
  has(value: object): boolean {
    return this.#verdicts.get(value) === true;
  }

  /** All objects that have been looked at, whatever the verdict. */
  seen(): Iterable<object> {
    return this.#verdicts.keys();
  }

  includes(value: unknown, depth = 0): boolean {
    if (typeof value !== "object") return typeof value !== "function" && typeof value !== "symbol";
    if (value === null) return true;
    let verdict = this.#verdicts.get(value);
    if (verdict === undefined) {
      // A cycle that leads back to the value finds this verdict, so data with cycles is split into parts.
      this.#verdicts.set(value, false);
      verdict = depth < DEEPEST && this.#holdsOnlyData(value, depth + 1);
      if (verdict) this.#verdicts.set(value, true);
    }
    return verdict;
  }

  #holdsOnlyData(value: object, depth: number): boolean {
    if (types.isProxy(value)) return false;
    if (!Object.isExtensible(value)) this.locked.add(value);
    const prototype: unknown = Object.getPrototypeOf(value);
    if (prototype === Object.prototype) {
      return !asGlobalObject(value) && this.#hasOnlyData(value, Reflect.ownKeys(value), depth);
    }
    const isData = (member: unknown): boolean => this.includes(member, depth);
    if (prototype === Array.prototype) {
      // A clone keeps the named properties of an array, and drops those of every class below.
      return Array.isArray(value) && this.#hasOnlyData(value, namedKeysOf(value), depth) && value.every(isData);
    }
    const isCollection = prototype === Map.prototype || prototype === Set.prototype;
    if (!isCollection && !LEAF_PROTOTYPES.has(prototype)) return false;
    if (namedKeysOf(value).some((key) => !isAsNew(value, key))) return false;
    if (prototype === Map.prototype) return types.isMap(value) && [...value.keys(), ...value.values()].every(isData);
    if (prototype === Set.prototype) return types.isSet(value) && [...value].every(isData);
    if (isSharedView(value)) this.sharedViewCount++;
    return true;
  }

  #hasOnlyData(owner: object, keys: (string | symbol)[], depth: number): boolean {
    return keys.every((key) => {
      const property = Object.getOwnPropertyDescriptor(owner, key);
      if (typeof key !== "string" || !property?.enumerable || !("value" in property)) return false;
      if (!property.writable || !property.configurable) this.locked.add(owner);
      return this.includes(property.value, depth);
    });
  }
}

/** Whether a clone has this property too, with the same value. */
export function isAsNew(value: object, key: string | symbol): boolean {
  return key === "lastIndex" && types.isRegExp(value) && value.lastIndex === 0;
}

export function isSharedView(value: object): boolean {
  return ArrayBuffer.isView(value) && types.isSharedArrayBuffer(value.buffer);
}
