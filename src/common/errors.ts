import { inspect } from "node:util";

/** Each code is explained in docs/troubleshooting.md. */
export type ErrorCode =
  | "CANCELLED"
  | "CHECKPOINT_DAMAGED"
  | "CHECKPOINT_IN_USE"
  | "CHECKPOINT_MISMATCH"
  | "CLOSED"
  | "COMMAND_FAILED"
  | "CONNECTION_FAILED"
  | "DEPENDENCY_FAILED"
  | "DRY_RUN"
  | "INTERNAL"
  | "INVALID_OPTION"
  | "INVALID_SCRIPT"
  | "JOB_FAILED"
  | "MODULE_CHANGED"
  | "NO_ACCOUNTING"
  | "NOT_FOUND"
  | "NOT_SERIALIZABLE"
  | "OUTPUT_MISSING"
  | "SCHEDULER_MISMATCH"
  | "STORAGE_FAILED"
  | "SUBMIT_FAILED"
  | "TASK_CRASHED"
  | "TIMEOUT"
  | "TOO_LARGE"
  | "UNSATISFIABLE"
  | "VERSION_MISMATCH";

export interface BatchpoolErrorOptions {
  cause?: unknown;
  /** Facts for programs to read. They become properties of the error. */
  details?: Record<string, unknown>;
}

/** An error of batchpool's own, as opposed to one that a task threw. */
export class BatchpoolError extends Error {
  readonly code: ErrorCode;
  [detail: string]: unknown;

  constructor(code: ErrorCode, message: string, { cause, details }: BatchpoolErrorOptions = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, details);
  }
}
BatchpoolError.prototype.name = "BatchpoolError";

// Each of our programs has its own copy of the class, and the user's code that it loads has the library's.
const BRAND = Symbol.for("batchpool.error");
Object.defineProperty(BatchpoolError.prototype, BRAND, { value: true });
Object.defineProperty(BatchpoolError, Symbol.hasInstance, {
  value(this: unknown, value: unknown): boolean {
    if (this === BatchpoolError) return value instanceof Error && BRAND in value;
    return Function.prototype[Symbol.hasInstance].call(this, value);
  },
});

/** `fix` is a whole sentence that says what to write instead. */
export function invalidOption(option: string, value: unknown, fix: string): BatchpoolError {
  return new BatchpoolError("INVALID_OPTION", `Invalid \`${option}\`: ${show(value)}. ${fix}`, {
    details: { option, value },
  });
}

/** For an exception that only a bug in batchpool can explain. `part` is where it was thrown, such as "scheduler". */
export function internalError(part: string, cause: unknown): BatchpoolError {
  const stack = cause instanceof Error ? cause.stack : show(cause);
  const message = `The ${part} has stopped because of a bug in batchpool, not in your tasks. Please report it with this:\n${stack}`;
  return new BatchpoolError("INTERNAL", message, { cause });
}

/** A value as it should appear in a message: short, on one line. */
export function show(value: unknown): string {
  try {
    return inspect(value, { depth: 2, breakLength: Infinity, maxArrayLength: 8, maxStringLength: 200 });
  } catch {
    // Inspecting runs the value's own code, such as the conversion of an error's `message` to text.
    return `(a value of type ${typeof value} that cannot be shown)`;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : show(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}
