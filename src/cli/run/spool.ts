import { randomUUID } from "node:crypto";
import { ftruncateSync, mkdirSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MiB } from "../../common/units.js";
import { storageFailed } from "../../host/files.js";

const MAX_BYTES_IN_MEMORY = 32 * MiB;
const PIECE_BYTES = MiB;

/** Bytes that a `Spool` keeps: the bytes themselves, or their place in its file. */
export type Spooled = Buffer | { start: number; length: number };

/** Keeps output until it can be printed: in memory while there is little of it, and beyond that in a nameless file. */
export class Spool {
  readonly #directory: string;
  #descriptor: number | undefined;
  #bytesInMemory = 0;
  #bytesInFile = 0;
  #fileLength = 0;

  constructor(directory: string) {
    this.#directory = directory;
  }

  /** `text` has one character for each byte. */
  put(text: string): Spooled {
    if (this.#bytesInMemory + text.length <= MAX_BYTES_IN_MEMORY) {
      this.#bytesInMemory += text.length;
      return Buffer.from(text, "latin1");
    }
    const start = this.#fileLength;
    this.#useFile("write", (descriptor) => writeFileSync(descriptor, text, "latin1"));
    this.#fileLength += text.length;
    this.#bytesInFile += text.length;
    return { start, length: text.length };
  }

  /** Gives the bytes back, once, in pieces. */
  *take(spooled: Spooled): Generator<Buffer> {
    if (Buffer.isBuffer(spooled)) {
      if (spooled.length > 0) yield spooled;
      this.#bytesInMemory -= spooled.length;
      return;
    }
    const end = spooled.start + spooled.length;
    let position = spooled.start;
    while (position < end) {
      const piece = Buffer.allocUnsafe(Math.min(PIECE_BYTES, end - position));
      const length = this.#useFile("read", (descriptor) => readSync(descriptor, piece, 0, piece.length, position));
      if (length === 0) throw this.#failed("read", new Error("the file ends early"));
      position += length;
      yield piece.subarray(0, length);
    }
    this.#bytesInFile -= spooled.length;
    if (this.#bytesInFile > 0) return;
    this.#useFile("write", (descriptor) => ftruncateSync(descriptor));
    this.#fileLength = 0;
  }

  #useFile<Result>(action: "read" | "write", use: (descriptor: number) => Result): Result {
    try {
      this.#descriptor ??= openNamelessFile(this.#directory);
      return use(this.#descriptor);
    } catch (error) {
      throw this.#failed(action, error);
    }
  }

  #failed(action: "read" | "write", cause: unknown): Error {
    const advice = "Free some space, choose another --directory, or add --unordered so that less output has to wait.";
    return storageFailed(action, `the output that waits in ${this.#directory}`, cause, { advice });
  }
}

function openNamelessFile(directory: string): number {
  mkdirSync(directory, { recursive: true });
  const path = join(directory, `output-${randomUUID()}`);
  const descriptor = openSync(path, "ax+", 0o600);
  unlinkSync(path);
  return descriptor;
}
