// Turns a user's value into a `Value`, and back.
//
// Plain data (plain.ts) goes as JSON if it is small, and otherwise through V8's serializer (binary.ts). Any other value
// is flattened first (flatten.ts).
import { BatchpoolError, messageOf } from "../common/errors.js";
import { formatSize } from "../common/units.js";
import { deserialize, formOf, serialize } from "./binary.js";
import { notSerializable } from "./check.js";
import { unflatten, type FlatValue } from "./flat.js";
import { flatten } from "./flatten.js";
import { MAX_INLINE_BYTES, MAX_VALUE_BYTES } from "./limits.js";
import type { LossListener } from "./losses.js";
import { measurePlain, type ValueInfo } from "./plain.js";
import type { Inline, StoredValue, Value } from "./types.js";

/** Where large values go. `write` is synchronous, so that later changes to a value do not reach the task. */
export interface ValueWriter {
  write(parts: Uint8Array[]): StoredValue;
}

/** Escapes can make JSON six times as long as its strings, and the text must still fit `MAX_INLINE_BYTES`. */
const MAX_JSON_BYTES = MAX_INLINE_BYTES / 8;

// The form of a serialized value is a sum of these. Checkpoints store it.
const AS_IT_IS = 0;
const FLAT = 1;
const KEPT = 2;

/** A value with its classes, as src/functions packs it. It is a `KeptValue` again when it is decoded. */
export class KeptValue<Contents = unknown> {
  constructor(readonly contents: Contents) {}
}

/** `path` names the value in errors. Without a `store`, a value of any size stays inline. */
export function encodeValue(value: unknown, path: string): Inline;
export function encodeValue(value: unknown, path: string, store: ValueWriter | undefined, onLoss?: LossListener): Value;
export function encodeValue(value: unknown, path: string, store?: ValueWriter, onLoss?: LossListener): Value {
  // Messages that are sent as JSON would turn -0 into 0, so it is sent as text.
  if (typeof value === "number") return Object.is(value, -0) ? "-0" : value;
  if (value === undefined || value === null || typeof value === "boolean") return value;
  if (typeof value === "string" && value.length < MAX_JSON_BYTES) return JSON.stringify(value);

  const plain = measurePlain(value);
  // JSON is much quicker than V8's serializer for small values: a map over small records is about twice as fast.
  if (plain?.isJson && plain.bytes < MAX_JSON_BYTES) return JSON.stringify(value);
  if (plain) return encodeBinary(value, plain, path, store);
  if (value instanceof KeptValue) return encodeKept(value.contents, path, store);

  const { flat, info } = flatten(value, path);
  const encoded = encodeBinary(flat, info, path, store, FLAT);
  for (const loss of flat.losses) onLoss?.(loss);
  return encoded;
}

/** Whoever packed the contents has warned of what they lose. */
function encodeKept(contents: unknown, path: string, store: ValueWriter | undefined): Value {
  const plain = measurePlain(contents);
  if (plain) return encodeBinary(contents, plain, path, store, KEPT);
  const { flat, info } = flatten(contents, path);
  return encodeBinary(flat, info, path, store, KEPT | FLAT);
}

/** Whether `keepClasses` makes a difference to a value. */
export function needsKeeping(value: unknown): value is object | symbol {
  return measurePlain(value) === undefined;
}

/** Throws `NOT_SERIALIZABLE` for a value that cannot be sent. `path` is what the error calls it. */
export function checkValue(value: unknown, path: string): void {
  if (!measurePlain(value)) flatten(value, path);
}

/** For contents that V8's serializer carries whole. */
export function encodeBinary(
  contents: unknown,
  info: ValueInfo,
  path: string,
  store: ValueWriter | undefined,
  form = AS_IT_IS,
): Value {
  checkSize(info.bytes, path);
  let parts: Uint8Array[];
  try {
    parts = serialize(contents, form, info.buffers, store === undefined ? Infinity : MAX_INLINE_BYTES);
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

/** `onLoss` is told what the value lost when it was encoded. */
export function decodeInline(value: Inline, onLoss?: LossListener): unknown {
  if (typeof value === "string") return JSON.parse(value);
  return value instanceof Uint8Array ? decodeParts([value], onLoss) : value;
}

/** Undefined unless `value` is an encoded `KeptValue`. */
export function decodeIfKept(value: Inline): KeptValue | undefined {
  const isKept = value instanceof Uint8Array && (formOf([value]) & KEPT) !== 0;
  return isKept ? (decodeParts([value]) as KeptValue) : undefined;
}

/** Decodes what a store has read. The value uses the memory of each part but the first. */
export function decodeParts(parts: Uint8Array[], onLoss?: LossListener): unknown {
  const contents = deserialize(parts);
  const form = formOf(parts);
  if (form === AS_IT_IS) return contents;
  if (form === KEPT) return new KeptValue(contents);
  const flat = contents as FlatValue;
  if (form === (KEPT | FLAT)) return new KeptValue(unflatten(flat));
  for (const loss of flat.losses) onLoss?.(loss);
  return unflatten(flat);
}
