// The limit that Linux's control groups put on this process's memory. Batch systems set it on the job's group, of which
// the process's own is a descendant, so `process.constrainedMemory()` does not see it.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";

interface Hierarchy {
  /** Finds the process's group in /proc/self/cgroup. */
  membership: RegExp;
  /** Matches the end of a line of /proc/self/mountinfo: the file system's type, its source and its options. */
  fileSystem: RegExp;
  limitFile: string;
}

/** Versions 1 and 2. A machine may mount both, and then only one of them has the file. */
const HIERARCHIES: Hierarchy[] = [
  {
    membership: /^\d+:(?:[^:\n]*,)?memory(?:,[^:\n]*)?:(.*)$/m,
    fileSystem: / - cgroup \S+ \S*\bmemory\b/,
    limitFile: "memory.limit_in_bytes",
  },
  { membership: /^0::(.*)$/m, fileSystem: / - cgroup2 /, limitFile: "memory.max" },
];

/** The lowest limit of this process's group and those above it, or `Infinity`. Tests give another `root`. */
export function cgroupMemoryBytes(root = "/"): number {
  const memberships = readIfPossible(join(root, "proc/self/cgroup"));
  const mounts = readIfPossible(join(root, "proc/self/mountinfo")).split("\n");
  const limits = HIERARCHIES.flatMap(({ membership, fileSystem, limitFile }) => {
    const group = membership.exec(memberships)?.[1];
    if (group === undefined) return [];
    const directories = mounts.filter((mount) => fileSystem.test(mount)).flatMap((mount) => ancestry(group, mount));
    return directories.map((directory) => readLimit(join(root, directory, limitFile)));
  });
  return Math.min(...limits);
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
