import { formatDuration } from "../../common/units.js";
import type { Load } from "../../protocol/views.js";
import { describeJobs } from "../describe.js";
import type { PoolBacklog } from "./backlog.js";
import type { Job } from "./job.js";
import type { PoolPolicy } from "./pool-policy.js";
import { FORGOTTEN_MS, SLOW_START_MS, UNSERVED_MS } from "./tuning.js";
import type { Instruct } from "./types.js";

/** Tells the user, once, of each way to wait or to pay for ever that is nobody's error. */
export class Reminders {
  readonly #told = new Set<string>();
  readonly #unservedSince = new Map<string, number>();
  #unusedSince?: number;
  #outOfReachSince?: number;
  #awaitedSince?: number;
  #settled = 0;

  constructor(readonly instruct: Instruct) {}

  review(pools: readonly PoolPolicy[], backlogs: ReadonlyMap<string, PoolBacklog>, load: Load, now: number): void {
    const jobs = ([] as Job[]).concat(...pools.map((pool) => pool.book.all())); // many times faster than flatMap
    this.#reviewUse(jobs, load, now);
    for (const pool of pools) this.#reviewService(pool, backlogs.get(pool.config.name)!, now);
    const slow = jobs.find((job) => job.isStarting && now - job.phaseSince >= SLOW_START_MS);
    if (!slow) return;
    const message = `Job ${slow.id} has run for ${formatDuration(SLOW_START_MS)}, and its worker has not joined.`;
    this.#tell("slow start", `${message} Its log may say why: see \`logPath\` in \`cluster.jobs\`.`);
  }

  /** It is no error to wait for more workers than are coming: `scale` may follow, or workers started by hand. */
  reviewWait(awaited: number, pools: readonly PoolPolicy[], { workers }: Load, now: number): void {
    const isWaiting = awaited > workers.length;
    const expected = isWaiting ? pools.reduce((sum, pool) => sum + pool.comingWorkers, workers.length) : Infinity;
    this.#awaitedSince = isWaiting ? (this.#awaitedSince ?? now) : undefined;
    this.#outOfReachSince = expected < awaited ? (this.#outOfReachSince ?? now) : undefined;
    const waiting = `\`waitForWorkers\` is waiting for ${awaited}`;
    if (now - (this.#outOfReachSince ?? now) >= UNSERVED_MS) {
      this.#tell(
        `awaited ${awaited}`,
        `${waiting}, but the jobs asked for make that ${expected}: a job has one worker on each node. ` +
          "Raise `scale`, or `minimumJobs` in `adapt`, or start the others by hand with `batchpool worker`.",
      );
    }
    if (now - (this.#awaitedSince ?? now) < SLOW_START_MS || this.#told.has("queued")) return;
    const jobs = pools.flatMap((pool) => pool.book.all()).filter((job) => job.isServing);
    if (!jobs.some((job) => job.phase === "pending")) return;
    this.#tell("queued", `${waiting}, and has ${workers.length}. ${describeJobs(jobs.map((job) => job.view()))}`);
  }

  #reviewUse(jobs: Job[], { unfinished, completed, failed }: Load, now: number): void {
    const held = jobs.filter((job) => job.phase === "running").length;
    const isUnused = held > 0 && unfinished === 0 && completed + failed === this.#settled;
    this.#settled = completed + failed;
    this.#unusedSince = isUnused ? (this.#unusedSince ?? now) : undefined;
    if (now - (this.#unusedSince ?? now) < FORGOTTEN_MS) return;
    this.#tell(
      "forgotten",
      `This cluster has held ${held === 1 ? "a job" : `${held} jobs`} for ten minutes without a task. ` +
        "When you are done with it, call `await cluster.close()` or end this process.",
    );
  }

  #reviewService({ config: { name }, limit }: PoolPolicy, { running, waiting }: PoolBacklog, now: number): void {
    if (limit > 0 || waiting === 0 || running > 0) return void this.#unservedSince.delete(name);
    if (!this.#unservedSince.has(name)) this.#unservedSince.set(name, now);
    if (now - this.#unservedSince.get(name)! < UNSERVED_MS) return;
    const message = `Tasks are waiting, but the pool "${name}" has been asked for no jobs. Call \`scale\` or \`adapt\`.`;
    this.#tell(`unserved ${name}`, message);
  }

  #tell(subject: string, message: string): void {
    if (this.#told.has(subject)) return;
    this.#told.add(subject);
    this.instruct({ type: "notify", message });
  }
}
