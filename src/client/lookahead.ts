import { STREAM_BYTES } from "../protocol/back-pressure.js";

const TASKS_PER_SLOT = 4;
const MIN_TASKS = 16;
const MAX_TASKS = 32_768;
/** A stream runs ahead by as many items as its consumer takes in this time, so that batches of quick tasks are full. */
const PERIOD_MS = 150;

/**
 * Decides how far a stream may run ahead of its consumer: far enough to keep the workers busy, and no further.
 * An item is "in flight" from when it is taken from the source until its result is consumed.
 */
export class Lookahead {
  /** The user's `lookahead` option. */
  readonly #fixedLimit: number | undefined;
  #periodStart = performance.now();
  #consumedThisPeriod = 0;
  #consumedLastPeriod = 0;

  constructor(fixedLimit: number | undefined) {
    this.#fixedLimit = fixedLimit;
  }

  onConsumed(): void {
    this.#consumedThisPeriod++;
  }

  /** How many more items to take from the source. */
  room(inFlight: number, slots: number): number {
    this.#startPeriodIfDue();
    const byPace = Math.min(MAX_TASKS, Math.max(this.#consumedThisPeriod, this.#consumedLastPeriod));
    const limit = this.#fixedLimit ?? Math.max(MIN_TASKS, TASKS_PER_SLOT * slots, byPace);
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
