// Encodes what a task threw, and rebuilds it.
import { BatchpoolError, show, type ErrorCode } from "../common/errors.js";
import { encodeBinary, type ValueWriter } from "./codec.js";
import { unflatten, type FlatValue } from "./flat.js";
import { flattenThrown } from "./flatten.js";
import type { Failure } from "./types.js";

/** Never throws. A field that cannot be sent arrives as its description, and so does an error that cannot be stored. */
export function encodeFailure(thrown: unknown, store?: ValueWriter): Failure {
  try {
    return encodeThrown(thrown, store);
  } catch (cause) {
    return encodeThrown(new Error(show(thrown), { cause }), undefined);
  }
}

function encodeThrown(thrown: unknown, store: ValueWriter | undefined): Failure {
  const { flat, info } = flattenThrown(thrown);
  return { error: encodeBinary(flat, info, "the error", store) };
}

/** One of our own errors as a task's outcome. It has no stack frames, which would tell the user nothing. */
export function failure(code: ErrorCode, message: string, details: Record<string, unknown> = {}): Failure {
  const error = new BatchpoolError(code, message, { details });
  error.stack = `${error.name}: ${message}`;
  return encodeFailure(error);
}

/** What was thrown, from the decoded `error` of a `Failure`. */
export function rebuildThrown(decoded: unknown, mapStack = (stack: string) => stack): unknown {
  const flat = decoded as FlatValue;
  const thrown = unflatten(flat);
  for (const [error] of flat.errors as [Error, unknown][]) {
    if (typeof error.stack === "string") error.stack = mapStack(error.stack);
  }
  return thrown;
}
