// Asking lanes to give back the tasks that they have not started, for a higher priority or for idle runners.
import { countFitting } from "../../protocol/resources.js";
import { batchSize } from "./batches.js";
import { hasTimeFor } from "./fit.js";
import { Search } from "./search.js";
import type { ClientState, Lane, Queue, State } from "./state.js";
import { MESSAGE_MS, RECALL } from "./tuning.js";

/** Call it when all that can run has been handed out. `failed` are the searches that found nothing. */
export function recallWork(state: State, failed: readonly Search[], now: number): void {
  if (state.urgent.size > 0) {
    state.urgent.forEach((tasks, queue) => makeWay(state, queue, tasks, now));
    state.urgent.clear();
  }
  if (state.lanes === 0 || !state.workersWithRoom.hasAny()) return;
  state.clients.forEach((client) => shareOut(state, client, failed, now));
}

/** Recalls one lane for each batch that the urgent tasks will fill. */
function makeWay(state: State, queue: Queue, tasks: number, now: number): void {
  const first = queue.backlog.peek();
  if (first === undefined) return;
  const lanes = Math.ceil(Math.min(tasks, queue.waiting) / batchSize(state, queue, first.group));
  const isInTheWay = ({ batches, worker }: Lane): boolean =>
    batches.at(-1)!.tasks.at(-1)!.priority < first.priority &&
    countFitting(queue.need, worker.hello.resources) > 0 &&
    hasTimeFor(state, worker, queue, now) &&
    !worker.isDraining;
  recallSome(state, queue.client, lanes, now, isInTheWay);
}

/** Recalls a lane that holds the last tasks of its queue, if there is room for them elsewhere. */
function shareOut(state: State, client: ClientState, failed: readonly Search[], now: number): void {
  if (client.recallableLanes.size === 0) return;
  // Shared out, the work makes more batches, and the scheduler must have the time to serve them.
  const leastMs = 2 * MESSAGE_MS * state.slots;
  const hasRoom = new Map<Queue, boolean>();
  recallSome(state, client, 1, now, (lane) => {
    const { queue } = lane;
    if (queue.waiting > 0 || unstartedMs(lane, now) < leastMs) return false;
    if (!hasRoom.has(queue)) hasRoom.set(queue, new Search(state, queue, now).findRoom(failed) !== undefined);
    return hasRoom.get(queue)!;
  });
}

function recallSome(
  state: State,
  { recallableLanes }: ClientState,
  count: number,
  now: number,
  isWanted: (lane: Lane) => boolean,
): void {
  let looks = Math.min(recallableLanes.size, count + RECALL.spareLooks);
  for (const lane of recallableLanes) {
    if (count === 0 || looks-- === 0) return;
    recallableLanes.delete(lane);
    if (unstartedMs(lane, now) < RECALL.leastMs) continue;
    if (isWanted(lane)) {
      lane.isRecalled = true;
      state.instructions.tellWorker(lane.worker.id, { type: "recall", slot: lane.slot });
      count--;
    } else {
      // To the end, so that the next round looks at others.
      recallableLanes.add(lane);
    }
  }
}

function unstartedMs({ batches, queue, busySince, isStalled }: Lane, now: number): number {
  const taskMs = queue.estimate.recentMs!;
  const tasks = batches.reduce((sum, { size, next }) => sum + size - next, 0);
  return isStalled ? 0 : tasks * taskMs - Math.max(taskMs, now - busySince);
}
