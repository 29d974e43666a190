import { readSync } from "node:fs";
import { crc32 } from "node:zlib";
import { BatchpoolError } from "../../common/errors.js";
import { GiB, KiB, MiB } from "../../common/units.js";
import { newerFormat } from "../../host/stored-json.js";
import type { Inline } from "../../values/types.js";

// docs/stored-formats.md describes these bytes. The files of the task cache have the same records.

const VERSION = 1;
export const FIRST_LINE = firstLineOf("checkpoint");

/** A record with this key holds a fingerprint. No item has this key. */
export const FINGERPRINT_KEY = "";

// The kinds of value in a record.
const JSON_TEXT = 0;
const BINARY = 1;
const SPECIAL = 2;
/** What JSON cannot express. The value of a `SPECIAL` record is an index into this list. */
const SPECIALS = [undefined, NaN, Infinity, -Infinity];

// A record is a head, a body and a tail. The head is the body's length and a CRC of that; the tail is the body's CRC.
const LENGTH_BYTES = 4;
const HEAD_BYTES = 8;
const TAIL_BYTES = 4;
/** A body starts with one byte for the kind of its value and one for the length of its key. Key and value follow. */
const KEY_OFFSET = 2;

/** How much is read at a time: to scan the whole file, and to fetch one value. */
const SCAN_BYTES = MiB;
const PAGE_BYTES = 4 * KiB;
const MAX_BYTES_PER_READ = GiB;
const MAX_FIRST_LINE_BYTES = 64;

/** `format` says what kind of file it is. */
export function firstLineOf(format: string): Buffer {
  return Buffer.from(`batchpool ${format} ${VERSION}\n`);
}

export function encodeRecord(key: string, value: Inline): Buffer {
  const { kind, data } = kindAndDataOf(value);
  const keyLength = Buffer.byteLength(key);
  const bodyLength = KEY_OFFSET + keyLength + Buffer.byteLength(data);
  const valueStart = HEAD_BYTES + KEY_OFFSET + keyLength;
  const record = Buffer.allocUnsafe(HEAD_BYTES + bodyLength + TAIL_BYTES);
  record.writeUInt32LE(bodyLength, 0);
  record.writeUInt32LE(crcOf(record, 0, LENGTH_BYTES), LENGTH_BYTES);
  record[HEAD_BYTES] = kind;
  record[HEAD_BYTES + 1] = keyLength;
  record.write(key, HEAD_BYTES + KEY_OFFSET);
  if (typeof data === "string") record.write(data, valueStart);
  else record.set(data, valueStart);
  record.writeUInt32LE(crcOf(record, HEAD_BYTES, bodyLength), HEAD_BYTES + bodyLength);
  return record;
}

function kindAndDataOf(value: Inline): { kind: number; data: string | Uint8Array } {
  if (value instanceof Uint8Array) return { kind: BINARY, data: value };
  const special = SPECIALS.findIndex((other) => Object.is(other, value));
  return special >= 0 ? { kind: SPECIAL, data: Uint8Array.of(special) } : { kind: JSON_TEXT, data: String(value) };
}

function crcOf(bytes: Buffer, start: number, length: number): number {
  return crc32(new Uint8Array(bytes.buffer, bytes.byteOffset + start, length));
}

/** Whether the `length` bytes at `start` are followed by their CRC. */
function isIntact(bytes: Buffer, start: number, length: number): boolean {
  return bytes.readUInt32LE(start + length) === crcOf(bytes, start, length);
}

/** Reads a file's records through a window, so that the file need not fit in memory. */
export class RecordReader {
  readonly #path: string;
  readonly #descriptor: number;
  readonly #format: string;
  /** After `scan`, the length of the whole records. What follows them may be cut off, and must not be read. */
  #size: number;
  #window = Buffer.alloc(0);
  #windowStart = 0;

  constructor(path: string, descriptor: number, size: number, format = "checkpoint") {
    this.#path = path;
    this.#format = format;
    this.#descriptor = descriptor;
    this.#size = size;
  }

  /**
   * Checks and visits every record, or those that follow what an earlier scan has given as `from`. Gives the length of
   * the file without a last record that was cut off.
   */
  scan(visit: (key: string, position: number, end: number) => void, from = 0): number {
    if (from === 0 && !this.#checkFirstLine()) return 0;
    let position = from || firstLineOf(this.#format).length;
    for (let count = 0; position + HEAD_BYTES <= this.#size; count++) {
      const head = this.#load(position, HEAD_BYTES, SCAN_BYTES);
      if (!isIntact(this.#window, head, LENGTH_BYTES)) {
        if (this.#isBlankFrom(position + HEAD_BYTES - 1)) break;
        throw this.#damage(position, count);
      }
      const bodyLength = this.#window.readUInt32LE(head);
      const recordLength = HEAD_BYTES + bodyLength + TAIL_BYTES;
      if (position + recordLength > this.#size) break;
      const body = this.#load(position, recordLength, SCAN_BYTES) + HEAD_BYTES;
      if (!isIntact(this.#window, body, bodyLength)) {
        if (this.#isBlankFrom(position + recordLength - 1)) break;
        throw this.#damage(position, count);
      }
      visit(this.#keyAt(body), position, position + recordLength);
      position += recordLength;
    }
    this.#size = position;
    return position;
  }

  /** `scan` has visited `key` at `position`. Throws if that record is not there any more. */
  valueAt(position: number, key: string): Inline {
    const head = this.#load(position, HEAD_BYTES, PAGE_BYTES);
    if (!isIntact(this.#window, head, LENGTH_BYTES)) throw this.#changedInUse();
    const bodyLength = this.#window.readUInt32LE(head);
    if (position + HEAD_BYTES + bodyLength > this.#size) throw this.#changedInUse();
    const body = this.#load(position, HEAD_BYTES + bodyLength, PAGE_BYTES) + HEAD_BYTES;
    if (this.#keyAt(body) !== key) throw this.#changedInUse();
    const window = this.#window;
    const kind = window[body];
    const start = this.#valueStart(body);
    const end = body + bodyLength;
    if (kind === SPECIAL) return SPECIALS[window.readUInt8(start)];
    return kind === BINARY ? window.subarray(start, end) : window.toString("utf8", start, end);
  }

  #keyAt(body: number): string {
    return this.#window.toString("utf8", body + KEY_OFFSET, this.#valueStart(body));
  }

  /** Where in the window the key ends and the value starts, given where the body starts. */
  #valueStart(body: number): number {
    return body + KEY_OFFSET + this.#window.readUInt8(body + 1);
  }

  /** Throws for a file of another kind or version. Gives false for one that was cut off within its first line. */
  #checkFirstLine(): boolean {
    this.#load(0, Math.min(this.#size, MAX_FIRST_LINE_BYTES), MAX_FIRST_LINE_BYTES);
    const start = this.#window.toString("latin1");
    const firstLine = firstLineOf(this.#format).toString();
    if (start.startsWith(firstLine)) return true;
    if (firstLine.startsWith(start)) return false;
    const version = Number(RegExp(`^batchpool ${this.#format} (\\d+)\n`).exec(start)?.[1]);
    if (version > VERSION) throw newerFormat(this.#path, version, VERSION);
    const what = start.includes(firstLine.trimEnd())
      ? "was changed by a tool that took it for text"
      : `is not a ${this.#format}`;
    throw new BatchpoolError("CHECKPOINT_DAMAGED", `${this.#path} ${what}, and was left as it is. Name another file.`);
  }

  /** After a power cut, some file systems leave zeros in place of the last writes, from anywhere in a record on. */
  #isBlankFrom(position: number): boolean {
    let next = position;
    while (next < this.#size) {
      const at = this.#load(next, 1, SCAN_BYTES);
      if (this.#window.subarray(at).some((byte) => byte !== 0)) return false;
      next = this.#windowStart + this.#window.length;
    }
    return true;
  }

  #changedInUse(): BatchpoolError {
    return new BatchpoolError(
      "CHECKPOINT_DAMAGED",
      `${this.#path} was cut short or overwritten while in use. Run it again.`,
    );
  }

  #damage(position: number, count: number): BatchpoolError {
    return new BatchpoolError(
      "CHECKPOINT_DAMAGED",
      `The checkpoint ${this.#path} is damaged at byte ${position}, after ${count} good records, and was left as it is. ` +
        `To keep those, copy its first ${position} bytes to a new file with \`head -c ${position}\`, and use that.`,
      { details: { position } },
    );
  }

  /**
   * Brings the `length` bytes at `position` into the window, and says where in the window they start.
   * If it has to read, it reads `readAhead` bytes or more.
   */
  #load(position: number, length: number, readAhead: number): number {
    const at = position - this.#windowStart;
    if (at >= 0 && at + length <= this.#window.length) return at;
    // The window starts at the edge of a page, so that it also serves items that come in reverse order.
    const start = position - (position % PAGE_BYTES);
    const wanted = Math.max(position + length - start, readAhead);
    this.#window = this.#read(start, Math.min(wanted, this.#size - start));
    this.#windowStart = start;
    return position - start;
  }

  #read(start: number, length: number): Buffer<ArrayBuffer> {
    const bytes = Buffer.allocUnsafe(length);
    let filled = 0;
    while (filled < length) {
      const wanted = Math.min(length - filled, MAX_BYTES_PER_READ);
      const count = readSync(this.#descriptor, bytes, filled, wanted, start + filled);
      if (count === 0) throw this.#changedInUse();
      filled += count;
    }
    return bytes;
  }
}
