/** Measures how long a condition has held without a break, from one tick to the next. */
export class Stopwatch {
  #startedAt?: number;

  get isRunning(): boolean {
    return this.#startedAt !== undefined;
  }

  /** Returns how long the condition has held, which is 0 if it does not. */
  update(holds: boolean, now: number): number {
    if (!holds) {
      this.#startedAt = undefined;
      return 0;
    }
    this.#startedAt ??= now;
    return now - this.#startedAt;
  }

  /** Leaves this much of the time so far uncounted. */
  discount(ms: number): void {
    if (this.#startedAt !== undefined) this.#startedAt += ms;
  }
}
