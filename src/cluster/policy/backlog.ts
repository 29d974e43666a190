// Divides the scheduler's unfinished tasks among the pools, so that each adapts to its own backlog.
import { countFitting, type Need, type WorkerResources } from "../../protocol/resources.js";
import type { Demand, Load } from "../../protocol/views.js";

/** A pool's share of the tasks. Amounts are in jobs: two tasks are 0.25 where a job runs eight at once. */
export interface PoolBacklog {
  running: number;
  waiting: number;
  /** The part of `running` and `waiting` whose duration nobody knows yet. */
  unmeasured: number;
  /** How long one job would take over the rest. */
  workMs: number;
  /** The part of `workMs` that has not started. */
  waitingMs: number;
  longestTaskMs: number;
}

export interface Candidate {
  name: string;
  worker: WorkerResources;
  nodes: number;
  walltimeMs: number;
  /** The most jobs that it may have now. */
  limit: number;
}

export function shareBacklog(load: Load, pools: readonly Candidate[]): Map<string, PoolBacklog> {
  const backlogs = new Map(pools.map(({ name }) => [name, emptyBacklog()]));
  // A task that was handed to a worker ahead of time is still waiting.
  const handedOut = sum(load.demands, (demand) => demand.running);
  const startedShare = Math.min(1, sum(load.workers, (worker) => worker.running) / (handedOut || 1));

  for (const demand of load.demands) {
    const takers = poolsFor(demand, pools);
    let running = demand.running * startedShare;
    let waiting = demand.waiting + demand.running - running;
    const give = (pool: Candidate, jobs: number): void => {
      const slots = slotsPerJob(demand.need, pool);
      const started = Math.min(running, jobs * slots);
      const unstarted = Math.min(waiting, jobs * slots - started || 0);
      running -= started;
      waiting -= unstarted;
      add(backlogs.get(pool.name)!, started / slots, unstarted / slots, demand.taskMs);
    };
    for (const pool of takers) give(pool, pool.limit);
    // What cannot run at once will be shared by all, as they get to it.
    const open = takers.filter((pool) => pool.limit > 0);
    const each = waiting / sum(open, (pool) => pool.limit * slotsPerJob(demand.need, pool));
    if (each > 0) for (const pool of open) give(pool, each * pool.limit);
    if (open.length === 0 && takers[0]) give(takers[0], Infinity);
  }
  return backlogs;
}

export function emptyBacklog(): PoolBacklog {
  return { running: 0, waiting: 0, unmeasured: 0, workMs: 0, waitingMs: 0, longestTaskMs: 0 };
}

function add(backlog: PoolBacklog, running: number, waiting: number, taskMs: number | undefined): void {
  if (running + waiting === 0) return;
  backlog.running += running;
  backlog.waiting += waiting;
  if (taskMs === undefined) backlog.unmeasured += running + waiting;
  backlog.workMs += (running / 2 + waiting) * (taskMs ?? 0);
  backlog.waitingMs += waiting * (taskMs ?? 0);
  backlog.longestTaskMs = Math.max(backlog.longestTaskMs, taskMs ?? 0);
}

/** The pools that these tasks may cause jobs in: the most modest that can run them, and its equals. */
function poolsFor({ need, minimumWalltimeMs }: Demand, pools: readonly Candidate[]): Candidate[] {
  let fitting = pools.filter((pool) => pool.walltimeMs >= minimumWalltimeMs && fits(need, pool.worker));
  const prefer = (isBetter: (pool: Candidate) => boolean): void => {
    if (fitting.some(isBetter)) fitting = fitting.filter(isBetter);
  };
  prefer(({ worker }) => need.gpus > 0 || worker.gpus === 0);
  prefer(({ limit }) => limit > 0);
  prefer(({ worker }) => Object.keys(worker.resources).every((name) => need.resources[name]));
  const leastMemory = Math.min(...fitting.map(memoryPerCore));
  prefer((pool) => memoryPerCore(pool) <= leastMemory);
  return fitting;
}

/** A pool that names no memory gets the site's default, which is modest. */
function memoryPerCore({ worker }: Candidate): number {
  return worker.memoryBytes < Infinity ? worker.memoryBytes / worker.cores : 0;
}

function fits(need: Need, worker: WorkerResources): boolean {
  return countFitting(need, assumeCores(need, worker)) >= 1;
}

function slotsPerJob(need: Need, { worker, nodes }: Candidate): number {
  return countFitting(need, assumeCores(need, worker)) * nodes;
}

/** Until a worker has shown how many cores it gets, count on no more than it must have. */
function assumeCores(need: Need, worker: WorkerResources): WorkerResources {
  if (worker.cores < Infinity) return worker;
  const processes = worker.processes < Infinity ? worker.processes : 1;
  return { ...worker, processes, cores: processes * (need.cores ?? 1) };
}

function sum<T>(items: readonly T[], amount: (item: T) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}
