// Who gets the room on workers: the client that holds the fewest cores, and of its tasks those with the highest
// priority, the oldest first.
import { fitsOn } from "../../protocol/resources.js";
import { startableTasks } from "./back-pressure.js";
import { assignBatch, hasQuickTasks, mustRunAlone } from "./batches.js";
import { hasTimeFor } from "./fit.js";
import { lastRangeOf, openLane } from "./lanes.js";
import { bytesHeldBy, freeOn } from "./packing.js";
import { recallLanes } from "./recall.js";
import { RoomSearch } from "./room-search.js";
import type { ClientState, Lane, SchedulerState, TaskQueue, TaskRange } from "./state.js";
import { precedes } from "./task-order.js";
import { BATCHES_PER_LANE } from "./tuning.js";
import { dismissWorker } from "./workers.js";

export function dispatch(state: SchedulerState, now: number): void {
  // A failed search stands for a queue whose tasks found no worker with room.
  const failedSearches = state.unfinished === 0 ? [] : openLanes(state, now);
  state.workersWithRoom.onDispatchEnded(failedSearches);
  for (const { queue, endingTooSoon } of failedSearches) {
    queue.client.queueHeap.reinsert(queue);
    // An idle worker with too little time left for the waiting tasks only keeps its successor from coming.
    for (const worker of endingTooSoon) {
      if (worker.lanes.size === 0 && !worker.isDraining) dismissWorker(state, worker, "walltime", now);
    }
  }
  if (state.lanesToRefill.size > 0) refillLanes(state, now);
  recallLanes(state, failedSearches, now);
}

/** Opens lanes while there is room. Returns the searches that found none, whose queues the caller must reinsert. */
function openLanes(state: SchedulerState, now: number): RoomSearch[] {
  const searches = new Map<TaskQueue, RoomSearch>();
  const failedSearches: RoomSearch[] = [];
  const heldBack: TaskQueue[] = [];
  while (state.workersWithRoom.hasAny()) {
    const queue = nextClient(state)?.queueHeap.first();
    if (queue === undefined) break;
    if (startableTasks(state, queue) === 0) {
      queue.client.queueHeap.setFirstAside();
      heldBack.push(queue);
      continue;
    }
    const search = searches.get(queue) ?? new RoomSearch(state, queue, now);
    searches.set(queue, search);
    const worker = search.findWorker(failedSearches);
    if (worker === undefined) {
      queue.client.queueHeap.setFirstAside();
      failedSearches.push(search);
      continue;
    }
    const lane = openLane(state, worker, queue, now);
    assignBatch(state, lane);
    if (queue.waiting > 0) state.lanesToRefill.add(lane);
    else state.uncheckedQueues.delete(queue);
  }
  for (const queue of heldBack) queue.client.queueHeap.reinsert(queue);
  return failedSearches;
}

/** The client whose turn it is, among those with waiting tasks. */
function nextClient({ clients }: SchedulerState): ClientState | undefined {
  let next: ClientState | undefined;
  for (const client of clients.values()) {
    if (next !== undefined && !goesBefore(client, next)) continue;
    if (client.queueHeap.first() !== undefined) next = client;
  }
  return next;
}

function goesBefore(a: ClientState, b: ClientState): boolean {
  return a.cores === b.cores ? a.lastTurn < b.lastTurn : a.cores < b.cores;
}

/** Sends lanes their next batch while the last still runs, so that their runners do not wait for the scheduler. */
function refillLanes(state: SchedulerState, now: number): void {
  for (const lane of state.lanesToRefill) {
    while (mayRefill(state, lane, now)) assignBatch(state, lane);
  }
  state.lanesToRefill.clear();
}

/** A lane that is not refilled closes within two batches, and its room goes to whoever is first in line. */
function mayRefill(state: SchedulerState, lane: Lane, now: number): boolean {
  const { queue, worker, batches } = lane;
  if (batches.length >= BATCHES_PER_LANE || lane.isStalled || lane.isRecalled || worker.isDraining) return false;
  // A task that waited in a lane would start before the consumer had seen the outcome of the one before it.
  if (queue.stream?.isInLockstep) return false;
  if (!hasQuickTasks(queue) || !hasTimeFor(state, worker, queue, now)) return false;
  // Where tasks have turned out larger than expected, lanes that hold memory close until the rest fit.
  if (worker.isPackedByUse && bytesHeldBy(lane) > 0 && freeOn(worker).memoryBytes < 0) return false;
  const next = queue.line.first();
  if (next === undefined || startableTasks(state, queue) === 0) return false;
  const previous = lastRangeOf(lane);
  if (mustRunAlone(next) || mustRunAlone(previous)) return false;
  // Tasks of a higher priority take the first room that comes free anywhere, and do not wait behind this lane's.
  if (next.priority > previous.priority) return false;
  return !isWantedByOthers(state, lane, next);
}

/** Whether tasks that should go before `next` are waiting, and could run on the lane's worker. */
function isWantedByOthers(state: SchedulerState, { queue, worker }: Lane, next: TaskRange): boolean {
  const owner = queue.client;
  for (const client of state.clients.values()) {
    const mayGoFirst = client === owner ? owner.queueHeap.first() !== queue : client.cores < owner.cores;
    if (!mayGoFirst) continue;
    for (const other of client.queues.values()) {
      const first = other.line.first();
      if (first === undefined || !fitsOn(other.need, worker.hello.resources)) continue;
      if (startableTasks(state, other) === 0) continue;
      if (client !== owner || precedes(first, next)) return true;
    }
  }
  return false;
}
