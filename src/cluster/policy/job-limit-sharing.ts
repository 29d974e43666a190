import type { PoolJob } from "./job.js";
import type { PoolPolicy } from "./pool-policy.js";
import { STARVED_MS } from "./tuning.js";
import type { AddInstruction } from "./types.js";

interface Starvation {
  since: number;
  /** The job that another pool retired to make room. There is only one, since the pools may not share the limit. */
  retired?: { job: PoolJob; owner: PoolPolicy };
}

/** Under a site's limit on jobs, keeps some pools from holding every place while another has tasks and no job. */
export class JobLimitSharing {
  readonly #instruct: AddInstruction;
  /** The pool that has waited longest is first. */
  readonly #starved = new Map<PoolPolicy, Starvation>();

  constructor(instruct: AddInstruction) {
    this.#instruct = instruct;
  }

  /** Makes room for the starved pools, and returns all pools in the order in which they may submit. */
  review(pools: readonly PoolPolicy[], now: number): PoolPolicy[] {
    for (const pool of pools) {
      if (!pool.isStarved) this.#starved.delete(pool);
      else if (!this.#starved.has(pool)) this.#starved.set(pool, { since: now });
    }
    for (const [pool, starvation] of this.#starved) {
      // What counts is the latest refusal and not the clock, since the limit may have had room for some time.
      const refusedAt = pool.submissions.limitedAt ?? -Infinity;
      if (refusedAt - starvation.since >= STARVED_MS) starvation.retired ??= this.#makeRoomFor(pool, pools, now);
    }
    return [...this.#starved.keys(), ...pools.filter((pool) => !this.#starved.has(pool))];
  }

  /** A pool may not submit while it could take the place that a pool which has waited longer is about to get. */
  maySubmit(pool: PoolPolicy): boolean {
    for (const [starved, starvation] of this.#starved) {
      if (starved === pool) return true;
      if (starved.submissions.awaitsReply || isPlaceComingFree(starvation)) return false;
    }
    return true;
  }

  #makeRoomFor(starved: PoolPolicy, pools: readonly PoolPolicy[], now: number): Starvation["retired"] {
    const owner = pools.reduce((best, pool) => (pool.spareJobs(now) > best.spareJobs(now) ? pool : best));
    if (owner.spareJobs(now) === 0) return undefined;
    this.#instruct({
      type: "notify",
      message: `The site's limit leaves no job for the pool "${starved.name}", so the pool "${owner.name}" gives one up.`,
    });
    const job = owner.giveUpJob(now);
    return job && { job, owner };
  }
}

/** Whether the retired job has finished its tasks, and has yet to leave the queue. */
function isPlaceComingFree({ retired }: Starvation): boolean {
  if (retired === undefined) return false;
  const { job, owner } = retired;
  return owner.jobs.get(job.id) !== undefined && job.runningTasks === 0 && job.countsAgainstLimit;
}
