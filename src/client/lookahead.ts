import { STREAM_BYTES } from "../protocol/back-pressure.js";

const TASKS_PER_SLOT = 4;
const MIN_TASKS = 16;
const MAX_TASKS = 32_768;
/** A stream runs ahead by as many items as its consumer takes in this time, so that batches of quick tasks are full. */
const PERIOD_MS = 150;

/** Gives the most items to have in flight, from what that would usually be and from the workers' slots. */
export type LookaheadRule = (usualLimit: number, slots: number) => number;

/**
 * Decides how far a stream may run ahead of its consumer: far enough to keep the workers busy, and no further.
 * An item is "in flight" from when it is taken from the source until its result is consumed.
 */
export class Lookahead {
  readonly #rule: LookaheadRule;
  #periodStart = performance.now();
  #consumedThisPeriod = 0;
  #consumedLastPeriod = 0;

  constructor(rule: LookaheadRule) {
    this.#rule = rule;
  }

  onConsumed(): void {
    this.#consumedThisPeriod++;
  }

  /** How many more items to take from the source. */
  room(inFlight: number, slots: number): number {
    this.#startPeriodIfDue();
    const byPace = Math.min(MAX_TASKS, Math.max(this.#consumedThisPeriod, this.#consumedLastPeriod));
    const limit = this.#rule(Math.max(MIN_TASKS, TASKS_PER_SLOT * slots, byPace), slots);
    return Math.floor(limit) - inFlight;
  }

  /** `bytes` is the size of the items and results in flight. However large the items are, each slot may have one. */
  holdsTooManyBytes(bytes: number, inFlight: number, slots: number): boolean {
    return bytes > STREAM_BYTES.readAhead && inFlight > slots;
  }

  #startPeriodIfDue(): void {
    const now = performance.now();
    const elapsedMs = now - this.#periodStart;
    if (elapsedMs <= PERIOD_MS) return;
    this.#consumedLastPeriod = (this.#consumedThisPeriod * PERIOD_MS) / elapsedMs;
    this.#consumedThisPeriod = 0;
    this.#periodStart = now;
  }
}
