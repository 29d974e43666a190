// Whether the process that holds a file is alive. Login nodes rotate and reboot, so a pid alone proves nothing.
import { execFileSync } from "node:child_process";
import { closeSync, fstatSync, openSync, readFileSync, readlinkSync } from "node:fs";
import { utimes } from "node:fs/promises";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../common/errors.js";

const BEAT_MS = 2000;
/** A holder on another host is dead once its file has been still for this long. */
const LEASE_MS = 10_000;
/** No two hosts of a cluster disagree about the time by more than this. */
const CLOCK_SKEW_MS = 5 * 60_000;

export interface ProcessIdentity {
  host: string;
  /** One boot of one host, or one container on it. Its pids mean nothing anywhere else. */
  boot: string;
  pid: number;
  /** When the process started, in the system's own words. It tells a reused pid apart. */
  started: string;
}

export function thisProcess(): ProcessIdentity {
  return { host: hostname(), boot: thisBoot(), pid: process.pid, started: startOf(process.pid) ?? "" };
}

/** Nothing, if that cannot be seen from here. */
export function isRunning({ host, boot, pid, started }: ProcessIdentity): boolean | undefined {
  return host === hostname() && boot === thisBoot() ? startOf(pid) === started : undefined;
}

/** Shows other hosts that this process is alive, by touching its file. Gives the function that stops it. */
export function startHeartbeat(path: string): () => void {
  // A missed beat is made up for by the next, and whoever needs the file reports its loss.
  const timer = setInterval(() => void utimes(path, new Date(), new Date()).catch(() => undefined), BEAT_MS).unref();
  return () => clearInterval(timer);
}

/** Whether the holder of a file is alive. For one on another host, that takes up to ten seconds to see. */
export async function isAlive(holder: ProcessIdentity, path: string): Promise<boolean> {
  return isRunning(holder) ?? (await isBeating(path));
}

async function isBeating(path: string): Promise<boolean> {
  const before = touchedAt(path);
  if (before === undefined || Date.now() - before > CLOCK_SKEW_MS) return false;
  for (const since = performance.now(); performance.now() - since < LEASE_MS;) {
    await sleep(100);
    const after = touchedAt(path);
    if (after !== before) return after !== undefined;
  }
  return false;
}

/** NFS answers `stat` from its cache, but asks the server when a file is opened. */
function touchedAt(path: string): number | undefined {
  let file: number;
  try {
    file = openSync(path, "r");
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
  const { mtimeMs } = fstatSync(file);
  closeSync(file);
  return mtimeMs;
}

function thisBoot(): string {
  if (process.platform !== "linux") return "";
  return `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
}

/** Nothing if there is no such process. */
function startOf(pid: number): string | undefined {
  try {
    if (process.platform !== "linux") {
      const env = { PATH: "/bin:/usr/bin", TZ: "UTC" };
      return execFileSync("ps", ["-o", "lstart=", "-p", String(pid)], { encoding: "utf8", env }).trim();
    }
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const [state, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return state === "Z" ? undefined : fields[18];
  } catch {
    return undefined;
  }
}
