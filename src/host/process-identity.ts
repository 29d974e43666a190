import { readFileSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { codeOf } from "../common/errors.js";

/** Whether a process of ours is surely gone. Of one on another host we know nothing. */
export function hasEnded({ host, pid, startedAt }: { host: string; pid: number; startedAt: number }): boolean {
  if (host !== hostname()) return false;
  if (startedAt < Date.now() - (uptime() + 60) * 1000) return true; // before the last boot
  try {
    process.kill(pid, 0);
    // In a container, nobody may be there to reap it.
    return process.platform === "linux" && /\) Z [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, "latin1"));
  } catch (error) {
    if (["ESRCH", "EPERM", "ENOENT"].includes(codeOf(error) ?? "")) return true; // with EPERM, the pid is another user's
    throw error;
  }
}
