import { types } from "node:util";
import { asGlobalObject } from "./known-values.js";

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
  readonly #verdicts = new Map<object, boolean>();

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
    const prototype: unknown = Object.getPrototypeOf(value);
    const isData = (member: unknown): boolean => this.includes(member, depth);
    if (prototype === Array.prototype) return Array.isArray(value) && value.every(isData);
    if (prototype === Map.prototype) return types.isMap(value) && [...value.keys(), ...value.values()].every(isData);
    if (prototype === Set.prototype) return types.isSet(value) && [...value].every(isData);
    if (prototype !== Object.prototype) return LEAF_PROTOTYPES.has(prototype) && !Object.hasOwn(value, "constructor");
    if (asGlobalObject(value)) return false;
    return Reflect.ownKeys(value).every((key) => {
      const property = Object.getOwnPropertyDescriptor(value, key);
      return typeof key === "string" && property?.enumerable && "value" in property && isData(property.value);
    });
  }
}
