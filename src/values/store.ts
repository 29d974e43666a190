import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, type BatchpoolError } from "../common/errors.js";
import { closeSync, open, openSync, readSync, rmSync, writeSync } from "../common/original-fs.js";
import { MiB } from "../common/units.js";
import { storageFailed } from "../host/files.js";
import type { ValueWriter } from "./codec.js";
import type { StoredValue } from "./types.js";

/** A client's access to large values. */
export interface ValueStore extends ValueWriter {
  read(stored: StoredValue): Promise<Uint8Array[]>;
  /** Present where the values are files that this process can see. */
  readSync?(stored: StoredValue): Uint8Array[];
  /** Deletes a value that the scheduler was never told of. */
  remove(file: string): void;
}

export const FILE_NAME = /^[\da-f-]{36}$/;
const BYTES_PER_CALL = 64 * MiB;

const WRITER_DIGITS = 8;

/** A file's name starts with the number of the peer that writes it, which is 0 for the scheduler's own process. */
export function newFileName(writer: number): string {
  return writer.toString(16).padStart(WRITER_DIGITS, "0") + crypto.randomUUID().slice(WRITER_DIGITS);
}

export const writerOf = (file: string): number => Number.parseInt(file.slice(0, WRITER_DIGITS), 16);

/** Large values as files. A file needs no temporary name, since its name is sent only once it is complete. */
export class DirectoryStore implements ValueStore {
  constructor(
    readonly directory: string,
    readonly writer = 0,
  ) {}

  pathOf(file: string): string {
    return join(this.directory, file);
  }

  write(parts: Uint8Array[], file: string = newFileName(this.writer)): StoredValue {
    try {
      const descriptor = openSync(this.pathOf(file), "wx", 0o600);
      try {
        for (const part of parts) writeAllSync(descriptor, part);
      } finally {
        // NFS reports a full disk only here.
        closeSync(descriptor);
      }
    } catch (error) {
      this.remove(file);
      throw valueStorageFailed("write", this.directory, error);
    }
    return { file, sizes: parts.map((part) => part.length) };
  }

  readSync({ file, sizes }: StoredValue): Uint8Array[] {
    let descriptor: number | undefined;
    try {
      descriptor = openSync(this.pathOf(file), "r");
      const parts = allocateParts(sizes);
      for (const part of parts) readAllSync(descriptor, part);
      return parts;
    } catch (error) {
      throw valueStorageFailed("read", this.directory, error);
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  }

  async read({ file, sizes }: StoredValue): Promise<Uint8Array[]> {
    try {
      const handle = await open(this.pathOf(file), "r");
      try {
        const parts = allocateParts(sizes);
        let start = 0;
        for (const part of parts) {
          // Most of the time goes to faulting in fresh memory, which two threads can share. On two cores, reading in
          // halves saves about a twentieth of a large value's round trip.
          const half = part.length >> 1;
          await Promise.all([
            readAll(handle, part.subarray(0, half), start),
            readAll(handle, part.subarray(half), start + half),
          ]);
          start += part.length;
        }
        return parts;
      } finally {
        await handle.close();
      }
    } catch (error) {
      throw valueStorageFailed("read", this.directory, error);
    }
  }

  remove(file: string): void {
    rmSync(this.pathOf(file), { force: true });
  }
}

/** Each part gets an ArrayBuffer of its own, as `deserialize` requires. */
export const allocateParts = (sizes: number[]): Buffer[] => sizes.map((size) => Buffer.allocUnsafeSlow(size));

const nextLength = (part: Uint8Array, at: number): number => Math.min(part.length - at, BYTES_PER_CALL);

/** Fills `target` from the file, starting at `position`. */
export async function readAll(handle: FileHandle, target: Uint8Array, position: number): Promise<void> {
  let filled = 0;
  while (filled < target.length) {
    const { bytesRead } = await handle.read(target, filled, nextLength(target, filled), position + filled);
    if (bytesRead === 0) throw endsEarly();
    filled += bytesRead;
  }
}

function readAllSync(descriptor: number, target: Uint8Array): void {
  let filled = 0;
  while (filled < target.length) {
    const bytesRead = readSync(descriptor, target, filled, nextLength(target, filled), null);
    if (bytesRead === 0) throw endsEarly();
    filled += bytesRead;
  }
}

/** Writes all of `data` to the file, starting at `position`. */
export async function writeAll(handle: FileHandle, data: Uint8Array, position: number): Promise<void> {
  let written = 0;
  while (written < data.length) {
    const { bytesWritten } = await handle.write(data, written, data.length - written, position + written);
    written += bytesWritten;
  }
}

function writeAllSync(descriptor: number, data: Uint8Array): void {
  let written = 0;
  while (written < data.length) written += writeSync(descriptor, data, written, nextLength(data, written));
}

const endsEarly = (): Error => new Error("the file ends early");

export function valueStorageFailed(action: "read" | "write", directory: string, cause: unknown): BatchpoolError {
  const isFull = ["ENOSPC", "EDQUOT", "EFBIG"].includes(codeOf(cause) ?? "");
  const fix = isFull
    ? "The disk or your quota is full: free some space, or choose another `directory` (or `localDirectory`)."
    : "Check that the directory still exists and is yours.";
  return storageFailed(action, `a large value in ${directory}`, cause, { advice: fix, details: { directory } });
}
