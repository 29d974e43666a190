// A private copy of a list, so that it can be read many times, and stays the same if its file is edited during the run.
import { randomUUID } from "node:crypto";
import { openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BatchpoolError, messageOf } from "../../../common/errors.js";
import type { Chunks } from "./lines.js";

const MAX_BYTES_IN_MEMORY = 256 * 1024;
const CHUNK_BYTES = 16 * 1024;

export class ListCopy {
  readonly #listName: string;
  #chunks: Uint8Array[] = [];
  #bytes = 0;
  /** The file has no name, so it goes with this process. */
  #descriptor: number | undefined;

  constructor(listName: string) {
    this.#listName = listName;
  }

  get isInMemory(): boolean {
    return this.#descriptor === undefined;
  }

  /** Passes the chunks on, and copies them. */
  async *copying(chunks: Chunks): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      this.#chunks.push(chunk);
      this.#bytes += chunk.length;
      if (this.#bytes > MAX_BYTES_IN_MEMORY) this.#moveToDisk();
      yield chunk;
    }
  }

  *read(): Generator<Uint8Array> {
    if (this.#descriptor === undefined) return yield* this.#chunks;
    for (let position = 0; position < this.#bytes;) {
      const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
      const length = readSync(this.#descriptor, buffer, { position });
      position += length;
      yield buffer.subarray(0, length);
    }
  }

  #moveToDisk(): void {
    try {
      this.#descriptor ??= openNamelessFile();
      for (const chunk of this.#chunks.splice(0)) writeFileSync(this.#descriptor, chunk);
    } catch (cause) {
      const problem = `Could not keep a copy of ${this.#listName} in ${tmpdir()}: ${messageOf(cause)}.`;
      throw new BatchpoolError("INVALID_OPTION", `${problem} Set TMPDIR to a directory with room for it.`, { cause });
    }
  }
}

function openNamelessFile(): number {
  const path = join(tmpdir(), `batchpool-list-${randomUUID()}`);
  const descriptor = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return descriptor;
}
