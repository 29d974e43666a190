// Divides the scheduler's unfinished tasks among the pools, so that each adapts to its own backlog.
import type { Demand, Load } from "../../protocol/views.js";

/** A pool's share of the tasks. Counts are in jobs: two tasks are 0.25 where a job runs eight at once. */
export interface PoolBacklog {
  running: number;
  waiting: number;
  /** The part of `running` and `waiting` whose duration nobody knows yet. */
  unmeasured: number;
  /** How long one job would take over the tasks whose duration is known. */
  workMs: number;
  /** The part of `workMs` that is for waiting tasks. */
  waitingMs: number;
  longestTaskMs: number;
  /** One of its demands that none of its present workers is large enough for. */
  awaitingLargerNode?: Demand;
}

/** What this file needs to know of a `PoolPolicy`. */
interface LimitedPool {
  readonly name: string;
  readonly config: { readonly nodes: number };
  readonly limit: number;
  readonly failure?: Error;
}

/** A pool that can run a demand's tasks. */
interface Candidate {
  backlog: PoolBacklog;
  tasksPerJob: number;
  /** How many of the tasks it runs at once with all the jobs that it may have. */
  maxTasks: number;
}

/** Tasks of one demand that no pool has been given yet. */
interface TaskCounts {
  running: number;
  waiting: number;
}

export function emptyBacklog(): PoolBacklog {
  return { running: 0, waiting: 0, unmeasured: 0, workMs: 0, waitingMs: 0, longestTaskMs: 0 };
}

/** Returns a backlog for each pool, by its name. */
export function divideBacklog(load: Load, pools: readonly LimitedPool[]): Map<string, PoolBacklog> {
  const backlogs = new Map(pools.map(({ name }) => [name, emptyBacklog()]));
  const poolsByName = new Map(pools.map((pool) => [pool.name, pool]));
  // Workers are handed more tasks than they run at once, and those that have not started count as waiting.
  const handedOut = sumOf(load.demands, (demand) => demand.running);
  const busyRunners = sumOf(load.workers, (worker) => worker.running);
  const startedShare = handedOut > busyRunners ? busyRunners / handedOut : 1;

  for (const demand of load.demands) {
    const tiers = demand.poolTiers.map((tier) =>
      tier.map(({ pool: name, tasksPerWorker }): Candidate => {
        const { config, limit, failure } = poolsByName.get(name)!;
        const tasksPerJob = tasksPerWorker * config.nodes;
        return { backlog: backlogs.get(name)!, tasksPerJob, maxTasks: failure ? 0 : limit * tasksPerJob };
      }),
    );
    const running = demand.running * startedShare;
    divideDemand(demand, { running, waiting: demand.waiting + demand.running - running }, tiers);
  }
  return backlogs;
}

/** The tasks go to the first tier in which a pool may have jobs. */
function divideDemand(demand: Demand, left: TaskCounts, tiers: Candidate[][]): void {
  const mayHaveJobs = (pool: Candidate): boolean => pool.maxTasks > 0;
  const pools = tiers.find((tier) => tier.some(mayHaveJobs))?.filter(mayHaveJobs);
  if (pools === undefined) {
    // No pool will run them. The most suitable gets them all the same, so that the user is told which one to scale.
    const mostSuitable = tiers[0]?.[0];
    if (mostSuitable !== undefined) moveTasks(demand, left, mostSuitable, Infinity);
    return;
  }
  for (const pool of pools) moveTasks(demand, left, pool, pool.maxTasks);
  if (left.waiting === 0) return;
  // Every pool is full. They will take the rest as they get to it, each in proportion to its size.
  const rounds = left.waiting / sumOf(pools, (pool) => pool.maxTasks);
  for (const pool of pools) moveTasks(demand, left, pool, rounds * pool.maxTasks);
}

/** Moves up to `count` tasks from `left` to the pool's backlog, the running ones first. */
function moveTasks(demand: Demand, left: TaskCounts, { backlog, tasksPerJob }: Candidate, count: number): void {
  const runningTasks = Math.min(left.running, count);
  const waitingTasks = Math.min(left.waiting, count - runningTasks);
  if (runningTasks + waitingTasks === 0) return;
  left.running -= runningTasks;
  left.waiting -= waitingTasks;

  const running = runningTasks / tasksPerJob;
  const waiting = waitingTasks / tasksPerJob;
  backlog.running += running;
  backlog.waiting += waiting;
  if (demand.awaitsLargerNode) backlog.awaitingLargerNode ??= demand;
  const { taskMs } = demand;
  if (taskMs === undefined) {
    backlog.unmeasured += running + waiting;
    return;
  }
  // On average, a running task is half done.
  backlog.workMs += (running / 2 + waiting) * taskMs;
  backlog.waitingMs += waiting * taskMs;
  backlog.longestTaskMs = Math.max(backlog.longestTaskMs, taskMs);
}

function sumOf<T>(items: readonly T[], amount: (item: T) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}
