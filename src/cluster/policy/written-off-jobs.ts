import { LISTING_GRACE_MS, type JobBelief, type QueueAnswer } from "../../batch/job-belief.js";
import type { PoolJob } from "./job.js";
import { CANCEL_RETRY_MS, EPILOGUE_MS } from "./tuning.js";
import type { AddInstruction } from "./types.js";

interface WrittenOffJob {
  belief: JobBelief;
  /** When to cancel it. `Infinity` while a cancel command is under way, and absent once none is needed. */
  cancelAt?: number;
  failedCancels: number;
  /** Whether it may still be in its epilogue, which it is given time for. */
  isSpared: boolean;
  /** From then on, no answer should still list it from a cache. */
  forgetAt: number;
}

/**
 * The jobs of a pool that are taken to have ended, although the queue has not said so. One that may still be there is
 * cancelled until that succeeds. None of them gets a task, or is adopted from an answer that is out of date.
 */
export class WrittenOffJobs {
  readonly #instruct: AddInstruction;
  readonly #jobs = new Map<string, WrittenOffJob>();

  constructor(instruct: AddInstruction) {
    this.#instruct = instruct;
  }

  has(id: string): boolean {
    return this.#jobs.has(id);
  }

  /** Those that may still be in the queue. */
  uncancelledIds(): string[] {
    return [...this.#jobs].filter(([, { cancelAt }]) => cancelAt !== undefined).map(([id]) => id);
  }

  /** Those that are not cancelled yet, in case they are in their epilogues. */
  sparedIds(): string[] {
    return [...this.#jobs].filter(([, { isSpared }]) => isSpared).map(([id]) => id);
  }

  add({ id, belief, retirement, isEndingAsPlanned }: PoolJob, now: number): void {
    belief.onGraceOver();
    const pauseMs = isEndingAsPlanned ? EPILOGUE_MS : 0;
    const cancelAt = retirement === "cancelled" ? undefined : now + pauseMs;
    this.#jobs.set(id, {
      belief,
      cancelAt,
      failedCancels: 0,
      isSpared: isEndingAsPlanned,
      forgetAt: now + LISTING_GRACE_MS,
    });
    this.#instruct({ type: "drain", id });
  }

  /** Does nothing for an id that is not among them. */
  forget(id: string): void {
    if (!this.#jobs.delete(id)) return;
    this.#instruct({ type: "drop", id });
  }

  onQueried(answer: QueueAnswer, now: number): void {
    for (const [id, { belief }] of this.#jobs) {
      belief.onAnswer(answer, now);
      if (belief.hasQueueEndedIt) this.forget(id);
    }
  }

  onCancelled(id: string, hasFailed: boolean, now: number): void {
    const job = this.#jobs.get(id);
    if (job?.cancelAt === undefined) return;
    // The pause grows without end, since a site's cancel command may fail for any job that has gone.
    job.cancelAt = hasFailed ? now + CANCEL_RETRY_MS * 2 ** job.failedCancels : undefined;
    job.failedCancels++;
    job.forgetAt = now + LISTING_GRACE_MS;
  }

  onTick(now: number): void {
    for (const [id, job] of this.#jobs) {
      if (job.cancelAt === undefined) {
        if (now >= job.forgetAt) this.forget(id);
      } else if (now >= job.cancelAt) {
        job.cancelAt = Infinity;
        job.isSpared = false;
        this.#instruct({ type: "cancel", ids: [id] });
      }
    }
  }
}
