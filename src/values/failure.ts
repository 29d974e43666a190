// Encodes what a task threw, and rebuilds it. V8's serializer alone would drop an error's name and its fields.
import { types } from "node:util";
import { BatchpoolError, show, type ErrorCode } from "../common/errors.js";
import { serialize } from "./binary.js";
import { checkValue } from "./check.js";
import { encodeValue, type ValueWriter } from "./codec.js";
import type { Failure } from "./types.js";

/** The classes that an error keeps. It gets the first that it is an instance of. */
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
/** Errors that are nested deeper than this arrive as text. */
const DEEPEST_CAUSE = 16;

interface ErrorRecord {
  type: keyof typeof ERROR_TYPES;
  name: string;
  message: string;
  stack?: string;
  fields: [name: string, value: Thrown, isEnumerable: boolean][];
}

type Thrown = { error: ErrorRecord } | { list: Thrown[] } | { value: unknown };

/** Never throws. A field that cannot be sent arrives as its description, and so does an error that cannot be stored. */
export function encodeFailure(thrown: unknown, store?: ValueWriter): Failure {
  try {
    return { error: encodeValue(describe(thrown, []), "the error", store) };
  } catch (cause) {
    return { error: encodeValue(describe(new Error(show(thrown), { cause }), []), "the error") };
  }
}

/** One of our own errors as a task's outcome. It has no stack frames, which would tell the user nothing. */
export function failure(code: ErrorCode, message: string, details: Record<string, unknown> = {}): Failure {
  const error = new BatchpoolError(code, message, { details });
  error.stack = `${error.name}: ${message}`;
  return encodeFailure(error);
}

const isError = (value: unknown): value is Error => value instanceof Error || types.isNativeError(value);

/** `outer` lists the errors that `thrown` is nested in. */
function describe(thrown: unknown, outer: Error[]): Thrown {
  if (Array.isArray(thrown) && thrown.some(isError)) {
    return { list: thrown.map((element) => (isError(element) ? describe(element, outer) : describeValue(element))) };
  }
  if (!isError(thrown)) return describeValue(thrown);
  if (outer.includes(thrown) || outer.length > DEEPEST_CAUSE) return { value: String(thrown) };
  return { error: describeError(thrown, outer) };
}

function describeError(error: Error, outer: Error[]): ErrorRecord {
  const typeNames = Object.keys(ERROR_TYPES) as ErrorRecord["type"][];
  // These fields matter even where they are inherited or not enumerable.
  const standardFields = ["cause", "errors", "code"].filter((name) => name in error);
  const fieldNames = new Set([...Object.keys(error), ...standardFields]);
  const enclosing = [...outer, error];
  return {
    type: typeNames.find((type) => error instanceof ERROR_TYPES[type]) ?? "Error",
    name: String(error.name),
    message: String(error.message),
    stack: typeof error.stack === "string" ? error.stack : undefined,
    fields: [...fieldNames].map((name) => [
      name,
      describe(Reflect.get(error, name), enclosing),
      Object.prototype.propertyIsEnumerable.call(error, name),
    ]),
  };
}

function describeValue(value: unknown): Thrown {
  try {
    const info = checkValue(value, "");
    // V8 refuses some values that `checkValue` accepts. A trial here keeps one such field from losing the whole error.
    if (typeof value === "object") serialize(value, info, 0);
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
