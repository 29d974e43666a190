// Who gets the room on workers: the client that holds the fewest cores, together with its descendants. Of their tasks, the
// deepest go first, which keeps the waiting parents few. Then come those with the highest priority, the oldest first.
import { fitsOn } from "../../protocol/resources.js";
import { startableTasks } from "./back-pressure.js";
import { assignBatch, hasQuickTasks, mustRunAlone } from "./batches.js";
import { drainingWorkersFor } from "./children.js";
import { hasTimeFor } from "./fit.js";
import { isUnheld } from "./holds.js";
import { hasRoomForLane, lastRangeOf, openLane } from "./lanes.js";
import { bytesHeldBy, freeOn } from "./packing.js";
import { recallLanes } from "./recall.js";
import { RoomSearch } from "./room-search.js";
import { rootOf } from "./state.js";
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
      if (isUnheld(worker) && !worker.isDraining) dismissWorker(state, worker, "walltime", now);
    }
  }
  if (state.pausedLanes.size > 0 && state.drainingJobs.size > 0) openLanesOnDrainingWorkers(state, now);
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
    const workers = search.findWorkers(failedSearches);
    if (workers === undefined) {
      queue.client.queueHeap.setFirstAside();
      failedSearches.push(search);
      continue;
    }
    const lane = openLane(state, workers, queue, now);
    assignBatch(state, lane);
    if (queue.waiting > 0) state.lanesToRefill.add(lane);
    else state.uncheckedQueues.delete(queue);
  }
  for (const queue of heldBack) queue.client.queueHeap.reinsert(queue);
  return failedSearches;
}

/** A draining worker finishes its tasks. Those that wait for their children could not, if these had nowhere else to go. */
function openLanesOnDrainingWorkers(state: SchedulerState, now: number): void {
  const clients = [...state.clients.values()].filter(({ parent, queues }) => parent !== undefined && queues.size > 0);
  for (const client of clients.sort((a, b) => b.depth - a.depth)) {
    for (const queue of client.queues.values()) {
      while (queue.waiting > 0 && startableTasks(state, queue) > 0) {
        const worker = drainingWorkersFor(queue).find((each) => !each.owesCores && hasRoomForLane(each, queue));
        if (worker === undefined) break;
        assignBatch(state, openLane(state, [worker], queue, now));
      }
    }
  }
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
  const first = rootOf(a);
  const second = rootOf(b);
  if (first === second) return a.depth > b.depth;
  return first.cores === second.cores ? first.lastTurn < second.lastTurn : first.cores < second.cores;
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
  if (batches.length >= BATCHES_PER_LANE || lane.isStalled || lane.isRecalled) return false;
  if (worker.isDraining || worker.owesCores) return false;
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

/** Whether `a` has a better claim to room than `b`, and not merely the next turn. */
function outranks(a: ClientState, b: ClientState): boolean {
  return rootOf(a) === rootOf(b) ? a.depth > b.depth : rootOf(a).cores < rootOf(b).cores;
}

/** Whether tasks that should go before `next` are waiting, and could run on the lane's worker. */
function isWantedByOthers(state: SchedulerState, { queue, worker }: Lane, next: TaskRange): boolean {
  const owner = queue.client;
  for (const client of state.clients.values()) {
    const mayGoFirst = client === owner ? owner.queueHeap.first() !== queue : outranks(client, owner);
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
