// The limit that Linux's control groups put on this process's memory, and the kills that enforce it. Batch systems set it
// on the job's group, of which the process's own is a descendant, so `process.constrainedMemory()` does not see it.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";

interface Hierarchy {
  /** Finds the process's group in /proc/self/cgroup. */
  membership: RegExp;
  /** Matches the end of a line of /proc/self/mountinfo: the file system's type, its source and its options. */
  fileSystem: RegExp;
  limitFile: string;
  /** It has a line "oom_kill N", since Linux 4.13. */
  killsFile: string;
  /** What memory.stat calls the two amounts of `HeldMemory`. */
  statNames: { own: string; shared: string };
}

interface Group extends Hierarchy {
  directory: string;
}

/** Versions 1 and 2. A machine may mount both, and then only one of them has the file. */
const HIERARCHIES: Hierarchy[] = [
  {
    membership: /^\d+:(?:[^:\n]*,)?memory(?:,[^:\n]*)?:(.*)$/m,
    fileSystem: / - cgroup \S+ \S*\bmemory\b/,
    limitFile: "memory.limit_in_bytes",
    killsFile: "memory.oom_control",
    statNames: { own: "total_rss", shared: "total_shmem" },
  },
  {
    membership: /^0::(.*)$/m,
    fileSystem: / - cgroup2 /,
    limitFile: "memory.max",
    killsFile: "memory.events",
    statNames: { own: "anon", shared: "shmem" },
  },
];

/** The lowest limit of this process's group and those above it, or `Infinity`. Tests give another `root`. */
export function cgroupMemoryBytes(root = "/"): number {
  return tightestGroup(root)?.limitBytes ?? Infinity;
}

/** The first of the groups that have the lowest limit. */
function tightestGroup(root: string): (Group & { limitBytes: number }) | undefined {
  const groups = ownGroups(root).map((group) => ({
    ...group,
    limitBytes: readLimit(join(group.directory, group.limitFile)),
  }));
  const lowestBytes = Math.min(...groups.map(({ limitBytes }) => limitBytes));
  return groups.find(({ limitBytes }) => limitBytes === lowestBytes);
}

/** What a group holds that the kernel cannot drop. */
export interface HeldMemory {
  bytes: number;
  /** The part that is in files, as in /dev/shm, and so outlives its processes. */
  sharedBytes: number;
}

/** Of the group that has the lowest limit. */
export function cgroupHeldMemory(root = "/"): HeldMemory | undefined {
  const group = tightestGroup(root);
  if (group === undefined) return undefined;
  const path = join(group.directory, "memory.stat");
  const ownBytes = readFigure(path, group.statNames.own);
  const sharedBytes = readFigure(path, group.statNames.shared) ?? 0;
  return ownBytes === undefined ? undefined : { bytes: ownBytes + sharedBytes, sharedBytes };
}

/**
 * Gives a function that counts the processes of this process's group that the kernel has killed for memory. Where no
 * group counts them, it counts those of the whole machine, and on an old kernel it gives `undefined`.
 */
export function memoryKillCounter(root = "/"): () => number | undefined {
  const ofGroups = ownGroups(root).map(({ directory, killsFile }) => join(directory, killsFile));
  const path = [...ofGroups.reverse(), join(root, "proc/vmstat")].find((path) => readKills(path) !== undefined);
  return () => (path === undefined ? undefined : readKills(path));
}

function readKills(path: string): number | undefined {
  return readFigure(path, "oom_kill");
}

/** From a file of lines such as "anon 4096". */
function readFigure(path: string, name: string): number | undefined {
  const figure = new RegExp(`^${name} (\\d+)$`, "m").exec(readIfPossible(path))?.[1];
  return figure === undefined ? undefined : Number(figure);
}

/** This process's groups and those above them. In each hierarchy the outermost is first. */
function ownGroups(root: string): Group[] {
  const memberships = readIfPossible(join(root, "proc/self/cgroup"));
  const mounts = readIfPossible(join(root, "proc/self/mountinfo")).split("\n");
  return HIERARCHIES.flatMap((hierarchy) => {
    const { membership, fileSystem } = hierarchy;
    const group = membership.exec(memberships)?.[1];
    if (group === undefined) return [];
    const directories = mounts.filter((mount) => fileSystem.test(mount)).flatMap((mount) => ancestry(group, mount));
    return directories.map((directory) => ({ ...hierarchy, directory: join(root, directory) }));
  });
}

/** The directories of a group and its ancestors under one mount. In a container, a mount shows only part of the tree. */
function ancestry(group: string, mount: string): string[] {
  const [, , , mountedGroup = "/", mountPoint = "/"] = mount.split(" ");
  const names = relative(mountedGroup, group).split("/").filter(Boolean);
  const isOutsideMount = names[0] === ".." || group.startsWith("/..");
  if (isOutsideMount) return [];
  return [mountPoint, ...names.map((_, index) => join(mountPoint, ...names.slice(0, index + 1)))];
}

/** For no limit, version 2 has the word "max", and version 1 a number near 2 ** 63. */
function readLimit(path: string): number {
  const bytes = Number(readIfPossible(path));
  return Number.isSafeInteger(bytes) && bytes > 0 ? bytes : Infinity;
}

/** These files are missing on other systems and in groups that do not count memory, and a site may hide them. */
function readIfPossible(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}
