// What the pools' jobs really get, which sites and prologues have a say in.
import type { WorkerResources } from "../../protocol/resources.js";
import type { PoolCapacity } from "../../protocol/views.js";
import type { PoolState, State, WorkerState } from "./state.js";
import { REMEMBERED_LIFETIMES } from "./tuning.js";

export const poolOf = (state: State, worker: WorkerState): PoolState | undefined =>
  state.pools.find(({ offer }) => offer.name === worker.hello.pool);

export const poolResources = (pool: PoolState): WorkerResources => pool.resources ?? pool.offer.worker;
export const ownLifetime = (worker: WorkerState): number => worker.endsAt - worker.startedAt;

export const longestLately = (pool: PoolState | undefined): number => Math.max(0, ...(pool?.lifetimes.values() ?? []));

/** How long a new worker like this one would live. */
export function lifetimeLike(state: State, worker: WorkerState): number {
  const lifetimeMs = poolOf(state, worker)?.lifetimeMs ?? Infinity;
  return lifetimeMs < Infinity ? lifetimeMs : ownLifetime(worker);
}

export function onOffer(state: State, offers: PoolCapacity[]): void {
  const known = new Map(state.pools.map((pool) => [pool.offer.name, pool]));
  state.pools = offers.map((offer) => ({ lifetimes: new Map(), lifetimeMs: 0, ...known.get(offer.name), offer }));
  reviseLifetimes(state);
}

/** The worker has joined, or its end has been corrected. */
export function learnFrom(state: State, worker: WorkerState): void {
  const pool = poolOf(state, worker);
  if (pool !== undefined) {
    const { lifetimes } = pool;
    pool.resources = worker.hello.resources;
    if (worker.endsAt < Infinity) lifetimes.set(worker.id, ownLifetime(worker));
    if (lifetimes.size > REMEMBERED_LIFETIMES) lifetimes.delete(lifetimes.keys().next().value!);
  }
  reviseLifetimes(state);
}

/** The policy tells pools apart by walltime, so none may be taken to live less long than one with no more of it. */
function reviseLifetimes(state: State): void {
  const shown = (pool: PoolState): number => longestLately(pool) || pool.offer.walltimeMs;
  for (const pool of state.pools) {
    const noLonger = state.pools.filter(({ offer }) => offer.walltimeMs <= pool.offer.walltimeMs);
    pool.lifetimeMs = Math.max(...noLonger.map(shown));
  }
  state.hasSupplyChanged = true;
}
