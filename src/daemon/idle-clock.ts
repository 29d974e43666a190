import type { Load } from "../protocol/views.js";

const DEFAULT_TIMEOUT_MS = 30 * 60_000;
/** How long a script may take from `ensureScheduler` to `connect`, however short the timeout. */
const CONNECTING_MS = 3000;

/** How long a scheduler has had no client and no task. */
export class IdleClock {
  #usedAt = performance.now();
  #expectedAt = this.#usedAt;
  #settled = 0;

  constructor(public timeoutMs: number = DEFAULT_TIMEOUT_MS) {}

  expectClient(timeoutMs: number = this.timeoutMs): void {
    this.timeoutMs = timeoutMs;
    this.#usedAt = this.#expectedAt = performance.now();
  }

  /** Nothing while it is in use. */
  leftMs({ clients, unfinished, completed, failed }: Load): number | undefined {
    const now = performance.now();
    const isInUse = clients + unfinished > 0;
    // A client can come and go between two looks.
    if (isInUse || completed + failed > this.#settled) this.#usedAt = now;
    this.#settled = completed + failed;
    const endsAt = Math.max(this.#usedAt + this.timeoutMs, this.#expectedAt + CONNECTING_MS);
    return isInUse ? undefined : Math.max(0, Math.ceil(endsAt - now));
  }
}
