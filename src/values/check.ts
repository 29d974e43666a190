// Walks a value before it is sent, to refuse what would not arrive whole and to choose its encoding.
import { Stream } from "node:stream";
import { types } from "node:util";
import { BatchpoolError } from "../common/errors.js";

/** Marks our own objects that cannot be sent to a worker. Its value is a `WhyItStays`. */
export const STAYS_HERE = Symbol.for("batchpool.staysHere");

export interface WhyItStays {
  /** What the object is, in words that can follow "it is". */
  what: string;
  /** A sentence that says what to do instead. */
  wayOut: string;
}

/** What one pass over a value found out. */
export interface ValueInfo {
  /** Whether JSON would carry the value unchanged. */
  isJson: boolean;
  /** A lower bound on the value's size. */
  bytes: number;
  /** The objects that were visited. */
  objects: Set<object>;
  /** How often each ArrayBuffer occurs in the value, directly or through a view. */
  buffers?: Map<ArrayBufferLike, number>;
}

/**
 * JSON drops an array's holes and extra properties, and only listing its keys shows whether it has any. That is slow
 * for a long array, so longer ones go to V8's serializer, which is faster for them anyway.
 */
const LONGEST_JSON_ARRAY = 256;

/** Thrown at the offending member. Each level of the walk adds its step to `path` on the way out. */
class Unsendable extends Error {
  path = "";
}

/** Throws `NOT_SERIALIZABLE` for anything that would not arrive whole. `path` is what the error calls `value`. */
export function checkValue(value: unknown, path: string): ValueInfo {
  const info: ValueInfo = { isJson: true, bytes: 0, objects: new Set() };
  try {
    visit(value, info);
    return info;
  } catch (error) {
    if (error instanceof Unsendable) throw notSerializable(path + error.path, error.message);
    if (error instanceof RangeError) throw notSerializable(path, "it is nested too deeply. Flatten it first.");
    throw error;
  }
}

export function notSerializable(path: string, reason: string, cause?: unknown): BatchpoolError {
  return new BatchpoolError("NOT_SERIALIZABLE", `Cannot send \`${path}\`: ${reason}`, { cause, details: { path } });
}

function visit(value: unknown, info: ValueInfo): void {
  switch (typeof value) {
    case "string":
      info.bytes += value.length + 1;
      return;
    case "number":
      info.bytes += 2;
      if (!Number.isFinite(value) || Object.is(value, -0)) info.isJson = false;
      return;
    case "boolean":
      info.bytes++;
      return;
    case "function":
      throw new Unsendable("it is a function. Refer to it from inside the task instead of passing or returning it.");
    case "symbol":
      throw new Unsendable("it is a symbol. Use a string.");
    case "object":
      if (value !== null) visitObject(value, info);
      return;
    default:
      info.isJson = false;
  }
}

function visitObject(value: object, info: ValueInfo): void {
  if (info.objects.has(value)) {
    info.isJson = false;
    return;
  }
  info.objects.add(value);
  info.bytes++;
  if ("toJSON" in value) info.isJson = false;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null) return visitProperties(value, info);
  if (Array.isArray(value)) return visitArray(value, info);
  info.isJson = false;
  if (ArrayBuffer.isView(value) || types.isArrayBuffer(value)) return visitBytes(value, info);
  if (types.isMap(value) || types.isSet(value)) return visitCollection(value, info);
  if (types.isDate(value) || types.isRegExp(value) || types.isBoxedPrimitive(value)) return;
  if (types.isNativeError(value)) return visitProperties(value, info, ["cause"]);
  const reason = whyInstanceIsUnsendable(value);
  if (reason) throw new Unsendable(reason);
  visitProperties(value, info);
}

function visitProperties(value: object, info: ValueInfo, keys = Object.keys(value)): void {
  for (const key of keys) {
    info.bytes += key.length;
    try {
      visit((value as Record<string, unknown>)[key], info);
    } catch (error) {
      const isIdentifier = /^[A-Za-z_$][\w$]*$/.test(key);
      throw prependPath(isIdentifier ? `.${key}` : `[${JSON.stringify(key)}]`, error);
    }
  }
}

function visitArray(array: unknown[], info: ValueInfo): void {
  const keys = array.length > LONGEST_JSON_ARRAY ? undefined : Object.keys(array);
  if (keys?.length !== array.length) info.isJson = false;
  if (keys && keys.length > array.length) visitProperties(array, info, keys.slice(array.length));
  let index = 0;
  try {
    for (; index < array.length; index++) visit(array[index], info);
  } catch (error) {
    throw prependPath(`[${index}]`, error);
  }
}

function visitCollection(collection: ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>, info: ValueInfo): void {
  const parts: ("keys" | "values")[] = types.isMap(collection) ? ["keys", "values"] : ["values"];
  for (const part of parts) {
    let index = 0;
    try {
      for (const element of collection[part]()) {
        visit(element, info);
        index++;
      }
    } catch (error) {
      throw prependPath(`.${part}()[${index}]`, error);
    }
  }
}

function visitBytes(value: ArrayBufferView | ArrayBuffer, info: ValueInfo): void {
  info.bytes += value.byteLength;
  // Node cuts unrelated Buffers from one pool, so Buffers that share an ArrayBuffer need not arrive sharing it.
  if (Buffer.isBuffer(value)) return;
  const buffer = ArrayBuffer.isView(value) ? value.buffer : value;
  info.buffers ??= new Map();
  info.buffers.set(buffer, (info.buffers.get(buffer) ?? 0) + 1);
}

/** Why an instance of a class would lose its contents on the way, if it would. */
function whyInstanceIsUnsendable(value: object): string | undefined {
  const ours = whyItStays(value);
  if (ours) return `it is ${ours.what}. ${ours.wayOut}`;
  if (types.isPromise(value)) return "it is a promise. Await it first.";
  if (value instanceof URL) return "it is a URL. Send its `href`.";
  if (value instanceof Stream) return "it is an open stream or socket. Send a path or an address, and open it there.";
  const isOpaque = Symbol.toStringTag in value && Object.keys(value).length === 0;
  if (isOpaque || hasPrivateFields(value.constructor)) {
    return `it is ${describeObject(value)}, whose contents cannot be copied. Send plain data, and build it again from that.`;
  }
  return undefined;
}

/**
 * Why `value` cannot be sent, if it is one of our own objects. A future is recognised by its `cancel` method, because a
 * `STAYS_HERE` property would show wherever a future is printed.
 */
export function whyItStays(value: object): WhyItStays | undefined {
  if (STAYS_HERE in value) return value[STAYS_HERE] as WhyItStays;
  if (!types.isPromise(value) || !Object.hasOwn(value, "cancel")) return undefined;
  return {
    what: "a future, which a task gets only as an argument or an element of one",
    wayOut: "Pass it that way, or await it.",
  };
}

/** Such as "a WeakMap" or "an Intl.Collator". */
export function describeObject(value: object): string {
  const tag: unknown = Reflect.get(value, Symbol.toStringTag);
  const type = value.constructor?.name;
  const isTagClearer = typeof tag === "string" && (!type || /[. ]/.test(tag));
  const name = isTagClearer ? tag : type || "object";
  return `${/^[aeio]/i.test(name) ? "an" : "a"} ${name}`;
}

const privateFieldsByClass = new WeakMap<object, boolean>();

/** Whether the source of the class, or of a class that it extends, uses `this.#name` other than to call it. */
function hasPrivateFields(type: unknown): boolean {
  if (typeof type !== "function") return false;
  let found = privateFieldsByClass.get(type);
  if (found === undefined) {
    found = /\bthis\.#[\w$]+\b(?!\()/.test(String(type)) || hasPrivateFields(Object.getPrototypeOf(type));
    privateFieldsByClass.set(type, found);
  }
  return found;
}

function prependPath(step: string, error: unknown): unknown {
  if (error instanceof Unsendable) error.path = step + error.path;
  return error;
}
