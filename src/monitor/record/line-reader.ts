import type { FileHandle } from "node:fs/promises";
import { BatchpoolError, messageOf } from "../../common/errors.js";
import { MiB } from "../../common/units.js";
import { withFileIfPresent } from "../../host/files.js";

const CHUNK_BYTES = MiB;
const LINE_FEED = 0x0a;

/** Reads a file of JSON lines that another process, on any host, may be adding to. */
export class LineReader<Line> {
  readonly #path: string;
  readonly #prefix: string;
  readonly #chunkBytes: number;
  /** Where the first line starts that has not been read. */
  #position = 0;

  /** Only the lines that start with `prefix` are parsed, which is most of the work. */
  constructor(path: string, prefix = "", chunkBytes = CHUNK_BYTES) {
    this.#chunkBytes = chunkBytes;
    this.#path = path;
    this.#prefix = prefix;
  }

  /** Gives the whole lines that have been added since the last call, some thousands at a time. */
  async *read(): AsyncGenerator<Line[]> {
    // It stops where the file ended at first. A busy writer would otherwise keep it reading for ever.
    const size = (await withFileIfPresent(this.#path, (file) => file.stat()))?.size ?? 0;
    while (this.#position < size) {
      const text = await withFileIfPresent(this.#path, (file) => this.#readLines(file));
      if (!text) return;
      const lines = text.split("\n").filter((line) => line !== "" && line.startsWith(this.#prefix));
      yield lines.map((line) => this.#parse(line));
    }
  }

  async #readLines(file: FileHandle): Promise<string> {
    for (let length = this.#chunkBytes; ; length *= 2) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, this.#position);
      // NFS may show a later page of a file before an earlier one, and a power cut may leave one empty.
      const gap = buffer.subarray(0, bytesRead).indexOf(0);
      const end = buffer.subarray(0, gap === -1 ? bytesRead : gap).lastIndexOf(LINE_FEED) + 1;
      if (end === 0 && bytesRead === length && gap === -1) continue;
      this.#position += end;
      return buffer.toString("utf8", 0, end);
    }
  }

  #parse(line: string): Line {
    try {
      return JSON.parse(line) as Line;
    } catch (cause) {
      const message = `${this.#path} has a damaged line: ${messageOf(cause)}. Delete that line to read the rest.`;
      throw new BatchpoolError("STORAGE_FAILED", message, { cause });
    }
  }
}
