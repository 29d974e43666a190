// A task's way from submission, past its dependencies, to its one outcome.
import { formatSize } from "../../common/units.js";
import { MAX_ARGUMENTS_BYTES } from "../../values/limits.js";
import { failure } from "../../values/failure.js";
import {
  inlineBytes,
  isDependency,
  isFailure,
  isSelfContained,
  isStored,
  refersToNothing,
  type Argument,
  type Failure,
  type Outcome,
} from "../../values/types.js";
import { singleOut } from "./task-ranges.js";
import { dequeue, enqueue } from "./queues.js";
import { checkReferences, release, retain } from "./references.js";
import { outcomeOf, ProtocolError, Task, type ClientState, type Group, type State } from "./state.js";

export function submitTasks(state: State, group: Group, priority: number, items: Argument[]): void {
  for (let at = 0, end; at < items.length; at = end) {
    const item = items[at];
    const mayRefer = !refersToNothing(item);
    if (mayRefer) {
      checkReferences(group.client, item);
      checkDependencies(group.client, item);
    }
    end = group.definition.kind !== "map" || !isSelfContained(item) ? at + 1 : endOfFollowers(items, at + 1);
    const task = new Task(group, group.nextIndex, priority, state.counter + 1, item);
    if (end > at + 1) task.followers = { items, from: at + 1, to: end };
    group.tasks.set(task.index, task);
    group.nextIndex += end - at;
    state.counter += end - at;
    state.unfinished += end - at;
    const outcome = mayRefer ? resolveReferences(state, task) : start(state, task);
    if (outcome !== undefined) settle(state, task, outcome);
    else if (end > at + 1) task.queue!.waiting += end - at - 1;
  }
}

function endOfFollowers(items: Argument[], from: number): number {
  let end = from;
  while (end < items.length && isSelfContained(items[end])) end++;
  return end;
}

/** Gives its outcome if it has failed already. */
function resolveReferences(state: State, task: Task): Failure | undefined {
  const failures: Failure[] = [];
  task.value = link(task, task.value, undefined, 0, failures);
  retain(state, task.group.client, task.value);
  return failures[0] ?? (task.blockers === 0 ? start(state, task) : undefined);
}

function checkDependencies(client: ClientState, argument: Argument): void {
  if (Array.isArray(argument)) {
    for (const element of argument) checkDependencies(client, element);
  } else if (isDependency(argument)) {
    const group = client.groups.get(argument.group);
    if (!group || !singleOut(group, argument.index)) throw new ProtocolError("a dependency on an unknown task");
  }
}

/** Puts in the outcomes that are known, and signs `task` up for the others. */
function link(
  task: Task,
  argument: Argument,
  list: Argument[] | undefined,
  position: number,
  failures: Failure[],
): Argument {
  if (Array.isArray(argument)) {
    for (let at = 0; at < argument.length; at++) argument[at] = link(task, argument[at], argument, at, failures);
    return argument;
  }
  let known = argument;
  if (isDependency(argument)) {
    const dependency = task.group.client.groups.get(argument.group)!.tasks.get(argument.index)!;
    if (dependency.phase === "settled") {
      known = outcomeOf(dependency);
    } else {
      task.blockers++;
      (dependency.dependents ??= []).push({ task, list, position });
    }
  }
  if (isFailure(known)) failures.push(known);
  return known;
}

/** Queues a task that has all its arguments, or gives the reason why it cannot run. */
function start(state: State, task: Task): Failure | undefined {
  const bytes = inlineBytes(task.value);
  if (bytes <= MAX_ARGUMENTS_BYTES) return void enqueue(state, task);
  return failure(
    "TOO_LARGE",
    `The arguments of \`${task.group.definition.name}\` add up to ${formatSize(bytes)}, and the limit is ` +
      `${formatSize(MAX_ARGUMENTS_BYTES)}. Combine them in several steps.`,
  );
}

/** Gives a task its outcome, and passes that on to all that depend on it. */
export function settle(state: State, task: Task, outcome: Outcome, isWanted = true): void {
  const failing = settleOne(state, task, outcome, isWanted);
  // A list rather than recursion: a failure may run down a chain of any length.
  for (let next = failing?.pop(); next !== undefined; next = failing!.pop()) {
    if (next[0].phase !== "settled") for (const more of settleOne(state, ...next, true) ?? []) failing!.push(more);
  }
}

function settleOne(state: State, task: Task, outcome: Outcome, isWanted: boolean): [Task, Failure][] | undefined {
  const { group, dependents } = task;
  const { client, definition } = group;
  const hasFailed = isFailure(outcome);
  // Kept until the client has it: it may have a file to read, or a dependent task on its way here.
  const isKept = isWanted && (definition.kind !== "map" || isStored(hasFailed ? outcome.error : outcome));
  if (isKept) retain(state, client, outcome);
  else group.tasks.delete(task.index);

  dequeue(state, task);
  release(state, client, task.value);
  task.value = outcome;
  task.phase = "settled";
  task.dependents = undefined;
  state.unfinished--;
  if (isWanted) {
    state[hasFailed ? "failed" : "completed"]++;
    state.instructions.deliver(client.id, definition.group, task.index, outcome);
  }
  if (dependents === undefined) return undefined;

  const failing: [Task, Failure][] = [];
  for (const { task: dependent, list, position } of dependents) {
    if (dependent.phase === "settled") continue;
    retain(state, client, outcome);
    if (list === undefined) dependent.value = outcome;
    else list[position] = outcome;
    const error = hasFailed ? outcome : --dependent.blockers === 0 ? start(state, dependent) : undefined;
    if (error !== undefined) failing.push([dependent, error]);
  }
  return failing;
}

/** Fails a task, and tells those who watch the cluster. */
export function fail(state: State, task: Task, error: Failure, now: number): void {
  const workerId = task.batch && String(task.batch.lane.worker.id);
  state.instructions.failures.push({ name: task.group.definition.name, at: now, workerId, failure: error });
  settle(state, task, error);
}

const CANCELLED = failure("CANCELLED", "A task that this one depends on was cancelled.");

/** Ends the client's interest in one of a group's `tasks`, whatever its phase. It does not tell the worker. */
export function dropTask(state: State, task: Task): void {
  if (task.phase !== "settled") return settle(state, task, CANCELLED, false);
  task.group.tasks.delete(task.index);
  release(state, task.group.client, task.value);
}
