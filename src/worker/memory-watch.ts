// Samples what the runners use, and works out whom the kernel has killed for memory.
//
// The kernel counts its kills, but tells only root who the victims were. So a kill is put down to a task on evidence:
// - Its runner or its command died of SIGKILL, and the count has risen since the task began. That settles the kill.
// - No task has settled the kill, and this one has had programs. A shell's pipeline succeeds without one of them, so any
//   such task is a suspect, unless it has succeeded and another has lost a process that was plainly the victim. This
//   holds only in a cgroup of the job's own, where every victim is ours.
// A wrong suspicion costs one more run, and a missed one may cost a wrong result. A task fails for memory only after it has
// had a whole worker to itself.
import { cgroupHeldMemory, type HeldMemory, cgroupMemoryBytes, memoryKillCounter } from "../host/cgroup.js";
import { readMemory } from "../host/process-memory.js";
import { hasOwnProc } from "../host/processes.js";
import type { WorkerHello } from "../protocol/messages.js";
import type { MemoryKill } from "../protocol/worker-messages.js";
import { hostClock, type KillSign } from "../protocol/pipe/messages.js";
import type { Usage } from "../protocol/usage.js";
import { RunnerMeter } from "./runner-meter.js";
import { sampleProcesses, sumOf, usageOf, type ProcessSample, type ProcessUse } from "./usage.js";

/** A cgroup is taken for the job's own if its limit is at most this many times the worker's memory. */
const OWN_CGROUP_FACTOR = 1.5;
/** Where the kernel counts no kills, a SIGKILL is put down to memory if the job was last seen this full. */
const NEARLY_FULL = 0.8;
/** A smaller process may have ended by itself, while the victim grew and died between two samples. */
const PLAIN_VICTIM_SHARE = 0.1;
/** A job is given up once memory that belongs to no process has taken this share of it, and something was killed. */
const CLOGGED_SHARE = 0.25;
const REMEMBERED_KILLS = 256;

interface KernelKill {
  seenAt: number;
  /** How far below its limit the job's cgroup was just after. */
  freedBytes: number;
  /** Absent if no process was plainly the victim. */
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
  readonly #sharedAtStartBytes: number;
  readonly #onClogged: (bytes: number) => void;
  readonly #meters = new Set<RunnerMeter>();
  readonly #countKills = memoryKillCounter();
  #killCount = this.#countKills();
  #kills: KernelKill[] = [];

  /** `onClogged` is given the memory that no process holds, if a kill shows that to have grown large. */
  constructor(workerBytes: number, onClogged: (bytes: number) => void) {
    this.#onClogged = onClogged;
    const cgroupBytes = cgroupMemoryBytes();
    this.#isCgroupOurs = cgroupBytes <= OWN_CGROUP_FACTOR * workerBytes;
    this.#limitBytes = this.#isCgroupOurs ? cgroupBytes : workerBytes;
    this.#sharedAtStartBytes = this.#heldMemory()?.sharedBytes ?? 0;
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
  claimKill(meter: RunnerMeter, sign: KillSign): MemoryKill | undefined {
    if (this.#killCount === undefined) return this.#guessKill(meter, sign);
    if (this.#countKills() !== this.#killCount) this.sample();
    const unsettled = this.#kills.filter(({ seenAt, isSettled }) => !isSettled && seenAt >= meter.batchStartedAt);
    if (unsettled.length === 0) return undefined;
    if (sign === "killed") {
      const kill = unsettled.find(({ suspect }) => suspect === meter) ?? unsettled[0]!;
      kill.isSettled = true;
      // A sample may have seen the kill before the victim's memory was free.
      if (unsettled.length === 1) kill.freedBytes = Math.max(kill.freedBytes, this.#freedBytes(this.#heldMemory()));
      return this.#describeKill(meter);
    }
    const mayBeVictim = sign === "failed" || unsettled.some(({ suspect = meter }) => suspect === meter);
    return mayBeVictim && this.#isCgroupOurs && meter.hasHadPrograms ? this.#describeKill(meter) : undefined;
  }

  #guessKill(meter: RunnerMeter, sign: KillSign): MemoryKill | undefined {
    const wasNearlyFull = meter.peakBytes + this.#bytesBeside(meter) >= NEARLY_FULL * this.#limitBytes;
    return sign === "killed" && wasNearlyFull ? this.#describeKill(meter) : undefined;
  }

  #describeKill(meter: RunnerMeter): MemoryKill {
    const limitBytes = this.#limitBytes;
    // The job's cgroup was full at the kill, so the victim had what has been freed since.
    const freedBytes = this.#kills.findLast(({ seenAt }) => seenAt >= meter.batchStartedAt)?.freedBytes ?? 0;
    return { cause: "kernel", reachedBytes: Math.max(meter.peakBytes, freedBytes), limitBytes };
  }

  #bytesBeside(meter: RunnerMeter): number {
    return [...this.#meters].reduce((sum, other) => sum + (other === meter ? 0 : other.bytes), this.ownBytes);
  }

  #noteKills(sample: ProcessSample): void {
    const count = this.#countKills();
    const newKills = (count ?? 0) - (this.#killCount ?? 0);
    if (newKills <= 0) return;
    this.#killCount = count;
    const suspects = this.#plainVictims(sample);
    const seenAt = hostClock();
    const held = this.#heldMemory();
    const freedBytes = Math.floor(this.#freedBytes(held) / newKills);
    for (let at = 0; at < Math.min(newKills, REMEMBERED_KILLS); at++) {
      this.#kills.push({ seenAt, freedBytes, suspect: suspects[at], isSettled: false });
    }
    this.#kills = this.#kills.slice(-REMEMBERED_KILLS);
    if (held !== undefined) this.#checkForClog(held, sample);
  }

  #heldMemory(): HeldMemory | undefined {
    return this.#isCgroupOurs ? cgroupHeldMemory() : undefined;
  }

  #freedBytes(held: HeldMemory | undefined): number {
    return held === undefined ? 0 : Math.max(0, this.#limitBytes - held.bytes);
  }

  /** The runners of the processes that have gone since the last sample, and were larger than any that is left. */
  #plainVictims({ runners }: ProcessSample): RunnerMeter[] {
    const left = [...runners.values()].flat().filter(({ bytes }) => bytes > 0);
    const leastBytes = Math.max(PLAIN_VICTIM_SHARE * this.#limitBytes, ...left.map(({ bytes }) => bytes));
    const isGone = ({ pid }: ProcessUse): boolean => !left.some((use) => use.pid === pid);
    return [...this.#meters].filter(({ processes }) => processes.some((use) => use.bytes >= leastBytes && isGone(use)));
  }

  /** What the job held from its start does not count: the next job would hold that too. */
  #checkForClog(held: HeldMemory, { worker, runners }: ProcessSample): void {
    const ofProcesses = sumOf([worker ?? [], ...runners.values()].flat(), "bytes");
    const strayBytes = Math.min(held.sharedBytes - this.#sharedAtStartBytes, held.bytes - ofProcesses);
    if (strayBytes >= CLOGGED_SHARE * this.#limitBytes) this.#onClogged(strayBytes);
  }
}
