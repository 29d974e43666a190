// Turns a user's value into a `Value`, and an inline one back.
import { BatchpoolError, messageOf } from "../common/errors.js";
import { formatSize } from "../common/units.js";
import { MAX_INLINE_BYTES, MAX_VALUE_BYTES } from "./limits.js";
import { deserialize, serialize } from "./binary.js";
import { checkValue, notSerializable } from "./check.js";
import type { Inline, StoredValue, Value } from "./types.js";

/** Where large values go. `write` is synchronous, so that later changes to a value do not reach the task. */
export interface ValueWriter {
  write(parts: Uint8Array[]): StoredValue;
}

/** Escapes can make JSON six times as long as its strings, and the text must still fit `MAX_INLINE_BYTES`. */
const MAX_JSON_BYTES = MAX_INLINE_BYTES / 8;

/** `path` names the value in errors. Without a `store`, a value of any size stays inline. */
export function encodeValue(value: unknown, path: string): Inline;
export function encodeValue(value: unknown, path: string, store: ValueWriter | undefined): Value;
export function encodeValue(value: unknown, path: string, store?: ValueWriter): Value {
  // Messages that are sent as JSON would turn -0 into 0, so it is sent as text.
  if (typeof value === "number") return Object.is(value, -0) ? "-0" : value;
  if (value === undefined || value === null || typeof value === "boolean") return value;
  if (typeof value === "string" && value.length < MAX_JSON_BYTES) return JSON.stringify(value);

  const info = checkValue(value, path);
  // JSON is much quicker than V8's serializer for small values: a map over small records is about twice as fast.
  if (info.isJson && info.bytes < MAX_JSON_BYTES) return JSON.stringify(value);
  checkSize(info.bytes, path);
  let parts: Uint8Array[];
  try {
    parts = serialize(value, info, store === undefined ? Infinity : MAX_INLINE_BYTES);
  } catch (error) {
    throw notSerializable(path, `${messageOf(error).replace(/\.$/, "")}. Send plain data instead.`, error);
  }
  const bytes = parts.reduce((sum, part) => sum + part.length, 0);
  checkSize(bytes, path);
  return store === undefined || bytes <= MAX_INLINE_BYTES ? parts[0] : store.write(parts);
}

/** Room for the header, so that a byte array of exactly `MAX_VALUE_BYTES` passes. */
const SERIALIZATION_SLACK = 1024;

function checkSize(bytes: number, path: string): void {
  if (bytes <= MAX_VALUE_BYTES + SERIALIZATION_SLACK) return;
  throw new BatchpoolError(
    "TOO_LARGE",
    `\`${path}\` is ${formatSize(bytes)}, and the limit for one value is ${formatSize(MAX_VALUE_BYTES)}. ` +
      "Split it, or write it to a file and send the path.",
    { details: { path, bytes } },
  );
}

export function decodeInline(value: Inline): unknown {
  if (typeof value === "string") return JSON.parse(value);
  return value instanceof Uint8Array ? deserialize([value]) : value;
}
