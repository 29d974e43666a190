// Looks at a task's files and directories as they are now, although another host may have just written them.
//
// NFS answers `stat` from a cache for up to a minute, and remembers as long that a name was absent. It asks the server
// when a file or a directory is opened. So each file is opened, after each directory on the way to it.
import { closeSync, constants, fstatSync, lstatSync, openSync, readdirSync, readlinkSync } from "node:fs";
import type { BigIntStats, PathLike } from "node:fs";
import { dirname, resolve } from "node:path";
import { codeOf } from "../common/errors.js";
import { DEFAULT_DIRECTORY } from "../common/paths.js";
import { storageFailed } from "./files.js";

/** What can be told of a file or a directory without reading it. All hosts see the same. */
export interface Sighting {
  /** For a directory, that of all the files in it. */
  size: number;
  /** The latest change of any kind, in milliseconds by the clock of the file's server. */
  changedAt: number;
  /** The latest write to the contents, as programs may set it. */
  modifiedAt: number;
}

export interface FileLook extends Sighting {
  path: string;
  /** Differs whenever the contents may have changed. For a directory it is long, since it lists all entries. */
  stamp: string;
  /** Present for a directory: all that is in it at any depth, in the order of the names. */
  entries?: DirectoryEntry[];
}

export interface DirectoryEntry extends Omit<FileLook, "path" | "entries"> {
  /** The path within the directory. It has one character for each byte, since names need not be UTF-8. */
  name: string;
  isFile: boolean;
}

/** More links in a row than any system follows. */
export const MAX_LINKS = 40;
const NOTHING_THERE = ["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG"];

/** A viewer opens each directory once, and so shows what was written before it was made. Make a new one to see more. */
export class FileViewer {
  readonly #openedDirectories = new Set<string>();

  /** Follows links. Undefined if nothing is there. Throws for what is neither a file nor a directory. */
  look(path: string): FileLook | undefined {
    try {
      const link = this.#follow(path);
      const stats = link && freshStats(path);
      if (link === undefined || stats === undefined) return undefined;
      if (!stats.isFile() && !stats.isDirectory()) throw new Error("it is neither an ordinary file nor a directory");
      const look = stats.isFile() ? { path, ...describe(stats) } : lookInto(path, stats);
      // To make a link again is a change, even if it leads to the same file.
      return { ...look, changedAt: Math.max(look.changedAt, millisecondsOf(link.ctimeNs)) };
    } catch (cause) {
      if (NOTHING_THERE.includes(codeOf(cause) ?? "")) return undefined;
      throw storageFailed("read", path, cause);
    }
  }

  /** Makes this host forget what it knows of the directories on the way to `path`. */
  refreshWayTo(path: string): void {
    const directory = dirname(path);
    if (directory === path || this.#openedDirectories.has(directory)) return;
    this.#openedDirectories.add(directory);
    this.refreshWayTo(directory);
    try {
      closeSync(openSync(directory, constants.O_RDONLY | constants.O_DIRECTORY));
    } catch {
      // A directory that cannot be listed may still let the file be read. If not, reading it reports why.
    }
  }

  /** Gives what `lstat` says of `path`. If it is a link, the way to its target is refreshed too. */
  #follow(path: string, depth = 0): BigIntStats | undefined {
    this.refreshWayTo(path);
    const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
    if (!stats?.isSymbolicLink() || depth === MAX_LINKS) return stats;
    this.#follow(resolve(dirname(path), readlinkSync(path)), depth + 1);
    return stats;
  }
}

/** Whether nothing has touched a file between two sightings, which may be by different hosts. */
export function isUntouched(before: Sighting | undefined, now: Sighting | undefined): boolean {
  return before?.size === now?.size && before?.changedAt === now?.changedAt;
}

export function sightingOf(look: Sighting | undefined): Sighting | undefined {
  return look && { size: look.size, changedAt: look.changedAt, modifiedAt: look.modifiedAt };
}

/** The path of an entry, for `fs`. */
export function pathOfEntry(directory: string, name: string): Buffer {
  return Buffer.concat([Buffer.from(`${directory}/`), Buffer.from(name, "latin1")]);
}

/** Undefined if nothing is there. */
function freshStats(path: PathLike): BigIntStats | undefined {
  let descriptor: number;
  try {
    // Without O_NONBLOCK, a named pipe would wait for a writer.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  } catch (error) {
    if (NOTHING_THERE.includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
  try {
    return fstatSync(descriptor, { bigint: true });
  } finally {
    closeSync(descriptor);
  }
}

function describe({ size, ino, mtimeNs, ctimeNs }: BigIntStats): Omit<FileLook, "path"> {
  return {
    size: Number(size),
    changedAt: millisecondsOf(ctimeNs),
    modifiedAt: millisecondsOf(mtimeNs),
    stamp: `${size} ${mtimeNs} ${ctimeNs} ${ino}`,
  };
}

/** To the microsecond. */
function millisecondsOf(nanoseconds: bigint): number {
  return Number(nanoseconds / 1000n) / 1000;
}

function lookInto(path: string, stats: BigIntStats): FileLook {
  const entries: DirectoryEntry[] = [];
  addEntries(path, "", [stats], entries);
  const look = { path, size: 0, changedAt: millisecondsOf(stats.ctimeNs), modifiedAt: 0, stamp: "", entries };
  for (const { name, size, changedAt, modifiedAt, stamp } of entries) {
    look.size += size;
    look.changedAt = Math.max(look.changedAt, changedAt);
    look.modifiedAt = Math.max(look.modifiedAt, modifiedAt);
    look.stamp += `${name}\0${stamp}\0`;
  }
  return look;
}

/** `prefix` is the way from `root` to one of its directories, and `ancestors` has each directory on that way. */
function addEntries(root: string, prefix: string, ancestors: BigIntStats[], entries: DirectoryEntry[]): void {
  const listed = readdirSync(pathOfEntry(root, prefix), { encoding: "latin1", withFileTypes: true });
  listed.sort((a, b) => (a.name < b.name ? -1 : 1));
  for (const entry of listed) {
    // A task may have its whole project as an input, and the logs and the cache in there change in every run.
    if (entry.name === DEFAULT_DIRECTORY) continue;
    const name = prefix + entry.name;
    const mayHaveContents = entry.isFile() || entry.isDirectory() || entry.isSymbolicLink();
    const stats = mayHaveContents ? freshStats(pathOfEntry(root, name)) : undefined;
    if (stats?.isFile()) {
      entries.push({ name, isFile: true, ...describe(stats) });
      continue;
    }
    // A directory, a socket or a link that leads nowhere counts by its name.
    const changedAt = stats?.isDirectory() ? millisecondsOf(stats.ctimeNs) : 0;
    entries.push({ name, isFile: false, size: 0, changedAt, modifiedAt: 0, stamp: "" });
    const isLoop = ancestors.some(({ dev, ino }) => dev === stats?.dev && ino === stats.ino);
    if (stats?.isDirectory() && !isLoop) addEntries(root, `${name}/`, [...ancestors, stats], entries);
  }
}
