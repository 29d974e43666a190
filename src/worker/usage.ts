// Read from /proc: systeminformation would add 17 MiB to every worker, and does not know a process's peak.
import { KiB } from "../common/units.js";
import { listProcesses, readProcFile, readStat } from "../host/processes.js";
import type { Usage } from "../protocol/usage.js";

/** The processes that the last sample found not to be ours. A node can have thousands, so they are not read again. */
let unrelatedPids = new Set<number>();

/**
 * What the worker, its runners and all that their tasks have started use. Each runner leads a session, which holds
 * those. All zeros on a system without /proc.
 */
export function sampleUsage(runnerPids: number[]): Usage {
  const usage: Usage = { cpuMs: 0, rssBytes: 0, peakBytes: 0, runnerPeakBytes: 0 };
  const peakOfRunner = new Map(runnerPids.map((pid) => [pid, 0]));
  const knownUnrelated = unrelatedPids;
  unrelatedPids = new Set();
  for (const pid of listProcesses()) {
    const isKnownUnrelated = knownUnrelated.has(pid) && !peakOfRunner.has(pid);
    const stat = isKnownUnrelated ? undefined : readStat(pid);
    const isOurs = stat !== undefined && (peakOfRunner.has(stat.session) || pid === process.pid);
    if (!isOurs) {
      unrelatedPids.add(pid);
      continue;
    }
    const { rssBytes, peakBytes } = readMemory(pid);
    usage.cpuMs += stat.cpuMs;
    usage.rssBytes += rssBytes;
    usage.peakBytes += peakBytes;
    const runnerPeak = peakOfRunner.get(stat.session);
    if (runnerPeak !== undefined) peakOfRunner.set(stat.session, runnerPeak + peakBytes);
  }
  usage.runnerPeakBytes = Math.max(0, ...peakOfRunner.values());
  return usage;
}

function readMemory(pid: number): { rssBytes: number; peakBytes: number } {
  const status = readProcFile(`${pid}/status`) ?? "";
  const bytesIn = (line: RegExp): number => KiB * Number(line.exec(status)?.[1] ?? 0);
  return { rssBytes: bytesIn(/^VmRSS:\s*(\d+)/m), peakBytes: bytesIn(/^VmHWM:\s*(\d+)/m) };
}
