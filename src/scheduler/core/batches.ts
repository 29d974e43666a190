// Cutting batches from a queue, and sending them with whatever the worker lacks.
import {
  forEachReference,
  inlineBytes,
  isStored,
  totalBytes,
  type Argument,
  type StoredValue,
} from "../../values/types.js";
import { admit } from "./known-by.js";
import { splitOff } from "./task-ranges.js";
import type { BatchState, Group, Lane, Queue, State, Task, WorkerState } from "./state.js";
import {
  BATCH_BYTES,
  BATCH_MS,
  BATCH_TASKS,
  BUDGET,
  LOST_WORKERS,
  MESSAGE_MS,
  QUICK_MS,
  SMALLEST_SHARE_MS,
} from "./tuning.js";

const SHORTEST_TASK_MS = 0.001;
// A runner times a batch, not each task in it, so only a timeout far above a batch's length can be shared.
const SHORTEST_BATCHED_TIMEOUT_MS = 20 * BATCH_MS;

/** Whether several of these tasks may wait for one runner. */
export function areQuick({ estimate, durationMs = 0 }: Queue): boolean {
  return Math.max(estimate.recentMs ?? Infinity, durationMs) <= QUICK_MS;
}

/** The lane's queue must have a task waiting. */
export function assignBatch(state: State, lane: Lane): void {
  const { queue, worker } = lane;
  const first = queue.backlog.peek()!;
  const { group } = first;
  const batch: BatchState = { id: ++state.counter, lane, group, tasks: [], isFolded: false, size: 0, next: 0 };
  const items = fill(batch, queue, travelsAlone(first) ? 1 : batchSize(state, queue, group));
  queue.waiting -= items.length;
  queue.assigned += items.length;
  if (queue.waiting === 0 && queue.reservedWorkers.size > 0) queue.reservedWorkers.clear();
  lane.batches.push(batch);
  worker.batches.set(batch.id, batch);
  const { client } = queue;
  client.lowestPriority = Math.min(client.lowestPriority, batch.tasks.at(-1)!.priority);
  if (items.length > 1 || lane.batches.length > 1) client.recallableLanes.add(lane);

  introduce(state, worker, group);
  const { shared, files } = supply(state, worker, group, items);
  state.instructions.tellWorker(worker.id, {
    type: "run",
    batch: batch.id,
    slot: lane.slot,
    client: client.id,
    group: group.definition.group,
    items,
    shared,
    files,
    budgetMs: Math.max(BUDGET.leastMs, areQuick(queue) ? BUDGET.factor * items.length * queue.estimate.recentMs! : 0),
    needsNewRunner: hasCrashed(first),
  });
}

/** Moves up to `size` tasks from the front of the queue into the batch, and gives their items. */
function fill(batch: BatchState, queue: Queue, size: number): Argument[] {
  const { backlog } = queue;
  const items: Argument[] = [];
  let bytes = 0;
  for (let task = backlog.peek(); task?.group === batch.group; task = backlog.peek()) {
    if (items.length > 0 && (travelsAlone(task) || isOutranked(task, batch.tasks[0]!, queue))) break;
    backlog.remove(task);
    items.push(task.value);
    bytes += totalBytes(task.value);
    if (task.followers !== undefined) {
      const { items: all, from, to } = task.followers;
      let end = from;
      for (; end < to && items.length < size && bytes < BATCH_BYTES; end++) {
        items.push(all[end]);
        bytes += inlineBytes(all[end]);
      }
      splitOff(task, end - from);
      batch.isFolded ||= end > from;
    }
    task.phase = "assigned";
    task.batch = batch;
    batch.tasks.push(task);
    if (items.length >= size || bytes >= BATCH_BYTES) break;
  }
  batch.size = items.length;
  return items;
}

/** A task may not ride along with a more urgent one past another queue's task of a priority between theirs. */
function isOutranked({ priority }: Task, first: Task, { client }: Queue): boolean {
  return priority < first.priority && priority < (client.queueHeap.peek()?.backlog.peek()?.priority ?? priority);
}

const hasCrashed = ({ failures }: Task): boolean => failures !== undefined && failures.crashes > 0;

/** It may be to blame for something, which can be told only if nothing else is in its lane. */
export function travelsAlone({ failures }: Task): boolean {
  return failures !== undefined && (failures.crashes > 0 || failures.lostWorkers >= LOST_WORKERS.travelsAlone);
}

export function batchSize(state: State, queue: Queue, group: Group): number {
  const { timeoutMs = Infinity } = group.definition.settings;
  if (!areQuick(queue) || timeoutMs < SHORTEST_BATCHED_TIMEOUT_MS) return 1;
  const taskMs = Math.max(queue.estimate.recentMs!, SHORTEST_TASK_MS);
  // Batches shrink towards the end of a backlog, so that all runners finish together.
  const smallestMs = Math.max(SMALLEST_SHARE_MS, MESSAGE_MS * Math.min(state.slots, queue.waiting));
  const share = Math.max(queue.waiting / (2 * state.slots), smallestMs / taskMs);
  return Math.min(BATCH_TASKS, Math.floor(BATCH_MS / taskMs), Math.ceil(share));
}

function introduce({ instructions }: State, worker: WorkerState, group: Group): void {
  const { client, definition } = group;
  if (!admit((group.knownBy ??= new Set()), worker)) return;
  if (admit(client.knownBy, worker)) {
    instructions.tellWorker(worker.id, { type: "clientJoined", client: client.id, ...client.context });
  }
  instructions.tellWorker(worker.id, { ...definition, type: "define", client: client.id });
}

/** Sends the shared values that the worker lacks, and lists all that the batch refers to. */
function supply(
  state: State,
  worker: WorkerState,
  { client, definition }: Group,
  items: Argument[],
): { shared: number[]; files: StoredValue[] } {
  if (state.files.size === 0 && client.shared.size === 0) return { shared: [], files: [] };
  const shared = new Set<number>();
  const files = new Map<string, StoredValue>();
  forEachReference([definition.fn, definition.args, items], function visit(reference): void {
    if (isStored(reference)) {
      if (!worker.hello.cachesValues) return;
      files.set(reference.file, reference);
      admit((state.files.get(reference.file)!.copiedBy ??= new Set()), worker);
    } else if (!shared.has(reference.shared)) {
      shared.add(reference.shared);
      const { value, knownBy } = client.shared.get(reference.shared)!;
      forEachReference(value, visit);
      if (!admit(knownBy, worker)) return;
      state.instructions.tellWorker(worker.id, { type: "share", client: client.id, shared: reference.shared, value });
    }
  });
  return { shared: [...shared], files: [...files.values()] };
}
