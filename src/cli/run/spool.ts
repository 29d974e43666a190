import { randomUUID } from "node:crypto";
import { ftruncateSync, mkdirSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { KiB, MiB } from "../../common/units.js";
import { storageFailed } from "../../host/files.js";

const MAX_BYTES_IN_MEMORY = 8 * MiB;
/** About what an entry takes in memory, besides its texts. */
const ENTRY_OVERHEAD_BYTES = 128;
const PIECE_BYTES = 256 * KiB;
/** In the file, an entry starts with the length of each of its texts. */
const LENGTH_BYTES = 4;

/** A string has one character for each byte. */
export type OutputText = string | Uint8Array;
export type OutputTexts = [tag: string, stdout: OutputText, stderr: OutputText];
const TEXTS_PER_ENTRY = 3;

/** An entry of a `Spool`: the texts themselves, or their position in its file. A million may wait, so it is small. */
export type Spooled = OutputTexts | number;

/** Keeps output until it can be printed: in memory while there is little of it, and beyond that in a nameless file. */
export class Spool {
  readonly #directory: string;
  #descriptor: number | undefined;
  #bytesInMemory = 0;
  #entriesInFile = 0;
  #fileLength = 0;

  constructor(directory: string) {
    this.#directory = directory;
  }

  get isUsingFile(): boolean {
    return this.#entriesInFile > 0;
  }

  put(texts: OutputTexts): Spooled {
    const bytes = bytesInMemoryOf(texts);
    if (this.#bytesInMemory + bytes <= MAX_BYTES_IN_MEMORY) {
      this.#bytesInMemory += bytes;
      return texts;
    }
    const position = this.#fileLength;
    const head = Buffer.from(Uint32Array.from(texts, ({ length }) => length).buffer);
    const parts = [head, ...texts];
    // A small entry is written at once. To join the parts of a large one would copy them.
    for (const text of bytes <= PIECE_BYTES ? [Buffer.concat(parts.flatMap((part) => [...piecesOf(part)]))] : parts) {
      for (const piece of piecesOf(text)) this.#useFile("write", (descriptor) => writeFileSync(descriptor, piece));
      this.#fileLength += text.length;
    }
    this.#entriesInFile++;
    return position;
  }

  /** Gives each of the entry's texts as bytes, in pieces. Read them before `release`. */
  read(spooled: Spooled): Iterable<Buffer>[] {
    if (typeof spooled !== "number") return spooled.map(piecesOf);
    const head = Buffer.concat([...this.#readPieces(spooled, TEXTS_PER_ENTRY * LENGTH_BYTES)]);
    let position = spooled + head.length;
    return Array.from(new Uint32Array(Uint8Array.from(head).buffer), (length) => {
      const pieces = this.#readPieces(position, length);
      position += length;
      return pieces;
    });
  }

  release(spooled: Spooled): void {
    if (typeof spooled !== "number") {
      this.#bytesInMemory -= bytesInMemoryOf(spooled);
      return;
    }
    this.#entriesInFile--;
    if (this.#entriesInFile > 0) return;
    this.#useFile("write", (descriptor) => ftruncateSync(descriptor));
    this.#fileLength = 0;
  }

  *#readPieces(start: number, length: number): Generator<Buffer> {
    const end = start + length;
    let position = start;
    while (position < end) {
      const piece = Buffer.allocUnsafe(Math.min(PIECE_BYTES, end - position));
      const count = this.#useFile("read", (descriptor) => readSync(descriptor, piece, 0, piece.length, position));
      if (count === 0) throw this.#failed("read", new Error("the file ends early"));
      position += count;
      yield piece.subarray(0, count);
    }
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

function bytesInMemoryOf(texts: OutputTexts): number {
  return texts.reduce<number>((sum, { length }) => sum + length, ENTRY_OVERHEAD_BYTES);
}

function* piecesOf(text: OutputText): Generator<Buffer> {
  for (let start = 0; start < text.length; start += PIECE_BYTES) {
    const end = start + PIECE_BYTES;
    yield typeof text === "string"
      ? Buffer.from(text.slice(start, end), "latin1")
      : asBuffer(text).subarray(start, end);
  }
}

function asBuffer({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}

function openNamelessFile(directory: string): number {
  mkdirSync(directory, { recursive: true });
  const path = join(directory, `output-${randomUUID()}`);
  const descriptor = openSync(path, "ax+", 0o600);
  unlinkSync(path);
  return descriptor;
}
