// This host's processes, from /proc. Where there is none, the list is empty and every file is `undefined`.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { codeOf } from "../common/errors.js";

/** Linux reports CPU time in hundredths of a second, whatever its own clock. */
const MS_PER_TICK = 10;

/** What /proc/PID/stat says. */
export interface ProcessStat {
  /** The first 15 characters of its program's name. */
  name: string;
  /** It has ended, and its parent has not collected it. In a container there may be nobody to do that. */
  isZombie: boolean;
  /** It is waiting for something, and no signal is on its way to it. */
  isAsleep: boolean;
  parent: number;
  group: number;
  session: number;
  /** The process group that has its terminal. `undefined` if it has no terminal. */
  foregroundGroup: number | undefined;
  /** Includes the children that have ended. */
  cpuMs: number;
  /** Whether it has waited for a child that has ended. */
  hasHadChildren: boolean;
  /** When it started, counted from the boot. */
  startTicks: number;
}

/** False where /proc is missing, or belongs to another PID namespace, which numbers processes differently. */
export function hasOwnProc(): boolean {
  return ifReadable(() => readlinkSync("/proc/self")) === String(process.pid);
}

export function listProcesses(): number[] {
  if (!hasOwnProc()) return [];
  const names = ifReadable(() => readdirSync("/proc")) ?? [];
  return names.filter((name) => /^\d/.test(name)).map(Number);
}

export function readStat(pid: number | "self"): ProcessStat | undefined {
  const text = readProcFile(`${pid}/stat`);
  if (!text) return undefined;
  // The program's name may hold spaces and brackets. proc(5) numbers the field after it 3.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const field = (number: number): number => Number(fields[number - 3]);
  return {
    name: text.slice(text.indexOf("(") + 1, text.lastIndexOf(")")),
    isZombie: fields[0] === "Z",
    isAsleep: fields[0] === "S",
    parent: field(4),
    group: field(5),
    session: field(6),
    foregroundGroup: field(8) === -1 ? undefined : field(8),
    cpuMs: MS_PER_TICK * (field(14) + field(15) + field(16) + field(17)),
    // The minor page faults of those children, of which every program has some.
    hasHadChildren: field(11) > 0,
    startTicks: field(22),
  };
}

/** `path` is relative to /proc. */
export function readProcFile(path: string): string | undefined {
  return ifReadable(() => readFileSync(`/proc/${path}`, "utf8"));
}

/** Such as `pid:[4026531836]`. */
export function readPidNamespace(): string | undefined {
  return ifReadable(() => readlinkSync("/proc/self/ns/pid"));
}

/**
 * The living processes that this one has started since `startTicks`, directly or not, the oldest first. It must lead a
 * session, in which those stay whose parents have ended.
 */
export function descendantsSince(startTicks: number): number[] {
  const recent = [...processTable()].filter(([, stat]) => stat.startTicks >= startTicks && !stat.isZombie);
  // A parent and its child often start within one tick, and /proc is listed as text, with 1000 before 999.
  recent.sort(([pidOfA, a], [pidOfB, b]) => a.startTicks - b.startTicks || pidOfA - pidOfB);
  const family = new Set<number>();
  for (const [pid, { session, parent }] of recent) {
    if (pid !== process.pid && (session === process.pid || family.has(parent))) family.add(pid);
  }
  return [...family];
}

/** The process may have ended, or have become another user's. */
export function signalIfPossible(target: number, signal: NodeJS.Signals): void {
  try {
    process.kill(target, signal);
  } catch (error) {
    if (codeOf(error) !== "ESRCH" && codeOf(error) !== "EPERM") throw error;
  }
}

let cachedTable: Map<number, ProcessStat> | undefined;

/** Every process, by its pid. Runners that are killed in one go share one reading of /proc. */
export function processTable(): Map<number, ProcessStat> {
  if (cachedTable) return cachedTable;
  cachedTable = new Map();
  queueMicrotask(() => {
    cachedTable = undefined;
  });
  for (const pid of listProcesses()) {
    const stat = readStat(pid);
    if (stat) cachedTable.set(pid, stat);
  }
  return cachedTable;
}

function ifReadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    // The process has just ended, or the site hides it.
    return undefined;
  }
}
