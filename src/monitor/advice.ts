// What to request next time, from what a pool's workers were seen to use.
import { countOf, formatCount, formatShare } from "../common/figures.js";
import { formatDuration, formatSize } from "../common/units.js";
import { describeMemoryOption, roundMemoryRequest } from "../protocol/views.js";
import type { PoolRecord } from "./fold/records.js";
import type { Advice } from "./snapshot.js";

/** The advice leaves a margin over what was measured, because the next run will not be quite like this one. */
const MEMORY_MARGIN = 1.25;
/** What a killed or stopped task would have needed was never measured, so the request is multiplied by this. */
const GROWTH_AFTER_SHORTAGE = 2;
const WALLTIME_MARGIN = 1.5;
const WALLTIME_STEP_MS = 5 * 60_000;
/** No change is advised for a request of which at least this share was used. */
const WELL_USED = 0.7;
/** Runners that get through tasks faster than this mostly wait for the next batch. */
const TINY_TASK_MS = 0.1;
/** With less busy time than this, the CPU time is mostly that of starting the runners, and says little of the tasks. */
const MIN_BUSY_MS = 10_000;

type Finding = Pick<Advice, "request" | "finding"> | undefined;

export function adviceFor(pool: PoolRecord, hadTooLongTasks: boolean): Advice[] {
  const lackedMemory = pool.memoryKills > 0 || pool.unthrottledBytes > 0;
  const findings = {
    memory: lackedMemory ? adviseOnLackOfMemory(pool) : adviseOnMemory(pool),
    jobs: adviseOnJobs(pool, lackedMemory),
    cores: adviseOnCores(pool, lackedMemory),
    walltime: pool.cutOffs > 0 || hadTooLongTasks ? adviseOnLackOfTime(pool, hadTooLongTasks) : adviseOnWalltime(pool),
  };
  return Object.entries(findings).flatMap(([subject, found]) =>
    found ? [{ pool: pool.name, subject: subject as Advice["subject"], ...found }] : [],
  );
}

function adviseOnMemory(pool: PoolRecord): Finding {
  const { peakBytes, runnerPeakBytes, usedCoreMs, busyMs, resources } = pool;
  if (pool.hasMetHeapLimit) return { finding: "A task ran out of memory at the limit that --max-old-space-size sets." };
  if (runnerPeakBytes === 0) return { finding: "No runner's memory has been measured." };
  const { memoryBytes, cores } = resources;
  // A runner's heap is limited to its share of the memory, so every share must hold the largest runner.
  const coresPerTask = Math.round(usedCoreMs / busyMs) || 1;
  const shares = Math.floor(cores / coresPerTask);
  const neededByShares = Math.min(shares * runnerPeakBytes, memoryBytes);
  const needed = MEMORY_MARGIN * Math.max(peakBytes, neededByShares);
  const wanted = roundMemoryRequest(needed);
  const finding =
    `Peak memory was ${formatSize(peakBytes)} of a worker's ${formatSize(memoryBytes)}, ` +
    `and ${formatSize(runnerPeakBytes)} for one runner.`;
  if (peakBytes * MEMORY_MARGIN <= memoryBytes && wanted >= WELL_USED * memoryBytes) return { finding };
  return { request: describeMemoryOption(wanted), finding };
}

/** The peak says little here: a killed task never reached its own, and fewer tasks ran at a time than could have. */
function adviseOnLackOfMemory({ memoryKills, unthrottledBytes, resources: { memoryBytes } }: PoolRecord): Finding {
  const sentences: string[] = [];
  if (memoryKills > 0) {
    sentences.push(`Workers with ${formatSize(memoryBytes)} had ${countOf(memoryKills, "kill")} for want of memory.`);
  }
  if (unthrottledBytes > 0)
    sentences.push("Fewer tasks ran at a time than there were cores for, so that they would fit.");
  const wantedBytes = unthrottledBytes > memoryBytes ? unthrottledBytes : GROWTH_AFTER_SHORTAGE * memoryBytes;
  return { request: describeMemoryOption(wantedBytes), finding: sentences.join(" ") };
}

function adviseOnJobs(
  { usedCoreMs, allocatedCoreMs, busyMs, tasks, mostWorkers }: PoolRecord,
  lackedMemory: boolean,
): Finding {
  const share = Math.min(1, usedCoreMs / allocatedCoreMs || 0);
  const sentences = [`The busy share was ${formatShare(share)} of the allocated core time.`];
  if (share >= WELL_USED) return { finding: sentences.join(" ") };
  if (lackedMemory) return { finding: `${sentences.join(" ")} Cores may have been idle for want of memory.` };
  const enough = Math.ceil((mostWorkers * share) / WELL_USED);
  if (enough < mostWorkers) {
    sentences.push(`There was work for ${formatCount(enough)} of ${countOf(mostWorkers, "worker")}.`);
  }
  if (busyMs / tasks < TINY_TASK_MS) sentences.push("Tasks this short gain little from more runners.");
  sentences.push("Adapting gives idle jobs back, and sooner with a short idleTimeout.");
  return { request: "cluster.adapt()", finding: sentences.join(" ") };
}

function adviseOnCores(
  { resources: { cores, processes }, slotsUsed, usedCoreMs, busyMs, cpuMs }: PoolRecord,
  lackedMemory: boolean,
): Finding {
  // Neither fewer cores nor more runners are the cure for tasks that do not fit the memory.
  if (busyMs === 0 || lackedMemory) return undefined;
  const coresPerTask = Math.round(usedCoreMs / busyMs);
  if (slotsUsed < processes && slotsUsed * coresPerTask < WELL_USED * cores) {
    const finding = `No worker ran more than ${slotsUsed} at once, of the ${processes} tasks that it could.`;
    return { request: `cores: ${slotsUsed * coresPerTask}, processes: ${slotsUsed}`, finding };
  }
  const cpuPerTask = cpuMs / busyMs;
  if (cpuMs === 0 || busyMs < MIN_BUSY_MS || cpuPerTask > coresPerTask / 2) return undefined;
  const finding = `A running task used ${formatShare(cpuPerTask / coresPerTask)} of the CPU time that it held.`;
  if (coresPerTask === 1 || processes === cores) {
    return { finding: `${finding} It may be waiting for files, the network or a GPU.` };
  }
  return { request: `processes: ${Math.floor(cores / Math.ceil(cpuPerTask))}`, finding };
}

function adviseOnWalltime({ walltimeMs, longestStayMs, workers }: PoolRecord): Finding {
  const wanted = roundWalltime(longestStayMs * WALLTIME_MARGIN);
  if (walltimeMs === Infinity || wanted > walltimeMs / 2) return undefined;
  const stay = `${workers > 0 ? "So far, no" : "No"} job was needed for more than ${formatDuration(longestStayMs)}.`;
  return { request: describeWalltimeOption(wanted), finding: `${stay} Shorter jobs tend to start sooner.` };
}

function adviseOnLackOfTime({ walltimeMs, longestStayMs, cutOffs }: PoolRecord, hadTooLongTasks: boolean): Finding {
  const sentences: string[] = [];
  if (cutOffs > 0) sentences.push(`The walltime stopped ${countOf(cutOffs, "run")} of a task.`);
  if (hadTooLongTasks) sentences.push("Tasks failed because they need more time than a job has.");
  const tooShortMs = walltimeMs < Infinity ? walltimeMs : longestStayMs;
  const wanted = roundWalltime(GROWTH_AFTER_SHORTAGE * tooShortMs);
  return { request: describeWalltimeOption(wanted), finding: sentences.join(" ") };
}

function roundWalltime(ms: number): number {
  return Math.ceil(ms / WALLTIME_STEP_MS) * WALLTIME_STEP_MS;
}

function describeWalltimeOption(ms: number): string {
  return `walltime: "${ms / 60_000}m"`;
}
