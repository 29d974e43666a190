// Appends to a checkpoint, and sees to it that what was appended can still be found under the checkpoint's name.
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { BatchpoolError, codeOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { MiB } from "../../common/units.js";
import { type Lock, lock } from "./lock.js";

/** The last bytes of a record are its CRC, so no other file is likely to have the same ones in the same place. */
const END_BYTES = 4;
const COPY_BYTES = MiB;

/** A file that is open, and locked against other writers. */
export interface LockedFile {
  path: string;
  descriptor: number;
  lock: Lock;
}

/** Makes the file and its directory if they are missing. */
export function openLocked(name: string): LockedFile {
  const path = realPathOf(name);
  const held = lock(path);
  try {
    return { path, descriptor: fs.openSync(path, "a+"), lock: held };
  } catch (error) {
    held.release();
    throw error;
  }
}

/** Resolves symbolic links, so that two names for one file lead to one lock. */
function realPathOf(path: string): string {
  fs.mkdirSync(dirname(path), { recursive: true });
  if (!fs.existsSync(path)) return join(fs.realpathSync(dirname(path)), basename(path));
  if (!fs.statSync(path).isFile()) throw new Error("it is not an ordinary file");
  return fs.realpathSync(path);
}

export class CheckpointWriter {
  /** False once somebody else has written to the file that was opened first, so that its records cannot be trusted. */
  isOriginalIntact = true;
  readonly #original: LockedFile;
  /** What a file must start with for this run's records to follow. */
  readonly #preamble: Buffer;
  #file: LockedFile;
  #size: number;
  #end: Buffer;

  /** `file` ends with a whole record. */
  constructor(file: LockedFile, preamble: Buffer) {
    this.#original = file;
    this.#file = file;
    this.#preamble = preamble;
    this.#size = fs.fstatSync(file.descriptor).size;
    this.#end = this.#readEnd();
  }

  get descriptor(): number {
    return this.#file.descriptor;
  }

  append(records: Buffer): void {
    // This is checked every time, because records that followed another run's fingerprint would pass for that run's.
    this.keepIntact();
    this.#write(records);
  }

  /** If the file has been emptied or written over, goes on in a new one. */
  keepIntact(): void {
    if (this.#readEnd().equals(this.#end)) return;
    if (this.#file === this.#original) this.isOriginalIntact = false;
    const { path } = this.#file;
    this.#switchFile();
    this.#write(this.#preamble);
    notify(
      `The checkpoint ${path} was overwritten, or deleted on another host, during the run. ` +
        `The results that it held are not saved any more. Further results are saved in ${this.#file.path}.`,
    );
  }

  /** If the file has been deleted, moved or replaced, copies it to a new one. Throws if only the lock is gone. */
  keepInPlace({ needsLock = true } = {}): void {
    this.keepIntact();
    const { path, descriptor, lock } = this.#file;
    const named = fs.statSync(path, { bigint: true, throwIfNoEntry: false });
    if (named?.ino === fs.fstatSync(descriptor, { bigint: true }).ino) {
      if (!needsLock || lock.isHeld()) return;
      const message = `The lock on ${path} was removed, or taken over while this process was suspended. Run it again.`;
      throw new BatchpoolError("CHECKPOINT_IN_USE", message);
    }
    this.#switchFile(this.#size);
    const what = named === undefined ? "deleted or moved" : "replaced by another file";
    notify(
      `The checkpoint ${path} was ${what} during the run. All its results are saved again, in ${this.#file.path}.`,
    );
  }

  close(): void {
    this.#file.lock.release();
    for (const { descriptor } of new Set([this.#file, this.#original])) fs.closeSync(descriptor);
  }

  #write(bytes: Buffer): void {
    fs.appendFileSync(this.#file.descriptor, bytes);
    this.#size += bytes.length;
    this.#end = Buffer.concat([this.#end, bytes.subarray(-END_BYTES)]).subarray(-END_BYTES);
  }

  /** Reads one byte more than there should be, so that it also shows a file that has grown. */
  #readEnd(): Buffer {
    const bytes = Buffer.alloc(END_BYTES + 1);
    try {
      return bytes.subarray(0, fs.readSync(this.#file.descriptor, bytes, 0, bytes.length, this.#size - END_BYTES));
    } catch (error) {
      // Over NFS, an open file does not outlive its deletion by another host.
      if (codeOf(error) === "ESTALE") return Buffer.alloc(0);
      throw error;
    }
  }

  /** Goes on in a new file, which starts with the first `keptBytes` of the present one. */
  #switchFile(keptBytes = 0): void {
    const old = this.#file;
    old.lock.release();
    this.#file = openLocked(freeNameFor(this.#original.path));
    this.#size = 0;
    const chunk = Buffer.allocUnsafe(COPY_BYTES);
    while (this.#size < keptBytes) {
      const count = fs.readSync(old.descriptor, chunk, 0, Math.min(COPY_BYTES, keptBytes - this.#size), this.#size);
      if (count === 0) throw new Error("it was cut short while it was being copied");
      this.#write(chunk.subarray(0, count));
    }
    fs.fdatasyncSync(this.#file.descriptor);
    // The records of earlier runs are still read from the original.
    if (old !== this.#original) fs.closeSync(old.descriptor);
  }
}

/** `path` itself, unless a file with something in it has that name. Nobody's file is overwritten. */
function freeNameFor(path: string): string {
  for (let number = 0; ; number++) {
    const name = number === 0 ? path : `${path}.recovered-${number}`;
    if (!fs.statSync(name, { throwIfNoEntry: false })?.size) return name;
  }
}
