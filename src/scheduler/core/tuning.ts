// The scheduler's constants, each with its reason.
import { MiB } from "../../common/units.js";

// Batches

/** The work in a full batch. Moving a batch takes about a millisecond of CPU, which may be the runners' own. */
export const BATCH_MS = 150;
export const BATCH_TASKS = 4096;
export const BATCH_BYTES = MiB;
/** One batch runs while the next waits on the worker. */
export const BATCHES_PER_LANE = 2;
/** A task that takes longer gets a batch to itself, and no other batch waits behind it. */
export const QUICK_MS = 40;
/** A task is taken to last at least this long, since one that was measured at 0 would fit a batch without end. */
export const SHORTEST_TASK_MS = 0.001;
/** A runner times a batch and not each task in it, so tasks share a batch only if their `timeout` is far longer. */
export const SHORTEST_BATCHED_TIMEOUT_MS = 20 * BATCH_MS;
/** The rest of a batch is given back once it has run for `factor` times its estimate, and at least for `leastMs`. */
export const BATCH_BUDGET = { factor: 1.5, leastMs: 50 };
/** Less work than this is done sooner by one runner than by spreading it over several. */
export const SMALLEST_SHARE_MS = 2;
/** The scheduler's own time for one batch. */
export const SCHEDULER_MS_PER_BATCH = 0.1;
/**
 * A lane with less unstarted work than `leastMs` finishes it sooner than it could be sent elsewhere. A dispatch looks
 * at only `spareLooks` more lanes than it wants to recall, so that its cost does not grow with the cluster.
 */
export const RECALL = { leastMs: 20, spareLooks: 16 };

// Failures

export const MAX_CRASHES = 3;
/**
 * Workers vanish for many reasons, and nobody can tell whether one of their tasks was the cause. So after this many
 * lost workers a task first gets a lane to itself, then a worker to itself, and only then fails.
 */
export const LOST_WORKERS = { untilAlone: 2, untilIsolated: 5, untilFailure: 10 };
/** When this many jobs with no known end have been stopped under one task, the cause is a walltime, not preemption. */
export const MAX_INTERRUPTIONS = 25;
/** One job that a task outlasts may have started late, or died unnoticed long before. This many are proof. */
export const MAX_WHOLE_JOBS = 3;

// Children

/** About what a runner uses once it has submitted tasks. Beside paused lanes, each new lane needs this much to be free. */
export const PARENT_RUNNER_BYTES = 40 * MiB;
/** After so long a pause, quick tasks make way for a parent that has outcomes to hear of. */
export const PARENT_PATIENCE_MS = 1000;

// Walltimes

/** A task is allowed this many times the longest that its function has taken. */
export const DURATION_MARGIN = 1.1;
/** With this share of its lifetime left, a worker is as good as new: waiting for another would gain nothing. */
export const AS_GOOD_AS_NEW_SHARE = 0.95;
/** A task that ran for this share of a worker's lifetime has had the whole job. */
export const WHOLE_JOB_SHARE = 0.85;
/** Two ends of a job that differ by less are the same end, as two clocks see it. */
export const SAME_END_MS = 5000;

// Memory. bench/memory.js shows what changing one of these does.

/** A function's use of memory is judged by this many runs. */
export const MEMORY_SAMPLES = 64;
/** How far the memory held for a task lies from the mean towards a lower median. More gives more speed, and more yields. */
export const MEDIAN_WEIGHT = 1 / 3;
/** A task that uses less than this share of a runner's part of the memory is ordinary, and holds none for it. */
export const ORDINARY_USE_SHARE = 0.25;
/** V8 needs room beyond what it holds, so a heap is sized for this many times the largest recent peak. */
export const HEAP_MARGIN = 1.5;
/** A heap that was too small is made this many times larger. It holds no room, so this can be generous. */
export const HEAP_GROWTH = 4;
/**
 * What is reserved for a killed task grows by each of the `growths` in turn, and after those it is a whole worker. It is
 * rounded up to `bits` significant bits, so that such tasks share few queues.
 */
export const RESERVATION = { growths: [1.25, 1.5], afterOutgrowing: 2, bits: 4 };
/**
 * A kill that no task explains, by being `standsOutBy` times larger than usual, sets a floor under its function's
 * estimate. If the tasks were seen to use `seenShare` of the job's memory, the floor is `nudge` times what each had, and
 * otherwise `growth` times. It lasts for one round of tasks, or `longerBy` times as long as the last one did, if the
 * kills came back within `relapseRounds`.
 */
export const MEMORY_FLOOR = {
  standsOutBy: 1.25,
  seenShare: 0.75,
  nudge: 1.02,
  growth: 1.5,
  leastRoundTasks: 8,
  relapseRounds: 2,
  longerBy: 8,
};
/**
 * A job that ends when `fullShare` of its memory is in use may have been ended for that. With no verdict from the batch
 * system, a task has outgrown a worker once it has filled `filledUntilProof` jobs by itself.
 */
export const LOST_JOBS = { fullShare: 0.9, filledUntilProof: 3, remembered: 1000 };
/** How often one task may be killed to make room for older ones. */
export const MAX_YIELDS = 3;
/** A task that has run for this long has shown what it uses, so the user need not wait for its end to be told. */
export const SETTLED_USE_MS = 60_000;
/** The `memory` that the user is advised to ask for leaves this margin. */
export const ADVISED_MEMORY_MARGIN = 1.1;
/** A worker counts as larger than another if it has this many times its memory. Like nodes differ a little. */
export const LARGER_WORKER = 1.05;

// Queues

/**
 * Once a client has `fromQueues`, the `memory` and `duration` of a new queue are rounded up to so many significant bits.
 * Beyond `fine`, each level has `bitsPerLevel` more.
 */
export const ROUNDING = {
  fine: { fromQueues: 32, memoryBits: 4, durationBits: 3 },
  coarse: { fromQueues: 128, memoryBits: 3, durationBits: 1 },
  bitsPerLevel: 3,
};

// What is learned

/** A pool is judged by the lifetimes of this many workers, so that a slow start or a wrong end does not decide. */
export const REMEMBERED_LIFETIMES = 16;
/**
 * A task that is too large for a pool's workers so far waits for the pool's other jobs, but only until this many
 * workers have joined. Otherwise a mistake in its options would keep it waiting for as long as any job is queued.
 */
export const WORKERS_TO_JUDGE_POOL = 8;
/** The number of functions whose durations and use of memory are remembered, for each client. */
export const MAX_ESTIMATES = 10_000;
