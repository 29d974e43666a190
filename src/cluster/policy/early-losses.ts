import { pauseAfter } from "../../batch/submit-pacer.js";
import type { PoolJob } from "./job.js";
import { EARLY_LOSS_MS, EARLY_LOSS_RATE, FREE_EARLY_LOSSES } from "./tuning.js";
import type { AddInstruction } from "./types.js";

/** Slows a pool's submissions down while one job after another loses its worker as soon as that has joined. */
export class EarlyLosses {
  readonly #instruct: AddInstruction;
  #lossesInARow = 0;
  #lostAt = -Infinity;
  /** When each recent one was, oldest first. Tasks may settle between them: each too large task ends a job or two. */
  readonly #recentLosses: number[] = [];
  #hasReported = false;

  constructor(instruct: AddInstruction) {
    this.#instruct = instruct;
  }

  /** A worker of this job has vanished, or was stopped by a signal. */
  onLoss({ submittedAt, joinedAt }: PoolJob, now: number): void {
    if (joinedAt !== undefined && now - joinedAt >= EARLY_LOSS_MS) {
      return this.reset();
    }
    this.#recentLosses.push(now);
    this.#forgetOldLosses(now);
    if (submittedAt > this.#lostAt) {
      // Jobs that were queued together count as one.
      this.#lossesInARow++;
      this.#lostAt = now;
    }
  }

  /** `limit` is the most jobs that the pool may have. */
  allowsSubmitting({ hasWork, limit }: { hasWork: boolean; limit: number }, now: number): boolean {
    this.#forgetOldLosses(now);
    if (this.#recentLosses.length >= EARLY_LOSS_RATE.most + limit) {
      this.#report(`${this.#recentLosses.length} workers were lost within seconds of their start`);
      return false;
    }
    const excess = this.#lossesInARow - (hasWork ? FREE_EARLY_LOSSES.withWork : FREE_EARLY_LOSSES.withoutWork);
    if (excess <= 0) return true;
    this.#report(`${this.#lossesInARow} jobs in a row lost their workers within seconds`);
    return now >= this.#lostAt + pauseAfter(excess);
  }

  reset(): void {
    this.#lossesInARow = 0;
  }

  #forgetOldLosses(now: number): void {
    while (now - (this.#recentLosses[0] ?? now) >= EARLY_LOSS_RATE.withinMs) this.#recentLosses.shift();
  }

  #report(losses: string): void {
    if (this.#hasReported) return;
    this.#hasReported = true;
    this.#instruct({
      type: "notify",
      message: `${losses}, so new jobs are submitted more slowly. Their logs may say why.`,
    });
  }
}
