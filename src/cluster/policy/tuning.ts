// The constants of the scaling policy. bench/scaling.js shows what changing one does. Those that pace submissions are
// in batch/submit-pacer.ts, and those that say when a job has ended in batch/job-belief.ts.
const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** Before a pool stops, jobs that started this recently may still show that it works. */
export const LAST_CHANCE_MS = 5 * SECOND;

/** How long a node is suspect after a job has failed to start on it. */
export const BAD_NODE_MS = 60 * MINUTE;

/** A worker that is lost this soon after it joined has done its job no good. */
export const EARLY_LOSS_MS = 10 * SECOND;
/** So many jobs in a row may lose theirs before submissions slow down. It takes ten to fail a task that kills workers. */
export const FREE_EARLY_LOSSES = { withWork: 10, withoutWork: 3 };
/** However well tasks get on, submissions pause while so many, beyond the pool's size, were lost in this time. */
export const EARLY_LOSS_RATE = { most: 10, withinMs: MINUTE };

/** When a site's limit has kept a pool from its first job for this long, another pool retires one of its own. */
export const STARVED_MS = 5 * SECOND;
/** A pool gives up its last job for another pool only after this long without work. */
export const SPARE_AFTER_MS = 5 * SECOND;

/** A job that takes longer than this to end hangs on a dead node, and does not count against a limit. */
export const ENDING_COUNTS_FOR_MS = 15 * SECOND;
/** How long a job may run on after its workers have left as planned. */
export const EPILOGUE_MS = 10 * MINUTE;
/** The pause before a job is cancelled again. */
export const CANCEL_RETRY_MS = 10 * SECOND;

/** The user is told of a running job with no worker, or of awaited workers that are queued, after this long. */
export const SLOW_START_MS = 2 * MINUTE;
/** The user is told of a wait that no job is sure to end after this long. */
export const UNSERVED_MS = 5 * SECOND;
/** After this long without a task, the user is told that jobs are held, and lost jobs are not replaced. */
export const FORGOTTEN_MS = 10 * MINUTE;

/** A lull is a time without work. By default jobs are kept through one as long as a wait in the queue, within these. */
export const SHORTEST_LULL_MS = MINUTE;
export const LONGEST_LULL_MS = 10 * MINUTE;
/** A pool that has to grow back by more than this factor after a lull has shrunk too soon. */
export const REGRETTED_GROWTH = 1.5;

/** A job is worth having if it will work for this many times its start-up, and at least for `LEAST_WORK_MS`. */
export const WORK_PER_STARTUP = 3;
export const LEAST_WORK_MS = 2 * SECOND;
/** A need for more jobs must last this long: first tasks look slow, while their runners start and warm up. */
export const CONFIRM_MS = 1.5 * SECOND;
/** A pool does not grow while its first worker may still be starting runners, for at most this long. */
export const LONGEST_WARM_UP_MS = 5 * SECOND;
/** One job finds out how long unknown tasks take, unless it has to wait longer than this. */
export const PROBE_MS = 10 * SECOND;

/**
 * The pause before an idle job on too small a node is exchanged for a new one. It doubles each time, since the larger
 * nodes may be taken for days.
 */
export const SMALL_NODE_PAUSE = { firstMs: 10 * SECOND, longestMs: 30 * MINUTE };

/** A successor is queued this much earlier than a typical wait in the queue calls for. */
export const SUCCESSOR_MARGIN_MS = 3 * SECOND;
/** For long tasks a successor is queued earlier by their length, but by no more than this share of the job's time. */
export const LAST_TASK_SHARE = 0.25;
/** How many of the latest jobs the estimates in start-times.ts come from. */
export const REMEMBERED_STARTS = 15;
