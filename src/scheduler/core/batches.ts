// Cutting a batch from a queue, and sending it with whatever the worker lacks.
import type { OwnSettings, TaskDetails } from "../../protocol/messages.js";
import {
  forEachReference,
  isStored,
  totalBytes,
  type Argument,
  type SharedReference,
  type StoredValue,
} from "../../values/types.js";
import { maxOutcomeBytesFor, startableTasks, tasksWithinOutcomeLimit } from "./back-pressure.js";
import { lastRangeOf } from "./lanes.js";
import { expectedBytesOf, heapBytesFor, mayYield, reservedBytesFor } from "./packing.js";
import { markKnown, valuesOfGroup } from "./references.js";
import { placementOfRanks } from "./spreading.js";
import { rootOf } from "./state.js";
import type { AssignedBatch, GroupState, Lane, SchedulerState, TaskQueue, TaskRange, WorkerState } from "./state.js";
import { moveToBatch } from "./task-states.js";
import {
  BATCH_BUDGET,
  BATCH_BYTES,
  BATCH_MS,
  BATCH_TASKS,
  LOST_WORKERS,
  QUICK_MS,
  SCHEDULER_MS_PER_BATCH,
  SHORTEST_BATCHED_TIMEOUT_MS,
  SHORTEST_TASK_MS,
  SMALLEST_SHARE_MS,
} from "./tuning.js";

/** Sends the lane the tasks at the front of its queue, in which some must be waiting. */
export function assignBatch(state: SchedulerState, lane: Lane): void {
  const { queue, worker } = lane;
  const { client } = queue;
  const first = queue.line.first()!;
  const { group } = first;
  state.sequence++;
  const batch: AssignedBatch = {
    id: state.sequence,
    lane,
    group,
    ranges: [],
    size: 0,
    reported: 0,
    endedRun: undefined,
    stopRequests: undefined,
    isAnnounced: false,
  };
  const items = fillBatch(state, batch, first);
  if (lane.batches.length === 0) lane.sample = first.failures?.lastKill?.sample;
  lane.batches.push(batch);
  if (worker.isPackedByUse) lane.expectedBytes = expectedBytesOf(queue);
  worker.batches.set(batch.id, batch);
  if (queue.waiting === 0) queue.reservedWorkers.clear();
  client.lowestPriority = Math.min(client.lowestPriority, lastRangeOf(lane).priority);
  if (batch.size > 1 || lane.batches.length > 1) client.recallableLanes.add(lane);

  sendMissingDefinition(state, worker, group);
  const details = batch.ranges.some(hasDetails) ? batch.ranges.flatMap(detailsOf) : undefined;
  const states = details?.map((task) => task.state);
  const { shared, files } = sendMissingValues(state, worker, group, [items, states]);
  const expectedMs = hasQuickTasks(queue) ? batch.size * recentTaskMs(queue) : 0;
  state.instructions.tellWorker(worker.id, {
    type: "run",
    batch: batch.id,
    slot: lane.slot,
    client: client.id,
    group: group.definition.group,
    items,
    indexRuns: group.definition.kind === "map" ? indexRunsOf(batch) : undefined,
    details,
    settings: ownSettingsOf(first, queue),
    placement: placementOfRanks(lane),
    reservedBytes: reservedBytesFor(lane),
    heapBytes: heapBytesFor(lane),
    mayYield: mayYield(state, first),
    shared,
    files,
    budgetMs: Math.max(BATCH_BUDGET.leastMs, BATCH_BUDGET.factor * expectedMs),
    maxOutcomeBytes: maxOutcomeBytesFor(state, group),
    needsNewRunner: hasEndedRunner(first),
  });
}

function hasDetails({ names, failures }: TaskRange): boolean {
  return names !== undefined || failures !== undefined;
}

function detailsOf({ size, offset, names, failures, saved }: TaskRange): TaskDetails[] {
  const attempt = failures && failures.endedRuns + 1;
  return Array.from({ length: size }, (_, at) => ({
    name: names?.[offset + at] ?? undefined,
    attempt,
    state: saved?.value,
  }));
}

function indexRunsOf({ ranges }: AssignedBatch): number[] {
  const runs: number[] = [];
  let nextIndex = -1;
  for (const { index, size } of ranges) {
    if (index === nextIndex) runs[runs.length - 1]! += size;
    else runs.push(index, size);
    nextIndex = index + size;
  }
  return runs;
}

/** The tasks of a queue with `rounding` all hold its rounded need, and MPI tasks one node's share. */
function ownSettingsOf({ settings, group }: TaskRange, queue: TaskQueue): OwnSettings | undefined {
  const { stated, rounding, wholeNeed } = queue;
  if (settings === group.settings && rounding === undefined && wholeNeed === undefined) return undefined;
  return { need: stated.need, timeoutMs: settings.timeoutMs, durationMs: stated.durationMs };
}

/** Moves tasks from the front of the queue into the batch, beginning with `first`, and returns their items. */
function fillBatch(state: SchedulerState, batch: AssignedBatch, first: TaskRange): Argument[] {
  const { queue } = batch.lane;
  const maxSize = mustRunAlone(first) ? 1 : batchSizeFor(state, queue, first);
  const items: Argument[] = [];
  let bytes = 0;
  let range = first;
  for (;;) {
    let count = 0;
    while (count < range.size && items.length < maxSize && bytes < BATCH_BYTES) {
      const item = range.items[range.offset + count];
      items.push(item);
      bytes += totalBytes(item);
      count++;
    }
    moveToBatch(state, range, count, batch);
    if (range.saved !== undefined) bytes += totalBytes(range.saved.value);
    if (items.length >= maxSize || bytes >= BATCH_BYTES) return items;

    const next = queue.line.first();
    if (next === undefined || !mayShareBatch(next, first, queue)) return items;
    range = next;
  }
}

function mayShareBatch(range: TaskRange, first: TaskRange, { client }: TaskQueue): boolean {
  if (range.group !== first.group || mustRunAlone(range)) return false;
  if (range.settings.timeoutMs !== first.settings.timeoutMs) return false;
  if (range.priority >= first.priority) return true;
  // A lower priority may go along, but not past another queue's tasks whose priority is higher than its own.
  const mostUrgent = client.queueHeap.first()?.line.first();
  return mostUrgent === undefined || range.priority >= mostUrgent.priority;
}

/** The most tasks that the queue's next batch should have, which starts with `first`. */
export function batchSizeFor(state: SchedulerState, queue: TaskQueue, first: TaskRange): number {
  const { group } = first;
  const { timeoutMs = Infinity } = first.settings;
  if (group.definition.settings.freshRunner) return 1;
  if (!hasQuickTasks(queue) || timeoutMs < SHORTEST_BATCHED_TIMEOUT_MS) return 1;
  // While a stream is behind, each of its tasks has to be judged by itself.
  if (startableTasks(state, queue) < Infinity) return 1;
  const taskMs = Math.max(recentTaskMs(queue), SHORTEST_TASK_MS);
  // Batches shrink as the queue empties, so that all runners finish together.
  const share = queue.waiting / (2 * state.slots);
  // But a batch should last until the scheduler has served every other runner once.
  const roundMs = SCHEDULER_MS_PER_BATCH * Math.min(state.slots, queue.waiting);
  const smallestShare = Math.max(SMALLEST_SHARE_MS, roundMs) / taskMs;
  const fullSize = Math.min(BATCH_TASKS, Math.floor(BATCH_MS / taskMs), tasksWithinOutcomeLimit(state, group));
  return Math.min(fullSize, Math.ceil(Math.max(share, smallestShare)));
}

/** `Infinity` until a task has been measured. */
export function recentTaskMs({ estimate }: TaskQueue): number {
  return estimate.recentMs ?? Infinity;
}

/** Whether several of the queue's tasks may wait for one runner. */
export function hasQuickTasks(queue: TaskQueue): boolean {
  if (queue.wholeNeed !== undefined || queue.estimate.hasHadChildren) return false;
  return Math.max(recentTaskMs(queue), queue.stated.durationMs ?? 0) <= QUICK_MS;
}

/** The task may have ended a runner or a worker. Only with nothing else in its lane can the next time show that. */
export function mustRunAlone(range: TaskRange): boolean {
  const { failures } = range;
  if (failures === undefined) return false;
  return hasEndedRunner(range) || failures.wasInFullJob || failures.lostWorkers >= LOST_WORKERS.untilAlone;
}

function hasEndedRunner({ failures }: TaskRange): boolean {
  return failures !== undefined && (failures.crashes > 0 || failures.lastKill !== undefined);
}

/** Tells the worker of the group, and of its client, unless it knows them. */
function sendMissingDefinition({ instructions }: SchedulerState, worker: WorkerState, group: GroupState): void {
  const { client, definition } = group;
  group.knownBy ??= new Set();
  if (group.knownBy.has(worker)) return;
  for (const { id, root, context, knownBy } of [rootOf(client), client]) {
    if (knownBy.has(worker)) continue;
    markKnown(knownBy, worker);
    instructions.tellWorker(worker.id, { type: "clientJoined", client: id, root: root?.id, ...context });
  }
  markKnown(group.knownBy, worker);
  instructions.tellWorker(worker.id, { ...definition, type: "define", client: client.id });
}

/** Sends the shared values that the worker lacks. Returns all that the batch uses, and the files that it must copy. */
function sendMissingValues(
  state: SchedulerState,
  worker: WorkerState,
  { client, definition }: GroupState,
  values: Argument,
): { shared: number[]; files: StoredValue[] } {
  if (state.files.size === 0 && client.shared.size === 0) return { shared: [], files: [] };
  const shared = new Set<number>();
  const files = new Map<string, StoredValue>();

  function addFile(reference: StoredValue): void {
    if (!worker.hello.cachesValues) return;
    files.set(reference.file, reference);
    const stored = state.files.get(reference.file)!;
    stored.knownBy ??= new Set();
    markKnown(stored.knownBy, worker);
  }

  function addSharedValue({ shared: id }: SharedReference): void {
    if (shared.has(id)) return;
    shared.add(id);
    const { value, knownBy } = client.shared.get(id)!;
    if (isStored(value)) addFile(value);
    if (knownBy.has(worker)) return;
    markKnown(knownBy, worker);
    state.instructions.tellWorker(worker.id, { type: "share", client: client.id, shared: id, value });
  }

  forEachReference([valuesOfGroup(definition), values], (reference) => {
    if (isStored(reference)) addFile(reference);
    else addSharedValue(reference);
  });
  return { shared: [...shared], files: [...files.values()] };
}
