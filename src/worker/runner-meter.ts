import { MiB } from "../common/units.js";
import { raiseKillScore, readMemory, resetPeak } from "../host/process-memory.js";
import { readStat } from "../host/processes.js";
import { hostClock } from "../protocol/pipe/messages.js";
import type { RunnerMemory } from "./core/events.js";
import { KILL_SCORES } from "./core/yielding.js";
import { sumOf, type ProcessUse } from "./usage.js";

/** Measuring takes a tenth of a quick task's round trip. So after a batch below `longBatchMs` it is done only now and then. */
const MEASURING = { longBatchMs: 20, everyMs: 200 };
/** More than a watchdog takes. */
const SMALLEST_PROGRAM_BYTES = 4 * MiB;

/** The memory of one runner and of the programs that its tasks start. */
export class RunnerMeter implements RunnerMemory {
  readonly pid: number;
  bytes = 0;
  /** Since its batch began. Programs are seen only by samples, and the runner's own peak is the kernel's record. */
  peakBytes = 0;
  /** Over its whole life, mapped files included. */
  highestRssBytes = 0;
  batchStartedAt = hostClock();
  /** Its processes in the last sample. */
  processes: readonly ProcessUse[] = [];
  #programBytes = 0;
  #measuredAt = -Infinity;
  #mustResetPeak = false;
  /** False where the kernel's record cannot be reset, and so may be an earlier task's. */
  #isPeakTrue = true;
  #killScore = 0;
  #launcherPid: number | undefined;

  constructor(pid: number) {
    this.pid = pid;
    this.setKillScore(KILL_SCORES.young);
  }

  /** Going by the last sample, in which the runner and its watchdog are two. Its launcher does not count. */
  get hasPrograms(): boolean {
    return this.processes.filter(({ pid }) => pid !== this.#launcherPid).length > 2;
  }

  /** Whether it has a program, or it or its launcher has ever waited for one. */
  get hasHadPrograms(): boolean {
    return this.hasPrograms || this.#launcherPid !== undefined || readStat(this.pid)?.hasHadChildren === true;
  }

  onLauncherStarted(pid: number): void {
    this.#launcherPid = pid;
    // The score may have changed since the launcher inherited it.
    this.#passOnKillScore(pid);
  }

  onBatchSent(sentAt: number): void {
    this.batchStartedAt = sentAt;
    this.setKillScore(KILL_SCORES.young);
    if (!this.#mustResetPeak) return;
    this.#mustResetPeak = false;
    this.#isPeakTrue = resetPeak(this.pid);
    this.peakBytes = this.bytes;
  }

  onBatchDone(): void {
    const now = hostClock();
    const wasLong = now - this.batchStartedAt >= MEASURING.longBatchMs;
    if (!wasLong && now - this.#measuredAt < MEASURING.everyMs) return;
    this.#measuredAt = now;
    this.#mustResetPeak = true;
    const own = readMemory(this.pid);
    // Most programs have ended with their task, and a server that `perRunner` has started has not.
    const programs = this.processes.filter(({ pid }) => pid !== this.pid);
    this.#programBytes = programs.reduce((sum, { pid }) => sum + readMemory(pid).bytes, 0);
    this.bytes = own.bytes + this.#programBytes;
    this.peakBytes = Math.max(this.peakBytes, this.bytes, this.#isPeakTrue ? own.peakBytes : 0);
    this.highestRssBytes = Math.max(this.highestRssBytes, own.peakRssBytes);
  }

  onSampled(processes: readonly ProcessUse[]): void {
    this.processes = processes;
    this.bytes = sumOf(processes, "bytes");
    this.highestRssBytes = Math.max(this.highestRssBytes, sumOf(processes, "peakRssBytes"));
    // A program that was there before the batch has a peak from an earlier one.
    const isPeakOfBatch = this.#isPeakTrue && this.#programBytes < SMALLEST_PROGRAM_BYTES;
    this.peakBytes = Math.max(this.peakBytes, isPeakOfBatch ? sumOf(processes, "peakBytes") : this.bytes);
  }

  /** For the runner, its launcher and the programs of the last sample. Later ones inherit it. */
  setKillScore(score: number): void {
    if (score === this.#killScore) return;
    this.#killScore = score;
    raiseKillScore(this.pid, score);
    if (this.#launcherPid !== undefined) this.#passOnKillScore(this.#launcherPid);
    for (const { pid } of this.processes) {
      if (pid !== this.pid) this.#passOnKillScore(pid);
    }
  }

  #passOnKillScore(pid: number): void {
    // The process may have ended, and its pid may be another's.
    if (readStat(pid)?.session === this.pid) raiseKillScore(pid, this.#killScore);
  }
}
