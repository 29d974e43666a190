// Taking a worker's resources for a lane, and giving them back.
import { coresFor, countFitting, type Need, type WorkerResources } from "../../protocol/resources.js";
import { bytesHeldOn, freeOn, needsAllMemory } from "./packing.js";
import type { Lane, SchedulerState, SingleTask, TaskQueue, TaskRange, WorkerState } from "./state.js";

/** The caller must give the lane a batch. */
export function openLane(state: SchedulerState, worker: WorkerState, queue: TaskQueue, now: number): Lane {
  const slot = worker.freeSlots.pop() ?? worker.lanes.size;
  const held = needOn(worker, queue);
  const lane: Lane = {
    worker,
    slot,
    queue,
    held,
    batches: [],
    busySince: now,
    expectedBytes: 0,
    usedBytes: 0,
    peakBytes: 0,
    sample: undefined,
    lastPeakBytes: undefined,
    isStalled: false,
    isRecalled: false,
  };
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
export function hasRoomForLane(worker: WorkerState, queue: TaskQueue, free = freeOn(worker)): boolean {
  return countFitting(expectedNeedOn(worker, queue), worker.hello.resources, free) > 0;
}

/** What the worker would have free with another lane for the queue. An amount that it lacks is negative. */
export function freeAfterLane(worker: WorkerState, queue: TaskQueue): WorkerResources {
  const free = copyResources(freeOn(worker));
  changeFree(free, worker, expectedNeedOn(worker, queue), -1);
  return free;
}

/** What a lane for the queue holds on this worker. An isolated task keeps others out by holding all of its cores. */
function needOn(worker: WorkerState, queue: TaskQueue): Need {
  const { need, placement } = queue;
  if (!placement.isIsolated && !needsAllMemory(worker, queue)) return need;
  const { resources } = worker.hello;
  return { ...need, cores: Math.max(resources.cores, coresFor(need, resources)) };
}

/** The same, with the memory that its tasks are expected to use. */
function expectedNeedOn(worker: WorkerState, queue: TaskQueue): Need {
  const need = needOn(worker, queue);
  const memoryBytes = bytesHeldOn(worker, queue);
  return memoryBytes === need.memoryBytes ? need : { ...need, memoryBytes };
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

/** Which task a lane is running is known only when its first batch has a single one left. */
export function taskKnownToRun({ batches: [batch] }: Lane): SingleTask | undefined {
  return batch !== undefined && batch.size - batch.reported === 1 ? batch.ranges.at(-1) : undefined;
}
