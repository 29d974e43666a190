import { LONGEST_LULL_MS, REMEMBERED_STARTS, SHORTEST_LULL_MS } from "./tuning.js";

/** The latest few values of a duration. */
class RecentDurations {
  readonly #latest: number[] = [];

  add(ms: number): void {
    this.#latest.push(Math.max(0, ms));
    if (this.#latest.length > REMEMBERED_STARTS) this.#latest.shift();
  }

  /** 0 while nothing is known. */
  quantile(share: number): number {
    const sorted = this.#latest.toSorted((a, b) => a - b);
    return sorted[Math.floor(share * sorted.length)] ?? 0;
  }
}

/** How long a pool's jobs have taken to bring a worker. */
export class StartTimes {
  /** From the submission to the first worker. */
  readonly arrivals = new RecentDurations();
  /** From the job's start to its first worker. This part is paid for. */
  readonly startups = new RecentDurations();

  get soonestArrivalMs(): number {
    return this.arrivals.quantile(0.1);
  }

  get typicalArrivalMs(): number {
    return this.arrivals.quantile(0.5);
  }

  get typicalStartupMs(): number {
    return this.startups.quantile(0.5);
  }

  /**
   * The longest time without work through which jobs are kept by default. Keeping a job for as long as it takes to get
   * another never costs more than twice what the best choice would have.
   */
  get shortLullMs(): number {
    return Math.min(Math.max(this.typicalArrivalMs, SHORTEST_LULL_MS), LONGEST_LULL_MS);
  }
}
