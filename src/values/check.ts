// Which values cannot be sent, and the words for saying so.
import { Stream } from "node:stream";
import { types } from "node:util";
import { BatchpoolError } from "../common/errors.js";
import { lineageOf } from "./lineage.js";

/** Marks our own objects that cannot be sent to a worker. Its value is a `WhyItStays`. */
export const STAYS_HERE = Symbol.for("batchpool.staysHere");

export interface WhyItStays {
  /** What the object is, in words that can follow "it is". */
  what: string;
  /** A sentence that says what to do instead. */
  wayOut: string;
}

export function notSerializable(path: string, reason: string, cause?: unknown): BatchpoolError {
  const shortened = path.length > 200 ? `${path.slice(0, 100)}…${path.slice(-100)}` : path;
  return new BatchpoolError("NOT_SERIALIZABLE", `Cannot send \`${shortened}\`: ${reason}`, {
    cause,
    details: { path },
  });
}

/** Why an object would lose its contents on the way, if it would. It is not of a class that V8 can serialize. */
export function whyInstanceIsUnsendable(value: object): string | undefined {
  const ours = whyItStays(value);
  if (ours) return `it is ${ours.what}. ${ours.wayOut}`;
  if (types.isPromise(value)) return "it is a promise. Await it first.";
  if (value instanceof URL) return "it is a URL. Send its `href`.";
  if (value instanceof Stream) return "it is an open stream or socket. Send a path or an address, and open it there.";
  const isOpaque = Symbol.toStringTag in value && Object.keys(value).length === 0;
  if (isOpaque || types.isExternal(value) || lineageOf(value).isNative || hasPrivateFields(value.constructor)) {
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
