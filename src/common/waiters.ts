import { after } from "./timer.js";

/** Gives false to go on waiting, true to resolve the promise, or an error to reject it with. */
type Check = () => boolean | Error;

/** Promises that each wait for a condition. The owner calls `review` whenever a condition may have become true. */
export class Waiters {
  readonly #waiting = new Map<Check, (error?: Error) => void>();

  /**
   * Waits until a `review` finds that `check` holds; `check` is not called before that. At the timeout, the promise
   * rejects with `timeout.error()`, or resolves if there is none.
   */
  until(check: Check, timeout?: { ms: number; error?: () => Error }): Promise<void> {
    return new Promise((resolve, reject) => {
      const settle = (error?: Error): void => {
        stopTimer?.();
        this.#waiting.delete(check);
        if (error) reject(error);
        else resolve();
      };
      const stopTimer = timeout && after(timeout.ms, () => settle(timeout.error?.()));
      this.#waiting.set(check, settle);
    });
  }

  /** Resolves at once if `check` holds. Otherwise waits for it, but resolves after `limitMs` in any case. */
  async atMost(limitMs: number, check: () => boolean): Promise<void> {
    if (!check()) await this.until(check, { ms: limitMs });
  }

  /** Runs every check, and settles the promises whose wait is over. */
  review(): void {
    for (const [check, settle] of this.#waiting) {
      const verdict = check();
      if (verdict === true) settle();
      else if (verdict) settle(verdict);
    }
  }

  /** Ends every wait: rejects with `error`, or resolves if there is none. */
  settleAll(error?: Error): void {
    for (const settle of this.#waiting.values()) settle(error);
  }
}
