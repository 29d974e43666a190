import { MEDIAN_WEIGHT, MEMORY_SAMPLES, MEMORY_FLOOR } from "./tuning.js";

const MUCH_LESS = 0.85;

/** One run's use of memory. It is corrected while the run lasts. */
export interface MemorySample {
  /** Its peak, less the `memory` that its task states. */
  excessBytes: number;
  /** The memory for which a runner's heap should be sized, to hold a task like this one. */
  heapBytes: number;
  /** Its run came to its end. The sample of any other is only a lower bound. */
  isFinal: boolean;
}

/**
 * How much memory one task of a function uses, going by its latest runs. Amounts are in excess of the `memory` that a
 * task states, so a function whose tasks keep within what they state has nothing added to it.
 */
export class MemoryEstimate {
  /** The mean of the samples. */
  measuredBytes = 0;
  /** The largest `heapBytes` among the samples, once a task has outgrown its heap. */
  heapBytes = 0;
  /** How many tasks have run to their end. */
  finishedTasks = 0;
  hasBeenKilled = false;
  /** What to count on for the next task. The largest sample would leave most of a worker unused, to spare a few kills. */
  #typicalBytes = 0;
  #hasOutgrownHeap = false;
  /** The highest `excessBytes` since it last shrank. */
  #highestBytes = 0;
  /** The oldest is first. */
  readonly #samples: MemorySample[] = [];

  // A kill can show that tasks use more than the samples say, for instance in a spike between two looks. The floor
  // stands for that use. It is lifted after a while, and lasts longer each time that the kills come back at once.
  #floorBytes = 0;
  #floorRounds = 1;
  /** A round is as many finished tasks as run at a time. */
  #roundsSinceFloor = Infinity;

  /** What to keep free for a task, on top of what it states. */
  get excessBytes(): number {
    return Math.max(this.#typicalBytes, this.#floorBytes);
  }

  /** The mean of the final samples, if there are any. It leaves out the killed runs, which makes it fit to be shown. */
  get finalBytes(): number | undefined {
    const final = this.#samples.filter(({ isFinal }) => isFinal);
    return final.length === 0 ? undefined : final.reduce((sum, { excessBytes }) => sum + excessBytes, 0) / final.length;
  }

  /** The largest of the final samples. */
  get largestFinalBytes(): number {
    return Math.max(0, ...this.#samples.filter(({ isFinal }) => isFinal).map(({ excessBytes }) => excessBytes));
  }

  /** Whether `excessBytes` has fallen by much since this last gave true. */
  takeShrinkage(): boolean {
    const { excessBytes } = this;
    const hasShrunk = excessBytes < MUCH_LESS * this.#highestBytes;
    if (hasShrunk || excessBytes > this.#highestBytes) this.#highestBytes = excessBytes;
    return hasShrunk;
  }

  /** Adds a sample, or corrects the `earlier` one of the same run. Returns the one to correct next time. */
  record(sample: MemorySample, earlier: MemorySample | undefined): MemorySample {
    const samples = this.#samples;
    const at = earlier === undefined ? -1 : samples.indexOf(earlier);
    if (at >= 0) samples.splice(at, 1);
    samples.push(sample);
    if (samples.length > MEMORY_SAMPLES) samples.shift();
    this.#summarise();
    return sample;
  }

  /** So many tasks have finished, of a queue that has so many lanes. */
  onFinished(tasks: number, lanes: number): void {
    this.finishedTasks += tasks;
    this.#roundsSinceFloor += tasks / Math.max(lanes, MEMORY_FLOOR.leastRoundTasks);
    if (this.#roundsSinceFloor >= this.#floorRounds) this.#floorBytes = 0;
  }

  onKilled({ hasOutgrownHeap }: { hasOutgrownHeap: boolean }): void {
    this.hasBeenKilled = true;
    this.#hasOutgrownHeap ||= hasOutgrownHeap;
  }

  /** A task was killed, and what was seen of it and of its neighbours does not say why. */
  raiseFloor(excessBytes: number): void {
    if (this.#floorBytes === 0) {
      const isRelapse = this.#roundsSinceFloor < this.#floorRounds + MEMORY_FLOOR.relapseRounds;
      this.#floorRounds = isRelapse ? this.#floorRounds * MEMORY_FLOOR.longerBy : 1;
    }
    this.#floorBytes = Math.max(this.#floorBytes, excessBytes);
    this.#highestBytes = Math.max(this.#highestBytes, excessBytes);
    this.#roundsSinceFloor = 0;
  }

  #summarise(): void {
    let sum = 0;
    let largestHeapBytes = 0;
    for (const { excessBytes, heapBytes } of this.#samples) {
      sum += excessBytes;
      largestHeapBytes = Math.max(largestHeapBytes, heapBytes);
    }
    this.measuredBytes = sum / this.#samples.length;
    this.heapBytes = this.#hasOutgrownHeap ? largestHeapBytes : 0;
    this.#typicalBytes = this.measuredBytes;
    if (this.hasBeenKilled && this.finishedTasks > 0) this.#leanTowardsMedian();
  }

  /** Where a few large tasks raise the mean, most tasks need less. When a large one comes, a young neighbour yields. */
  #leanTowardsMedian(): void {
    const sizes = this.#samples.map(({ excessBytes }) => excessBytes).sort((a, b) => a - b);
    const medianBytes = sizes[Math.floor(sizes.length / 2)]!;
    this.#typicalBytes -= MEDIAN_WEIGHT * Math.max(0, this.measuredBytes - medianBytes);
  }
}
