// Names a process so that another can tell later whether it still runs. A pid alone proves nothing: pids are reused,
// hosts reboot, and containers that share a host's name each number their own processes.
import { execFileSync } from "node:child_process";
import { hostname, uptime } from "node:os";
import { codeOf } from "../common/errors.js";
import { hasOwnProc, readPidNamespace, readProcFile, readStat } from "./processes.js";

/** The time of the last boot, worked out from the uptime, is off by whatever the clock was adjusted by since. */
const BOOT_TIME_MARGIN_MS = 60_000;

/** It is stored as it is, so the fields keep their names and their spelling. */
export interface ProcessIdentity {
  host: string;
  /** The host's boot id and the PID namespace, as far as they can be read. A pid means nothing outside them. */
  boot: string;
  pid: number;
  /** When the process started, in the system's own words. It tells a reused pid apart. Empty if it is not known. */
  started: string;
}

export function thisProcess(): ProcessIdentity {
  return identifyProcess(process.pid);
}

/** For a process that is known to run now, such as a child. */
export function identifyProcess(pid: number): ProcessIdentity {
  return { host: hostname(), boot: thisBoot(), pid, started: inspect(pid)?.started ?? "" };
}

/** `undefined` if that cannot be seen from here. The process's heartbeat can tell then, if it has one. */
export function isRunning({ host, boot, pid, started }: ProcessIdentity): boolean | undefined {
  if (host !== hostname() || boot !== thisBoot()) return undefined;
  const found = inspect(pid);
  if (found?.isZombie) return false;
  if (found && started !== "") return found.started === started;
  // With no start times to compare, whatever has the pid may be a later process.
  return isPidInUse(pid) ? undefined : false;
}

/** For a record that has only a host and a pid. Such a process is taken to be in this PID namespace. */
export function hasEndedByPid(host: string, pid: number, aliveAt: number): boolean {
  if (host !== hostname()) return false;
  const bootedAt = Date.now() - uptime() * 1000;
  return aliveAt < bootedAt - BOOT_TIME_MARGIN_MS || isRunning({ host, boot: thisBoot(), pid, started: "" }) === false;
}

function thisBoot(): string {
  if (process.platform !== "linux") return "";
  const bootId = readProcFile("sys/kernel/random/boot_id")?.trim();
  return `${bootId ?? ""} ${readPidNamespace() ?? ""}`;
}

/** `undefined` if there is no such process, or if the system hides it. */
function inspect(pid: number): { started: string; isZombie: boolean } | undefined {
  if (process.platform === "linux") {
    const stat = hasOwnProc() ? readStat(pid) : undefined;
    return stat && { started: String(stat.startTicks), isZombie: stat.isZombie };
  }
  try {
    const env = { PATH: "/bin:/usr/bin", TZ: "UTC" };
    const started = execFileSync("ps", ["-o", "lstart=", "-p", String(pid)], { encoding: "utf8", env }).trim();
    return { started, isZombie: false };
  } catch {
    // ps fails when there is no such process.
    return undefined;
  }
}

function isPidInUse(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) === "ESRCH") return false;
    if (codeOf(error) === "EPERM") return true; // by another user
    throw error;
  }
}
