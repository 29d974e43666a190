// Reading and writing files that other hosts use at the same time, over NFS too.
// Every worker and runner loads this file, so it reaches `crypto` and `fs.promises` in ways that load them on first use.
import {
  chmodSync,
  linkSync,
  lstatSync,
  opendirSync,
  promises,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";

export interface StorageFailure {
  /** A whole sentence that gives the next step. */
  advice?: string;
  details?: Record<string, unknown>;
}

/** The error for any file that cannot be used. `subject` is its path, or words such as "the report to PATH". */
export function storageFailed(
  action: "read" | "write",
  subject: string,
  cause: unknown,
  { advice, details }: StorageFailure = {},
): BatchpoolError {
  const problem = `Cannot ${action} ${subject}: ${messageOf(cause)}`;
  return new BatchpoolError("STORAGE_FAILED", advice ? `${problem}. ${advice}` : problem, { cause, details });
}

/** Writes a file so that a reader sees the old contents or the new, never a part. `mode` overrides the umask. */
export function replaceFile(path: string, data: string | Uint8Array, mode?: number): void {
  writeThroughDraft(path, data, mode, renameSync);
}

/** Creates a whole file, or gives false if it exists. Of several processes on any hosts, exactly one succeeds. */
export function createFile(path: string, data: string | Uint8Array, mode?: number): boolean {
  try {
    writeThroughDraft(path, data, mode, linkSync);
    return true;
  } catch (error) {
    if (codeOf((error as Error).cause) === "EEXIST") return false;
    throw error;
  }
}

function writeThroughDraft(
  path: string,
  data: string | Uint8Array,
  mode: number | undefined,
  publish: (draft: string, path: string) => void,
): void {
  const draft = join(dirname(path), `.draft-${crypto.randomUUID()}`);
  try {
    try {
      // The draft has its mode from the start, so a secret is never open to others.
      writeFileSync(draft, data, { flag: "wx", mode });
      if (mode !== undefined) chmodSync(draft, mode);
      publish(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (cause) {
    throw storageFailed("write", path, cause);
  }
}

/**
 * Makes a file that another host has just created visible here. NFS remembers for up to a minute that a name was
 * absent, unless its directory is opened again.
 */
export function refreshDirectoryOf(path: string): void {
  try {
    opendirSync(dirname(path)).closeSync();
  } catch {
    // A directory that cannot be listed may still let the file be read. If not, reading it reports why.
  }
}

/** A file's text, or `undefined` if there is no such file. */
export function readIfPresent(path: string): Promise<string | undefined> {
  return withFileIfPresent(path, (file) => file.readFile("utf8"));
}

/** What `read` makes of the open file, or `undefined` if there is no such file. */
export async function withFileIfPresent<Result>(
  path: string,
  read: (file: FileHandle) => Promise<Result>,
): Promise<Result | undefined> {
  refreshDirectoryOf(path);
  let file: FileHandle | undefined;
  try {
    file = await promises.open(path);
    return await read(file);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error instanceof BatchpoolError ? error : storageFailed("read", path, error);
  } finally {
    await file?.close();
  }
}

/** The names in a directory. One that does not exist is empty. */
export function listDirectory(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") return [];
    throw storageFailed("read", directory, cause);
  }
}

/** The subdirectories that belong to this user. */
export function listOwnDirectories(parent: string): string[] {
  const isOwnDirectory = (path: string): boolean => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats !== undefined && stats.isDirectory() && stats.uid === process.getuid?.();
  };
  return listDirectory(parent)
    .map((name) => join(parent, name))
    .filter(isOwnDirectory);
}
