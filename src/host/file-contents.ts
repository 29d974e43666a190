// The digests of files and directories, and when an earlier digest can stand for a new reading.
// The task cache stores these digests, so the way in which they are made must not change.
import { createHash } from "node:crypto";
import { closeSync, openSync, readSync, type PathLike } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { MiB } from "../common/units.js";
import { pathOfEntry, type DirectoryEntry, type FileLook, type Sighting } from "./file-viewer.js";
import { storageFailed } from "./files.js";

/** The driver reads a file or a directory of up to this size itself. Larger ones are read on workers. */
export const SMALL_FILE_BYTES = MiB;

/** A change time is rounded down to a tick of the kernel, or on Lustre and some other file systems to a second. */
const TICK_MS = { usual: 20, wholeSeconds: 1020 };
/** A file whose last change looks this old is past its tick, even if its server's clock is some seconds off. */
const SURELY_PAST_MS = 10_000;

export interface FileContents {
  digest: string;
  size: number;
  /** While the file has this stamp, it has these contents. Absent if it was too new for that to be sure. */
  stamp?: string;
  /** Of a directory's files above `SMALL_FILE_BYTES`, by name, so that one change does not have all of them read. */
  largeFiles?: Record<string, { stamp: string; digest: string }>;
}

let readBuffer: Buffer | undefined;

/** How much `contentsOf` would read. */
export function bytesToRead(look: FileLook, known: FileContents | undefined): number {
  if (isCurrent(known, look)) return 0;
  if (look.entries === undefined) return look.size;
  return look.entries.reduce((sum, entry) => sum + (knownDigestOf(entry, known) ? 0 : entry.size), 0);
}

export function isCurrent(known: FileContents | undefined, look: FileLook): boolean {
  return known?.stamp !== undefined && known.stamp === shortStampOf(look);
}

/**
 * Reads what `known` does not cover. A second write within one tick would leave a file's stamp as it is. So a stamp is
 * given only for contents that were read after the tick, and a large file is worth the wait.
 */
export async function contentsOf(look: FileLook, known: FileContents | undefined): Promise<FileContents> {
  if (isCurrent(known, look)) return known!;
  const isOld = Date.now() - look.changedAt > SURELY_PAST_MS;
  const isLarge = look.size > SMALL_FILE_BYTES;
  if (isLarge && !isOld) await sleep(tickOf(look));
  const read = look.entries ? readDirectory(look.path, look.entries, known) : { digest: digestOfFile(look.path) };
  return isOld || isLarge ? { ...read, size: look.size, stamp: shortStampOf(look) } : { ...read, size: look.size };
}

/** Resolves once a write would give the file another change time. */
export async function whenPastTick(sighting: Sighting): Promise<void> {
  const tickMs = tickOf(sighting);
  const leftMs = Math.min(tickMs, sighting.changedAt + tickMs - Date.now());
  if (leftMs > 0) await sleep(leftMs);
}

function tickOf({ changedAt }: Sighting): number {
  return changedAt % 1000 === 0 ? TICK_MS.wholeSeconds : TICK_MS.usual;
}

function shortStampOf({ stamp, entries }: FileLook): string {
  return entries ? createHash("sha256").update(stamp).digest("base64url") : stamp;
}

function knownDigestOf({ name, stamp }: DirectoryEntry, known: FileContents | undefined): string | undefined {
  const file = known?.largeFiles?.[name];
  return file?.stamp === stamp ? file.digest : undefined;
}

function readDirectory(
  path: string,
  entries: DirectoryEntry[],
  known: FileContents | undefined,
): Pick<FileContents, "digest" | "largeFiles"> {
  const hash = createHash("sha256");
  const largeFiles = new Map<string, { stamp: string; digest: string }>();
  for (const entry of entries) {
    const { name, isFile, size, stamp } = entry;
    const digest = isFile ? (knownDigestOf(entry, known) ?? digestOfFile(pathOfEntry(path, name))) : "";
    if (size > SMALL_FILE_BYTES) largeFiles.set(name, { stamp, digest });
    hash.update(`${name}\0${digest}\0`, "latin1");
  }
  return { digest: `${hash.digest("base64url")}/`, largeFiles: Object.fromEntries(largeFiles) };
}

function digestOfFile(path: PathLike): string {
  const hash = createHash("sha256");
  readBuffer ??= Buffer.allocUnsafeSlow(MiB);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    for (let count = readSync(descriptor, readBuffer); count > 0; count = readSync(descriptor, readBuffer)) {
      hash.update(readBuffer.subarray(0, count));
    }
  } catch (cause) {
    throw storageFailed("read", String(path), cause);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  return hash.digest("base64url");
}
