import { Backlog } from "./backlog.js";
import { headcount } from "./task-ranges.js";
import type { Group, Queue, State, Task } from "./state.js";
import { LOST_WORKERS } from "./tuning.js";

/** Makes a task wait for a worker, for the first time or again. One that was recalled must not recall others in turn. */
export function enqueue(state: State, task: Task, wasRecalled = false): void {
  const queue = queueFor(state, task);
  // Counted in before it is counted out, so that its queue does not end in between.
  queue.waiting++;
  dequeue(state, task);
  task.phase = "waiting";
  task.queue = queue;
  queue.backlog.push(task);
  queue.client.queueHeap.note(queue, task);
  if (task.priority > queue.client.lowestPriority && !wasRecalled)
    state.urgent.set(queue, (state.urgent.get(queue) ?? 0) + headcount(task));
}

/** Takes a task out of the counts of its queue, if it is in one. */
export function dequeue(state: State, task: Task): void {
  const { queue } = task;
  if (queue === undefined) return;
  if (task.phase === "waiting") queue.waiting--;
  else queue.assigned--;
  task.queue = task.batch = undefined;
  if (hasTasks(queue)) return;
  queue.client.queues.delete(queue.key);
  state.uncheckedQueues.delete(queue);
  // Its group and its lanes may hold on to it for a while.
  queue.backlog.clear();
  queue.rank = undefined;
  if (queue.reservedWorkers.size > 0) queue.reservedWorkers.clear();
  queue.client.queueHeap.prune(queue.client.queues);
}

const hasTasks = (queue: Queue): boolean => queue.waiting + queue.assigned > 0;

function queueFor(state: State, { group, failures }: Task): Queue {
  const wantedMs = failures?.wantedMs ?? 0;
  const outlastedMs = failures?.outlastedMs ?? 0;
  const isIsolated = (failures?.lostWorkers ?? 0) >= LOST_WORKERS.isIsolated;
  const last = group.queue;
  const isAlike = last?.wantedMs === wantedMs && last.outlastedMs === outlastedMs && last.isIsolated === isIsolated;
  if (isAlike && hasTasks(last)) return last;

  const { client, definition, needKey } = group;
  const key = isAlike
    ? last.key
    : `${definition.key} ${needKey} ${definition.settings.durationMs} ${wantedMs} ${outlastedMs} ${isIsolated}`;
  let queue = client.queues.get(key);
  if (queue === undefined) {
    // A loop of single tasks ends its queue each time round, so an ended one is used again.
    queue = isAlike && last.lanes.size === 0 ? last : newQueue(group, key, wantedMs, outlastedMs, isIsolated);
    client.queues.set(key, queue);
    state.uncheckedQueues.add(queue);
  }
  return (group.queue = queue);
}

function newQueue(group: Group, key: string, wantedMs: number, outlastedMs: number, isIsolated: boolean): Queue {
  const { client, definition, needKey, estimate } = group;
  const { need, durationMs } = definition.settings;
  return {
    key,
    client,
    name: definition.name,
    need,
    needKey: isIsolated ? `all cores ${needKey}` : needKey,
    estimate,
    durationMs,
    wantedMs,
    outlastedMs,
    isIsolated,
    backlog: new Backlog(),
    rank: undefined,
    waiting: 0,
    assigned: 0,
    lanes: new Set(),
    reservedWorkers: new Set(),
  };
}

export function* allQueues(state: State): Generator<Queue> {
  for (const client of state.clients.values()) yield* client.queues.values();
}
