// The schemas from which messages are built.
import * as v from "valibot";
import { MAX_INLINE_BYTES } from "../values/limits.js";
import { FILE_NAME } from "../values/store.js";
import type { Argument, Outcome, Value } from "../values/types.js";
import type { Need, WorkerResources } from "./resources.js";

/** For a type that is declared as an interface: the compiler then demands a schema for each field, even an optional one. */
export type EntriesOf<Type> = { [Key in keyof Required<Type>]: v.GenericSchema<Type[Key]> };

export const count = v.custom<number>(isCount);
const positiveCount = v.pipe(count, v.minValue(1));
export const amount = v.pipe(v.number(), v.minValue(0));
export const bytes = v.custom<Uint8Array>((input) => input instanceof Uint8Array);
export const fileName = v.pipe(v.string(), v.regex(FILE_NAME));

const countedResources = { memoryBytes: count, gpus: count, resources: v.record(v.string(), count) };

export const need: v.GenericSchema<Need> = v.object({
  ...countedResources,
  cores: v.optional(positiveCount),
  ranks: v.optional(positiveCount),
  nodes: v.optional(positiveCount),
} satisfies EntriesOf<Need>);

export const workerResources: v.GenericSchema<WorkerResources> = v.object({
  ...countedResources,
  cores: positiveCount,
  processes: positiveCount,
} satisfies EntriesOf<WorkerResources>);

// Values come by the million, so plain functions check them, and their lists are not copied.
export const value = v.custom<Value>(isValue);
export const outcome = v.custom<Outcome>(isOutcome);
export const countList = listOf<number>(isCount);
export const outcomeList = listOf<Outcome>(isOutcome);
export const argumentList = listOf<Argument>((element) => isArgument(element, 0));

function listOf<Element>(isElement: (element: unknown) => boolean): v.GenericSchema<Element[]> {
  return v.custom<Element[]>((list) => Array.isArray(list) && list.every(isElement));
}

function isCount(input: unknown): boolean {
  return Number.isSafeInteger(input) && (input as number) >= 0;
}

function isValue(input: unknown): boolean {
  if (typeof input !== "object") return typeof input !== "bigint";
  if (input === null) return true;
  if (input instanceof Uint8Array) return input.length <= 64 * MAX_INLINE_BYTES;
  if (!hasOnly(input, "file", "sizes")) return false;
  return v.is(fileName, input.file) && v.is(countList, input.sizes);
}

function isOutcome(input: unknown): boolean {
  return isValue(input) || (hasOnly(input, "error") && isValue(input.error));
}

/** An item may be a list of arguments, and each of those a list of futures. */
const DEEPEST_LIST = 2;

function isArgument(input: unknown, depth: number): boolean {
  if (Array.isArray(input)) return depth < DEEPEST_LIST && input.every((element) => isArgument(element, depth + 1));
  if (isOutcome(input) || isSharedReference(input)) return true;
  if (hasOnly(input, "kept")) {
    return Array.isArray(input.kept) && input.kept.every((part) => isValue(part) || isSharedReference(part));
  }
  return hasOnly(input, "group", "index") && isCount(input.group) && isCount(input.index);
}

function isSharedReference(input: unknown): boolean {
  return hasOnly(input, "shared") && isCount(input.shared);
}

function hasOnly<Key extends string>(input: unknown, ...keys: Key[]): input is Record<Key, unknown> {
  if (typeof input !== "object" || input === null || input instanceof Uint8Array) return false;
  return keys.every((key) => Object.hasOwn(input, key)) && Object.keys(input).length === keys.length;
}
