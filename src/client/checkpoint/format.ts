import { readSync } from "node:fs";
import { BatchpoolError } from "../../common/errors.js";
import { newerFormat } from "../../host/stored-json.js";
import type { Inline } from "../../values/types.js";

// docs/checkpoints.md describes these bytes.

const VERSION = 1;
const MAGIC = "batchpool checkpoint ";
export const FIRST_LINE = Buffer.from(`${MAGIC}${VERSION}\n`);

/** A record with this key holds a fingerprint. No item has it. */
export const FINGERPRINT_KEY = "";

const [JSON_TEXT, BINARY, SPECIAL] = [0, 1, 2];
const SPECIALS = [undefined, NaN, Infinity, -Infinity];
/** The length and its check come before a record's body, and the body's check after it. */
const [HEAD, TAIL] = [8, 4];

export function encodeRecord(key: string, value: Inline): Buffer {
  const special = SPECIALS.findIndex((other) => Object.is(other, value));
  const data = special >= 0 ? Uint8Array.of(special) : value instanceof Uint8Array ? value : String(value);
  const keyLength = Buffer.byteLength(key);
  const length = 2 + keyLength + Buffer.byteLength(data);
  const record = Buffer.allocUnsafe(HEAD + length + TAIL);
  record.writeUInt32LE(length, 0);
  record.writeUInt32LE(crc32(record, 0, 4), 4);
  record[HEAD] = special >= 0 ? SPECIAL : typeof data === "string" ? JSON_TEXT : BINARY;
  record[HEAD + 1] = keyLength;
  record.write(key, HEAD + 2);
  if (typeof data === "string") record.write(data, HEAD + 2 + keyLength);
  else record.set(data, HEAD + 2 + keyLength);
  record.writeUInt32LE(crc32(record, HEAD, HEAD + length), HEAD + length);
  return record;
}

/** Reads a file's records through a window, so that its size does not matter. */
export class RecordReader {
  #window = Buffer.alloc(0);
  #windowStart = 0;

  constructor(
    private readonly path: string,
    private readonly descriptor: number,
    private readonly size: number,
  ) {}

  /** Checks every record. Gives the length of the file without a torn end. */
  scan(visit: (key: string, position: number) => void): number {
    if (!this.#checkFirstLine()) return 0;
    let position = FIRST_LINE.length;
    for (let count = 0; position + HEAD <= this.size; count++) {
      let at = this.#load(position, HEAD, SCAN_BYTES);
      const length = this.#window.readUInt32LE(at);
      if (this.#window.readUInt32LE(at + 4) !== crc32(this.#window, at, at + 4)) {
        if (this.#isBlankFrom(position)) break;
        throw this.#damage(position, count);
      }
      if (position + HEAD + length + TAIL > this.size) break;
      at = this.#load(position, HEAD + length + TAIL, SCAN_BYTES) + HEAD;
      const window = this.#window;
      if (window.readUInt32LE(at + length) !== crc32(window, at, at + length)) throw this.#damage(position, count);
      visit(window.toString("utf8", at + 2, at + 2 + window[at + 1]!), position);
      position += HEAD + length + TAIL;
    }
    return position;
  }

  valueAt(position: number): Inline {
    const head = this.#load(position, HEAD, PAGE_BYTES);
    const length = this.#window.readUInt32LE(head);
    const at = this.#load(position, HEAD + length, PAGE_BYTES) + HEAD;
    const window = this.#window;
    const [start, end] = [at + 2 + window[at + 1]!, at + length];
    if (window[at] === SPECIAL) return SPECIALS[window[start]!];
    return window[at] === BINARY ? window.subarray(start, end) : window.toString("utf8", start, end);
  }

  /** False for a file that was cut off before its first line was whole. */
  #checkFirstLine(): boolean {
    this.#load(0, Math.min(this.size, 64), 64);
    const start = this.#window.toString("latin1");
    if (start.startsWith(FIRST_LINE.toString())) return true;
    if (FIRST_LINE.toString().startsWith(start)) return false;
    const version = Number(RegExp(`^${MAGIC}(\\d+)\n`).exec(start)?.[1]);
    if (version > VERSION) throw newerFormat(this.path, version, VERSION);
    const what = start.includes(`${MAGIC}${VERSION}`)
      ? "was changed by a tool that took it for text"
      : "is not a checkpoint";
    throw new BatchpoolError("CHECKPOINT_DAMAGED", `${this.path} ${what}, and was left as it is. Name another file.`);
  }

  /** After a power cut, some file systems leave zeros in place of the last writes. */
  #isBlankFrom(position: number): boolean {
    for (; position < this.size; position = this.#windowStart + this.#window.length) {
      const at = this.#load(position, 1, SCAN_BYTES);
      if (this.#window.subarray(at).some((byte) => byte !== 0)) return false;
    }
    return true;
  }

  #damage(position: number, count: number): BatchpoolError {
    return new BatchpoolError(
      "CHECKPOINT_DAMAGED",
      `The checkpoint ${this.path} is damaged at byte ${position}, after ${count} good records, and was left as it is. ` +
        `To keep those, copy its first ${position} bytes to a new file with \`head -c ${position}\`, and use that.`,
      { details: { position } },
    );
  }

  /** Brings these bytes into the window, and says where they are in it. */
  #load(position: number, length: number, atLeast: number): number {
    const at = position - this.#windowStart;
    if (at >= 0 && at + length <= this.#window.length) return at;
    // Starting at a page's edge serves items that come in reverse as well.
    const start = position - (position % PAGE_BYTES);
    const window = Buffer.allocUnsafe(Math.min(this.size - start, Math.max(position - start + length, atLeast)));
    for (let filled = 0; filled < window.length;) {
      const count = readSync(
        this.descriptor,
        window,
        filled,
        Math.min(window.length - filled, 1 << 30),
        start + filled,
      );
      if (count === 0) throw new BatchpoolError("CHECKPOINT_DAMAGED", `${this.path} was cut short while in use.`);
      filled += count;
    }
    [this.#window, this.#windowStart] = [window, start];
    return position - start;
  }
}

const SCAN_BYTES = 1 << 20;
const PAGE_BYTES = 1 << 12;

// zlib.crc32 came only with Node 20.15, and a call to it costs more than a small record does here.
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

function crc32(bytes: Uint8Array, start: number, end: number): number {
  let crc = -1;
  for (let index = start; index < end; index++) crc = CRC_TABLE[(crc ^ bytes[index]!) & 0xff]! ^ (crc >>> 8);
  return ~crc >>> 0;
}
