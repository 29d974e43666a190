import type { PoolBacklog } from "./backlog.js";
import type { Job } from "./job.js";
import { RELAY_MARGIN_MS } from "./tuning.js";
import type { Waits } from "./waits.js";

/**
 * Marks the jobs whose successors should be queued now, to arrive as they stop taking tasks.
 * `busyForMs` is how long the pool has had work. Streams and chains show little of what is to come, so work that has
 * lasted is expected to last as long again.
 */
export function markExpiring(working: Job[], backlog: PoolBacklog, busyForMs: number, waits: Waits, now: number): void {
  const remainsMs = Math.max(backlog.workMs / working.length, busyForMs);
  const arrivalMs = waits.typicalMs + RELAY_MARGIN_MS;
  for (const job of working) {
    // A worker's last task starts between one task's length before its end and its end.
    const lastTaskMs = Math.min(backlog.longestTaskMs, (job.endsAt - job.joinedAt!) / 4);
    const usefulMs = job.endsAt - lastTaskMs - now;
    if (usefulMs <= arrivalMs && usefulMs < remainsMs) job.expiring = true;
  }
}
