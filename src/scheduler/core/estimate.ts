import { QUICK_MS } from "./tuning.js";

/** What is left of an old measurement's weight after each new one. */
const DECAY = 0.98;
/** One report lowers `recentMs` by at most this factor. */
const MAX_DROP = 8;

/** How long one task of a function takes, going by those that have run. */
export class DurationEstimate {
  /** For sizing batches: it follows a change within a few reports. */
  recentMs?: number;
  /** For scaling: the mean, in which older tasks count for less. */
  meanMs?: number;
  /** For walltimes: the longest, slowly forgotten. */
  longestMs = 0;
  /** One of the tasks has submitted others. However quick most are, the next may wait for long. */
  hasHadChildren = false;
  /** How many tasks `meanMs` stands for. */
  #weight = 0;

  /** A runner took `busyMs` for so many tasks. */
  onMeasured(tasks: number, busyMs: number): void {
    const taskMs = busyMs / tasks;
    const { recentMs = taskMs, meanMs = taskMs } = this;
    this.recentMs = taskMs > recentMs ? (taskMs + recentMs) / 2 : Math.max(taskMs, recentMs / MAX_DROP);
    this.longestMs = Math.max(taskMs, this.longestMs * DECAY);
    this.#weight = this.#weight * DECAY + tasks;
    this.meanMs = meanMs + (taskMs - meanMs) * (tasks / this.#weight);
  }

  /** A task is taking far longer than expected. The function's tasks then go one to a batch, until they prove quick. */
  onStalled(): void {
    this.recentMs = Math.max(this.recentMs ?? 0, 2 * QUICK_MS);
  }
}
