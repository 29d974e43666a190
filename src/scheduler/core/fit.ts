// Which workers and pools can run a queue's tasks, in resources and in time.
import { formatDuration } from "../../common/units.js";
import { countFitting, describeResources } from "../../protocol/resources.js";
import { encodeFailure, failure } from "../../values/failure.js";
import type { Failure } from "../../values/types.js";
import { lifetimeLike, longestLately, ownLifetime, poolOf, poolResources } from "./pools.js";
import type { PoolState, Queue, State, WorkerState } from "./state.js";
import { AS_GOOD_AS_NEW, DURATION_MARGIN } from "./tuning.js";

/** A worker that lives less long is certain not to finish these tasks. */
function certainMs({ durationMs = 0, outlastedMs }: Queue): number {
  return Math.max(durationMs, outlastedMs * DURATION_MARGIN);
}

function largeEnough({ pools }: State, { need }: Queue): PoolState[] {
  return pools.filter((pool) => countFitting(need, poolResources(pool)) > 0);
}

/** The pools in which these tasks may cause jobs. One that needs no GPU does so in a GPU pool only if it must. */
function poolsFor(state: State, queue: Queue): PoolState[] {
  const fitting = largeEnough(state, queue).filter(({ lifetimeMs }) => lifetimeMs >= certainMs(queue));
  const plain = fitting.filter(({ offer }) => offer.worker.gpus === 0);
  return plain.length > 0 ? plain : fitting;
}

/** How long a worker must live to be given these tasks. A mere estimate never rules out every pool. */
export function requiredLifetime(state: State, queue: Queue): number {
  let longest = 0;
  for (const { offer, lifetimeMs } of poolsFor(state, queue)) {
    if (offer.failure === undefined) longest = Math.max(longest, lifetimeMs);
  }
  const estimated = queue.durationMs === undefined ? Math.min(queue.estimate.longestMs, longest) : 0;
  return Math.max(certainMs(queue), estimated);
}

/** Whether a new worker like this one could run the queue's tasks. */
export function suits(state: State, worker: WorkerState, queue: Queue, requiredMs: number): boolean {
  return (
    countFitting(queue.need, worker.hello.resources) > 0 &&
    (worker.endsAt === Infinity || lifetimeLike(state, worker) >= requiredMs)
  );
}

export function hasTimeFor(state: State, worker: WorkerState, queue: Queue, now: number): boolean {
  if (worker.endsAt === Infinity) return true;
  const { durationMs = 0 } = queue;
  // Even a new worker is too old if its job is too short, and others of its pool have not been.
  if (durationMs > ownLifetime(worker) && durationMs <= longestLately(poolOf(state, worker))) return false;
  const expected = Math.max(queue.durationMs ?? queue.estimate.longestMs * DURATION_MARGIN, queue.wantedMs);
  return worker.endsAt - now > Math.min(expected, AS_GOOD_AS_NEW * ownLifetime(worker));
}

/** Why the queue's tasks will never run, if they will not. With no pools, any worker may yet be started by hand. */
export function obstacleTo(state: State, queue: Queue): Failure | undefined {
  const fitting = poolsFor(state, queue);
  if (state.pools.length === 0 || fitting.some(({ offer }) => offer.failure === undefined)) return undefined;
  for (const worker of state.workers.values()) {
    if (!worker.isDraining && suits(state, worker, queue, certainMs(queue))) return undefined;
  }
  if (fitting[0] !== undefined) return encodeFailure(fitting[0].offer.failure);
  const lifetimes = largeEnough(state, queue).map(({ lifetimeMs }) => lifetimeMs);
  return lifetimes.length === 0 ? tooLarge(state, queue) : tooLong(queue, Math.max(...lifetimes));
}

function tooLarge({ pools }: State, { name, need }: Queue): Failure {
  const offered = pools.map((pool) => `"${pool.offer.name}" has ${describeResources(poolResources(pool))}`);
  return failure(
    "UNSATISFIABLE",
    `\`${name}\` asks for ${describeResources(need)}, which no pool's workers have (${offered.join("; ")}). ` +
      "Ask for less, or add a pool that has it.",
  );
}

function tooLong({ name, durationMs = 0, outlastedMs }: Queue, longestMs: number): Failure {
  const problem =
    outlastedMs > 0
      ? `was still running when its job ended, although it had the whole job (${formatDuration(outlastedMs)})`
      : `has a \`duration\` of ${formatDuration(durationMs)}, but no job leaves a task more than ${formatDuration(longestMs)}`;
  return failure("UNSATISFIABLE", `\`${name}\` ${problem}. Raise \`walltime\`, or split the task.`);
}
