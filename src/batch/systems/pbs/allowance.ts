// Each connection to a PBS or Torque server is authenticated from one of its host's 512 reserved ports, which then
// stays in use for a minute. When none is left, the PBS commands of every user on the host hang.
import { setTimeout as sleep } from "node:timers/promises";

/** A token bucket: allows `burst` uses at once, and `perSecond` in the long run. */
export class Allowance {
  readonly #burst: number;
  readonly #perSecond: number;
  /** Negative while uses are promised that are not due yet. */
  #left: number;
  #countedAt = 0;

  constructor(burst: number, perSecond: number) {
    this.#burst = burst;
    this.#perSecond = perSecond;
    this.#left = burst;
  }

  /** How many uses need not wait. */
  available(now = performance.now()): number {
    this.#refill(now);
    return Math.max(0, Math.floor(this.#left));
  }

  /** The time until so many more uses are allowed. */
  delayMs(count: number, now = performance.now()): number {
    this.#refill(now);
    return Math.max(0, ((count - this.#left) / this.#perSecond) * 1000);
  }

  /** Counts uses, whether they are allowed yet or not. */
  spend(count: number, now = performance.now()): void {
    this.#refill(now);
    this.#left -= count;
  }

  /** Counts uses, and waits until they are allowed. */
  async take(count: number): Promise<void> {
    const delayMs = this.delayMs(count);
    this.spend(count);
    if (delayMs > 0) await sleep(delayMs);
  }

  #refill(now: number): void {
    this.#left = Math.min(this.#burst, this.#left + ((now - this.#countedAt) / 1000) * this.#perSecond);
    this.#countedAt = now;
  }
}

/** The connections of all of this process's clusters and stages: at most 420 in any minute. */
export const connections = new Allowance(120, 5);
