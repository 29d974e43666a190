// How much of a worker's memory a task holds. Until a task has been killed for memory, that is only what it states:
// many sites enforce no limit, and there fewer tasks at a time would help nobody. From the first kill on, a task also
// holds what it is expected to use, or is seen to.
//
// What is learned decides only how many tasks share a worker. It is never more than the worker has, so it rules out no
// worker and no pool. Only a task's own kill does that (memory-kills.ts).
import type { WorkerResources } from "../../protocol/resources.js";
import { YIELDING_SHARE } from "../../protocol/usage.js";
import type { Lane, SchedulerState, TaskQueue, TaskRange, WorkerState } from "./state.js";
import { MAX_YIELDS, ORDINARY_USE_SHARE } from "./tuning.js";

/** What a worker's job may use in all. */
export function limitBytesOf({ hello }: WorkerState): number {
  return hello.memory?.limitBytes ?? hello.resources.memoryBytes;
}

/** What a worker's runners may use together. */
export function usableBytesOf(worker: WorkerState): number {
  return Math.max(1, limitBytesOf(worker) - (worker.hello.memory?.ownBytes ?? 0));
}

/** The share of a worker's `memoryBytes` that its runners may really use, and none has to yield. */
export function usableShareOf(worker: WorkerState): number {
  return (YIELDING_SHARE * usableBytesOf(worker)) / Math.max(1, worker.hello.resources.memoryBytes);
}

/** What one of the queue's tasks is expected to use. */
export function expectedBytesOf({ stated, memory, placement }: TaskQueue): number {
  return placement.reservedBytes > 0 ? placement.reservedBytes : stated.need.memoryBytes + memory.excessBytes;
}

/** The part of `shape.memoryBytes` that one of the queue's tasks holds if it uses `useBytes`. */
export function bytesToHold(
  useBytes: number,
  { need }: TaskQueue,
  shape: WorkerResources,
  usableShare: number,
): number {
  const ordinaryBytes = (ORDINARY_USE_SHARE * shape.memoryBytes) / shape.processes;
  if (useBytes <= need.memoryBytes || useBytes <= ordinaryBytes) return need.memoryBytes;
  return Math.max(need.memoryBytes, Math.min(shape.memoryBytes, Math.ceil(useBytes / usableShare)));
}

/** What one of the queue's tasks holds on this worker, if it has been seen to use `seenBytes`. */
export function bytesHeldOn(worker: WorkerState, queue: TaskQueue, seenBytes = 0): number {
  if (!worker.isPackedByUse) return queue.need.memoryBytes;
  const useBytes = Math.max(expectedBytesOf(queue), seenBytes);
  return bytesToHold(useBytes, queue, worker.hello.resources, usableShareOf(worker));
}

export function bytesHeldBy({ worker, queue, peakBytes, pause, holds }: Lane): number {
  // What a task is expected to use at its peak must not keep its own children out.
  return pause === undefined ? bytesHeldOn(worker, queue, peakBytes) : holds[0]!.amounts.memoryBytes;
}

/** What no lane holds. The memory is negative if the lanes have grown beyond what the worker has. */
export function freeOn(worker: WorkerState): WorkerResources {
  if (!worker.isPackedByUse) return worker.free;
  let { memoryBytes } = worker.hello.resources;
  for (const lane of worker.lanes.values()) memoryBytes -= bytesHeldBy(lane);
  for (const { queue } of worker.guests.keys()) memoryBytes -= bytesHeldOn(worker, queue);
  return { ...worker.free, memoryBytes };
}

/** Whether the queue's tasks have been killed until they are to have all of this worker's memory. */
export function needsAllMemory(worker: WorkerState, { placement }: TaskQueue): boolean {
  return placement.reservedBytes >= usableBytesOf(worker);
}

/** A batch's `reservedBytes`. */
export function reservedBytesFor({ worker, queue }: Lane): number | undefined {
  if (!worker.isPackedByUse) return undefined;
  const reservedBytes = bytesHeldOn(worker, queue);
  return reservedBytes > queue.stated.need.memoryBytes ? reservedBytes : undefined;
}

/** A batch's `heapBytes`: what the function's larger tasks need, once one has outgrown its heap. */
export function heapBytesFor({ worker, queue: { memory } }: Lane): number | undefined {
  if (memory.heapBytes === 0) return undefined;
  return Math.min(Math.ceil(memory.heapBytes), worker.hello.resources.memoryBytes);
}

/** A batch's `mayYield`. A task keeps its place if it states its memory, has been killed, or has yielded enough. */
export function mayYield({ isLimitEnforced }: SchedulerState, { settings, failures }: TaskRange): true | undefined {
  if (!isLimitEnforced || settings.need.memoryBytes > 0) return undefined;
  const isProtected = failures !== undefined && (failures.lastKill !== undefined || failures.yields >= MAX_YIELDS);
  return isProtected ? undefined : true;
}
