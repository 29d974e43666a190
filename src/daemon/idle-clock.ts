import type { Load } from "../protocol/views.js";

const DEFAULT_TIMEOUT_MS = 30 * 60_000;
/** How long a script may take from `ensureScheduler` to `connect`, however short the timeout. */
const CONNECTING_MS = 3000;

/** Counts down while a scheduler has no client and no task. */
export class IdleClock {
  timeoutMs: number;
  #usedAt = performance.now();
  #clientExpectedAt = this.#usedAt;
  #settledTasks = 0;

  constructor(timeoutMs = DEFAULT_TIMEOUT_MS) {
    this.timeoutMs = timeoutMs;
  }

  /** Starts the count again, because a client is about to connect. It may bring another timeout. */
  expectClient(timeoutMs: number = this.timeoutMs): void {
    this.timeoutMs = timeoutMs;
    this.#usedAt = performance.now();
    this.#clientExpectedAt = this.#usedAt;
  }

  /** The time until the scheduler should end, or `undefined` while it is in use. Call it often: it also notes the use. */
  leftMs({ clients, unfinished, completed, failed }: Load): number | undefined {
    const now = performance.now();
    const isInUse = clients > 0 || unfinished > 0;
    // A client that came and went between two calls shows only in the number of settled tasks.
    const settledTasks = completed + failed;
    if (isInUse || settledTasks > this.#settledTasks) this.#usedAt = now;
    this.#settledTasks = settledTasks;
    if (isInUse) return undefined;
    const endsAt = Math.max(this.#usedAt + this.timeoutMs, this.#clientExpectedAt + CONNECTING_MS);
    return Math.max(0, Math.ceil(endsAt - now));
  }
}
