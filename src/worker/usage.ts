// Finds the processes of each runner, and what they use.
import { readMemory, type ProcessMemory } from "../host/process-memory.js";
import { listProcesses, readStat } from "../host/processes.js";
import type { Usage } from "../protocol/usage.js";

export interface ProcessUse extends ProcessMemory {
  pid: number;
  cpuMs: number;
}

export interface ProcessSample {
  /** Absent on a system without /proc. */
  worker: ProcessUse | undefined;
  /** By the runner's pid: the runner, and all that its tasks have started. */
  runners: Map<number, ProcessUse[]>;
}

/** The processes that the last sample found not to be ours. A node can have thousands, so they are not read again. */
let unrelatedPids = new Set<number>();

/** Each runner leads a session, which holds what its tasks start. A child that starts another session adds that. */
export function sampleProcesses(runnerPids: number[]): ProcessSample {
  const sample: ProcessSample = { worker: undefined, runners: new Map(runnerPids.map((pid) => [pid, []])) };
  const bySession = new Map(sample.runners);
  const byPid = new Map<number, ProcessUse[]>();
  const knownUnrelated = unrelatedPids;
  unrelatedPids = new Set();
  for (const pid of listProcesses()) {
    const stat = knownUnrelated.has(pid) && !bySession.has(pid) ? undefined : readStat(pid);
    const family = stat && (bySession.get(stat.session) ?? byPid.get(stat.parent));
    if (stat === undefined || (family === undefined && pid !== process.pid)) {
      unrelatedPids.add(pid);
      continue;
    }
    const use = { pid, cpuMs: stat.cpuMs, ...readMemory(pid) };
    if (family === undefined) {
      sample.worker = use;
    } else {
      family.push(use);
      byPid.set(pid, family);
      bySession.set(stat.session, family);
    }
  }
  return sample;
}

export function sumOf(processes: readonly ProcessUse[], figure: Exclude<keyof ProcessUse, "pid">): number {
  return processes.reduce((sum, use) => sum + use[figure], 0);
}

/** `earlierPeaks` has, by a runner's pid, the most that it had resident before its peak was last reset. */
export function usageOf({ worker, runners }: ProcessSample, earlierPeaks = new Map<number, number>()): Usage {
  const all = [worker ?? [], ...runners.values()].flat();
  const peaks = [...runners].map(([pid, family]) =>
    Math.max(sumOf(family, "peakRssBytes"), earlierPeaks.get(pid) ?? 0),
  );
  return {
    cpuMs: sumOf(all, "cpuMs"),
    rssBytes: sumOf(all, "rssBytes"),
    peakBytes: peaks.reduce((sum, peak) => sum + peak, worker?.peakRssBytes ?? 0),
    runnerPeakBytes: Math.max(0, ...peaks),
  };
}
