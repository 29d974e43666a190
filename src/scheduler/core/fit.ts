// Which pools and which workers can run a queue's tasks, in resources and in time.
import { countOf } from "../../common/figures.js";
import { formatDuration, MiB } from "../../common/units.js";
import { describeResources, fitsOn, type Need, type WorkerResources } from "../../protocol/resources.js";
import { abortLeadMs } from "../../protocol/walltime.js";
import { encodeFailure, failure } from "../../values/failure.js";
import type { Failure } from "../../values/types.js";
import type { PoolKnowledge } from "./pools.js";
import type { SchedulerState, TaskQueue, WorkerState } from "./state.js";
import { AS_GOOD_AS_NEW_SHARE, DURATION_MARGIN } from "./tuning.js";

// Pools

/**
 * The one rule for the pools in which the queue's tasks may cause jobs. Returns them in tiers of equally suitable
 * pools, the most suitable first.
 */
export function poolTiersFor(state: SchedulerState, queue: TaskQueue): PoolKnowledge[][] {
  const requiredMs = requiredLifetime(state, queue);
  const pools = possiblePools(state, queue).filter((pool) => pool.lifetimeMs >= requiredMs);
  pools.sort((a, b) => comparePools(a, b, queue.need));
  const tiers: PoolKnowledge[][] = [];
  for (const pool of pools) {
    const tier = tiers.at(-1);
    if (tier?.every((other) => comparePools(pool, other, queue.need) === 0)) tier.push(pool);
    else tiers.push([pool]);
  }
  return tiers;
}

/** The pools that are large enough and not certain to be too short. Those with GPUs count only if no other does. */
function possiblePools({ pools }: SchedulerState, queue: TaskQueue): PoolKnowledge[] {
  const possible = pools.filter((pool) => isOnOffer(pool, queue) && pool.lifetimeMs >= minimumLifetime(queue));
  const withoutGpus = possible.filter(({ shapes }) => shapes.every(({ gpus }) => gpus === 0));
  return withoutGpus.length > 0 ? withoutGpus : possible;
}

/** A user who states a need will also ask for the pool that meets it. But nobody expects a task to outgrow its worker. */
function isOnOffer(pool: PoolKnowledge, { need, nodes, placement }: TaskQueue): boolean {
  return pool.fitsSomeJob(need, nodes) && !(pool.isUnused && placement.outgrownBytes > 0);
}

/** A pool in which every job will do comes first, and then the one that wastes least. */
function comparePools(a: PoolKnowledge, b: PoolKnowledge, need: Need): number {
  return (
    Number(a.hasHadTooSmallNode(need)) - Number(b.hasHadTooSmallNode(need)) ||
    Number(hasUnneededCounter(a, need)) - Number(hasUnneededCounter(b, need)) ||
    memoryPerCore(a) - memoryPerCore(b)
  );
}

function hasUnneededCounter({ shapes }: PoolKnowledge, need: Need): boolean {
  return shapes.some(({ resources }) => Object.keys(resources).some((name) => !need.resources[name]));
}

function memoryPerCore({ shapes }: PoolKnowledge): number {
  const amounts = shapes.map(({ memoryBytes, cores }) => {
    // Memory that is not known yet will be the site's default, which is modest.
    if (memoryBytes === Infinity) return 0;
    // Workers are given whole MiB, and a pool must equal its twin whether or not a worker of each has joined.
    return Math.floor(memoryBytes / MiB) / cores;
  });
  return Math.max(...amounts);
}

// Lifetimes: a worker's time from its start to its end

/** A worker with a shorter lifetime is certain not to finish these tasks. */
export function minimumLifetime({ stated: { durationMs = 0 }, placement }: TaskQueue): number {
  return Math.max(durationMs, placement.outlastedMs * DURATION_MARGIN);
}

/** The lifetime that a worker must have to be given these tasks. A mere estimate never rules out every pool. */
export function requiredLifetime(state: SchedulerState, queue: TaskQueue): number {
  if (queue.stated.durationMs !== undefined) return minimumLifetime(queue);
  let longestOnOfferMs = 0;
  for (const pool of possiblePools(state, queue)) {
    if (pool.failure === undefined) longestOnOfferMs = Math.max(longestOnOfferMs, pool.lifetimeMs);
  }
  return Math.max(minimumLifetime(queue), Math.min(queue.estimate.longestMs, longestOnOfferMs));
}

export function lifetimeOf(worker: WorkerState): number {
  return worker.endsAt - worker.startedAt;
}

/** The lifetime of a new worker that took this one's place. */
export function lifetimeOfSuccessor(state: SchedulerState, worker: WorkerState): number {
  const lifetimeMs = poolOfWorker(state, worker)?.lifetimeMs ?? Infinity;
  return lifetimeMs < Infinity ? lifetimeMs : lifetimeOf(worker);
}

// Workers

/** Absent for a worker that was started by hand. */
export function poolOfWorker(state: SchedulerState, worker: WorkerState): PoolKnowledge | undefined {
  return state.pools.find(({ name }) => name === worker.hello.pool);
}

/** Whether a new worker like this one could run the queue's tasks, which require a lifetime of `requiredMs`. */
export function suits(state: SchedulerState, worker: WorkerState, queue: TaskQueue, requiredMs: number): boolean {
  if (!fitsOn(queue.need, worker.hello.resources)) return false;
  return worker.endsAt === Infinity || lifetimeOfSuccessor(state, worker) >= requiredMs;
}

export function hasSuitableWorker(state: SchedulerState, queue: TaskQueue, requiredMs: number): boolean {
  return hasWorkersFor(state, queue, (worker) => !worker.isDraining && suits(state, worker, queue, requiredMs));
}

/** Whether `isGood` holds for as many workers of one job as a task of the queue takes. */
export function hasWorkersFor(
  state: SchedulerState,
  { nodes }: TaskQueue,
  isGood: (worker: WorkerState) => boolean,
): boolean {
  const counts = new Map<unknown, number>();
  for (const worker of state.workers.values()) {
    if (!isGood(worker)) continue;
    const job = jobOf(state, worker);
    const count = (counts.get(job) ?? 0) + 1;
    if (count >= nodes) return true;
    counts.set(job, count);
  }
  return false;
}

/** The workers that can run one MPI task together with this one, itself included. */
export function workersBeside(state: SchedulerState, worker: WorkerState): WorkerState[] {
  const job = jobOf(state, worker);
  const candidates = typeof job === "string" ? (state.workersByJob.get(job) ?? []) : state.workers.values();
  return [...candidates].filter((other) => jobOf(state, other) === job);
}

/** Something that is the same for such workers, and for no others. */
export function jobOf(state: SchedulerState, worker: WorkerState): string | PoolKnowledge | WorkerState {
  const pool = poolOfWorker(state, worker);
  return pool?.isOneAllocation ? pool : (worker.hello.jobId ?? worker);
}

/** Whether the worker has enough time left to start one of the queue's tasks now. */
export function hasTimeFor(state: SchedulerState, worker: WorkerState, queue: TaskQueue, now: number): boolean {
  if (worker.endsAt === Infinity) return true;
  const { graceMs, estimate, placement } = queue;
  const { durationMs } = queue.stated;
  if (durationMs !== undefined && durationMs > lifetimeOf(worker)) {
    // This job was too short from its start. If others of its pool have been long enough, the task waits for one.
    const longestMs = poolOfWorker(state, worker)?.longestRecentLifetimeMs ?? 0;
    if (durationMs <= longestMs) return false;
  }
  const wholeTaskMs = durationMs ?? estimate.longestMs * DURATION_MARGIN;
  const workMs = placement.isResuming ? placement.wantedMs : Math.max(wholeTaskMs, placement.wantedMs);
  const expectedMs = graceMs === undefined ? workMs : workMs + abortLeadMs(graceMs, 2 * workMs);
  return worker.endsAt - now > Math.min(expectedMs, AS_GOOD_AS_NEW_SHARE * lifetimeOf(worker));
}

// Tasks that can never run

/** Why no worker that is here or could come can run a queue's tasks. Outgrown tasks each have an error of their own. */
export type Hopelessness = { kind: "outgrown" } | { kind: "tooLong" | "other"; errorFor: (name: string) => Failure };

export function whyNeverRuns(state: SchedulerState, queue: TaskQueue): Hopelessness | undefined {
  const hasOutgrownWorker = queue.placement.outgrownBytes > 0;
  // A scheduler with no pools gets its workers by hand, and any may yet be started. But nobody knows that a task which
  // states nothing is waiting for a larger one.
  if (state.pools.length === 0 && !hasOutgrownWorker) return undefined;
  const possible = possiblePools(state, queue);
  if (possible.some((pool) => pool.failure === undefined)) return undefined;
  const minimumMs = minimumLifetime(queue);
  if (hasSuitableWorker(state, queue, minimumMs)) return undefined;
  const [stoppedPool] = possible;
  if (stoppedPool !== undefined) return { kind: "other", errorFor: () => encodeFailure(stoppedPool.failure) };
  // The first worker to join may be on the smallest node of all.
  if (state.pools.some((pool) => pool.mayYetFit(queue.need, queue.nodes) && pool.lifetimeMs >= minimumMs))
    return undefined;

  const largeEnough = state.pools.filter((pool) => isOnOffer(pool, queue));
  if (largeEnough.length > 0) return { kind: "tooLong", errorFor: (name) => tooLongError(name, queue, largeEnough) };
  return hasOutgrownWorker
    ? { kind: "outgrown" }
    : { kind: "other", errorFor: (name) => tooLargeError(name, queue, state.pools) };
}

/** Whether a pool or a worker may suit some of the queue's tasks, but not its rounded need or duration. */
export function isTooCoarse(state: SchedulerState, { stated, rounding }: TaskQueue): boolean {
  if (rounding === undefined) return false;
  const spansSize = ({ memoryBytes }: WorkerResources): boolean =>
    rounding.aboveBytes < memoryBytes && memoryBytes < stated.need.memoryBytes;
  const spansLifetime = (ms: number): boolean => rounding.aboveMs < ms && ms < (stated.durationMs ?? 0);
  if (state.pools.some((pool) => pool.shapes.some(spansSize) || spansLifetime(pool.lifetimeMs))) return true;
  for (const worker of state.workersByHand) {
    if (spansSize(worker.hello.resources) || spansLifetime(lifetimeOf(worker))) return true;
  }
  return false;
}

function describeShapes({ shapes }: PoolKnowledge): string {
  return shapes.map(describeResources).join(", or ");
}

function tooWideError(name: string, need: Need, pools: PoolKnowledge[]): Failure {
  const whatPoolsHave = pools.map(
    (pool) => `"${pool.name}" has ${countOf(pool.span, "node")} with ${describeShapes(pool)}`,
  );
  const reasons = new Set(need.nodes === 1 ? [] : pools.flatMap(({ whyNoSpan }) => whyNoSpan ?? []));
  const wayOut = reasons.size > 0 ? "or make the jobs larger" : "or raise the cluster's `nodes` or `cores`";
  const problem = `\`${name}\` asks for ${describeResources(need)}, which no pool's jobs hold (${whatPoolsHave.join("; ")}).`;
  return failure("UNSATISFIABLE", [problem, ...reasons, `Ask for less, ${wayOut}.`].join(" "), { need });
}

function tooLargeError(name: string, { need, wholeNeed }: TaskQueue, pools: PoolKnowledge[]): Failure {
  if (wholeNeed !== undefined) return tooWideError(name, wholeNeed, pools);
  const whatPoolsHave = pools.map((pool) => `"${pool.name}" has ${describeShapes(pool)}`).join("; ");
  return failure(
    "UNSATISFIABLE",
    `\`${name}\` asks for ${describeResources(need)}, which no pool's workers have (${whatPoolsHave}). ` +
      "Ask for less, or add a pool that has it.",
    { need },
  );
}

function tooLongError(
  name: string,
  { stated: { durationMs = 0 }, placement: { outlastedMs } }: TaskQueue,
  pools: PoolKnowledge[],
): Failure {
  const longest = formatDuration(Math.max(...pools.map((pool) => pool.lifetimeMs)));
  const problem =
    outlastedMs > 0
      ? `was still running when its job ended, although it had the whole job (${formatDuration(outlastedMs)})`
      : `has a \`duration\` of ${formatDuration(durationMs)}, but no job leaves a task more than ${longest}`;
  return failure("UNSATISFIABLE", `\`${name}\` ${problem}. Raise \`walltime\`, or split the task.`);
}
