/** A worker leaves early by this share of its time in the job, but by no more than `LONGEST_MARGIN_MS`. */
const MARGIN_SHARE = 0.05;
const LONGEST_MARGIN_MS = 30_000;

/** When a worker that started at `startedAt` leaves its job: early enough to do so cleanly. */
export function leaveTime(startedAt: number, jobEndsAt: number): number {
  const timeInJobMs = Math.max(0, jobEndsAt - startedAt);
  return jobEndsAt - Math.min(LONGEST_MARGIN_MS, MARGIN_SHARE * timeInJobMs);
}
