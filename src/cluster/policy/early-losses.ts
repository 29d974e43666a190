import { pauseAfter } from "../../batch/submit-pacer.js";
import type { PoolJob } from "./job.js";
import { EARLY_LOSS_MS, FREE_EARLY_LOSSES } from "./tuning.js";
import type { AddInstruction } from "./types.js";

/** Slows a pool's submissions down while one job after another loses its worker as soon as that has joined. */
export class EarlyLosses {
  readonly #instruct: AddInstruction;
  #lossesInARow = 0;
  #lostAt = -Infinity;
  #hasReported = false;

  constructor(instruct: AddInstruction) {
    this.#instruct = instruct;
  }

  /** A worker of this job has vanished, or was stopped by a signal. */
  onLoss({ submittedAt, joinedAt }: PoolJob, now: number): void {
    if (joinedAt !== undefined && now - joinedAt >= EARLY_LOSS_MS) {
      this.reset();
    } else if (submittedAt > this.#lostAt) {
      // Jobs that were queued together count as one.
      this.#lossesInARow++;
      this.#lostAt = now;
    }
  }

  allowsSubmitting({ hasWork }: { hasWork: boolean }, now: number): boolean {
    const excess = this.#lossesInARow - (hasWork ? FREE_EARLY_LOSSES.withWork : FREE_EARLY_LOSSES.withoutWork);
    if (excess <= 0) return true;
    this.#report();
    return now >= this.#lostAt + pauseAfter(excess);
  }

  reset(): void {
    this.#lossesInARow = 0;
  }

  #report(): void {
    if (this.#hasReported) return;
    this.#hasReported = true;
    this.#instruct({
      type: "notify",
      message:
        `${this.#lossesInARow} jobs in a row lost their workers within seconds, so new ones are submitted more slowly. ` +
        "Their logs may say why.",
    });
  }
}
