// What the scheduler shows of its state, to the scaling policy and to those who watch the cluster.
import type { ToClient } from "../../protocol/messages.js";
import type { Demand, Load, Span, WorkerView } from "../../protocol/views.js";
import { tasksWantingWorkers } from "./back-pressure.js";
import { hasSuitableWorker, poolTiersFor, requiredLifetime } from "./fit.js";
import { taskCoresOf, waitedMsOf } from "./lanes.js";
import { bytesToHold, expectedBytesOf } from "./packing.js";
import type { PoolKnowledge } from "./pools.js";
import {
  allQueues,
  rootOf,
  type AssignedBatch,
  type Lane,
  type SchedulerState,
  type TaskQueue,
  type WorkerState,
} from "./state.js";

export function loadOf(state: SchedulerState, now: number): Load {
  return {
    demands: Array.from(allQueues(state), (queue) => demandOf(state, queue, now)),
    workers: Array.from(state.workers.values(), viewOfWorker),
    unfinished: state.unfinished,
    completed: state.ended.done + state.ended.cached,
    failed: state.ended.failed,
    clients: state.clients.size,
  };
}

export function statusOf({ workers, slots, jobs }: SchedulerState): ToClient {
  return { type: "status", workers: workers.size, slots, jobs };
}

function demandOf(state: SchedulerState, queue: TaskQueue, now: number): Demand {
  const { name, need, nodes } = queue;
  const tiers = poolTiersFor(state, queue);
  return {
    name,
    need,
    nodes,
    outgrownBytes: queue.placement.outgrownBytes || undefined,
    waiting: tasksWantingWorkers(state, queue),
    running: queue.assigned - pausedLanesOf(state, queue),
    taskMs: queue.stated.durationMs ?? queue.estimate.meanMs ?? longestRunSoFar(queue, now),
    poolTiers: tiers.map((tier) =>
      tier.map((pool) => ({ pool: pool.name, tasksPerWorker: tasksPerWorker(state, pool, queue) })),
    ),
    awaitsLargerNode: awaitsLargerNode(state, queue, tiers),
    awaitsWholeJob: nodes > 1 && queue.waiting > 0 && !hasSuitableWorker(state, queue, 0),
    awaitsAnotherJob: state.stuckQueues.includes(queue),
  };
}

function pausedLanesOf({ pausedLanes }: SchedulerState, { lanes }: TaskQueue): number {
  return pausedLanes.size === 0 ? 0 : [...lanes].filter((lane) => pausedLanes.has(lane)).length;
}

function tasksPerWorker(state: SchedulerState, pool: PoolKnowledge, queue: TaskQueue): number {
  const { need } = queue;
  if (!state.isPackingByUse) return pool.tasksPerWorker(() => need);
  const useBytes = expectedBytesOf(queue);
  if (useBytes === Infinity) return 1;
  return pool.tasksPerWorker((shape) => ({
    ...need,
    memoryBytes: bytesToHold(useBytes, queue, shape, pool.usableShare),
  }));
}

function longestRunSoFar({ lanes }: TaskQueue, now: number): number | undefined {
  let longestMs: number | undefined;
  for (const { busySince } of lanes) longestMs = Math.max(longestMs ?? 0, now - busySince);
  return longestMs;
}

function awaitsLargerNode(state: SchedulerState, queue: TaskQueue, tiers: PoolKnowledge[][]): boolean {
  if (queue.assigned > 0 || state.pools.length === 0) return false;
  const anyJobWillDo = tiers.length > 0 && !tiers.flat().some((pool) => pool.hasHadTooSmallNode(queue.need));
  return !anyJobWillDo && !hasSuitableWorker(state, queue, requiredLifetime(state, queue));
}

export function viewOfWorker(worker: WorkerState): WorkerView {
  const { id, hello, joinedAt, endsAt, lanes, guests, pausedLanes, idleSince, isDraining } = worker;
  const { jobId, pool, host, address, resources } = hello;
  return {
    id: String(id),
    jobId,
    pool,
    host,
    address,
    resources,
    joinedAt,
    endsAt,
    running: Math.max(lanes.size - pausedLanes + guests.size, Math.min(pausedLanes, 1)),
    idleSince,
    draining: isDraining,
  };
}

/** The time that the lane has spent on its present batch. */
export function spanOfLane(lane: Lane, now: number): Span {
  const batch = lane.batches[0]!;
  const { name, label = name } = batch.group.definition;
  return {
    workerId: String(lane.worker.id),
    slot: lane.slot,
    client: rootOf(batch.group.client).id,
    name: label,
    taskName: ownNameOf(batch),
    cores: taskCoresOf(lane),
    endedAt: now,
    busyMs: now - lane.busySince,
    waitedMs: waitedMsOf(lane, now) || undefined,
    tasks: 0,
    failures: 0,
  };
}

/** The `name` of the batch's task, if it has a single one. */
export function ownNameOf({ size, ranges: [task] }: AssignedBatch): string | undefined {
  return size === 1 ? (task?.names?.[task.offset] ?? undefined) : undefined;
}
