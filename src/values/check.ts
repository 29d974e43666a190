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
  /** JSON would carry it unchanged. */
  isJson: boolean;
  /** A lower bound on its size. */
  bytes: number;
  objects: Set<object>;
  /** How many views, or bare references, each ArrayBuffer has. */
  buffers?: Map<ArrayBufferLike, number>;
}

// Listing an array's keys is the only way to see its extra properties, and V8 serializes long arrays faster anyway.
const LONGEST_JSON_ARRAY = 256;

class Obstacle extends Error {
  path = "";
}

/** Throws `NOT_SERIALIZABLE`, with the path from `path` on, for anything that would not arrive whole. */
export function checkValue(value: unknown, path: string): ValueInfo {
  const survey: ValueInfo = { isJson: true, bytes: 0, objects: new Set() };
  try {
    visit(value, survey);
    return survey;
  } catch (error) {
    if (error instanceof Obstacle) throw notSerializable(path + error.path, error.message);
    if (error instanceof RangeError) throw notSerializable(path, "it is nested too deeply. Flatten it first.");
    throw error;
  }
}

export function notSerializable(path: string, reason: string, cause?: unknown): BatchpoolError {
  return new BatchpoolError("NOT_SERIALIZABLE", `Cannot send \`${path}\`: ${reason}`, { cause, details: { path } });
}

function visit(value: unknown, survey: ValueInfo): void {
  switch (typeof value) {
    case "string":
      survey.bytes += value.length + 1;
      return;
    case "number":
      survey.bytes += 2;
      if (!Number.isFinite(value) || Object.is(value, -0)) survey.isJson = false;
      return;
    case "boolean":
      survey.bytes++;
      return;
    case "function":
      throw new Obstacle("it is a function. Refer to it from inside the task instead of passing or returning it.");
    case "symbol":
      throw new Obstacle("it is a symbol. Use a string.");
    case "object":
      if (value !== null) visitObject(value, survey);
      return;
    default:
      survey.isJson = false;
  }
}

function visitObject(value: object, survey: ValueInfo): void {
  if (survey.objects.has(value)) {
    survey.isJson = false;
    return;
  }
  survey.objects.add(value);
  survey.bytes++;
  if ("toJSON" in value) survey.isJson = false;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null) return visitProperties(value, survey);
  if (Array.isArray(value)) return visitArray(value, survey);
  survey.isJson = false;
  if (ArrayBuffer.isView(value) || types.isArrayBuffer(value)) return visitBytes(value, survey);
  if (types.isMap(value) || types.isSet(value)) return visitCollection(value, survey);
  if (types.isDate(value) || types.isRegExp(value) || types.isBoxedPrimitive(value)) return;
  if (types.isNativeError(value)) return visitProperties(value, survey, ["cause"]);
  const obstacle = obstacleIn(value);
  if (obstacle) throw new Obstacle(obstacle);
  visitProperties(value, survey);
}

function visitProperties(value: object, survey: ValueInfo, keys = Object.keys(value)): void {
  for (const key of keys) {
    survey.bytes += key.length;
    try {
      visit((value as Record<string, unknown>)[key], survey);
    } catch (error) {
      throw within(/^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`, error);
    }
  }
}

function visitArray(array: unknown[], survey: ValueInfo): void {
  const keys = array.length > LONGEST_JSON_ARRAY ? undefined : Object.keys(array);
  if (keys?.length !== array.length) survey.isJson = false;
  if (keys && keys.length > array.length) visitProperties(array, survey, keys.slice(array.length));
  let index = 0;
  try {
    for (; index < array.length; index++) visit(array[index], survey);
  } catch (error) {
    throw within(`[${index}]`, error);
  }
}

function visitCollection(collection: ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>, survey: ValueInfo): void {
  for (const part of types.isMap(collection) ? (["keys", "values"] as const) : (["values"] as const)) {
    let index = 0;
    try {
      for (const element of collection[part]()) {
        visit(element, survey);
        index++;
      }
    } catch (error) {
      throw within(`.${part}()[${index}]`, error);
    }
  }
}

function visitBytes(value: ArrayBufferView | ArrayBuffer, survey: ValueInfo): void {
  survey.bytes += value.byteLength;
  // Unrelated Buffers share Node's pool, so their sharing means nothing.
  if (Buffer.isBuffer(value)) return;
  const buffer = ArrayBuffer.isView(value) ? value.buffer : value;
  survey.buffers ??= new Map();
  survey.buffers.set(buffer, (survey.buffers.get(buffer) ?? 0) + 1);
}

/** Why an instance of a class would lose its contents on the way, if it would. */
function obstacleIn(value: object): string | undefined {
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

/** For our own objects. Futures carry no mark, which would show wherever one is printed. */
export function whyItStays(value: object): WhyItStays | undefined {
  if (STAYS_HERE in value) return value[STAYS_HERE] as WhyItStays;
  if (!types.isPromise(value) || !Object.hasOwn(value, "cancel")) return undefined;
  return {
    what: "a future, which a task gets only as an argument or an element of one",
    wayOut: "Pass it that way, or await it.",
  };
}

export function describeObject(value: object): string {
  const tag: unknown = Reflect.get(value, Symbol.toStringTag);
  const type = value.constructor?.name;
  const name = typeof tag === "string" && (!type || /[. ]/.test(tag)) ? tag : type || "object";
  return `${/^[aeio]/i.test(name) ? "an" : "a"} ${name}`;
}

const privateFieldsByClass = new WeakMap<object, boolean>();

function hasPrivateFields(type: unknown): boolean {
  if (typeof type !== "function") return false;
  let found = privateFieldsByClass.get(type);
  if (found === undefined) {
    found = /\bthis\.#[\w$]+\b(?!\()/.test(String(type)) || hasPrivateFields(Object.getPrototypeOf(type));
    privateFieldsByClass.set(type, found);
  }
  return found;
}

function within(step: string, error: unknown): unknown {
  if (error instanceof Obstacle) error.path = step + error.path;
  return error;
}
