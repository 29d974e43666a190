import { after } from "./timer.js";

/** Gives true once the wait is over, or an error to end it with. */
type Check = () => boolean | Error;

/** Promises that wait for a condition. */
export class Waiters {
  readonly #waiting = new Map<Check, (error?: Error) => void>();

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

  /** Resolves when `check` holds, now or at a review, or else after `limitMs`. */
  async atMost(limitMs: number, check: () => boolean): Promise<void> {
    if (!check()) await this.until(check, { ms: limitMs });
  }

  review(): void {
    for (const [check, settle] of this.#waiting) {
      const verdict = check();
      if (verdict) settle(verdict === true ? undefined : verdict);
    }
  }

  settleAll(error?: Error): void {
    for (const settle of this.#waiting.values()) settle(error);
  }
}
