// What an object has besides its contents: properties that were added to it, and locks such as `Object.freeze`.
import { inspect, types } from "node:util";
import type { ObjectLock } from "../payload.js";
import { hasInspector, nonIndexNamesOf } from "./inspector.js";

type Key = string | symbol;
type ViewType = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => ArrayBufferView;

/** Listing the keys of a longer array takes more time than `inspect` does. */
const LONGEST_LISTED = 100;
const BARE_ARRAY = new Array<unknown>(LONGEST_LISTED);
const INDEX = /^(0|[1-9]\d*)$/;

/** An object's own keys, without the indices of an array, a typed array or a String object, and without their `length`. */
export function namedKeysOf(value: object): Key[] {
  const isTypedArray = types.isTypedArray(value);
  if (!isTypedArray && !Array.isArray(value) && !types.isStringObject(value)) return Reflect.ownKeys(value);
  const isNamed = (key: Key): boolean =>
    typeof key === "symbol" || (!INDEX.test(key) && (isTypedArray || key !== "length"));
  const { length } = value as ArrayLike<unknown>;
  if (length <= LONGEST_LISTED || types.isStringObject(value)) {
    const keys = Reflect.ownKeys(value);
    // Indices come first, and then an array's `length`. So the last key shows whether there are any others.
    const last = keys.at(-1);
    return last !== undefined && isNamed(last) ? keys.filter(isNamed) : [];
  }
  // The language has no way to list the other keys without the indices, but `inspect` does that.
  const twin = isTypedArray ? bareView(value) : BARE_ARRAY;
  if (outlineOf(value) === outlineOf(twin)) return [];
  const names = hasInspector() ? nonIndexNamesOf(value) : Object.getOwnPropertyNames(value);
  return [...names, ...Object.getOwnPropertySymbols(value)].filter(isNamed);
}

/** How an array is printed, without its elements and without any number. */
function outlineOf(list: object): string {
  const options = { maxArrayLength: 0, showHidden: true, depth: 0, customInspect: false, breakLength: Infinity };
  return inspect(list, options).replaceAll(/\d/g, "");
}

/** A view of the same bytes that has the built-in class and no properties. */
export function bareView(view: ArrayBufferView): ArrayBufferView {
  // A property of the view could hide one of these getters.
  const prototype = types.isDataView(view) ? DataView.prototype : Uint8Array.prototype;
  const read = (key: PropertyKey): unknown => Reflect.get(prototype, key, view);
  const buffer = read("buffer") as ArrayBufferLike;
  const offset = read("byteOffset") as number;
  if (types.isDataView(view)) return new DataView(buffer, offset, read("byteLength") as number);
  if (Buffer.isBuffer(view)) return Buffer.from(buffer, offset, read("length") as number);
  const Type = Reflect.get(globalThis, read(Symbol.toStringTag) as string) as ViewType;
  return new Type(buffer, offset, read("length") as number);
}

/** How a value, and its properties with these keys, are locked. Undefined if they are not. */
export function lockOf(
  value: object,
  keys: Key[],
): (Pick<ObjectLock, "level"> & Record<"readOnly" | "permanent", Key[]>) | undefined {
  const level = levelOf(value);
  if (level === "freeze") return { level, readOnly: [], permanent: [] };
  const readOnly = keys.filter((key) => Object.getOwnPropertyDescriptor(value, key)?.writable === false);
  const permanent = keys.filter((key) => Object.getOwnPropertyDescriptor(value, key)?.configurable === false);
  return level || readOnly.length > 0 || permanent.length > 0 ? { level, readOnly, permanent } : undefined;
}

function levelOf(value: object): ObjectLock["level"] {
  if (Object.isExtensible(value)) return undefined;
  // The elements of a typed array cannot be locked.
  if (types.isTypedArray(value) || !Object.isSealed(value)) return "preventExtensions";
  return Object.isFrozen(value) ? "freeze" : "seal";
}
