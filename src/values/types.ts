// Users' values in their encoded form. The scheduler moves them without decoding them.

/** A primitive stands for itself, except that a string is JSON text. Bytes are V8's serialization. */
export type Inline = undefined | null | boolean | number | string | Uint8Array;

/** A value too large to travel inline: a file of V8's serialization, followed by its large byte arrays. */
export interface StoredValue {
  file: string;
  sizes: number[];
}

export type Value = Inline | StoredValue;

/** What a task threw, as failure.ts encodes it. */
export interface Failure {
  error: Value;
}

export type Outcome = Value | Failure;

/** A value that the client has sent once with a `share` message, such as one from `scatter`. */
export interface SharedReference {
  shared: number;
}

/** Another task of the same client. The scheduler puts that task's outcome in its place. */
export interface Dependency {
  group: number;
  index: number;
}

/** An argument that keeps its classes. Each of these is a `KeptValue`: any classes that it only names, and then itself. */
export interface KeptArgument {
  kept: (Value | SharedReference)[];
}

export type Argument = Outcome | SharedReference | Dependency | KeptArgument | Argument[];

export function isKept(argument: Argument): argument is KeptArgument {
  return typeof argument === "object" && argument !== null && "kept" in argument;
}

export function isStored(argument: Argument): argument is StoredValue {
  return typeof argument === "object" && argument !== null && "file" in argument;
}

export function isFailure(argument: Argument): argument is Failure {
  return typeof argument === "object" && argument !== null && "error" in argument;
}

export function isShared(argument: Argument): argument is SharedReference {
  return typeof argument === "object" && argument !== null && "shared" in argument;
}

export function isDependency(argument: Argument): argument is Dependency {
  return typeof argument === "object" && argument !== null && "group" in argument;
}

/** Whether `argument` is an inline value: not a file, a reference, a failure or a list. */
export function isSelfContained(argument: Argument): argument is Inline {
  return typeof argument !== "object" || argument === null || argument instanceof Uint8Array;
}

/** Whether `argument` is an inline value, or a list of nothing else. */
export function refersToNothing(argument: Argument): boolean {
  return isSelfContained(argument) || (Array.isArray(argument) && argument.every(isSelfContained));
}

/** Stored values are the same only if they are the same object. */
export function isSameValue(a: Value, b: Value): boolean {
  return a === b || (a instanceof Uint8Array && b instanceof Uint8Array && Buffer.compare(a, b) === 0);
}

/** Visits the files and the shared values that `argument` refers to. */
export function forEachReference(argument: Argument, visit: (reference: StoredValue | SharedReference) => void): void {
  if (typeof argument !== "object" || argument === null) return;
  if (Array.isArray(argument)) {
    for (let at = 0; at < argument.length; at++) forEachReference(argument[at], visit);
  } else if (isFailure(argument)) {
    forEachReference(argument.error, visit);
  } else if (isStored(argument) || isShared(argument)) {
    visit(argument);
  } else if (isKept(argument)) {
    forEachReference(argument.kept, visit);
  }
}

const PRIMITIVE_BYTES = 9;
const REFERENCE_BYTES = 54;

/** Roughly what `argument` adds to a message. */
export function inlineBytes(argument: Argument): number {
  if (typeof argument === "string") return argument.length;
  if (typeof argument !== "object" || argument === null) return PRIMITIVE_BYTES;
  if (argument instanceof Uint8Array) return argument.length;
  if (!Array.isArray(argument)) {
    if (isKept(argument)) return inlineBytes(argument.kept);
    return isFailure(argument) ? inlineBytes(argument.error) : REFERENCE_BYTES;
  }
  let bytes = 1;
  for (let at = 0; at < argument.length; at++) bytes += inlineBytes(argument[at]);
  return bytes;
}

/** The file that holds a large result or error. */
export function fileOfOutcome(outcome: Outcome): StoredValue | undefined {
  const value = isFailure(outcome) ? outcome.error : outcome;
  return isStored(value) ? value : undefined;
}

export function storedBytes({ sizes }: StoredValue): number {
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** The size of `argument` together with the files that it refers to. */
export function totalBytes(argument: Argument): number {
  let bytes = inlineBytes(argument);
  forEachReference(argument, (reference) => {
    if (isStored(reference)) bytes += storedBytes(reference);
  });
  return bytes;
}
