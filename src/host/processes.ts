// This host's processes, from /proc. Where there is none, the list is empty.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { codeOf } from "../common/errors.js";

/** Linux reports CPU time in hundredths of a second, whatever its own clock. */
const MS_PER_TICK = 10;

export interface Stat {
  parent: number;
  group: number;
  session: number;
  /** Includes the children that have ended. */
  cpuMs: number;
}

export function listProcesses(): string[] {
  // The /proc of another PID namespace numbers processes differently.
  if (ifReadable(() => readlinkSync("/proc/self")) !== String(process.pid)) return [];
  return (ifReadable(() => readdirSync("/proc")) ?? []).filter((name) => /^\d/.test(name));
}

export function readStat(pid: string): Stat | undefined {
  const text = readEntry(pid, "stat");
  if (!text) return undefined;
  // The program's name may hold spaces and brackets. proc(5) numbers the field after it 3.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const field = (number: number): number => Number(fields[number - 3]);
  const cpuMs = MS_PER_TICK * (field(14) + field(15) + field(16) + field(17));
  return { parent: field(4), group: field(5), session: field(6), cpuMs };
}

export function readEntry(pid: string, name: string): string | undefined {
  return ifReadable(() => readFileSync(`/proc/${pid}/${name}`, "utf8"));
}

/**
 * Kills all that a runner's tasks have started, and then the runner. Its process group would not be enough:
 * `timeout`, `mpirun` and shells with job control make groups of their own, and a `detached` child a session.
 */
export function killRunner(pid: number): void {
  const table = snapshot();
  const sessions = new Set([pid]);
  const groups = new Set<number>();
  for (const owned of sessions) {
    for (const { parent, group, session } of table.values()) {
      if (session === owned && group !== pid) groups.add(group);
      if (table.get(parent)?.session === owned) sessions.add(session);
    }
  }
  for (const group of [...groups, pid]) {
    try {
      if (group > 1) process.kill(-group, "SIGKILL");
    } catch (error) {
      if (codeOf(error) !== "ESRCH" && codeOf(error) !== "EPERM") throw error;
    }
  }
}

let latest: Map<number, Stat> | undefined;

/** Runners that are killed together share one. */
function snapshot(): Map<number, Stat> {
  if (latest === undefined) {
    latest = new Map();
    queueMicrotask(() => (latest = undefined));
    for (const pid of listProcesses()) {
      const stat = readStat(pid);
      if (stat) latest.set(Number(pid), stat);
    }
  }
  return latest;
}

function ifReadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    // The process has just ended, or the site hides it.
    return undefined;
  }
}
