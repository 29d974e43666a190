/** A worker leaves early by this share of its time in the job, but by no more than `LONGEST_MARGIN_MS`. */
const MARGIN_SHARE = 0.05;
const LONGEST_MARGIN_MS = 30_000;
/** Without a `grace`, a task still gets the time to save a small state before its job ends. */
const DEFAULT_ABORT_LEAD_MS = 2000;

/** When a worker that started at `startedAt` leaves its job: early enough to do so cleanly. */
export function leaveTime(startedAt: number, jobEndsAt: number): number {
  const timeInJobMs = Math.max(0, jobEndsAt - startedAt);
  return jobEndsAt - Math.min(LONGEST_MARGIN_MS, MARGIN_SHARE * timeInJobMs);
}

/**
 * How long before its worker leaves a task's signal aborts, if the task has `leftMs` from its start until then. It may
 * work for at least half of that time, so that a long `grace` does not make the end of every job useless.
 */
export function abortLeadMs(graceMs: number | undefined, leftMs: number): number {
  return Math.min(graceMs ?? DEFAULT_ABORT_LEAD_MS, leftMs / 2);
}
