// The scaling policy decides which jobs a cluster submits and retires. It is pure: `handle` takes an event and the
// time, and returns instructions. Both are declared in types.ts, and the constants are in tuning.ts.
//
// A job's phase follows the batch system and its workers (job-table.ts). Its retirement is the policy's own decision.
// A job that leaves the table without the queue's word is written off, and cancelled (written-off-jobs.ts).
//
//   phase        pending ──▶ running ──▶ ending ──▶ gone from the table       A requeued job is pending again.
//   retirement   none ──▶ draining ──▶ cancelling ──▶ cancelled               A failed cancel is tried again.
//
// A job is serving while it takes tasks or will: it is not retired, is not ending, and has not lost all its workers.
// It is expiring once its walltime is so near that a successor should be queued.
//
// A pool is active, or has stopped with a `failure` because its submissions or its jobs keep failing. A new goal
// resumes it. An active pool that has had no work for a while lets its jobs run out, and waits for work.
//
// The events, and where each is handled.
//
//   goal                  `scale` or `adapt` was called                     pool-policy.ts
//   submitted             the reply to a `submit`                           submissions.ts
//   queried, workerLeft   news of jobs, from the queue and the scheduler    job-table.ts
//   queryFailed           the queue did not answer                          job-table.ts
//   inspected             signs of the end of a job that is out of sight    job-table.ts
//   explained             why a job ended before its worker joined          start-failures.ts
//   cancelled             the reply to a `cancel`                           job.ts
//   nodesListed           what an allocation's nodes have                   passed on to the scheduler
//   tick                  the scheduler's load                              below
//
// Jobs are submitted and retired on a tick, which should come about every second and soon after any other event. A tick
// divides the scheduler's tasks among the pools that it names for them (backlog.ts), and puts first the pools that a
// site's limit keeps out (job-limit-sharing.ts). Each pool then works out its target (adaptive-target.ts), and moves
// towards it (pool-policy.ts). Last, the user is told of waits that may never end (reminders.ts).
//
// The policy does not learn what workers have or how long they live. The scheduler does, and says so in each `Demand`.
import type { SubmitResult } from "../../batch/system.js";
import { show } from "../../common/errors.js";
import { groupBy } from "../../common/group.js";
import type { JobView, Load, PoolCapacity, WorkerView } from "../../protocol/views.js";
import { divideBacklog } from "./backlog.js";
import { JobLimitSharing } from "./job-limit-sharing.js";
import type { PoolJob } from "./job.js";
import { PoolPolicy } from "./pool-policy.js";
import { Reminders } from "./reminders.js";
import type { AddInstruction, PolicyEvent, PolicyInstruction, PoolConfig } from "./types.js";

export class ScalingPolicy {
  readonly #tagPrefix: string;
  readonly #pools = new Map<string, PoolPolicy>();
  #instructions: PolicyInstruction[] = [];
  readonly #instruct: AddInstruction = (instruction) => {
    this.#instructions.push(instruction);
  };
  readonly #reminders = new Reminders(this.#instruct);
  readonly #jobLimit = new JobLimitSharing(this.#instruct);
  #hasCancelFailed = false;
  #haveCapacitiesChanged = false;
  /** How many tasks had settled at the last tick. */
  #settledTasks = 0;

  /** Any job in the queue whose tag starts with `tagPrefix` is taken to be this cluster's. */
  constructor(tagPrefix: string) {
    this.#tagPrefix = tagPrefix;
  }

  addPool(config: PoolConfig): void {
    const pool = new PoolPolicy(config, `${this.#tagPrefix}${this.#pools.size}-`, this.#instruct, {
      onJobEnded: () => {
        // A site's limit may be on all of the user's jobs, so any pool may have room now.
        for (const { submissions } of this.pools) submissions.onRoom();
      },
      onCapacityChanged: () => {
        this.#haveCapacitiesChanged = true;
      },
    });
    this.#pools.set(config.name, pool);
  }

  /** The pool must have been added. */
  pool(name: string): PoolPolicy {
    return this.#pools.get(name)!;
  }

  get pools(): PoolPolicy[] {
    return [...this.#pools.values()];
  }

  /** What the scheduler must be told after `addPool`. Later changes come as `setPools` instructions. */
  capacities(): PoolCapacity[] {
    return this.pools.map((pool) => pool.capacity());
  }

  /** The jobs that have neither ended nor been cancelled. */
  jobs(): JobView[] {
    const jobs = this.#allJobs().filter((job) => job.retirement !== "cancelled");
    return jobs.map((job) => job.view());
  }

  /** The jobs that are not believed to have ended. */
  jobIds(): string[] {
    return this.#allJobs().map(({ id }) => id);
  }

  /** The jobs that were given up without the queue's word, and that have yet to be cancelled successfully. */
  writtenOffJobIds(): string[] {
    return this.pools.flatMap(({ jobs }) => jobs.writtenOff.uncancelledIds());
  }

  /** What has gone wrong with the latest jobs of some pool, if anything. */
  trouble(): string | undefined {
    return this.pools.map((pool) => pool.trouble).find(Boolean);
  }

  /** The jobs that may be in their epilogues: their workers have left as planned, and none is among `workers`. */
  jobIdsInEpilogue(workers: readonly WorkerView[]): string[] {
    const idsWithWorkers = new Set(workers.map(({ jobId }) => jobId));
    const jobs = this.#allJobs().filter((job) => job.isEndingAsPlanned && !idsWithWorkers.has(job.id));
    return [...jobs.map(({ id }) => id), ...this.pools.flatMap((pool) => pool.jobs.writtenOff.sparedIds())];
  }

  /** The failure of a stopped pool, if the pools cannot bring so many workers without it. */
  whyNotWorkers(count: number): Error | undefined {
    const attainable = this.pools.reduce((sum, pool) => sum + pool.attainableWorkers, 0);
    return attainable < count ? this.pools.find((pool) => pool.failure)?.failure : undefined;
  }

  handle(event: PolicyEvent, now: number): PolicyInstruction[] {
    this.#onEvent(event, now);
    const instructions = mergeCommands(this.#instructions);
    this.#instructions = [];
    if (this.#haveCapacitiesChanged) instructions.push({ type: "setPools", pools: this.capacities() });
    this.#haveCapacitiesChanged = false;
    return instructions;
  }

  #onEvent(event: PolicyEvent, now: number): void {
    switch (event.type) {
      case "tick":
        return this.#onTick(event.load, event.awaitedWorkers ?? 0, now);
      case "goal":
        return this.pool(event.pool).onGoal(event.goal, now);
      case "submitted":
        return this.#onSubmitted(event.pool, event.tag, event.result, now);
      case "inspected":
        return this.pool(event.pool).jobs.onInspected(event.id, event.sign, now);
      case "explained":
        return this.pool(event.pool).onExplained(event.id, event.end, now);
      case "nodesListed":
        return this.pool(event.pool).onNodesListed(event.nodes);
      case "queried":
        return this.#pools.forEach((pool) => pool.onQueried(event.answer, now));
      case "queryFailed":
        return this.#pools.forEach((pool) => pool.jobs.onQueryFailed(event.askedAt, now));
      case "workerLeft":
        return this.#pools.forEach((pool) => pool.onWorkerLeft(event.jobId, event.reason, now));
      case "cancelled":
        return this.#onCancelled(event.ids, event.failure, now);
    }
  }

  #onTick(load: Load, awaitedWorkers: number, now: number): void {
    const { pools } = this;
    const workersByJob = groupBy(load.workers, ({ jobId }) => jobId);
    const backlogs = divideBacklog(load, pools);
    const hasProgressed = load.completed + load.failed > this.#settledTasks;
    this.#settledTasks = load.completed + load.failed;
    if (hasProgressed) pools.forEach((pool) => pool.onProgress());
    for (const pool of pools) pool.onLoad(workersByJob, backlogs.get(pool.name)!, now);
    for (const pool of this.#jobLimit.review(pools, now)) {
      pool.decide({ areWorkersAwaited: awaitedWorkers > 0, maySubmit: this.#jobLimit.maySubmit(pool) }, now);
    }
    this.#reminders.review(pools, load, { awaitedWorkers, hasProgressed }, now);
  }

  #onSubmitted(pool: string, tag: string, result: SubmitResult, now: number): void {
    if (result.status === "accepted") {
      for (const { jobs } of this.pools) result.ids.forEach((id) => jobs.onIdAssigned(id));
    }
    // A queue that lags may not show this cluster's own jobs.
    const hasUnlistedJobs = result.status === "limited" && result.isQueueEmpty && this.#allJobs().length > 0;
    this.pool(pool).onSubmitted(tag, hasUnlistedJobs ? { ...result, isQueueEmpty: false } : result, now);
  }

  #onCancelled(ids: string[], failure: string | undefined, now: number): void {
    const hasFailed = failure !== undefined;
    if (hasFailed && !this.#hasCancelFailed) {
      this.#instruct({ type: "notify", message: `Could not cancel ${show(ids)}, and will try again: ${failure}` });
    }
    this.#hasCancelFailed = hasFailed;
    for (const { jobs } of this.pools) {
      for (const id of ids) {
        const job = jobs.get(id);
        // A job that is not being cancelled has got the id of one that was.
        if (job?.retirement === "cancelling") job.setCancellation(hasFailed ? "cancel failed" : "cancelled", now);
        jobs.writtenOff.onCancelled(id, hasFailed, now);
      }
    }
    this.#instruct({ type: "pollSoon" });
  }

  #allJobs(): PoolJob[] {
    return this.pools.flatMap((pool) => pool.jobs.all());
  }
}

/** Leaves one `cancel` for any number of jobs, and one `pollSoon`. They come after all other instructions. */
function mergeCommands(instructions: PolicyInstruction[]): PolicyInstruction[] {
  const merged: PolicyInstruction[] = instructions.filter(({ type }) => type !== "cancel" && type !== "pollSoon");
  const ids = instructions.flatMap((instruction) => (instruction.type === "cancel" ? instruction.ids : []));
  if (ids.length > 0) merged.push({ type: "cancel", ids });
  if (instructions.some(({ type }) => type === "pollSoon")) merged.push({ type: "pollSoon" });
  return merged;
}
