// What a process has in memory, and how readily the kernel kills it for that. From /proc: systeminformation would add
// 17 MiB to every worker, and does not know a process's peak.
import { writeFileSync } from "node:fs";
import { KiB } from "../common/units.js";
import { readProcFile } from "./processes.js";

export interface ProcessMemory {
  /** All that is resident, now and at most. */
  rssBytes: number;
  peakRssBytes: number;
  /** The same without mapped files, which the kernel drops before it kills anything. */
  bytes: number;
  peakBytes: number;
}

/** All zeros for a process that has ended. */
export function readMemory(pid: number): ProcessMemory {
  const status = readProcFile(`${pid}/status`) ?? "";
  const bytesIn = (line: RegExp): number => KiB * Number(line.exec(status)?.[1] ?? 0);
  const rssBytes = bytesIn(/^VmRSS:\s*(\d+)/m);
  const peakRssBytes = Math.max(rssBytes, bytesIn(/^VmHWM:\s*(\d+)/m));
  const fileBytes = Math.min(rssBytes, bytesIn(/^RssFile:\s*(\d+)/m));
  return { rssBytes, peakRssBytes, bytes: rssBytes - fileBytes, peakBytes: peakRssBytes - fileBytes };
}

/** Makes the process's peak count from now on. Gives false where that cannot be done. */
export function resetPeak(pid: number): boolean {
  return writeProcFile(`${pid}/clear_refs`, "5");
}

let ownKillScore: number | undefined;

/**
 * Makes the kernel judge the process, and those that it starts from now on, as if it used so many thousandths of the
 * memory limit more than it does, compared with this process. Any user may do that to their own processes.
 */
export function raiseKillScore(pid: number, thousandths: number): void {
  ownKillScore ??= Number(readProcFile(`${process.pid}/oom_score_adj`) ?? 0);
  // A worker that the site has made immune must not pass that on.
  const score = Math.min(1000, Math.max(0, ownKillScore) + thousandths);
  writeProcFile(`${pid}/oom_score_adj`, String(score));
}

function writeProcFile(path: string, text: string): boolean {
  try {
    writeFileSync(`/proc/${path}`, text, { flag: "r+" });
    return true;
  } catch {
    // The process has just ended, or this system has no such file.
    return false;
  }
}
