// The worker's constants, each with its reason.
import { MiB } from "../../common/units.js";

/** The time that Node gets to start. A busy shared file system can make that take minutes. */
export const RUNNER_START_LIMIT_MS = 300_000;
/**
 * A task's `timeout` does not count the loading of its modules. So that loading cannot hang for ever, it gets this
 * long, or the `timeout` if that is longer. A task with no `timeout` has no limit on either.
 */
export const LOADING_LIMIT_MS = 300_000;

/**
 * A report may wait a few milliseconds for those of other slots, if its own slot has another batch to run meanwhile.
 * Batches that are shorter than this would not last until the scheduler has answered.
 */
export const SHORT_BATCH_MS = 10;

/** After this long without work, a worker and its runners give their unused heap back to the system. */
export const FREE_MEMORY_AFTER_MS = 10_000;

/** Runners that a worker keeps beyond its `processes`, so that two clients who alternate on a slot both keep theirs. */
export const EXTRA_RUNNERS = 1;
/** The share of a runner's memory that is for V8's heap. The rest is for Node itself and for Buffers. */
export const HEAP_SHARE = 0.8;
/** With a smaller heap, a runner could not even load a function. */
export const SMALLEST_HEAP_MIB = 64;

/**
 * While a task runs long, memory is sampled this often. On a node with many processes that is slow, and a sample is
 * followed by a pause of `pauseFactor` times its length.
 */
export const SAMPLING = { everyMs: 200, pauseFactor: 50 };
/** The scheduler hears of a batch's memory again once that has changed by this share, and by `leastBytes`. */
export const MEMORY_NEWS = { share: 0.1, leastBytes: 16 * MiB };
/** Idle runners are ended while the job uses more than this share of its limit. */
export const CROWDED_SHARE = 0.9;
