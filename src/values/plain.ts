// The quick look that every value gets. Nearly all are plain data, which JSON or V8's serializer carries whole.
import { types } from "node:util";
import type { BufferCounts } from "./binary.js";
import { namedKeys } from "./named-keys.js";

/** What encoding a value needs to know of it. */
export interface ValueInfo {
  /** Whether JSON would carry the value unchanged. */
  isJson: boolean;
  /** A lower bound on the value's size. */
  bytes: number;
  buffers?: BufferCounts;
}

interface Walk extends ValueInfo {
  /** The objects that were visited. */
  seen: object[] | Set<object>;
}

/** So few objects are found sooner in a list than in a set. */
const MOST_OBJECTS_IN_LIST = 16;

/**
 * JSON drops an array's holes, and only listing its keys shows whether it has any. That is slow for a long array, so
 * longer ones go to V8's serializer, which is faster for them anyway.
 */
const LONGEST_JSON_ARRAY = 256;

/** JSON and V8's serializer recurse. A few thousand levels down they throw, or abort the process. */
const DEEPEST = 200;

const BYTE_ARRAY_PROTOTYPES = new Set<unknown>(
  [
    ...[Buffer, Uint8Array, Uint8ClampedArray, Uint16Array, Uint32Array, BigUint64Array, DataView],
    ...[Int8Array, Int16Array, Int32Array, BigInt64Array, Float32Array, Float64Array],
  ].map((type): unknown => type.prototype),
);

/** Gives undefined unless all of `value` is plain data. It calls no getter. */
export function measurePlain(value: unknown): ValueInfo | undefined {
  // JSON would call a `toJSON` that a program has given to all arrays or all objects.
  const walk: Walk = { isJson: !("toJSON" in Array.prototype), bytes: 0, buffers: undefined, seen: [] };
  return isPlain(value, walk, 0) ? walk : undefined;
}

function isPlain(value: unknown, walk: Walk, depth: number): boolean {
  switch (typeof value) {
    case "string":
      walk.bytes += value.length + 1;
      return true;
    case "number":
      walk.bytes += 2;
      if (!Number.isFinite(value) || Object.is(value, -0)) walk.isJson = false;
      return true;
    case "boolean":
      walk.bytes++;
      return true;
    case "function":
    case "symbol":
      return false;
    case "object":
      return value === null || isPlainObject(value, walk, depth);
    default:
      walk.isJson = false;
      return true;
  }
}

function isPlainObject(value: object, walk: Walk, depth: number): boolean {
  if (!isFirstVisit(value, walk)) {
    walk.isJson = false;
    return true;
  }
  if (depth > DEEPEST || types.isProxy(value) || Object.getOwnPropertySymbols(value).length > 0) return false;
  walk.bytes++;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return hasPlainProperties(value, walk, depth + 1);
  if (prototype === Array.prototype) return Array.isArray(value) && isPlainArray(value, walk, depth + 1);
  walk.isJson = false;
  return isPlainBuiltin(value, prototype, walk, depth + 1);
}

function isFirstVisit(value: object, walk: Walk): boolean {
  const { seen } = walk;
  if (Array.isArray(seen)) {
    if (seen.includes(value)) return false;
    seen.push(value);
    if (seen.length > MOST_OBJECTS_IN_LIST) walk.seen = new Set(seen);
    return true;
  }
  if (seen.has(value)) return false;
  seen.add(value);
  return true;
}

function hasPlainProperties(value: object, walk: Walk, depth: number): boolean {
  for (const key of Object.getOwnPropertyNames(value)) {
    walk.bytes += key.length;
    const property = Object.getOwnPropertyDescriptor(value, key)!;
    const isAccessor = property.writable === undefined;
    if (isAccessor || !property.enumerable || !isPlain(property.value, walk, depth)) return false;
  }
  return true;
}

function isPlainArray(array: unknown[], walk: Walk, depth: number): boolean {
  if (array.length > LONGEST_JSON_ARRAY) {
    walk.isJson = false;
    if (namedKeys(array).length > 0) return false;
  } else {
    // Indices come first, so an array has no other keys if its last key is its last index.
    const keys = Object.keys(array);
    if (keys.length !== array.length) walk.isJson = false;
    if (keys.length > 0 && keys[keys.length - 1] !== String(array.length - 1)) return false;
  }
  for (let index = 0; index < array.length; index++) {
    if (!isPlain(array[index], walk, depth)) return false;
  }
  return true;
}

/** V8 keeps the contents of these classes, but no properties that they were given. */
function isPlainBuiltin(value: object, prototype: unknown, walk: Walk, depth: number): boolean {
  if (ArrayBuffer.isView(value)) {
    countBytes(value, walk);
    const isShared = types.isSharedArrayBuffer(value.buffer);
    return BYTE_ARRAY_PROTOTYPES.has(prototype) && !isShared && namedKeys(value).length === 0;
  }
  if (Object.getOwnPropertyNames(value).length > 0) return false;
  if (prototype === Date.prototype) return types.isDate(value);
  if (prototype === ArrayBuffer.prototype && types.isArrayBuffer(value)) {
    countBytes(value, walk);
    return true;
  }
  if (prototype === Set.prototype && types.isSet(value)) {
    for (const member of value) if (!isPlain(member, walk, depth)) return false;
    return true;
  }
  if (prototype === Map.prototype && types.isMap(value)) {
    for (const [key, member] of value) if (!isPlain(key, walk, depth) || !isPlain(member, walk, depth)) return false;
    return true;
  }
  return false;
}

export function countBytes(value: ArrayBufferView | ArrayBuffer, info: ValueInfo): void {
  info.bytes += value.byteLength;
  // Node cuts unrelated Buffers from one pool, so Buffers that share an ArrayBuffer need not arrive sharing it.
  if (Buffer.isBuffer(value)) return;
  const buffer = ArrayBuffer.isView(value) ? value.buffer : value;
  info.buffers ??= new Map();
  info.buffers.set(buffer, (info.buffers.get(buffer) ?? 0) + 1);
}
