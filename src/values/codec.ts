import { BatchpoolError, messageOf } from "../common/errors.js";
import { formatSize } from "../common/units.js";
import { MAX_INLINE_BYTES, MAX_VALUE_BYTES } from "./limits.js";
import { deserialize, serialize } from "./binary.js";
import { checkValue, notSerializable } from "./check.js";
import type { Inline, StoredValue, Value } from "./types.js";

/** Where large values go. `write` is synchronous, so that a value travels as it was when it was handed over. */
export interface ValueWriter {
  write(parts: Uint8Array[]): StoredValue;
}

// Escapes can make JSON six times as long as its strings.
const MAX_JSON_BYTES = MAX_INLINE_BYTES / 8;

/** `path` names the value in errors. Without a `store`, a value of any size stays inline. */
export function encodeValue(value: unknown, path: string): Inline;
export function encodeValue(value: unknown, path: string, store: ValueWriter | undefined): Value;
export function encodeValue(value: unknown, path: string, store?: ValueWriter): Value {
  if (typeof value === "number") return Object.is(value, -0) ? "-0" : value;
  if (value === undefined || value === null || typeof value === "boolean") return value;
  if (typeof value === "string" && value.length < MAX_JSON_BYTES) return JSON.stringify(value);

  const survey = checkValue(value, path);
  if (survey.isJson && survey.bytes < MAX_JSON_BYTES) return JSON.stringify(value);
  checkSize(survey.bytes, path);
  let parts: Uint8Array[];
  try {
    parts = serialize(value, survey, store === undefined ? Infinity : MAX_INLINE_BYTES);
  } catch (error) {
    throw notSerializable(path, `${messageOf(error).replace(/\.$/, "")}. Send plain data instead.`, error);
  }
  const bytes = parts.reduce((sum, part) => sum + part.length, 0);
  checkSize(bytes, path);
  return store === undefined || bytes <= MAX_INLINE_BYTES ? parts[0] : store.write(parts);
}

// So that an array of exactly the limit passes, with its few bytes of header.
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
