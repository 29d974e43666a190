// Samples what the runners use, and works out whom the kernel has killed for memory.
//
// The kernel counts its kills, but tells only root who the victims were. So a kill is put down to a task on evidence:
// - Its runner or its command died of SIGKILL, and the count has risen since the task began. That settles the kill.
// - No task has settled the kill, and this one has failed, or lost the largest process that went missing at that time.
//   This holds only in a cgroup of the job's own, where every victim is ours.
// A wrong suspicion costs one more run. A task fails for memory only after it has had a whole worker to itself.
import { cgroupMemoryBytes, memoryKillCounter } from "../host/cgroup.js";
import { readMemory } from "../host/process-memory.js";
import { hasOwnProc } from "../host/processes.js";
import type { WorkerHello } from "../protocol/messages.js";
import type { MemoryKill } from "../protocol/worker-messages.js";
import { hostClock, type KillSign } from "../protocol/pipe/messages.js";
import type { Usage } from "../protocol/usage.js";
import { RunnerMeter } from "./runner-meter.js";
import { sampleProcesses, usageOf, type ProcessSample } from "./usage.js";

/** A cgroup is taken for the job's own if its limit is at most this many times the worker's memory. */
const OWN_CGROUP_FACTOR = 1.5;
/** Where the kernel counts no kills, a SIGKILL is put down to memory if the job was last seen this full. */
const NEARLY_FULL = 0.8;
const REMEMBERED_KILLS = 256;

interface KernelKill {
  seenAt: number;
  suspect: RunnerMeter | undefined;
  isSettled: boolean;
}

/** For a worker's hello. Absent on a system without /proc. */
export function measureJobMemory(workerBytes: number): WorkerHello["memory"] {
  if (!hasOwnProc()) return undefined;
  return { limitBytes: Math.min(workerBytes, cgroupMemoryBytes()), ownBytes: readMemory(process.pid).bytes };
}

export class MemoryWatch {
  /** What the worker itself used at the last sample. */
  ownBytes = 0;
  readonly #limitBytes: number;
  readonly #isCgroupOurs: boolean;
  readonly #meters = new Set<RunnerMeter>();
  readonly #countKills = memoryKillCounter();
  #killCount = this.#countKills();
  #kills: KernelKill[] = [];

  constructor(workerBytes: number) {
    const cgroupBytes = cgroupMemoryBytes();
    this.#isCgroupOurs = cgroupBytes <= OWN_CGROUP_FACTOR * workerBytes;
    this.#limitBytes = this.#isCgroupOurs ? cgroupBytes : workerBytes;
  }

  watch(pid: number): RunnerMeter {
    const meter = new RunnerMeter(pid);
    this.#meters.add(meter);
    return meter;
  }

  forget(meter: RunnerMeter): void {
    this.#meters.delete(meter);
  }

  /** Brings every meter up to date. */
  sample(): Usage {
    const meters = [...this.#meters];
    const sample = sampleProcesses(meters.map(({ pid }) => pid));
    this.#noteKills(sample);
    this.ownBytes = sample.worker?.bytes ?? 0;
    for (const meter of meters) meter.onSampled(sample.runners.get(meter.pid)!);
    return usageOf(sample, new Map(meters.map((meter) => [meter.pid, meter.highestRssBytes])));
  }

  /** The kill that ended the runner's task, or one of its programs, if there was one. `sign` is how the task ended. */
  findKill(meter: RunnerMeter, sign: KillSign): MemoryKill | undefined {
    if (this.#killCount === undefined) return this.#guessKill(meter, sign);
    if (this.#countKills() !== this.#killCount) this.sample();
    const kills = this.#kills.filter(({ seenAt }) => seenAt >= meter.batchStartedAt);
    const unsettled = kills.filter(({ isSettled }) => !isSettled);
    if (sign === "killed") {
      const kill = unsettled.find(({ suspect }) => suspect === meter) ?? unsettled[0];
      if (kill === undefined) return undefined;
      kill.isSettled = true;
    } else {
      const mayBeVictim = sign === "failed" && meter.hasHadPrograms;
      const isSuspected = unsettled.some(({ suspect }) => mayBeVictim || suspect === meter);
      if (!isSuspected || !this.#isCgroupOurs) return undefined;
    }
    return this.#describeKill(meter);
  }

  #guessKill(meter: RunnerMeter, sign: KillSign): MemoryKill | undefined {
    const wasNearlyFull = meter.peakBytes + this.#bytesBeside(meter) >= NEARLY_FULL * this.#limitBytes;
    return sign === "killed" && wasNearlyFull ? this.#describeKill(meter) : undefined;
  }

  #describeKill(meter: RunnerMeter): MemoryKill {
    const limitBytes = this.#limitBytes;
    // The job's cgroup was full at that moment, so the victim had what the others had not.
    const restBytes = this.#isCgroupOurs ? limitBytes - this.#bytesBeside(meter) : 0;
    return { cause: "kernel", reachedBytes: Math.max(meter.peakBytes, restBytes), limitBytes };
  }

  #bytesBeside(meter: RunnerMeter): number {
    return [...this.#meters].reduce((sum, other) => sum + (other === meter ? 0 : other.bytes), this.ownBytes);
  }

  /** The kernel chooses by size, so the largest processes that the new sample lacks are the likely victims. */
  #noteKills(sample: ProcessSample): void {
    const count = this.#countKills();
    const newKills = (count ?? 0) - (this.#killCount ?? 0);
    if (newKills <= 0) return;
    this.#killCount = count;
    const missing = [...this.#meters].flatMap((meter) => {
      const alive = sample.runners.get(meter.pid)!.filter(({ bytes }) => bytes > 0);
      const gone = meter.processes.filter(({ pid }) => !alive.some((use) => use.pid === pid));
      return gone.map(({ bytes }) => ({ meter, bytes }));
    });
    missing.sort((a, b) => b.bytes - a.bytes);
    const seenAt = hostClock();
    for (let at = 0; at < Math.min(newKills, REMEMBERED_KILLS); at++) {
      this.#kills.push({ seenAt, suspect: missing[at]?.meter, isSettled: false });
    }
    this.#kills = this.#kills.slice(-REMEMBERED_KILLS);
  }
}
