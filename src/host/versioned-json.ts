// The small JSON files by which one process tells a later one what it was doing.
import {
  closeSync,
  existsSync,
  fstatSync,
  realpathSync,
  linkSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { BatchpoolError, codeOf } from "../common/errors.js";
import { storageFailed } from "./files.js";
import type { ProcessIdentity } from "./liveness.js";

const FORMAT = 1;

export interface ProcessRecord {
  holder: ProcessIdentity;
}

/** Nothing if there is no such file, if a crash left it empty, or if it came along in a copy of a project. */
export function readStored<Contents extends ProcessRecord>(path: string): Contents | undefined {
  const text = readOwnFile(path);
  if (!text) return undefined;
  let contents: (Partial<Contents> & { format?: unknown; writtenIn?: string }) | undefined;
  try {
    contents = JSON.parse(text) as typeof contents;
  } catch {
    // Reported below, with the way out.
  }
  if (contents?.format === FORMAT && typeof contents.holder?.pid === "number") {
    return isCopy(dirname(path), contents.writtenIn) ? undefined : (contents as Contents);
  }
  if (typeof contents?.format === "number" && contents.format > FORMAT) {
    const message = `${path} was written by a newer batchpool, in format ${contents.format}. Use that version.`;
    throw new BatchpoolError("VERSION_MISMATCH", message);
  }
  throw new BatchpoolError("STORAGE_FAILED", `${path} is damaged. Make sure that nothing runs there, and delete it.`);
}

/** Readers see the old contents or the new, never a part. */
export function replaceStored(path: string, contents: ProcessRecord): void {
  write(path, contents, renameSync);
}

/** Gives false if the file exists. Of all processes on all hosts, one succeeds. */
export function createStored(path: string, contents: ProcessRecord): boolean {
  return write(path, contents, linkSync);
}

function write(path: string, contents: ProcessRecord, publish: (draft: string, path: string) => void): boolean {
  const draft = `${path}.${contents.holder.host}.${process.pid}`;
  try {
    writeFileSync(draft, `${JSON.stringify({ format: FORMAT, writtenIn: dirname(path), ...contents }, null, 2)}\n`, {
      mode: 0o600,
    });
    publish(draft, path);
    return true;
  } catch (cause) {
    if (codeOf(cause) === "EEXIST") return false;
    throw storageFailed("write", path, cause);
  } finally {
    rmSync(draft, { force: true });
  }
}

function isCopy(directory: string, writtenIn = directory): boolean {
  return writtenIn !== directory && existsSync(writtenIn) && realpathSync(writtenIn) !== realpathSync(directory);
}

/** These files name commands to run and schedulers to trust, so another user's is never believed. */
function readOwnFile(path: string): string | undefined {
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    if (fstatSync(file).uid !== process.getuid!()) throw new Error("it belongs to another user");
    return readFileSync(file, "utf8");
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") return undefined;
    throw storageFailed("read", path, cause);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
