// Learning what a function's tasks use from their runs, and telling the user when that leaves cores idle.
import { formatSize } from "../../common/units.js";
import type { MemoryUse } from "../../protocol/worker-messages.js";
import { countFitting } from "../../protocol/resources.js";
import { describeMemoryOption } from "../../protocol/views.js";
import { bytesToHold, limitBytesOf, usableBytesOf, usableShareOf } from "./packing.js";
import { rootOf, type Lane, type SchedulerState, type WorkerState } from "./state.js";
import { ADVISED_MEMORY_MARGIN, HEAP_MARGIN, SETTLED_USE_MS } from "./tuning.js";

export function onMemoryUse(state: SchedulerState, worker: WorkerState, message: MemoryUse, now: number): void {
  worker.usedBytes = message.totalBytes;
  for (const { batch: id, bytes, peakBytes } of message.batches) {
    const batch = worker.batches.get(id);
    if (batch === undefined || batch !== batch.lane.batches[0]) continue;
    const { lane } = batch;
    const { stated, memory } = lane.queue;
    lane.usedBytes = bytes;
    lane.peakBytes = Math.max(lane.peakBytes, peakBytes);
    // Running tasks may have yet to grow, so they stand in only until some have finished.
    const isAboveSample = lane.peakBytes - stated.need.memoryBytes > (lane.sample?.excessBytes ?? 0);
    if (memory.finishedTasks === 0 && isAboveSample) recordPeak(lane, lane.peakBytes);
    if (now - lane.busySince >= SETTLED_USE_MS) reportThrottling(state, lane);
  }
}

/** So many tasks of the lane's first batch have run to their end, and used no more than `peakBytes`. */
export function onPeakMeasured(state: SchedulerState, lane: Lane, tasks: number, peakBytes: number | undefined): void {
  const { memory, lanes } = lane.queue;
  // Quick batches repeat a figure many times, which teaches nothing.
  const isRepeat = tasks > 1 && peakBytes === lane.lastPeakBytes;
  lane.lastPeakBytes = peakBytes;
  if (peakBytes !== undefined && !isRepeat) recordPeak(lane, peakBytes, { isFinal: true });
  memory.onFinished(tasks, lanes.size);
  if (!state.isPackingByUse) return;
  if (memory.takeShrinkage()) state.workersWithRoom.forgetFailedSearches();
  reportThrottling(state, lane);
}

/** Adds the lane's run to the samples of its function. */
export function recordPeak(
  lane: Lane,
  peakBytes: number,
  { heapBytes = HEAP_MARGIN * peakBytes, isFinal = false } = {},
): void {
  const { stated, memory } = lane.queue;
  const excessBytes = Math.max(0, peakBytes - stated.need.memoryBytes);
  lane.sample = memory.record({ excessBytes, heapBytes, isFinal }, lane.sample);
}

/** The lane's first batch has ended. What it used says nothing of the next, nor of why the job may end later. */
export function forgetRunningUse(lane: Lane): void {
  lane.worker.usedBytes = Math.max(0, lane.worker.usedBytes - lane.usedBytes);
  lane.usedBytes = 0;
  lane.peakBytes = 0;
  lane.sample = undefined;
}

/** packing.ts says why this waits for the first kill. */
export function startPackingByUse(state: SchedulerState): void {
  if (state.isPackingByUse) return;
  state.isPackingByUse = true;
  for (const worker of state.workers.values()) worker.isPackedByUse = true;
}

/** If the measured use of the lane's function keeps cores idle, the report is told, and so is the user, once. */
function reportThrottling(state: SchedulerState, { worker, queue }: Lane): void {
  const { memory, need, stated } = queue;
  const client = rootOf(queue.client);
  if (!worker.isPackedByUse || (queue.waiting === 0 && !memory.hasBeenKilled)) return;
  const { resources } = worker.hello;
  const countFittingAt = (useBytes: number): number => {
    const memoryBytes = bytesToHold(useBytes, queue, resources, usableShareOf(worker));
    return countFitting({ ...need, memoryBytes }, resources);
  };
  const unthrottled = countFitting(need, resources);
  if (countFittingAt(stated.need.memoryBytes + memory.measuredBytes) >= unthrottled) return;

  const useBytes = stated.need.memoryBytes + Math.max(memory.measuredBytes, memory.finalBytes ?? 0);
  const fitting = countFittingAt(useBytes);
  const ownBytes = limitBytesOf(worker) - usableBytesOf(worker);
  const wantedBytes = ADVISED_MEMORY_MARGIN * unthrottled * useBytes + ownBytes;
  state.instructions.shortages.push({ kind: "throttled", workerId: String(worker.id), wantedBytes });
  if (client.knowsOfThrottling) return;
  client.knowsOfThrottling = true;
  const text =
    `\`${queue.name}\` uses about ${formatSize(useBytes)} for each task, so a worker with ` +
    `${formatSize(limitBytesOf(worker))} runs ${fitting} at a time, and not ${unthrottled}. ` +
    `To use all of its cores, give the cluster \`${describeMemoryOption(wantedBytes)}\`.`;
  state.instructions.tellClient(client.id, { type: "notice", text });
}
