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
  /** The most workers of one job that a task needs, among those for which no job has that many. */
  awaitedNodes: number;
  /** The fewest jobs that one of its tasks can run in, which in an allocation may be several. */
  leastJobs: number;
  /** Its tasks cannot go on in the jobs that it has. */
  awaitsAnotherJob: boolean;
}

/** What this file needs to know of a `PoolPolicy`. */
interface LimitedPool {
  readonly name: string;
  readonly config: { readonly nodes: number; readonly allocationNodes?: number };
  readonly limit: number;
  readonly mayGrow: boolean;
  readonly failure?: Error;
}

/** A pool that can run a demand's tasks. */
interface Candidate {
  backlog: PoolBacklog;
  tasksPerJob: number;
  jobsPerTask: number;
  /** How many of the tasks it runs at once with all the jobs that it may have. */
  maxTasks: number;
}

/** Tasks of one demand that no pool has been given yet. */
interface TaskCounts {
  running: number;
  waiting: number;
}

export function emptyBacklog(): PoolBacklog {
  const work = { running: 0, waiting: 0, unmeasured: 0, workMs: 0, waitingMs: 0, longestTaskMs: 0 };
  return { ...work, awaitedNodes: 0, leastJobs: 0, awaitsAnotherJob: false };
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
        // A task of several nodes has them all in one job, so the nodes that are left over are of no use to it.
        const jobsPerTask = config.allocationNodes === undefined ? 1 : demand.nodes;
        const setsPerJob = jobsPerTask > 1 ? 1 / jobsPerTask : Math.floor(config.nodes / demand.nodes);
        const tasksPerJob = tasksPerWorker * setsPerJob;
        return { backlog: backlogs.get(name)!, tasksPerJob, jobsPerTask, maxTasks: failure ? 0 : limit * tasksPerJob };
      }),
    );
    // Any pool will do that may still grow, also one that the tasks' number alone would not call on.
    const growing = demand.poolTiers.flat().find(({ pool }) => poolsByName.get(pool)!.mayGrow);
    if (demand.awaitsAnotherJob && growing) backlogs.get(growing.pool)!.awaitsAnotherJob = true;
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
function moveTasks(demand: Demand, left: TaskCounts, pool: Candidate, count: number): void {
  const { backlog, tasksPerJob, jobsPerTask } = pool;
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
  if (demand.awaitsWholeJob && jobsPerTask === 1) backlog.awaitedNodes = Math.max(backlog.awaitedNodes, demand.nodes);
  backlog.leastJobs = Math.max(backlog.leastJobs, jobsPerTask);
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
