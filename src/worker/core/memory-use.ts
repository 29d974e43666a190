// Watches memory while tasks run long: frees that of idle runners and of young tasks in time, and tells the scheduler
// what the tasks use.
import type { MemoryUse } from "../../protocol/worker-messages.js";
import type { InstructShell, WorkerEvent } from "./events.js";
import type { RunnerPool } from "./runner-pool.js";
import type { WorkerSlot } from "./slot.js";
import { CROWDED_SHARE, MEMORY_NEWS, SAMPLING } from "./tuning.js";
import { chooseSettled, chooseToYield } from "./yielding.js";

type Sample = Extract<WorkerEvent, { type: "memorySampled" }>;
type BatchUse = MemoryUse["batches"][number];

interface LongTask {
  slot: WorkerSlot;
  runner: number;
  startedAt: number;
  mayYield: boolean;
  keepsToStated: boolean;
}

export class MemoryUseWatcher {
  readonly #limitBytes: number;
  readonly #runners: RunnerPool;
  readonly #slots: readonly WorkerSlot[];
  readonly #instruct: InstructShell;
  #nextSampleAt = 0;
  #earlierBytes = Infinity;
  /** What the scheduler was last told, by batch. */
  #told = new Map<number, BatchUse>();

  constructor(limitBytes: number, runners: RunnerPool, slots: readonly WorkerSlot[], instruct: InstructShell) {
    this.#limitBytes = limitBytes;
    this.#runners = runners;
    this.#slots = slots;
    this.#instruct = instruct;
  }

  get wakeAt(): number {
    return this.#slots.some((slot) => slot.isStalled) ? this.#nextSampleAt : Infinity;
  }

  onWake(now: number): void {
    if (now < this.wakeAt) return;
    this.#nextSampleAt = now + SAMPLING.everyMs;
    this.#instruct({ type: "sampleMemory" });
  }

  /** Beside a long task, the idle runners must be the kernel's first choice. Marking them for each batch would be slow. */
  markIdleRunners(): void {
    for (const { id } of this.#runners.idle()) this.#instruct({ type: "markIdle", runner: id });
  }

  onSampled({ runners, ownBytes, tookMs, isLast }: Sample, now: number): void {
    this.#nextSampleAt = now + Math.max(SAMPLING.everyMs, SAMPLING.pauseFactor * tookMs);
    const batches: BatchUse[] = [];
    let totalBytes = ownBytes;
    for (const runner of this.#runners.all) {
      const { bytes = 0, peakBytes = 0 } = runners.get(runner.id) ?? {};
      runner.bytes = bytes;
      totalBytes += bytes;
      const slot = runner.slot === undefined ? undefined : this.#slots[runner.slot];
      if (slot?.isStalled) batches.push({ batch: slot.batch!.batch, bytes, peakBytes });
    }
    this.#runners.freeIdleMemory(CROWDED_SHARE * this.#limitBytes - ownBytes, ({ bytes }) => bytes);
    this.markIdleRunners();

    const tasks = this.#longTasks();
    for (const { runner } of chooseSettled(tasks)) this.#instruct({ type: "markSettled", runner });
    const yielding = isLast ? undefined : this.#chooseToYield(tasks, ownBytes);
    const mustTell = isLast || yielding !== undefined || batches.some((use) => this.#isNews(use));
    if (mustTell && batches.length > 0) {
      this.#told = new Map(batches.map((use) => [use.batch, use]));
      this.#instruct({ type: "tellScheduler", message: { type: "memoryUse", batches, totalBytes } });
    }
    yielding?.yieldMemory(now);
  }

  #chooseToYield(tasks: LongTask[], ownBytes: number): WorkerSlot | undefined {
    // The memory of a runner that is ending is as good as free.
    const living = this.#runners.all.filter(({ phase }) => phase !== "dying");
    const bytes = living.reduce((sum, runner) => sum + runner.bytes, ownBytes);
    const use = { bytes, earlierBytes: this.#earlierBytes, limitBytes: this.#limitBytes };
    this.#earlierBytes = bytes;
    return chooseToYield(tasks, use)?.slot;
  }

  #longTasks(): LongTask[] {
    return this.#runners.all.flatMap((runner) => {
      const slot = runner.slot === undefined ? undefined : this.#slots[runner.slot];
      const startedAt = slot?.longTaskStartedAt;
      if (slot === undefined || startedAt === undefined) return [];
      const mayYield = slot.batch!.mayYield === true;
      return [{ slot, runner: runner.id, startedAt, mayYield, keepsToStated: runner.bytes <= runner.statedBytes }];
    });
  }

  #isNews({ batch, bytes, peakBytes }: BatchUse): boolean {
    const told = this.#told.get(batch);
    return differsMuch(bytes, told?.bytes ?? 0) || differsMuch(peakBytes, told?.peakBytes ?? 0);
  }
}

function differsMuch(bytes: number, toldBytes: number): boolean {
  return Math.abs(bytes - toldBytes) >= Math.max(MEMORY_NEWS.leastBytes, MEMORY_NEWS.share * toldBytes);
}
