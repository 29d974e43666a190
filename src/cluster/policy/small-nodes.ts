import type { Demand } from "../../protocol/views.js";
import { describeDemand } from "../describe.js";
import type { PoolJob } from "./job.js";
import { Stopwatch } from "./stopwatch.js";
import { SMALL_NODE_PAUSE, UNSERVED_MS } from "./tuning.js";
import type { AddInstruction } from "./types.js";

/**
 * Where a pool's nodes differ, tasks that fit only the larger ones may find all of its jobs on small ones. No job can
 * ask for a larger node, since all have the same script. So the pool tells the user, and exchanges idle jobs for new
 * ones, one at a time and ever more slowly, until one lands on a node that will do.
 */
export class SmallNodes {
  readonly #pool: string;
  readonly #instruct: AddInstruction;
  readonly #waitingTime = new Stopwatch();
  /** When the next job may be exchanged, as a reading of `#waitingTime`. */
  #nextExchangeMs = SMALL_NODE_PAUSE.firstMs;
  #pauseMs = SMALL_NODE_PAUSE.firstMs;
  #hasTold = false;

  constructor(pool: string, instruct: AddInstruction) {
    this.#pool = pool;
    this.#instruct = instruct;
  }

  /** `demand` awaits a larger node, if any does. Returns the idle jobs when it is time to retire one of them. */
  review(demand: Demand | undefined, serving: readonly PoolJob[], now: number): PoolJob[] {
    const waitedMs = this.#waitingTime.update(demand !== undefined, now);
    if (demand === undefined) {
      this.#pauseMs = SMALL_NODE_PAUSE.firstMs;
      this.#nextExchangeMs = SMALL_NODE_PAUSE.firstMs;
      return [];
    }
    // A job that has left the queue is about to show what it got.
    if (serving.some((job) => job.isStarting)) return [];
    const tooSmall = serving.filter((job) => job.workers.length > 0);
    if (tooSmall.length > 0 && waitedMs >= UNSERVED_MS) this.#tell(demand);

    const idle = tooSmall.filter((job) => job.runningTasks === 0);
    if (idle.length === 0 || waitedMs < this.#nextExchangeMs) return [];
    this.#pauseMs = Math.min(2 * this.#pauseMs, SMALL_NODE_PAUSE.longestMs);
    this.#nextExchangeMs = waitedMs + this.#pauseMs;
    return idle;
  }

  #tell(demand: Demand): void {
    if (this.#hasTold) return;
    this.#hasTold = true;
    const message =
      `${describeDemand(demand)}, which only some nodes of the pool "${this.#pool}" have, and ` +
      "its jobs are on others. Idle jobs are replaced now and then, until one gets such a node. " +
      "To spare the wait, set the pool's `cores` and `memory` so that every job has enough, or ask for more jobs.";
    this.#instruct({ type: "notify", message });
  }
}
