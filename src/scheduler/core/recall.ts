// Asking lanes to give back the tasks that they have not started, for a higher priority or for idle runners.
import { fitsOn } from "../../protocol/resources.js";
import { batchSizeFor, recentTaskMs } from "./batches.js";
import { hasTimeFor } from "./fit.js";
import { lastRangeOf } from "./lanes.js";
import { RoomSearch } from "./room-search.js";
import type { ClientState, Lane, SchedulerState, TaskQueue } from "./state.js";
import { RECALL, SCHEDULER_MS_PER_BATCH } from "./tuning.js";

/** This comes last in a dispatch, when all that can run has been handed out. */
export function recallLanes(state: SchedulerState, failedSearches: readonly RoomSearch[], now: number): void {
  if (state.urgentTasks.size > 0) {
    for (const [queue, tasks] of state.urgentTasks) recallForUrgentTasks(state, queue, tasks, now);
    state.urgentTasks.clear();
  }
  if (state.lanes === 0 || !state.workersWithRoom.hasAny()) return;
  for (const client of state.clients.values()) recallForIdleRunners(state, client, failedSearches, now);
}

/** Recalls one lane of a lower priority for each batch that the queue's urgent tasks will fill. */
function recallForUrgentTasks(state: SchedulerState, queue: TaskQueue, tasks: number, now: number): void {
  const first = queue.line.first();
  if (first === undefined) return;
  const batches = Math.ceil(Math.min(tasks, queue.waiting) / batchSizeFor(state, queue, first));
  recallSome(state, queue.client, batches, now, (lane) => {
    const { worker } = lane;
    if (lastRangeOf(lane).priority >= first.priority || worker.isDraining) return false;
    return fitsOn(queue.need, worker.hello.resources) && hasTimeFor(state, worker, queue, now);
  });
}

/** Recalls one lane that holds the last tasks of its queue, if there is room for them elsewhere. */
function recallForIdleRunners(
  state: SchedulerState,
  client: ClientState,
  failedSearches: readonly RoomSearch[],
  now: number,
): void {
  if (client.recallableLanes.size === 0) return;
  // Spread over more runners, the work makes more batches. That pays only if the scheduler has the time to serve them.
  const leastMs = 2 * SCHEDULER_MS_PER_BATCH * state.slots;
  const hasRoomByQueue = new Map<TaskQueue, boolean>();
  recallSome(state, client, 1, now, (lane) => {
    const { queue } = lane;
    if (queue.waiting > 0 || unstartedMs(lane, now) < leastMs) return false;
    let hasRoom = hasRoomByQueue.get(queue);
    hasRoom ??= new RoomSearch(state, queue, now).findWorkers(failedSearches) !== undefined;
    hasRoomByQueue.set(queue, hasRoom);
    return hasRoom;
  });
}

/** Recalls up to `count` of the client's lanes for which `isWanted` holds. */
function recallSome(
  state: SchedulerState,
  { recallableLanes }: ClientState,
  count: number,
  now: number,
  isWanted: (lane: Lane) => boolean,
): void {
  let recallsLeft = count;
  let looksLeft = Math.min(recallableLanes.size, count + RECALL.spareLooks);
  for (const lane of recallableLanes) {
    if (recallsLeft === 0 || looksLeft === 0) return;
    looksLeft--;
    recallableLanes.delete(lane);
    if (unstartedMs(lane, now) < RECALL.leastMs) continue;
    if (isWanted(lane)) {
      lane.isRecalled = true;
      state.instructions.tellWorker(lane.worker.id, { type: "recall", slot: lane.slot });
      recallsLeft--;
    } else {
      // The lane goes to the end of the set, so that the next dispatch looks at others first.
      recallableLanes.add(lane);
    }
  }
}

/** How much work the lane is expected to hold beyond its running task. A stalled lane gives that back unasked. */
function unstartedMs({ batches, queue, busySince, isStalled }: Lane, now: number): number {
  if (isStalled) return 0;
  const taskMs = recentTaskMs(queue);
  const tasks = batches.reduce((sum, { size, reported }) => sum + size - reported, 0);
  return tasks * taskMs - Math.max(taskMs, now - busySince);
}
