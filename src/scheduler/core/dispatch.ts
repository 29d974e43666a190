// Who gets a worker's room: the client that holds the fewest cores, then its highest priority, then its oldest task.
import { countFitting } from "../../protocol/resources.js";
import { precedes } from "./backlog.js";
import { areQuick, assignBatch, travelsAlone } from "./batches.js";
import { hasTimeFor } from "./fit.js";
import { openLane } from "./lanes.js";
import { recallWork } from "./recall.js";
import { Search } from "./search.js";
import type { ClientState, Lane, Queue, State } from "./state.js";
import { BATCHES_PER_LANE } from "./tuning.js";
import { dismiss } from "./workers.js";

export function dispatch(state: State, now: number): void {
  const failed = state.unfinished === 0 ? [] : openLanes(state, now);
  state.workersWithRoom.endRound(failed);
  failed.forEach(({ queue, tooOld }) => {
    queue.client.queueHeap.restore(queue);
    // An idle worker that is too old for the waiting work only keeps its successor from coming.
    for (const worker of tooOld) {
      if (worker.lanes.size === 0 && !worker.isDraining) dismiss(state, worker, "walltime", now);
    }
  });
  if (state.changedLanes.size > 0) prefetch(state, now);
  recallWork(state, failed, now);
}

function prefetch(state: State, now: number): void {
  for (const lane of state.changedLanes) {
    while (mayPrefetch(state, lane, now)) assignBatch(state, lane);
  }
  state.changedLanes.clear();
}

/** Gives the searches that found nothing. Their queues are left out of the rankings. */
function openLanes(state: State, now: number): Search[] {
  const searches = new Map<Queue, Search>();
  const failed: Search[] = [];
  while (state.workersWithRoom.hasAny()) {
    const queue = neediest(state)?.queueHeap.peek();
    if (queue === undefined) break;
    let search = searches.get(queue);
    if (search === undefined) searches.set(queue, (search = new Search(state, queue, now)));
    const worker = search.findRoom(failed);
    if (worker === undefined) {
      queue.client.queueHeap.skip();
      failed.push(search);
    } else {
      const lane = openLane(state, worker, queue, now);
      assignBatch(state, lane);
      if (queue.waiting > 0) state.changedLanes.add(lane);
      else state.uncheckedQueues.delete(queue);
    }
  }
  return failed;
}

function neediest({ clients }: State): ClientState | undefined {
  let best: ClientState | undefined;
  clients.forEach((client) => {
    const isNeedier = best === undefined || (client.cores - best.cores || client.servedAt - best.servedAt) < 0;
    if (isNeedier && client.queueHeap.peek() !== undefined) best = client;
  });
  return best;
}

/** A lane that is not topped up runs dry within two batches, and its room goes to whoever is first. */
function mayPrefetch(state: State, lane: Lane, now: number): boolean {
  const { queue, worker, batches } = lane;
  if (queue.waiting === 0 || batches.length >= BATCHES_PER_LANE) return false;
  if (lane.isStalled || lane.isRecalled || worker.isDraining) return false;
  if (!areQuick(queue) || !hasTimeFor(state, worker, queue, now)) return false;
  const first = queue.backlog.peek()!;
  if (travelsAlone(first) || travelsAlone(batches[0]!.tasks[0]!)) return false;
  if (first.priority > batches[0]!.tasks.at(-1)!.priority) return false;
  for (const client of state.clients.values()) {
    const isOwn = client === queue.client;
    if (isOwn ? client.queueHeap.peek() === queue : client.cores >= queue.client.cores) continue;
    for (const other of client.queues.values()) {
      const isAhead = other.waiting > 0 && (!isOwn || precedes(other.backlog.peek()!, first));
      if (isAhead && countFitting(other.need, worker.hello.resources) > 0) return false;
    }
  }
  return true;
}
