// Opening and closing lanes, and whether there is room for one.
import { coresFor, countFitting, type Need, type WorkerResources } from "../../protocol/resources.js";
import {
  addAmounts,
  amountsFor,
  copyResources,
  emptyHold,
  freeCoreNumbers,
  isUnheld,
  NOTHING_HELD,
  setHold,
} from "./holds.js";
import { bytesHeldOn, freeOn, needsAllMemory, usableBytesOf } from "./packing.js";
import { rootOf } from "./state.js";
import type {
  ClientState,
  Hold,
  Lane,
  SchedulerState,
  SingleTask,
  TaskQueue,
  TaskRange,
  WorkerState,
} from "./state.js";
import { PARENT_RUNNER_BYTES } from "./tuning.js";

/** The first of the workers runs the lane. The caller must give it a batch. */
export function openLane(state: SchedulerState, workers: readonly WorkerState[], queue: TaskQueue, now: number): Lane {
  const worker = workers[0]!;
  const slot = worker.freeSlots.pop() ?? worker.lanes.size;
  const lane: Lane = {
    worker,
    slot,
    queue,
    holds: workers.map(emptyHold),
    pause: undefined,
    waitedMs: 0,
    loss: undefined,
    doubt: undefined,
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
  for (const hold of lane.holds) takeHold(state, lane, hold);
  queue.lanes.add(lane);
  // Workers are reserved for an MPI task in whole sets, which this lane may have broken up.
  if (queue.nodes > 1) queue.reservedWorkers.clear();
  else queue.reservedWorkers.delete(worker);
  state.sequence++;
  rootOf(queue.client).lastTurn = state.sequence;
  state.lanes++;
  if (queue.client.parent !== undefined) state.activeChildLanes++;
  return lane;
}

function takeHold(state: SchedulerState, lane: Lane, hold: Hold): void {
  const { worker } = hold;
  const { queue } = lane;
  setHold(state, lane, hold, amountsFor(needOn(worker, queue), worker));
  if (queue.wholeNeed !== undefined) hold.coreNumbers = freeCoreNumbers(worker, queue.need.cores!);
  if (worker === lane.worker) worker.lanes.set(lane.slot, lane);
  else worker.guests.set(lane, hold);
  worker.idleSince = undefined;
}

export function closeLane(state: SchedulerState, lane: Lane, now: number): void {
  const { worker, slot, queue } = lane;
  if (lane.pause !== undefined) endPause(state, lane, now);
  for (const hold of lane.holds) releaseHold(state, lane, hold, now);
  worker.freeSlots.push(slot);
  queue.lanes.delete(lane);
  queue.client.recallableLanes.delete(lane);
  state.lanes--;
  if (queue.client.parent !== undefined) state.activeChildLanes--;
  state.lanesToRefill.delete(lane);
}

export function releaseHold(state: SchedulerState, lane: Lane, hold: Hold, now: number): void {
  const { worker } = hold;
  setHold(state, lane, hold, NOTHING_HELD);
  if (worker === lane.worker) worker.lanes.delete(lane.slot);
  else worker.guests.delete(lane);
  if (isUnheld(worker)) worker.idleSince = now;
}

/** The lane keeps its runner, and so its memory, its GPUs and its named resources. `client` is its task's own. */
export function startPause(state: SchedulerState, lane: Lane, client: ClientState, now: number): void {
  const hold = lane.holds[0]!;
  // A task that has been killed for memory before must not be killed again for its children's.
  const reservedBytes = lane.queue.placement.reservedBytes > 0 ? bytesHeldOn(lane.worker, lane.queue) : 0;
  const memoryBytes = Math.max(hold.amounts.memoryBytes, client.parent!.bytes, reservedBytes);
  lane.pause = { client, since: now };
  setHold(state, lane, hold, { ...hold.amounts, processes: 0, cores: 0, memoryBytes });
  lane.worker.pausedLanes++;
  state.pausedLanes.add(lane);
  if (lane.queue.client.parent !== undefined) state.activeChildLanes--;
}

/** The worker may have yet to free the cores, if the lane is closing. */
export function endPause(state: SchedulerState, lane: Lane, now: number): void {
  const { worker, queue } = lane;
  const hold = lane.holds[0]!;
  lane.waitedMs = waitedMsOf(lane, now);
  lane.pause = undefined;
  setHold(state, lane, hold, { ...hold.amounts, processes: 1, cores: coresHeldBy(lane) });
  worker.pausedLanes--;
  worker.owesCores = false;
  state.pausedLanes.delete(lane);
  state.resumingLanes.delete(lane);
  if (queue.client.parent !== undefined) state.activeChildLanes++;
}

/** The cores that the lane holds on its own worker while it is not paused. */
export function coresHeldBy({ worker, queue }: Lane): number {
  return coresFor(needOn(worker, queue), worker.hello.resources);
}

/** How long the lane's first batch has been paused. */
export function waitedMsOf({ waitedMs, pause }: Lane, now: number): number {
  return pause === undefined ? waitedMs : waitedMs + now - pause.since;
}

/** Whether a lane for the queue fits into `free`, which is by default what the worker has free. */
export function hasRoomForLane(worker: WorkerState, queue: TaskQueue, free = freeOn(worker)): boolean {
  const activeLanes = worker.lanes.size - worker.pausedLanes;
  return countFitting(expectedNeedOn(worker, queue, activeLanes), worker.hello.resources, free) > 0;
}

/** Whether a lane for the queue would fit once all lanes had closed that are not paused. */
export function fitsBesidePausedLanes(worker: WorkerState, queue: TaskQueue): boolean {
  const free = copyResources(worker.hello.resources);
  for (const { pause, holds } of worker.lanes.values()) if (pause) addAmounts(free, holds[0]!.amounts, -1);
  return countFitting(expectedNeedOn(worker, queue, 0), worker.hello.resources, free) > 0;
}

/** What the worker would have free with another lane for the queue. An amount that it lacks is negative. */
export function freeAfterLane(worker: WorkerState, queue: TaskQueue): WorkerResources {
  const free = copyResources(freeOn(worker));
  addAmounts(free, amountsFor(expectedNeedOn(worker, queue, 0), worker), -1);
  return free;
}

/** What a lane for the queue holds on this worker. An isolated task keeps others out by holding all of its cores. */
function needOn(worker: WorkerState, queue: TaskQueue): Need {
  const { placement } = queue;
  const { resources } = worker.hello;
  let { need } = queue;
  // Only a task's own worker can choose GPUs for it, so on several nodes it keeps other tasks off all of them.
  if (queue.nodes > 1 && need.gpus > 0) need = { ...need, gpus: Math.max(resources.gpus, need.gpus) };
  if (!placement.isIsolated && !needsAllMemory(worker, queue)) return need;
  return { ...need, cores: Math.max(resources.cores, coresFor(need, resources)) };
}

/** The same, with the memory that must be free for it. */
function expectedNeedOn(worker: WorkerState, queue: TaskQueue, activeLanes: number): Need {
  const need = needOn(worker, queue);
  let memoryBytes = bytesHeldOn(worker, queue);
  // Paused lanes let the runners outnumber the cores without limit, so each that may be paused next must fit too.
  if (worker.pausedLanes > 0) {
    const ownBytes = worker.hello.resources.memoryBytes - usableBytesOf(worker);
    memoryBytes = Math.max(memoryBytes, ownBytes + (activeLanes + 1) * PARENT_RUNNER_BYTES);
  }
  return memoryBytes === need.memoryBytes ? need : { ...need, memoryBytes };
}

/** The cores that the lane's tasks may use, which for an isolated task are fewer than the lane holds. */
export function taskCoresOf({ queue: { need, wholeNeed }, worker }: Lane): number {
  return wholeNeed ? wholeNeed.ranks! * (wholeNeed.cores ?? 1) : coresFor(need, worker.hello.resources);
}

/** The tasks that the lane will run last. */
export function lastRangeOf({ batches }: Lane): TaskRange {
  return batches.at(-1)!.ranges.at(-1)!;
}

/** Which task a lane is running is known only when its first batch has a single one left. */
export function taskKnownToRun({ batches: [batch] }: Lane): SingleTask | undefined {
  return batch !== undefined && batch.size - batch.reported === 1 ? batch.ranges.at(-1) : undefined;
}
