// Users' values as they travel. The scheduler moves them without decoding them.

/** A primitive stands for itself, except that a string is JSON text. Bytes are V8's serialization. */
export type Inline = undefined | null | boolean | number | string | Uint8Array;

/** A value too large to travel inline: a file of V8's serialization, followed by its large byte arrays. */
export interface StoredValue {
  file: string;
  sizes: number[];
}

export type Value = Inline | StoredValue;

export interface Failure {
  error: Value;
}

export type Outcome = Value | Failure;

export interface SharedReference {
  shared: number;
}

/** Another task of the same client. The scheduler puts that task's outcome in its place. */
export interface Dependency {
  group: number;
  index: number;
}

export type Argument = Outcome | SharedReference | Dependency | Argument[];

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

/** It refers to nothing, and is no failure. */
export function isSelfContained(argument: Argument): argument is Inline {
  return typeof argument !== "object" || argument === null || argument instanceof Uint8Array;
}

/** The same of an argument or of all in a list of them. */
export function refersToNothing(argument: Argument): boolean {
  return isSelfContained(argument) || (Array.isArray(argument) && argument.every(isSelfContained));
}

export function isSameValue(a: Value, b: Value): boolean {
  return a === b || (a instanceof Uint8Array && b instanceof Uint8Array && Buffer.compare(a, b) === 0);
}

/** Visits whatever `argument` refers to rather than holds. */
export function forEachReference(argument: Argument, visit: (reference: StoredValue | SharedReference) => void): void {
  if (typeof argument !== "object" || argument === null) return;
  if (Array.isArray(argument)) {
    for (let at = 0; at < argument.length; at++)
      if (typeof argument[at] === "object") forEachReference(argument[at], visit);
  } else if (isFailure(argument)) forEachReference(argument.error, visit);
  else if (isStored(argument) || isShared(argument)) visit(argument);
}

const SMALL_BYTES = 9;

/** Roughly what `argument` adds to a message. */
export function inlineBytes(argument: Argument): number {
  if (typeof argument === "string") return argument.length;
  if (typeof argument !== "object" || argument === null) return SMALL_BYTES;
  if (argument instanceof Uint8Array) return argument.length;
  if (!Array.isArray(argument)) return isFailure(argument) ? inlineBytes(argument.error) : 6 * SMALL_BYTES;
  let bytes = 1;
  for (let at = 0; at < argument.length; at++)
    bytes += typeof argument[at] === "number" ? SMALL_BYTES : inlineBytes(argument[at]);
  return bytes;
}

export function storedBytes({ sizes }: StoredValue): number {
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** What `argument` weighs with its files. */
export function totalBytes(argument: Argument): number {
  if (typeof argument !== "object") return inlineBytes(argument);
  let bytes = inlineBytes(argument);
  forEachReference(argument, (reference) => (bytes += isStored(reference) ? storedBytes(reference) : 0));
  return bytes;
}
