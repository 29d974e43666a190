// The scheduler's constants, each with its reason.
import { MiB } from "../../common/units.js";

/** Work per batch. Moving a batch takes about a millisecond of CPU, which may be the runners' own. */
export const BATCH_MS = 150;
/** Longer tasks travel alone, and none waits behind them. */
export const QUICK_MS = 40;
/** What is left of a batch is given back once it has taken this many times its estimate, and at least this long. */
export const BUDGET = { factor: 1.5, leastMs: 50 };
/** Less work than this is done sooner by one runner than it is shared out. */
export const SMALLEST_SHARE_MS = 2;
/** The scheduler's time for one batch. Batches that end before it has served all runners once only queue up for it. */
export const MESSAGE_MS = 0.1;
export const BATCH_TASKS = 4096;
export const BATCH_BYTES = MiB;
/** One batch runs while the next waits on the worker. */
export const BATCHES_PER_LANE = 2;
/**
 * A lane with less unstarted work than `leastMs` is through with it before sending it again would pay. One round looks
 * at only a few more lanes than it wants, so that its cost does not grow with the cluster.
 */
export const RECALL = { leastMs: 20, spareLooks: 16 };

export const MAX_CRASHES = 3;
/**
 * Workers vanish for many reasons, and nobody can tell whether one of their tasks was it. So a task that keeps losing
 * its worker first travels alone, then gets a worker to itself, and only then fails.
 */
export const LOST_WORKERS = { travelsAlone: 2, isIsolated: 5, fails: 10 };
/** Jobs with no known end that may be stopped under one task. Beyond that it is a walltime, not preemption. */
export const MAX_INTERRUPTIONS = 25;
/** One job that ends under a task may have started late, or died unnoticed long before. So many have not. */
export const MAX_WHOLE_JOBS = 3;

/** A task may take this much longer than its function ever has. */
export const DURATION_MARGIN = 1.1;
/** With this share of its life left, a worker is as good as new: waiting for another would gain nothing. */
export const AS_GOOD_AS_NEW = 0.95;
/** A task that ran for this share of a worker's life has had the whole job. */
export const WHOLE_JOB = 0.85;

/** Workers by whose lifetimes a pool is judged. One with a slow start or a wrong end must not decide it. */
export const REMEMBERED_LIFETIMES = 16;
/** Functions whose durations are remembered, per client. */
export const MAX_ESTIMATES = 10_000;
