// What one seed is made of. Most features are off in most seeds: a bug hides less well among few.
import { GiB } from "../../src/common/units.js";
import type { Goal, PoolConfig } from "../../src/cluster/policy/types.js";
import type { WorkerResources } from "../../src/protocol/resources.js";
import { MINUTE, SECOND } from "./clock.js";
import type { Random } from "./random.js";

export const FAULTS = [
  "runner killed",
  "worker killed",
  "cable pulled",
  "link stalled",
  "job cancelled",
  "job requeued",
  "job omitted",
  "controller down",
  "client killed",
] as const;
export type Fault = (typeof FAULTS)[number];

/** A status command that is for another server never lists a job. */
export const STATUS_FLAWS = ["lagging", "cached", "for another server", "broken"] as const;
/** What happens when a job uses more than its memory. */
const ENFORCERS = ["nothing", "kernel", "kernel", "job at once", "job after a poll"] as const;
export const HOSTS = ["n1", "n2", "n3"];

export interface PoolPlan {
  /** What the user's options say. */
  config: PoolConfig;
  /** The kinds of node that it really has. Each worker lands on one of them by chance. */
  nodes: WorkerResources[];
  walltimeMs: number;
  cachesValues: boolean;
  /** No job starts on it, so it is always free, and gets every job that does not avoid it. */
  badHost?: string;
  /** None of its jobs ever brings a worker. */
  flaw?: "refused" | "stuck" | "prologue";
}

export type Scenario = ReturnType<typeof drawScenario>;

export function drawScenario(random: Random) {
  const sometimes = (probability: number): number => (random.chance(0.3) ? probability : 0);
  const faults = FAULTS.filter(() => random.chance(0.3));
  const pools = Array.from({ length: random.pick([1, 1, 2, 3]) }, (_, index) => drawPool(random, index));
  const ranks = random.chance(0.25) ? 0.5 : 0;
  for (const { config } of pools) if (random.chance(1.5 * ranks)) config.nodes = random.integer(2, 3);
  const hasMixedNodes = pools.some(({ nodes }) => nodes.length > 1);
  const statusFlaw = random.chance(0.3) ? random.pick(STATUS_FLAWS) : undefined;
  // Only the queue can tell that a job is stuck, or what became of a submission whose reply was lost.
  const canSeeQueue = statusFlaw !== "broken" && statusFlaw !== "for another server";
  for (const pool of pools) if (pool.flaw === "stuck" && !canSeeQueue) pool.flaw = undefined;
  return {
    canSeeQueue,
    statusCommand: { flaw: statusFlaw, delayMs: random.pick([5 * SECOND, 10 * SECOND, MINUTE]) },
    /** How far the controller's clock is ahead of ours. */
    clockOffsetMs: random.chance(0.25) ? random.pick([-300, -15, 15, 300]) * MINUTE : 0,
    /** Each id has been an older job's, which the queue and the records show until they know the new one. */
    hasWrappedIds: random.chance(0.25),
    /** Tasks are submitted, goals change and faults strike until this time. */
    stormMs: random.spread(2 * SECOND, 3 * MINUTE),
    pools,
    goalChanges: random.pick([0, 0, 1, 4]),
    clients: random.pick([1, 1, 2, 3]),
    stepsPerClient: random.integer(1, 12),
    longestTaskMs: random.pick([1, 100, 5 * SECOND, 30 * SECOND]),
    faults: Array.from({ length: faults.length && random.integer(1, 8) }, () => random.pick(faults)),
    longestQueueWaitMs: random.pick([SECOND, 20 * SECOND, 5 * MINUTE, 120 * MINUTE]),
    longestStartupMs: random.pick([SECOND, SECOND, 20 * SECOND]),
    longestLatencyMs: random.pick([0.2, 5, 200]),
    heartbeatTimeoutMs: random.pick([5 * SECOND, MINUTE]),
    /** For each pool, as if each had a partition of its own. */
    siteJobLimit: random.chance(0.25) ? random.integer(1, 3) : Infinity,
    tellsJobEnds: random.chance(0.7),
    listsEndedJobs: random.chance(0.5),
    memory: { enforcer: random.pick(ENFORCERS), givesVerdicts: random.chance(0.7) },
    odds: {
      ranks,
      children: random.chance(0.25) ? 0.5 : 0,
      hunger: sometimes(0.5),
      talk: sometimes(0.5),
      grace: sometimes(0.5),
      ownSettings: sometimes(0.4),
      repeatedReport: sometimes(0.2),
      lostSubmitReply: sometimes(0.4),
      failedCommand: sometimes(0.3),
      failedPrologue: sometimes(0.25),
      unreadableStatus: sometimes(0.3),
      // Nodes of mixed sizes matter only to tasks that ask for something.
      oddNeed: hasMixedNodes ? 0.6 : sometimes(0.6),
      oddTask: sometimes(0.15),
      largeValue: sometimes(0.3),
      cancellation: sometimes(0.3),
    },
  };
}

function drawPool(random: Random, index: number): PoolPlan {
  const cores = random.pick([1, 2, 4, 8]);
  const worker: WorkerResources = {
    cores,
    processes: random.chance(0.7) ? cores : random.integer(1, cores),
    memoryBytes: Math.round(random.pick([1.97, 8]) * GiB),
    gpus: random.chance(index === 0 ? 0.1 : 0.5) ? random.integer(1, 2) : 0,
    resources: random.chance(0.2) ? { licence: random.integer(1, 2) } : {},
  };
  const walltimeMs = random.pick([MINUTE, 2 * MINUTE, 10 * MINUTE, Infinity]);
  const isLeftToSite = random.chance(0.3);
  const nodes = [worker];
  while (isLeftToSite && nodes.length < 3 && random.chance(0.6)) nodes.push(drawOtherNode(random, worker));
  return {
    config: {
      name: `pool${index}`,
      worker: isLeftToSite ? { ...worker, cores: Infinity, processes: Infinity, memoryBytes: Infinity } : worker,
      nodes: random.chance(0.15) ? 2 : 1,
      walltimeMs: random.chance(0.15) ? Infinity : walltimeMs,
      maxPendingJobs: random.pick([1, 2, 100]),
      jobArray: random.chance(0.25),
      graceMs: MINUTE,
      canAvoidNodes: true,
    },
    nodes,
    walltimeMs,
    badHost: random.chance(0.15) ? random.pick(HOSTS) : undefined,
    cachesValues: random.chance(0.2),
    flaw: random.chance(0.06) ? random.pick(["refused", "stuck", "prologue"] as const) : undefined,
  };
}

/** It differs from `node` in what a pool's options can leave to the site. */
function drawOtherNode(random: Random, node: WorkerResources): WorkerResources {
  const cores = random.pick([1, 2, 4, 8]);
  return { ...node, cores, processes: cores, memoryBytes: Math.round(random.pick([0.5, 1.97, 8]) * GiB) };
}

export function drawGoal(random: Random, fewestJobs: number): Goal {
  const jobs = random.integer(fewestJobs, 3);
  if (random.chance(0.5)) return { mode: "scale", jobs };
  const idleTimeoutMs = random.pick([undefined, SECOND, 30 * SECOND]);
  return { mode: "adapt", minimumJobs: random.chance(0.2) ? Math.min(1, jobs) : 0, maximumJobs: jobs, idleTimeoutMs };
}

export const limitOf = (goal: Goal): number => (goal.mode === "scale" ? goal.jobs : goal.maximumJobs);
