import type { PoolBacklog } from "./backlog.js";
import type { PoolPolicy } from "./pool-policy.js";
import { STARVED_MS } from "./tuning.js";
import type { Instruct } from "./types.js";

interface Starvation {
  since: number;
  /** The job that was given up for it. There is only one, since the limit may not be one that the pools share. */
  gift?: { id: string; from: PoolPolicy };
}

/** Under a site's limit on jobs, keeps some pools from holding every place while another has work and no job. */
export class JobLimitSharing {
  /** The longest wait first. */
  readonly #starved = new Map<PoolPolicy, Starvation>();

  constructor(readonly instruct: Instruct) {}

  /** Makes room for the starved pools, and gives all in the order in which they may submit. */
  review(pools: readonly PoolPolicy[], backlogs: ReadonlyMap<string, PoolBacklog>, now: number): PoolPolicy[] {
    for (const pool of pools) {
      if (!pool.isStarved(backlogs.get(pool.config.name)!)) this.#starved.delete(pool);
      else if (!this.#starved.has(pool)) this.#starved.set(pool, { since: now });
    }
    for (const [pool, starvation] of this.#starved) {
      if (pool.submissions.limitedAt! - starvation.since < STARVED_MS) continue;
      starvation.gift ??= this.#makeRoom(pool, pools, now);
    }
    return [...new Set([...this.#starved.keys(), ...pools])];
  }

  /** Not while it could take the place of a pool that has waited longer. */
  maySubmit(pool: PoolPolicy): boolean {
    for (const [other, { gift }] of this.#starved) {
      if (other === pool) return true;
      const leaving = gift?.from.book.get(gift.id);
      if (other.submissions.awaitsReply || (leaving?.runningTasks === 0 && leaving.countsAgainstLimit)) return false;
    }
    return true;
  }

  #makeRoom(starved: PoolPolicy, pools: readonly PoolPolicy[], now: number): Starvation["gift"] {
    const from = pools.reduce((best, pool) => (pool.spareJobs(now) > best.spareJobs(now) ? pool : best));
    if (from.spareJobs(now) === 0) return undefined;
    const [needy, giver] = [starved.config.name, from.config.name];
    const message = `The site's limit leaves no job for the pool "${needy}", so the pool "${giver}" gives one up.`;
    this.instruct({ type: "notify", message });
    return { id: from.giveUpJob(now), from };
  }
}
