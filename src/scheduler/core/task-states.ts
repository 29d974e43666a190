// Every change of a task's state, with what follows from it: the counts, the start and the end of queues, and the
// splitting of ranges. A single task is a range of one, so both are counted by the same code.
import type { Argument, Outcome } from "../../values/types.js";
import { levelFor, roundSettings } from "./rounding.js";
import { placedNeed } from "./settings.js";
import { spreadQueue } from "./spreading.js";
import type {
  AppliedSettings,
  AssignedBatch,
  GroupState,
  Placement,
  Rounding,
  SchedulerState,
  SingleTask,
  TaskQueue,
  TaskRange,
  TaskState,
} from "./state.js";
import { WaitingLine } from "./task-order.js";

/** The placement of a task with which nothing has gone wrong. */
export const ANYWHERE: Placement = {
  wantedMs: 0,
  isResuming: false,
  outlastedMs: 0,
  isIsolated: false,
  reservedBytes: 0,
  outgrownBytes: 0,
};

const FORGOTTEN: TaskState = { phase: "forgotten" };
const NO_ITEMS: Argument[] = [];

export function isFinished({ state }: TaskRange): boolean {
  return state.phase === "settled" || state.phase === "forgotten";
}

export function isAssignedTo({ state }: TaskRange, batch: AssignedBatch): boolean {
  return state.phase === "assigned" && state.batch === batch;
}

export function nameOf({ names, offset, group }: SingleTask): string {
  return names?.[offset] ?? group.definition.name;
}

// Moves

/** What the tasks of one `submit` message have in common. */
export interface NewTasks {
  priority: number;
  settings: AppliedSettings;
  items: Argument[];
  names: (string | null)[] | undefined;
}

/** Adds `size` tasks to the group, with the items from `offset` on. They are blocked until the caller moves them. */
export function addTasks(
  state: SchedulerState,
  group: GroupState,
  { priority, settings, items, names }: NewTasks,
  offset: number,
  size: number,
): TaskRange {
  const range: TaskRange = {
    group,
    index: group.nextIndex,
    size,
    priority,
    settings,
    order: state.sequence + 1,
    // A single task may live long, and must not keep the items of all that were submitted with it.
    items: size === 1 ? [items[offset]] : items,
    offset: size === 1 ? 0 : offset,
    names: size === 1 && names !== undefined ? [names[offset]!] : names,
    state: { phase: "blocked", missingOutcomes: 0 },
    dependents: undefined,
    failures: undefined,
    saved: undefined,
    attempts: undefined,
    ownClient: undefined,
  };
  group.ranges.set(range.index, range);
  group.nextIndex += size;
  state.sequence += size;
  countTasks(state, range, range.state, size);
  return range;
}

export function moveToBlocked(state: SchedulerState, task: SingleTask, missingOutcomes: number): void {
  move(state, task, { phase: "blocked", missingOutcomes, isHeld: task.group.definition.settings.isHeld });
}

/** Makes tasks wait for a worker, for the first time or again. */
export function moveToWaiting(state: SchedulerState, range: TaskRange, wasRecalled = false): void {
  const queue = queueFor(state, range);
  if (range.state.phase === "waiting" && range.state.queue === queue) return;
  move(state, range, { phase: "waiting", queue });
  addToLine(queue, range);
  // Tasks that were recalled must not recall others in turn.
  if (range.priority > queue.client.lowestPriority && !wasRecalled) {
    state.urgentTasks.set(queue, (state.urgentTasks.get(queue) ?? 0) + range.size);
  }
}

/** Sorts the waiting tasks of a queue with `rounding` into queues whose rounding is finer. */
export function refineQueue(state: SchedulerState, queue: TaskQueue, { level }: Rounding): void {
  for (let first = queue.line.first(); first !== undefined; first = queue.line.first()) {
    queue.line.removeFirst(first);
    const finer = roundedQueueFor(state, first, level + 1);
    move(state, first, { phase: "waiting", queue: finer });
    addToLine(finer, first);
  }
}

/** Moves the first `count` tasks of `first`, which must be the first range in its queue's line, into the batch. */
export function moveToBatch(state: SchedulerState, first: TaskRange, count: number, batch: AssignedBatch): void {
  const range = takeFromLine(batch.lane.queue, first, count);
  move(state, range, { phase: "assigned", batch });
  batch.ranges.push(range);
  batch.size += count;
}

export function moveToSettled(state: SchedulerState, task: SingleTask, outcome: Outcome): void {
  move(state, task, { phase: "settled", outcome });
  task.items = NO_ITEMS;
}

export function moveToForgotten(state: SchedulerState, range: TaskRange): void {
  move(state, range, FORGOTTEN);
  range.items = NO_ITEMS;
  range.group.ranges.delete(range.index);
}

function move(state: SchedulerState, range: TaskRange, next: TaskState): void {
  const previous = range.state;
  range.state = next;
  if (range.ownClient !== undefined) {
    state.orphanedClients.push(range.ownClient);
    range.ownClient = undefined;
  }
  // The new state is counted first, so that a queue does not end when its only task goes from one count to the other.
  countTasks(state, range, next, range.size);
  countTasks(state, range, previous, -range.size);
}

function countTasks(state: SchedulerState, range: TaskRange, taskState: TaskState, change: number): void {
  let queue: TaskQueue | undefined;
  switch (taskState.phase) {
    case "blocked":
      break;
    case "waiting":
      queue = taskState.queue;
      queue.waiting += change;
      break;
    case "assigned":
      queue = taskState.batch.lane.queue;
      queue.assigned += change;
      if (queue.stream !== undefined) queue.stream.assigned += change;
      break;
    case "settled":
    case "forgotten":
      return;
  }
  state.unfinished += change;
  range.group.client.unfinished += change;
  if (queue !== undefined && queue.waiting + queue.assigned === 0) endQueue(state, queue);
}

// Queues

/** The queue that these tasks are to wait in, which is started if there is none. */
function queueFor(state: SchedulerState, range: TaskRange): TaskQueue {
  const { group, settings, priority } = range;
  const { client, lastQueue, lastSettings, lastPriority } = group;
  const isLikeLast =
    lastQueue?.placement === placementOf(range) &&
    lastSettings === settings &&
    (lastPriority === priority || group.stream === undefined);
  const key = isLikeLast ? lastQueue.key : keyOfQueue(range, settings, undefined);
  const queue = client.queues.get(key) ?? roundedQueueFor(state, range, levelFor(client.queues.size));
  group.lastSettings = settings;
  group.lastPriority = priority;
  group.lastQueue = queue;
  return queue;
}

function roundedQueueFor(state: SchedulerState, range: TaskRange, level: number): TaskQueue {
  const rounded = roundSettings(range.settings, level);
  const stated = rounded?.stated ?? range.settings;
  const rounding = rounded?.rounding;
  const key = keyOfQueue(range, stated, rounding);
  return range.group.client.queues.get(key) ?? startQueue(state, key, range, stated, rounding);
}

function placementOf({ failures }: TaskRange): Placement {
  return failures?.placement ?? ANYWHERE;
}

function keyOfQueue(
  range: TaskRange,
  { needKey, durationMs }: AppliedSettings,
  rounding: Rounding | undefined,
): string {
  const { wantedMs, isResuming, outlastedMs, isIsolated, reservedBytes, outgrownBytes } = placementOf(range);
  const { key, group, stream, settings } = range.group.definition;
  // A full ordered stream starts only the tasks that its consumer needs next, so none may wait behind a later one.
  const pacing =
    stream === undefined ? settings.forwardOutput : `stream ${group} ${stream.isOrdered && range.priority}`;
  const stated = `${needKey} ${durationMs} ${rounding?.level} ${settings.graceMs}`;
  const placement = `${wantedMs} ${isResuming} ${outlastedMs} ${isIsolated} ${reservedBytes} ${outgrownBytes}`;
  return `${key} ${stated} ${pacing} ${placement}`;
}

function startQueue(
  state: SchedulerState,
  key: string,
  range: TaskRange,
  stated: AppliedSettings,
  rounding: Rounding | undefined,
): TaskQueue {
  const { group } = range;
  const { client, definition, estimate, memory } = group;
  const placement = placementOf(range);
  const queue: TaskQueue = {
    key,
    client,
    name: definition.name,
    stated,
    wholeNeed: stated.need.ranks === undefined ? undefined : stated.need,
    nodes: 1,
    rounding,
    ...placedNeed(stated, placement),
    placement,
    estimate,
    memory,
    graceMs: definition.settings.graceMs,
    stream: group.stream,
    forwardsOutput: definition.settings.forwardOutput,
    line: new WaitingLine(),
    heapEntry: undefined,
    waiting: 0,
    assigned: 0,
    lanes: new Set(),
    reservedWorkers: new Set(),
  };
  spreadQueue(state, queue);
  client.queues.set(key, queue);
  state.uncheckedQueues.add(queue);
  return queue;
}

function endQueue(state: SchedulerState, queue: TaskQueue): void {
  const { client } = queue;
  client.queues.delete(queue.key);
  client.queueHeap.onQueueEnded(queue, client.queues);
  state.uncheckedQueues.delete(queue);
  // A group or a lane may refer to the queue for a while yet, and must not keep tasks or workers alive through it.
  queue.line.clear();
  queue.reservedWorkers.clear();
}

function addToLine(queue: TaskQueue, range: TaskRange): void {
  queue.line.add(range);
  queue.client.queueHeap.onWaiting(queue, range);
}

/** Takes `count` tasks of `first`, the first range in the queue's line, out of the line. The caller must move them. */
export function takeFromLine(queue: TaskQueue, first: TaskRange, count: number): TaskRange {
  if (count < first.size) return splitOffFront(first, count);
  queue.line.removeFirst(first);
  return first;
}

// Splitting ranges. It changes no task's state, and so no count.

/** Gives each task of the batch a range of its own, so that `batch.ranges` has the tasks by position. */
export function expandBatch(batch: AssignedBatch): void {
  if (batch.ranges.length === batch.size) return;
  const tasks: SingleTask[] = [];
  for (const range of batch.ranges) {
    while (range.size > 1) tasks.push(splitOffFront(range, 1));
    tasks.push(range);
  }
  batch.ranges = tasks;
}

/** The group's task of that index, split from its neighbours if need be. Absent if it is forgotten. */
export function singleOutTask(group: GroupState, index: number): SingleTask | undefined {
  const range = findRange(group, index);
  if (range === undefined || range.size === 1) return range;
  const { state } = range;
  if (state.phase === "assigned") {
    expandBatch(state.batch);
  } else if (state.phase === "waiting") {
    if (range.index < index) addToLine(state.queue, splitOffFront(range, index - range.index));
    if (range.size > 1) addToLine(state.queue, splitOffFront(range, 1));
  }
  return group.ranges.get(index);
}

function findRange(group: GroupState, index: number): TaskRange | undefined {
  const startingThere = group.ranges.get(index);
  if (startingThere !== undefined || group.definition.kind !== "map") return startingThere;
  for (const range of group.ranges.values()) {
    if (range.index < index && index < range.index + range.size) return range;
  }
  return undefined;
}

/**
 * Returns a new range of the first `count` tasks, and leaves the others in `range`. No other task's `order` lies among
 * those of a range, so `range` keeps its place in its queue's line.
 */
function splitOffFront(range: TaskRange, count: number): TaskRange {
  const front: TaskRange = {
    group: range.group,
    index: range.index,
    size: count,
    priority: range.priority,
    settings: range.settings,
    order: range.order,
    items: range.items,
    offset: range.offset,
    names: range.names,
    state: range.state,
    dependents: undefined,
    failures: undefined,
    saved: undefined,
    attempts: undefined,
    ownClient: undefined,
  };
  range.index += count;
  range.size -= count;
  range.order += count;
  range.offset += count;
  range.group.ranges.set(front.index, front);
  range.group.ranges.set(range.index, range);
  return front;
}
