// The key of a value, in version 2. It is part of the file format: what it gives for a value must never change.
import { types } from "node:util";
import { namedKeys } from "../../values/named-keys.js";
import { canonicalKey, digestOfBytes, nameOfView, scalar, type Shape } from "./canonical.js";

export { digest } from "../../functions/module-snapshot.js";

/** Up to this length, to list all of an array's keys is quicker than `namedKeys`. */
const SHORT_ARRAY = 64;

/** Two values have the same key only if a task cannot tell them apart, in any run of any release. */
export function itemKey(value: unknown): string {
  const buffers: BufferUses = new Map();
  return canonicalKey(value, (object) => shapeOf(object, buffers));
}

/** The first use of each ArrayBuffer in one value. A task sees whether two views share their memory. */
export type BufferUses = Map<ArrayBufferLike, { number: number; offset: number; digest?: string }>;

/** An object's contents come first, and then its properties, in their order and with their keys as labels. */
export function shapeOf(value: object, buffers: BufferUses): Shape {
  const { type, contents, keys } = layoutOf(value, buffers);
  const className = classNameOf(value, type);
  const open = type === "Object" ? `${className}{` : `${className}${type === "Array" ? "" : type}[`;
  const close = type === "Object" ? "}" : "]";
  if (keys.length === 0) return { open, members: contents, close };

  const members = [...contents];
  const labels: string[] = [];
  for (const key of keys) {
    const isEnumerable = Object.prototype.propertyIsEnumerable.call(value, key);
    labels.push(`${isEnumerable ? "" : "~"}${scalar(key)}:`);
    members.push(type === "Error" ? fieldOfError(value, key) : propertyOf(value, key, isEnumerable));
  }
  return { open, members, labels, close };
}

interface Layout {
  /** The name of the built-in class. */
  type: string;
  contents: readonly unknown[];
  keys: string[];
}

function layoutOf(value: object, buffers: BufferUses): Layout {
  if (Array.isArray(value)) return layoutOfArray(value);
  if (ArrayBuffer.isView(value)) {
    // Node cuts unrelated Buffers from one pool, and a task gets each by itself.
    const place = Buffer.isBuffer(value) ? [] : placeIn(value.buffer, value.byteOffset, buffers);
    return { type: nameOfView(value), contents: [digestOfBytes(value), ...place], keys: namedKeys(value) };
  }
  const keys = Object.getOwnPropertyNames(value);
  const layout = (type: string, contents: unknown[]): Layout => ({ type, contents, keys });
  if (Object.getPrototypeOf(value) === Object.prototype) return layout("Object", []);
  if (types.isMap(value)) return layout("Map", [...Map.prototype.entries.call(value)].flat());
  if (types.isSet(value)) return layout("Set", [...Set.prototype.values.call(value)]);
  if (types.isDate(value)) return layout("Date", [value.getTime()]);
  if (types.isRegExp(value)) {
    const added = keys.filter((key) => key !== "lastIndex" || value.lastIndex !== 0);
    return { type: "RegExp", contents: [value.source, value.flags], keys: added };
  }
  if (types.isBoxedPrimitive(value)) return layout("Boxed", [value.valueOf()]);
  if (types.isAnyArrayBuffer(value)) {
    const type = types.isSharedArrayBuffer(value) ? "SharedArrayBuffer" : "ArrayBuffer";
    return layout(type, [digestOfBytes(value), ...placeIn(value, 0, buffers)]);
  }
  if (types.isNativeError(value) || value instanceof Error)
    return { type: "Error", contents: [], keys: fieldsOf(value) };
  return layout("Object", []);
}

function layoutOfArray(array: unknown[]): Layout {
  if (hasHoles(array)) return { type: "Sparse", contents: [array.length], keys: Object.keys(array) };
  const keys = array.length <= SHORT_ARRAY ? Object.keys(array).slice(array.length) : namedKeys(array);
  return { type: "Array", contents: array, keys };
}

export function hasHoles(array: unknown[]): boolean {
  // `includes` is quick, and takes a hole for undefined. `findIndex` visits holes, where `some` would skip them.
  return array.includes(undefined) && array.findIndex((_, index) => !(index in array)) >= 0;
}

/** Nothing for the first use of a buffer. A later use names the buffer, its contents and where each use starts. */
function placeIn(buffer: ArrayBufferLike, offset: number, buffers: BufferUses): unknown[] {
  const first = buffers.get(buffer);
  if (first === undefined) {
    buffers.set(buffer, { number: buffers.size, offset });
    return [];
  }
  first.digest ??= digestOfBytes(buffer);
  return [first.number, first.digest, first.offset, offset];
}

/** Empty for an object of a built-in class. */
function classNameOf(value: object, type: string): string {
  const prototype = Object.getPrototypeOf(value) as { constructor?: { name?: unknown } } | null;
  if (prototype === Object.prototype || prototype === Array.prototype) return "";
  if (prototype === null) return "null";
  const name = String(prototype.constructor?.name);
  return name === type || (type === "Sparse" && name === "Array") ? "" : scalar(name);
}

/** A getter that is not enumerable is not sent, and so is not called. */
function propertyOf(owner: object, key: string, isEnumerable: boolean): unknown {
  return isEnumerable ? Reflect.get(owner, key) : Object.getOwnPropertyDescriptor(owner, key)?.value;
}

/** Libraries put an error's fields behind getters, and a task gets those too. */
function fieldsOf(error: Error): string[] {
  const keys = new Set(["name", "message", ...Object.getOwnPropertyNames(error)]);
  let prototype = Object.getPrototypeOf(error) as object | null;
  while (prototype !== null && prototype !== Object.prototype) {
    for (const [key, property] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      if (property.get !== undefined || key === "code") keys.add(key);
    }
    prototype = Object.getPrototypeOf(prototype) as object | null;
  }
  return [...keys];
}

function fieldOfError(error: object, key: string): unknown {
  try {
    const field: unknown = Reflect.get(error, key);
    // A getter could make a new error each time, without end.
    return field instanceof Error && field !== Reflect.get(error, key) ? String(field) : field;
  } catch (thrown) {
    return String(thrown);
  }
}
