// All tasks of a runner print into the same two pipes. A mark among those bytes says whose the bytes after it are.
// runner/output-marker.ts decides when to write one, and the worker takes them out again.

/** A task's position in the batch, or one of `NO_TASK`. */
export type OutputOwner = number;

export const NO_TASK = {
  /** Any task of the batch may have printed it. */
  unmarked: -1,
  /** A callback that may be an earlier task's has printed it. */
  leftover: -2,
  /** The runner has printed it on its own account. */
  runner: -3,
} as const;

/** UTF-8 never has this byte, so text never looks like the start of a mark. */
const FIRST_BYTE = 0xff;
const OWNER_BYTES = 4;

/** Whose output is when its batch starts, until the first mark. */
export function firstOwner({ size, holdsCommands }: { size: number; holdsCommands: boolean }): OutputOwner {
  // A command has pipes of its own.
  if (holdsCommands) return NO_TASK.runner;
  return size === 1 ? 0 : NO_TASK.unmarked;
}

/** What each mark starts with. `key` is random text, so that no file which a task prints can hold a mark. */
export function markPrefix(key: string): Buffer {
  return Buffer.concat([Buffer.of(FIRST_BYTE), Buffer.from(key)]);
}

export function encodeMark(prefix: Buffer, owner: OutputOwner): Buffer {
  const mark = Buffer.allocUnsafe(prefix.length + OWNER_BYTES);
  mark.set(prefix);
  mark.writeInt32LE(owner, prefix.length);
  return mark;
}

/** Takes the marks out of what one pipe delivers. */
export class MarkReader {
  readonly #prefix: Buffer;
  /** The end of the last chunk, if that may be the start of a mark. */
  #held: Buffer | undefined;

  constructor(prefix: Buffer) {
    this.#prefix = prefix;
  }

  /** Gives output and the owners that marks name, in their order. */
  split(chunk: Buffer): (Buffer | OutputOwner)[] {
    const bytes = this.#held === undefined ? chunk : Buffer.concat([this.#held, chunk]);
    const markLength = this.#prefix.length + OWNER_BYTES;
    const parts: (Buffer | OutputOwner)[] = [];
    let start = 0;
    let mark = bytes.indexOf(this.#prefix);
    while (mark !== -1 && mark + markLength <= bytes.length) {
      if (mark > start) parts.push(bytes.subarray(start, mark));
      parts.push(bytes.readInt32LE(mark + this.#prefix.length));
      start = mark + markLength;
      mark = bytes.indexOf(this.#prefix, start);
    }
    const end = mark === -1 ? this.#startOfCutPrefix(bytes, start) : mark;
    if (end > start) parts.push(bytes.subarray(start, end));
    this.#held = end < bytes.length ? bytes.subarray(end) : undefined;
    return parts;
  }

  /** Call this when the pipe is empty. A mark is written at once, so what was held back is output after all. */
  release(): Buffer | undefined {
    const held = this.#held;
    this.#held = undefined;
    return held;
  }

  /** The length of `bytes` unless they end with the start of the prefix. */
  #startOfCutPrefix(bytes: Buffer, from: number): number {
    const start = bytes.lastIndexOf(FIRST_BYTE);
    if (start < from) return bytes.length;
    const ending = bytes.subarray(start);
    return ending.equals(this.#prefix.subarray(0, ending.length)) ? start : bytes.length;
  }
}
