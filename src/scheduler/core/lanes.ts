// Taking a worker's resources for a lane, and giving them back.
import { coresFor, countFitting, type Need, type WorkerResources } from "../../protocol/resources.js";
import type { Lane, SchedulerState, TaskQueue, TaskRange, WorkerState } from "./state.js";

/** The caller must give the lane a batch. */
export function openLane(state: SchedulerState, worker: WorkerState, queue: TaskQueue, now: number): Lane {
  const slot = worker.freeSlots.pop() ?? worker.lanes.size;
  const held = needOn(worker, queue);
  const lane: Lane = { worker, slot, queue, held, batches: [], busySince: now, isStalled: false, isRecalled: false };
  changeFree(worker.free, worker, held, -1);
  worker.lanes.set(slot, lane);
  worker.idleSince = undefined;
  queue.lanes.add(lane);
  queue.reservedWorkers.delete(worker);
  queue.client.cores += coresFor(held, worker.hello.resources);
  state.sequence++;
  queue.client.lastTurn = state.sequence;
  state.lanes++;
  return lane;
}

export function closeLane(state: SchedulerState, lane: Lane, now: number): void {
  const { worker, slot, queue, held } = lane;
  changeFree(worker.free, worker, held, +1);
  worker.lanes.delete(slot);
  worker.freeSlots.push(slot);
  if (worker.lanes.size === 0) worker.idleSince = now;
  queue.lanes.delete(lane);
  queue.client.recallableLanes.delete(lane);
  queue.client.cores -= coresFor(held, worker.hello.resources);
  state.lanes--;
  state.lanesToRefill.delete(lane);
  state.workersWithRoom.onRoomGained(worker);
}

/** Whether a lane for the queue fits into `free`, which is by default what the worker has free. */
export function hasRoomForLane(worker: WorkerState, queue: TaskQueue, free = worker.free): boolean {
  return countFitting(needOn(worker, queue), worker.hello.resources, free) > 0;
}

/** What the worker would have free with another lane for the queue. An amount that it lacks is negative. */
export function freeAfterLane(worker: WorkerState, queue: TaskQueue): WorkerResources {
  const free = copyResources(worker.free);
  changeFree(free, worker, needOn(worker, queue), -1);
  return free;
}

/** What a lane for the queue holds on this worker. An isolated task keeps others out by holding all of its cores. */
function needOn({ hello: { resources } }: WorkerState, { need, placement }: TaskQueue): Need {
  if (!placement.isIsolated) return need;
  return { ...need, cores: Math.max(resources.cores, coresFor(need, resources)) };
}

function changeFree(free: WorkerResources, worker: WorkerState, need: Need, sign: 1 | -1): void {
  free.processes += sign;
  free.cores += sign * coresFor(need, worker.hello.resources);
  free.memoryBytes += sign * need.memoryBytes;
  free.gpus += sign * need.gpus;
  for (const name in need.resources) {
    if (Object.hasOwn(free.resources, name)) free.resources[name]! += sign * need.resources[name]!;
  }
}

export function copyResources(resources: WorkerResources): WorkerResources {
  return { ...resources, resources: { ...resources.resources } };
}

/** The cores that the lane's tasks may use, which for an isolated task are fewer than the lane holds. */
export function taskCoresOf({ queue, worker }: Lane): number {
  return coresFor(queue.need, worker.hello.resources);
}

/** The tasks that the lane will run last. */
export function lastRangeOf({ batches }: Lane): TaskRange {
  return batches.at(-1)!.ranges.at(-1)!;
}
