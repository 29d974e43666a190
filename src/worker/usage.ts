// Read from /proc: systeminformation would add 17 MiB to every worker, and does not know a process's peak.
import { KiB } from "../common/units.js";
import type { Usage } from "../protocol/usage.js";
import { listProcesses, readEntry, readStat } from "../host/processes.js";

/** Other people's processes, which need not be read again. A node can have thousands. */
let strangers = new Set<string>();

/** All zeros on a system without /proc. Each runner leads a session, which holds all that its tasks start. */
export function sampleUsage(runnerPids: number[]): Usage {
  const usage: Usage = { cpuMs: 0, rssBytes: 0, peakBytes: 0, runnerPeakBytes: 0 };
  const runnerPeaks = new Map(runnerPids.map((pid) => [pid, 0]));
  const known = strangers;
  strangers = new Set();
  for (const pid of listProcesses()) {
    const stat = known.has(pid) && !runnerPeaks.has(Number(pid)) ? undefined : readStat(pid);
    if (stat === undefined || !(runnerPeaks.has(stat.session) || Number(pid) === process.pid)) {
      strangers.add(pid);
      continue;
    }
    const status = readEntry(pid, "status") ?? "";
    const peakBytes = KiB * Number(/^VmHWM:\s*(\d+)/m.exec(status)?.[1] ?? 0);
    usage.cpuMs += stat.cpuMs;
    usage.rssBytes += KiB * Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1] ?? 0);
    usage.peakBytes += peakBytes;
    if (runnerPeaks.has(stat.session)) runnerPeaks.set(stat.session, runnerPeaks.get(stat.session)! + peakBytes);
  }
  usage.runnerPeakBytes = Math.max(0, ...runnerPeaks.values());
  return usage;
}
