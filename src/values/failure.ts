// Errors as they travel. Structured cloning would drop their names and fields.
import { types } from "node:util";
import { BatchpoolError, show, type ErrorCode } from "../common/errors.js";
import { serialize } from "./binary.js";
import { checkValue } from "./check.js";
import { encodeValue, type ValueWriter } from "./codec.js";
import type { Failure } from "./types.js";

const ERROR_TYPES = {
  BatchpoolError,
  AggregateError,
  TypeError,
  RangeError,
  SyntaxError,
  ReferenceError,
  EvalError,
  URIError,
  Error,
};
const DEEPEST_CAUSE = 16;

interface ErrorRecord {
  type: keyof typeof ERROR_TYPES;
  name: string;
  message: string;
  stack?: string;
  fields: [name: string, value: Thrown, isEnumerable: boolean][];
}

type Thrown = { error: ErrorRecord } | { list: Thrown[] } | { value: unknown };

/** Never throws: a field that cannot travel arrives as its description, and so does an error that cannot be stored. */
export function encodeFailure(thrown: unknown, store?: ValueWriter): Failure {
  try {
    return { error: encodeValue(describe(thrown, []), "the error", store) };
  } catch (cause) {
    return { error: encodeValue(describe(new Error(show(thrown), { cause }), []), "the error") };
  }
}

/** One of our own errors, raised where a stack would tell the user nothing. */
export function failure(code: ErrorCode, message: string, details: Record<string, unknown> = {}): Failure {
  const error = new BatchpoolError(code, message, { details });
  error.stack = `${error.name}: ${message}`;
  return encodeFailure(error);
}

const isError = (value: unknown): value is Error => value instanceof Error || types.isNativeError(value);

function describe(thrown: unknown, outer: Error[]): Thrown {
  if (Array.isArray(thrown) && thrown.some(isError)) {
    return { list: thrown.map((element) => (isError(element) ? describe(element, outer) : describeValue(element))) };
  }
  if (!isError(thrown)) return describeValue(thrown);
  if (outer.includes(thrown) || outer.length > DEEPEST_CAUSE) return { value: String(thrown) };

  const names = new Set([...Object.keys(thrown), ...["cause", "errors", "code"].filter((name) => name in thrown)]);
  const inner = [...outer, thrown];
  return {
    error: {
      type:
        (Object.keys(ERROR_TYPES) as ErrorRecord["type"][]).find((type) => thrown instanceof ERROR_TYPES[type]) ??
        "Error",
      name: String(thrown.name),
      message: String(thrown.message),
      stack: typeof thrown.stack === "string" ? thrown.stack : undefined,
      fields: [...names].map((name) => [
        name,
        describe(Reflect.get(thrown, name), inner),
        Object.prototype.propertyIsEnumerable.call(thrown, name),
      ]),
    },
  };
}

function describeValue(value: unknown): Thrown {
  try {
    const survey = checkValue(value, "");
    // Only V8 knows all that it refuses, and one such field must not cost the whole error.
    if (typeof value === "object") serialize(value, survey, 0);
    return { value };
  } catch {
    return { value: show(value) };
  }
}

/** What was thrown, from the decoded `error` of a `Failure`. */
export function rebuildThrown(decoded: unknown, mapStack = (stack: string) => stack): unknown {
  const thrown = decoded as Thrown;
  if ("value" in thrown) return thrown.value;
  if ("list" in thrown) return thrown.list.map((element) => rebuildThrown(element, mapStack));

  const { type, name, message, stack, fields } = thrown.error;
  const error = Object.setPrototypeOf(new Error(message), ERROR_TYPES[type].prototype) as Error;
  const define = (key: string, value: unknown, enumerable: boolean): unknown =>
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  if (error.name !== name) define("name", name, false);
  define("stack", stack && mapStack(stack), false);
  for (const [key, value, isEnumerable] of fields) define(key, rebuildThrown(value, mapStack), isEnumerable);
  return error;
}
