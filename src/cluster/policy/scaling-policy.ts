import { show } from "../../common/errors.js";
import type { JobView, Load, PoolCapacity, WorkerView } from "../../protocol/views.js";
import { shareBacklog } from "./backlog.js";
import { PoolPolicy } from "./pool-policy.js";
import { Reminders } from "./reminders.js";
import { JobLimitSharing } from "./job-limit-sharing.js";
import type { Instruction, PolicyEvent, PoolConfig } from "./types.js";

/**
 * Every decision about a cluster's jobs. It takes an event and the time, and gives what to do: it touches no
 * process, file or timer. It wants a tick about every second, and soon after any other event.
 */
export class ScalingPolicy {
  readonly #pools = new Map<string, PoolPolicy>();
  #instructions: Instruction[] = [];
  readonly #instruct = (instruction: Instruction): void => void this.#instructions.push(instruction);
  readonly #reminders = new Reminders(this.#instruct);
  readonly #turns = new JobLimitSharing(this.#instruct);
  #hasCancelFailed = false;

  /** Any job in the queue whose tag starts with `tagPrefix` is taken to be this cluster's. */
  constructor(readonly tagPrefix: string) {}

  addPool(config: PoolConfig): void {
    const onRoom = (): void => this.#pools.forEach((pool) => pool.submissions.onRoom());
    this.#pools.set(
      config.name,
      new PoolPolicy(config, `${this.tagPrefix}${this.#pools.size}-`, this.#instruct, onRoom),
    );
  }

  pool(name: string): PoolPolicy {
    return this.#pools.get(name)!;
  }

  hasPool(name: string): boolean {
    return this.#pools.has(name);
  }

  get pools(): PoolPolicy[] {
    return [...this.#pools.values()];
  }

  offers(): PoolCapacity[] {
    return this.pools.map(({ config: { name }, shape: { worker, walltimeMs }, failure }) => ({
      name,
      worker,
      walltimeMs,
      failure,
    }));
  }

  /** The jobs that have neither ended nor been cancelled. */
  jobs(): JobView[] {
    const jobs = this.pools.flatMap((pool) => pool.book.all());
    return jobs.filter((job) => job.retirement !== "cancelled").map((job) => job.view());
  }

  /** The jobs that are not known to have ended. */
  jobIds(): string[] {
    return this.pools.flatMap((pool) => pool.book.all().map(({ id }) => id));
  }

  /** The jobs that may still run, although their workers have left as planned. `workers` are those of this moment. */
  vacatedJobIds(workers: readonly WorkerView[]): string[] {
    const occupied = groupByJob(workers);
    const jobs = this.pools.flatMap((pool) => pool.book.all());
    return jobs.filter((job) => job.isWindingUp && !occupied.has(job.id)).map(({ id }) => id);
  }

  /** The failure of a pool, if the pools cannot bring so many workers without it. */
  whyNotWorkers(count: number): Error | undefined {
    const failure = this.pools.find((pool) => pool.failure)?.failure;
    return failure && this.pools.reduce((sum, pool) => sum + pool.attainableWorkers, 0) < count ? failure : undefined;
  }

  handle(event: PolicyEvent, now: number): Instruction[] {
    this.#dispatch(event, now);
    const instructions = this.#instructions;
    this.#instructions = [];
    return merge(instructions);
  }

  #dispatch(event: PolicyEvent, now: number): void {
    switch (event.type) {
      case "tick":
        return this.#onTick(event.load, event.awaitedWorkers ?? 0, now);
      case "goal":
        return this.pool(event.pool).setGoal(event.goal, now);
      case "submitted":
        return this.pool(event.pool).onSubmitted(event.tag, event.result, now);
      case "explained":
        return this.pool(event.pool).startFailures.onExplained(event.id, event.end, now);
      case "queried":
        return this.#pools.forEach((pool) => pool.onAnswer(event.answer, now));
      case "cancelled":
        return this.#onCancelled(event.ids, event.failure, now);
      case "workerLeft":
        return this.#pools.forEach((pool) => {
          const job = pool.book.get(event.jobId);
          if (job) pool.onWorkerLeft(job, event.reason, now);
        });
    }
  }

  #onTick(load: Load, awaitedWorkers: number, now: number): void {
    const { pools } = this;
    const workersByJob = groupByJob(load.workers);
    for (const pool of pools) pool.book.onWorkers(workersByJob, now);
    const candidates = pools.map(({ config, shape, failure, limit }) => ({
      ...config,
      ...shape,
      limit: failure ? 0 : limit,
    }));
    const backlogs = shareBacklog(load, candidates);
    for (const pool of this.#turns.review(pools, backlogs, now)) {
      const circumstances = { isAwaited: awaitedWorkers > 0, maySubmit: this.#turns.maySubmit(pool) };
      pool.decide(backlogs.get(pool.config.name)!, circumstances, now);
    }
    this.#reminders.review(pools, backlogs, load, now);
    this.#reminders.reviewWait(awaitedWorkers, pools, load, now);
  }

  #onCancelled(ids: string[], failure: string | undefined, now: number): void {
    if (failure && !this.#hasCancelFailed) {
      this.#instruct({ type: "notify", message: `Could not cancel ${show(ids)}, and will try again: ${failure}` });
    }
    this.#hasCancelFailed = failure !== undefined;
    for (const job of this.pools.flatMap((pool) => ids.flatMap((id) => pool.book.get(id) ?? []))) {
      job.retirement = failure ? "cancel failed" : "cancelled";
      job.cancelledAt = now;
    }
    this.#instruct({ type: "pollSoon" });
  }
}

function groupByJob(workers: readonly WorkerView[]): Map<string, WorkerView[]> {
  const groups = new Map<string, WorkerView[]>();
  for (const worker of workers) {
    if (worker.jobId === undefined) continue;
    const group = groups.get(worker.jobId);
    if (group) group.push(worker);
    else groups.set(worker.jobId, [worker]);
  }
  return groups;
}

/** One cancel command for any number of jobs, and nothing said twice. */
function merge(instructions: Instruction[]): Instruction[] {
  const merged: Instruction[] = instructions.filter(({ type }) => !["cancel", "pollSoon", "offer"].includes(type));
  const ids = instructions.flatMap((instruction) => (instruction.type === "cancel" ? instruction.ids : []));
  if (ids.length > 0) merged.push({ type: "cancel", ids });
  for (const type of ["pollSoon", "offer"] as const) {
    if (instructions.some((instruction) => instruction.type === type)) merged.push({ type });
  }
  return merged;
}
