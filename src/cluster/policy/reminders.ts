import { mayNotStart } from "../../batch/outcome.js";
import { formatDuration } from "../../common/units.js";
import type { Load } from "../../protocol/views.js";
import { describeDemand, describeJobs } from "../describe.js";
import type { PoolPolicy } from "./pool-policy.js";
import { Stopwatch } from "./stopwatch.js";
import { FORGOTTEN_MS, SLOW_START_MS, UNSERVED_MS } from "./tuning.js";
import type { AddInstruction } from "./types.js";

interface Usage {
  awaitedWorkers: number;
  /** Whether a task has settled since the last tick. */
  hasProgressed: boolean;
}

/** Tells the user, once each, of the ways to wait or to pay for ever that are not errors. */
export class Reminders {
  readonly #instruct: AddInstruction;
  readonly #toldSubjects = new Set<string>();
  readonly #stopwatches = new Map<string, Stopwatch>();

  constructor(instruct: AddInstruction) {
    this.#instruct = instruct;
  }

  review(pools: readonly PoolPolicy[], load: Load, { awaitedWorkers, hasProgressed }: Usage, now: number): void {
    this.#reviewUnusedJobs(pools, load.unfinished > 0 || hasProgressed, now);
    for (const pool of pools) {
      this.#reviewPoolWithoutGoal(pool, now);
      this.#reviewSlowStart(pool, now);
      this.#reviewStuckJobs(pool);
    }
    this.#reviewTooLargeTasks(load, now);
    this.#reviewUnreachableCount(pools, load, awaitedWorkers, now);
    this.#reviewQueuedWorkers(pools, load, awaitedWorkers, now);
  }

  #reviewUnusedJobs(pools: readonly PoolPolicy[], hasTasks: boolean, now: number): void {
    let runningJobs = 0;
    for (const pool of pools) runningJobs += pool.jobs.all().filter((job) => job.phase === "running").length;
    const isUnused = runningJobs > 0 && !hasTasks;
    if (this.#durationOf("unused", isUnused, now) < FORGOTTEN_MS) return;
    this.#tellOnce(
      "unused",
      `This cluster has held ${runningJobs === 1 ? "a job" : `${runningJobs} jobs`} for ten minutes without a task. ` +
        "When you are done with it, call `await cluster.close()` or end this process.",
    );
  }

  #reviewPoolWithoutGoal({ name, limit, backlog }: PoolPolicy, now: number): void {
    const subject = `no goal for ${name}`;
    const isUnserved = limit === 0 && backlog.waiting > 0 && backlog.running === 0;
    if (this.#durationOf(subject, isUnserved, now) < UNSERVED_MS) return;
    this.#tellOnce(
      subject,
      `Tasks are waiting, but the pool "${name}" has been asked for no jobs. Call \`scale\` or \`adapt\`.`,
    );
  }

  #reviewSlowStart(pool: PoolPolicy, now: number): void {
    const slow = pool.jobs.all().find((job) => job.isStarting && now - job.phaseSince >= SLOW_START_MS);
    if (slow === undefined) return;
    this.#tellOnce(
      "slow start",
      `Job ${slow.id} has run for ${formatDuration(SLOW_START_MS)}, and its worker has not joined. ` +
        "Its log may say why: see `logPath` in `cluster.jobs`.",
    );
  }

  /** For the stuck jobs that are waited for. The others stop their pool, which says so itself. */
  #reviewStuckJobs({ name, jobs, config: { stuckJobs } }: PoolPolicy): void {
    for (const { status, seemsStuck, belief } of jobs.all()) {
      const isWaitedFor = seemsStuck && (stuckJobs === "wait" || !belief.cannotStart);
      if (status && isWaitedFor) this.#tellOnce(`stuck in ${name}: ${status.stuck}`, mayNotStart(status, stuckJobs));
    }
  }

  #reviewTooLargeTasks({ demands }: Load, now: number): void {
    const demand = demands.find(({ awaitsLargerNode, poolTiers }) => awaitsLargerNode && poolTiers.length === 0);
    const waitedMs = this.#durationOf("too large", demand !== undefined, now);
    if (demand === undefined || waitedMs < UNSERVED_MS) return;
    this.#tellOnce(
      "too large",
      `${describeDemand(demand)}, and no worker so far could run it. ` +
        "It waits for the jobs that have yet to start, and fails if they get no larger nodes. " +
        "Set the pool's `cores` and `memory` so that every job has enough.",
    );
  }

  /** It is no error to wait for more workers than are coming: `scale` may follow, or workers started by hand. */
  #reviewUnreachableCount(pools: readonly PoolPolicy[], { workers }: Load, awaited: number, now: number): void {
    let expected = workers.length;
    if (awaited > workers.length) {
      for (const pool of pools) expected += pool.comingWorkers;
    }
    if (this.#durationOf("unreachable", expected < awaited, now) < UNSERVED_MS) return;
    this.#tellOnce(
      `unreachable ${awaited}`,
      `\`waitForWorkers\` is waiting for ${awaited}, but the jobs asked for make that ${expected}: ` +
        "a job has one worker on each node. " +
        "Raise `scale`, or `minimumJobs` in `adapt`, or start the others by hand with `batchpool worker`.",
    );
  }

  #reviewQueuedWorkers(pools: readonly PoolPolicy[], { workers }: Load, awaited: number, now: number): void {
    const waitedMs = this.#durationOf("queued", awaited > workers.length, now);
    if (waitedMs < SLOW_START_MS || this.#toldSubjects.has("queued")) return;
    const jobs = pools.flatMap((pool) => pool.jobs.serving()).map((job) => job.view());
    if (!jobs.some((job) => job.phase === "pending")) return;
    this.#tellOnce(
      "queued",
      `\`waitForWorkers\` is waiting for ${awaited}, and has ${workers.length}. ${describeJobs(jobs)}`,
    );
  }

  /** How long the condition of that name has held without a break. */
  #durationOf(condition: string, holds: boolean, now: number): number {
    const stopwatch = this.#stopwatches.get(condition) ?? new Stopwatch();
    this.#stopwatches.set(condition, stopwatch);
    return stopwatch.update(holds, now);
  }

  #tellOnce(subject: string, message: string): void {
    if (this.#toldSubjects.has(subject)) return;
    this.#toldSubjects.add(subject);
    this.#instruct({ type: "notify", message });
  }
}
