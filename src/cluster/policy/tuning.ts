// Every constant of the scaling policy. bench/scaling.js shows what changing one does.
const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** Submit commands that one pool runs at once. */
export const SUBMISSIONS_AT_ONCE = 4;
/** Slurm's default `MaxArraySize` allows no higher index. */
export const LARGEST_ARRAY = 1000;
/** A controller that wakes may answer a query before it reads an older submission. */
export const UNCERTAIN_FOR_MS = 5 * SECOND;

/** Failures in a row that stop a pool. */
export const FAILURE_LIMIT = 3;
/** The pause after a first failure, or a first brush with a site's limit. It doubles each time. */
export const FIRST_PAUSE_MS = 2 * SECOND;
export const LONGEST_PAUSE_MS = 2 * MINUTE;
/** Before a pool stops, jobs that started this recently may still show that it works. */
export const LAST_CHANCE_MS = 5 * SECOND;

/** A pool that a site's limit has kept from its first job for this long is given the place of another pool's. */
export const STARVED_MS = 5 * SECOND;
/** A pool gives up its last job for that only after this long without work. */
export const SPARE_AFTER_MS = 5 * SECOND;

/** A job that takes longer than this to end is stuck on a dead node, and no longer counts against a limit. */
export const ENDING_COUNTS_FOR_MS = 15 * SECOND;
/** How long a job may run on after its workers have left as planned. */
export const EPILOGUE_MS = 10 * MINUTE;
export const CANCEL_RETRY_MS = 10 * SECOND;

/** When to tell the user of a running job with no worker, of tasks with no job, and of jobs with no task. */
export const SLOW_START_MS = 2 * MINUTE;
export const UNSERVED_MS = 5 * SECOND;
export const FORGOTTEN_MS = 10 * MINUTE;

/** A lull is short while it is shorter than a wait in the queue, within these bounds. */
export const SHORTEST_LULL_MS = MINUTE;
export const LONGEST_LULL_MS = 10 * MINUTE;
/** Growing back by this factor shows that a pool shrank too soon. */
export const REGRETTED_GROWTH = 1.5;

/** A job is worth having if it will work for this many times its start-up, and at least for so long. */
export const WORK_PER_STARTUP = 3;
export const LEAST_WORK_MS = 2 * SECOND;
/** A need for more jobs must last this long: first tasks look slow, while their runners start and warm up. */
export const CONFIRM_MS = 1.5 * SECOND;
export const LONGEST_WARM_UP_MS = 5 * SECOND;
/** One job finds out how long unknown tasks take, unless it has to wait longer than this. */
export const PROBE_MS = 10 * SECOND;

/** Added to the time by which a successor is queued ahead. */
export const RELAY_MARGIN_MS = 3 * SECOND;
/** How many of the latest jobs the estimates of waits come from. */
export const REMEMBERED_STARTS = 15;

export function pauseAfter(failures: number): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** (failures - 1), LONGEST_PAUSE_MS);
}
