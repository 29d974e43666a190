// Taking a worker's resources for a lane, and giving them back.
import { coresFor, countFitting, type Need, type WorkerResources } from "../../protocol/resources.js";
import type { Lane, Queue, State, WorkerState } from "./state.js";

export function openLane(state: State, worker: WorkerState, queue: Queue, now: number): Lane {
  const slot = worker.freeSlots.pop() ?? worker.lanes.size;
  const lane: Lane = { worker, slot, queue, batches: [], busySince: now, isStalled: false, isRecalled: false };
  addToFree(worker.free, worker, queue, -1);
  worker.lanes.set(slot, lane);
  worker.idleSince = undefined;
  queue.lanes.add(lane);
  queue.reservedWorkers.delete(worker);
  queue.client.cores += coresFor(needOn(worker, queue), worker.hello.resources);
  queue.client.servedAt = ++state.counter;
  state.lanes++;
  return lane;
}

export function closeLane(state: State, lane: Lane, now: number): void {
  const { worker, slot, queue } = lane;
  addToFree(worker.free, worker, queue, +1);
  worker.lanes.delete(slot);
  worker.freeSlots.push(slot);
  if (worker.lanes.size === 0) worker.idleSince = now;
  queue.lanes.delete(lane);
  queue.client.recallableLanes.delete(lane);
  queue.client.cores -= coresFor(needOn(worker, queue), worker.hello.resources);
  state.lanes--;
  state.changedLanes.delete(lane);
  state.workersWithRoom.add(worker);
}

export function hasRoomFor(queue: Queue, worker: WorkerState, free = worker.free): boolean {
  return countFitting(needOn(worker, queue), worker.hello.resources, free) > 0;
}

function needOn({ hello }: WorkerState, { need, isIsolated }: Queue): Need {
  return isIsolated ? { ...need, cores: Math.max(hello.resources.cores, coresFor(need, hello.resources)) } : need;
}

export function copyResources(resources: WorkerResources): WorkerResources {
  return { ...resources, resources: { ...resources.resources } };
}

export function addToFree(free: WorkerResources, worker: WorkerState, queue: Queue, sign: 1 | -1): void {
  const need = needOn(worker, queue);
  free.processes += sign;
  free.cores += sign * coresFor(need, worker.hello.resources);
  free.memoryBytes += sign * need.memoryBytes;
  free.gpus += sign * need.gpus;
  for (const name in need.resources) if (name in free.resources) free.resources[name]! += sign * need.resources[name]!;
}
