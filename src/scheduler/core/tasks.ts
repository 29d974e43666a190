// A task's way from its submission, past its dependencies, to its one outcome.
import { formatSize } from "../../common/units.js";
import type { SubmitMessage } from "../../protocol/messages.js";
import { failure } from "../../values/failure.js";
import { MAX_ARGUMENTS_BYTES } from "../../values/limits.js";
import {
  inlineBytes,
  isDependency,
  isFailure,
  isSelfContained,
  isStored,
  refersToNothing,
  type Argument,
  type Dependency,
  type Failure,
  type Inline,
  type Outcome,
} from "../../values/types.js";
import { onStreamOutcomes } from "./back-pressure.js";
import { countEnded, noteCancelled, noteSettled, type TaskFate } from "./history.js";
import { checkReferences, releaseReferences, retainReferences } from "./references.js";
import { lastRunOf } from "./runs.js";
import { applySettings } from "./settings.js";
import {
  ProtocolError,
  type ClientState,
  type GroupState,
  type SchedulerState,
  type SingleTask,
  type TaskQueue,
  type TaskRange,
} from "./state.js";
import {
  addTasks,
  isFinished,
  moveToBlocked,
  moveToForgotten,
  moveToSettled,
  moveToWaiting,
  nameOf,
  singleOutTask,
  takeFromLine,
} from "./task-states.js";

/** A blocked task that can never run, and the reason. */
interface DoomedTask {
  task: SingleTask;
  error: Failure;
}

const CANCELLED = failure("CANCELLED", "A task that this one depends on was cancelled.");

// Submission

export function onSubmit(state: SchedulerState, group: GroupState, message: SubmitMessage): void {
  checkSubmission(group, message);
  const { firstIndex, priority, items, names } = message;
  const settings = message.settings ? applySettings(message.settings, group.lastSettings) : group.settings;
  const tasks = { priority, settings, items, names };
  group.nextIndex = firstIndex;
  let offset = 0;
  while (offset < items.length) {
    const size = group.definition.kind === "map" ? sizeOfRangeAt(items, offset) : 1;
    const range = addTasks(state, group, tasks, offset, size);
    const isReady = refersToNothing(items[offset]) && !group.definition.settings.isHeld;
    const error = isReady ? unblock(state, range) : resolveReferences(state, range);
    if (error !== undefined) settleTask(state, range, error, fateOfUnrun(range, error));
    offset += size;
  }
}

function checkSubmission(group: GroupState, { firstIndex, items, names }: SubmitMessage): void {
  if (firstIndex < group.nextIndex) throw new ProtocolError("a task index that was used before");
  if (names !== undefined && names.length !== items.length) throw new ProtocolError("more or fewer names than tasks");
  if (group.definition.settings.isHeld && !items.every((item) => Array.isArray(item) && item[0] === null)) {
    throw new ProtocolError("a held task with no room for its order");
  }
  if (items.every(refersToNothing)) return;
  checkReferences(group.client, items);
  items.forEach((item, position) => {
    forEachDependency([item], (dependency) => {
      const target = group.client.groups.get(dependency.group);
      const isEarlierItem =
        target === group && firstIndex <= dependency.index && dependency.index < firstIndex + position;
      const isKnown = isEarlierItem || target?.ranges.has(dependency.index);
      if (!isKnown) throw new ProtocolError("a dependency on an unknown task");
      if (target?.definition.kind === "map") throw new ProtocolError("a dependency on a task of a map");
    });
  });
}

/** How many of a map's items, from `offset` on, can share a range. */
function sizeOfRangeAt(items: Argument[], offset: number): number {
  let end = offset;
  while (end < items.length && isSelfContained(items[end])) end++;
  return Math.max(1, end - offset);
}

// Dependencies

function forEachDependency(
  list: Argument[],
  visit: (dependency: Dependency, list: Argument[], position: number) => void,
): void {
  for (let position = 0; position < list.length; position++) {
    const argument = list[position];
    if (Array.isArray(argument)) forEachDependency(argument, visit);
    else if (isDependency(argument)) visit(argument, list, position);
  }
}

/**
 * Puts the outcomes that are known into a new task's arguments, and registers the task for the others.
 * Returns the reason if the task can never run.
 */
function resolveReferences(state: SchedulerState, task: SingleTask): Failure | undefined {
  const { client, definition } = task.group;
  // A held task waits for its order as it would for one more outcome.
  let missingOutcomes = definition.settings.isHeld ? 1 : 0;
  forEachDependency(task.items, (dependency, list, position) => {
    const target = taskNamedBy(client, dependency);
    if (target.state.phase === "settled") {
      list[position] = target.state.outcome;
    } else {
      target.dependents ??= [];
      target.dependents.push({ task, list, position });
      missingOutcomes++;
    }
  });
  retainReferences(state, client, task.items);
  const error = firstFailureIn(task.items);
  if (error !== undefined) return error;
  if (missingOutcomes === 0) return unblock(state, task);
  moveToBlocked(state, task, missingOutcomes);
  return undefined;
}

/** `checkSubmission` has made sure that it exists. */
function taskNamedBy(client: ClientState, { group, index }: Dependency): SingleTask {
  return client.groups.get(group)!.ranges.get(index)!;
}

function firstFailureIn(list: Argument[]): Failure | undefined {
  for (const argument of list) {
    const found = Array.isArray(argument) ? firstFailureIn(argument) : argument;
    if (isFailure(found)) return found;
  }
  return undefined;
}

/** Queues tasks that have all their arguments, or returns the reason why they cannot run. */
function unblock(state: SchedulerState, range: TaskRange): Failure | undefined {
  // Only a list of arguments can be this large, and a task that has one is alone in its range.
  const bytes = inlineBytes(range.items[range.offset]);
  if (bytes > MAX_ARGUMENTS_BYTES) {
    return failure(
      "TOO_LARGE",
      `The arguments of \`${nameOf(range)}\` add up to ${formatSize(bytes)}, and the limit is ` +
        `${formatSize(MAX_ARGUMENTS_BYTES)}. Combine them in several steps.`,
    );
  }
  moveToWaiting(state, range);
  return undefined;
}

/** Gives a finished task's outcome to the tasks that depend on it. If it is a failure, they fail with it. */
function passOutcomeOn(state: SchedulerState, task: SingleTask, outcome: Outcome): void {
  if (task.dependents === undefined) return;
  // A list and not recursion, since a failure may run down a chain of any length.
  const doomed: DoomedTask[] = [];
  updateDependents(state, task, outcome, doomed);
  for (let next = doomed.pop(); next !== undefined; next = doomed.pop()) {
    if (isFinished(next.task)) continue;
    deliverOutcome(state, next.task, next.error, fateOfUnrun(next.task, next.error));
    updateDependents(state, next.task, next.error, doomed);
  }
}

/** Adds the dependents that can never run to `doomed`. */
function updateDependents(state: SchedulerState, finished: SingleTask, outcome: Outcome, doomed: DoomedTask[]): void {
  const { dependents = [], group } = finished;
  finished.dependents = undefined;
  for (const { task, list, position } of dependents) {
    if (task.state.phase !== "blocked") continue;
    list[position] = outcome;
    retainReferences(state, group.client, outcome);
    if (isFailure(outcome)) {
      doomed.push({ task, error: outcome });
      continue;
    }
    const error = onOutcomeArrived(state, task);
    if (error !== undefined) doomed.push({ task, error });
  }
}

/** A blocked task has one less to wait for. Returns the reason if it turns out that it cannot run. */
export function onOutcomeArrived(state: SchedulerState, task: SingleTask): Failure | undefined {
  if (task.state.phase !== "blocked") return undefined;
  task.state.missingOutcomes--;
  return task.state.missingOutcomes === 0 ? unblock(state, task) : undefined;
}

// Outcomes

/** Gives a task its outcome, which goes to its client and to the tasks that depend on it. */
export function settleTask(state: SchedulerState, task: SingleTask, outcome: Outcome, fate?: TaskFate): void {
  deliverOutcome(state, task, outcome, fate ?? (isFailure(outcome) ? "failed" : "done"));
  passOutcomeOn(state, task, outcome);
}

/** For a task that is settled with this error before it could be queued. */
function fateOfUnrun({ items, offset }: SingleTask, error: Failure): TaskFate {
  if (error === CANCELLED) return "cancelled";
  return firstFailureIn([items[offset]]) === undefined ? "failed" : "dependent";
}

function deliverOutcome(state: SchedulerState, task: SingleTask, outcome: Outcome, fate: TaskFate): void {
  noteSettled(state, task, outcome, fate);
  const { client, definition, stream } = task.group;
  const item = task.items[task.offset];
  const run = lastRunOf(task);
  // Until the client has the outcome, it may name a future as a dependency, and it has yet to read a stored value.
  const mustBeKept = definition.kind !== "map" || isStored(isFailure(outcome) ? outcome.error : outcome);
  if (mustBeKept) {
    retainReferences(state, client, outcome);
    moveToSettled(state, task, outcome);
  } else {
    moveToForgotten(state, task);
  }
  releaseReferences(state, client, item);
  dropKeptValues(state, task);
  if (stream !== undefined) onStreamOutcomes(stream, [outcome]);
  state.instructions.deliverOutcome(client.id, definition.group, task.index, outcome, run);
}

/** Gives several tasks of a map their results. Neither their items nor these results refer to anything. */
export function settleRange(state: SchedulerState, range: TaskRange, results: Inline[]): void {
  const { client, definition, stream } = range.group;
  moveToForgotten(state, range);
  countEnded(state, client, "done", range.size);
  if (stream !== undefined) onStreamOutcomes(stream, results);
  const indices = results.map((_, position) => range.index + position);
  state.instructions.tellClient(client.id, { type: "settled", group: definition.group, indices, outcomes: results });
}

export function failWaitingTasks(state: SchedulerState, queue: TaskQueue, errorFor: (name: string) => Failure): void {
  // Most tasks have their neighbours' name, and an error takes long to encode.
  let last: { name: string; error: Failure } | undefined;
  for (let first = queue.line.first(); first !== undefined; first = queue.line.first()) {
    const task = takeFromLine(queue, first, 1);
    const name = nameOf(task);
    if (name !== last?.name) last = { name, error: errorFor(name) };
    settleTask(state, task, last.error);
  }
}

export function onCancelWaiting(state: SchedulerState, group: GroupState): void {
  const error = failure("CANCELLED", "It was cancelled before it had started.");
  const unstarted = [...group.ranges.values()].filter((range) => ["blocked", "waiting"].includes(range.state.phase));
  for (const { index: first, size } of unstarted) {
    for (let index = first; index < first + size; index++) {
      settleTask(state, singleOutTask(group, index)!, error, "cancelled");
    }
  }
}

/** The client wants nothing more of these tasks, whatever their state. The caller tells any worker that has them. */
export function forgetTasks(state: SchedulerState, range: TaskRange): void {
  // The items of a longer range refer to nothing, so its first can stand for all.
  const held = range.state.phase === "settled" ? range.state.outcome : range.items[range.offset];
  noteCancelled(state, range);
  moveToForgotten(state, range);
  releaseReferences(state, range.group.client, held);
  dropKeptValues(state, range);
  passOutcomeOn(state, range, CANCELLED);
}

/** Lets go of what was kept for the task's next run. */
function dropKeptValues(state: SchedulerState, task: TaskRange): void {
  const { saved, failures, group } = task;
  if (saved !== undefined) {
    releaseReferences(state, group.client, saved.value);
    task.saved = undefined;
  }
  if (failures?.lastKill !== undefined) {
    releaseReferences(state, group.client, failures.lastKill.ownOutcome?.outcome);
    failures.lastKill = undefined;
  }
}
