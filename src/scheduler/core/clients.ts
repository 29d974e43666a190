// What clients ask of the scheduler.
import type { ClientHello, FromClient, GroupDefinition } from "../../protocol/messages.js";
import { failure } from "../../values/failure.js";
import { isSameValue, type Value } from "../../values/types.js";
import { newStream, onOutputTaken, onStreamConsumed } from "./back-pressure.js";
import { findParent } from "./children.js";
import { onMessagesTaken } from "./conversation.js";
import { DurationEstimate } from "./estimate.js";
import { onAskWhenStopped, onRunHeld, onSettleHeld } from "./held-tasks.js";
import { countEnded, progressOfClient, noteSavedCommand, setUpcoming } from "./history.js";
import { MemoryEstimate } from "./memory-estimate.js";
import { onNothingToAwait, onParentWaits } from "./pauses.js";
import { checkReferences, releaseReferences, retainReferences, tellAllToForget, valuesOfGroup } from "./references.js";
import { statusOfTask } from "./runs.js";
import { applySettings } from "./settings.js";
import {
  ProtocolError,
  rootOf,
  type AssignedBatch,
  type ClientState,
  type FunctionEstimates,
  type GroupState,
  type SchedulerState,
} from "./state.js";
import { QueueHeap } from "./task-order.js";
import { expandBatch, singleOutTask } from "./task-states.js";
import { forgetTasks, onCancelWaiting, onSubmit } from "./tasks.js";
import { MAX_ESTIMATES } from "./tuning.js";
import { statusOf, viewOfWorker } from "./views.js";

const PARENT_ENDED = failure("CANCELLED", "The task that has submitted this one has ended, or has been cancelled.");

export function onClientJoined(state: SchedulerState, id: number, hello: Omit<ClientHello, "type" | "version">): void {
  const parent = hello.parent && findParent(state, hello.parent);
  if (hello.parent && !parent) return state.instructions.tellClient(id, { type: "closed", ...PARENT_ENDED });
  const parentsClient = parent?.task.group.client;
  const { cwd, nodeFlags, scriptArgs } = parentsClient?.context ?? hello;
  const client: ClientState = {
    id,
    context: { cwd, nodeFlags, scriptArgs },
    parent,
    root: parentsClient && rootOf(parentsClient),
    depth: parentsClient ? parentsClient.depth + 1 : 0,
    groups: new Map(),
    latestGroups: new Map(),
    shared: new Map(),
    queues: new Map(),
    queueHeap: new QueueHeap(),
    estimates: new Map(),
    lowestPriority: Infinity,
    recallableLanes: new Set(),
    cores: 0,
    unfinished: 0,
    ended: { done: 0, cached: 0, failed: 0, cancelled: 0 },
    lastTurn: 0,
    untakenOutputBytes: 0,
    untakenMessages: new Map(),
    knowsOfThrottling: false,
    knownBy: new Set(),
  };
  state.clients.set(id, client);
  state.instructions.tellClient(id, statusOf(state));
  if (hello.isInTask) state.clientsInTasks.add(client);
  if (parent === undefined) return;
  parent.task.ownClient = client;
  parent.task.group.estimate.hasHadChildren = true;
  // Its children name it in the run's record, so it must be there.
  parent.task.attempts ??= [];
}

/** Cancels the children of the tasks whose attempts are over. A list and not recursion, since they may nest to any depth. */
export function endOrphanedClients(state: SchedulerState): void {
  for (let client = state.orphanedClients.pop(); client !== undefined; client = state.orphanedClients.pop()) {
    if (!state.clients.has(client.id)) continue;
    onClientLeft(state, client);
    state.instructions.tellClient(client.id, { type: "closed", ...PARENT_ENDED });
  }
}

export function onClientLeft(state: SchedulerState, client: ClientState): void {
  for (const group of client.groups.values()) onFinish(state, group);
  // Workers must hear last of the root, whose runners its descendants use.
  if (client.parent === undefined) endOrphanedClients(state);
  else onNothingToAwait(state, client);
  state.clientsInTasks.delete(client);
  for (const id of client.shared.keys()) onRelease(state, client, id);
  onMessagesTaken(state, client, [...client.untakenMessages.keys()]);
  tellAllToForget(state, client.knownBy, { type: "clientLeft", client: client.id });
  state.clients.delete(client.id);
  state.instructions.toClients.delete(client.id);
}

export function onClientMessage(state: SchedulerState, client: ClientState, message: FromClient): void {
  switch (message.type) {
    case "define":
      return onDefine(state, client, message);
    case "submit":
      return onSubmit(state, groupOf(client, message.group), message);
    case "runHeld":
      return onRunHeld(state, groupOf(client, message.group), message);
    case "settleHeld":
      return onSettleHeld(state, groupOf(client, message.group), message);
    case "askWhenStopped":
      return onAskWhenStopped(state, groupOf(client, message.group), message);
    case "countItems":
      countEnded(state, client, "cached", message.saved);
      return setUpcoming(state, groupOf(client, message.group), message.upcoming ?? Infinity);
    case "savedCommand":
      return noteSavedCommand(state, groupOf(client, message.group), message);
    case "frames":
      return void state.frames.push(message.positions);
    case "locateFrames":
      return client.parent && state.instructions.tellClient(client.parent.task.group.client.id, message);
    case "cancel":
      onCancel(state, groupOf(client, message.group), message.index);
      return checkWhatIsAwaited(state, client);
    case "cancelWaiting":
      return onCancelWaiting(state, groupOf(client, message.group));
    case "received":
      return onReceived(state, groupOf(client, message.group), message.indices);
    case "finish":
      onFinish(state, groupOf(client, message.group));
      return checkWhatIsAwaited(state, client);
    case "parentWaits":
      return onParentWaits(state, client, message);
    case "share":
      return onShare(state, client, message.shared, message.value);
    case "release":
      return onRelease(state, client, message.shared);
    case "consumed":
      return onStreamConsumed(groupOf(client, message.group), message);
    case "outputTaken":
      return onOutputTaken(state, client, message);
    case "messagesTaken":
      return onMessagesTaken(state, client, message.ids);
    case "askAboutTask": {
      const status = statusOfTask(singleOutTask(groupOf(client, message.group), message.index));
      return state.instructions.tellClient(client.id, { type: "taskStatus", request: message.request, ...status });
    }
    case "askForWorkers": {
      const workers = Array.from(state.workers.values(), viewOfWorker);
      return state.instructions.tellClient(client.id, { type: "workers", request: message.request, workers });
    }
    case "askForProgress":
      return state.instructions.tellClient(client.id, { type: "progress", progress: progressOfClient(state, client) });
  }
}

function checkWhatIsAwaited(state: SchedulerState, client: ClientState): void {
  if (client.parent !== undefined && client.unfinished === 0) onNothingToAwait(state, client);
}

function groupOf(client: ClientState, id: number): GroupState {
  const group = client.groups.get(id);
  if (group === undefined) throw new ProtocolError("an unknown group");
  return group;
}

function onDefine(state: SchedulerState, client: ClientState, definition: GroupDefinition): void {
  if (client.groups.has(definition.group)) throw new ProtocolError("a group that exists");
  checkReferences(client, valuesOfGroup(definition));
  retainReferences(state, client, valuesOfGroup(definition));
  const earlier = client.latestGroups.get(definition.key);
  const { duration, memory } = estimatesFor(client, definition.key);
  const group: GroupState = {
    client,
    definition,
    settings: applySettings(definition.settings, earlier?.settings),
    estimate: duration,
    memory,
    ranges: new Map(),
    nextIndex: 0,
    upcoming: 0,
    lastQueue: undefined,
    lastSettings: undefined,
    lastPriority: undefined,
    knownBy: undefined,
    stream: definition.stream && newStream(definition.stream),
  };
  if (earlier !== undefined) reuseEqualParts(group, earlier);
  client.latestGroups.set(definition.key, group);
  client.groups.set(definition.group, group);
}

/** The tasks of a recursive function are the shorter, the deeper they are. */
function estimatesFor(client: ClientState, functionKey: string): FunctionEstimates {
  const { estimates } = rootOf(client);
  const key = client.depth === 0 ? functionKey : `${functionKey} at ${client.depth}`;
  const estimate = estimates.get(key) ?? { duration: new DurationEstimate(), memory: new MemoryEstimate() };
  // A map keeps the order of insertion, so this leaves the key that has been unused for longest at the front.
  estimates.delete(key);
  estimates.set(key, estimate);
  if (estimates.size > MAX_ESTIMATES) estimates.delete(estimates.keys().next().value!);
  return estimate;
}

/**
 * A script that gives each task options of its own makes a group for each. Such groups refer to one copy of what they
 * have in common, above all their function's code.
 */
function reuseEqualParts(group: GroupState, earlier: GroupState): void {
  const { definition } = group;
  definition.key = earlier.definition.key;
  if (isSameValue(definition.fn, earlier.definition.fn)) definition.fn = earlier.definition.fn;
  const { modules } = earlier.definition;
  if (modules && definition.modules?.snapshot.shared === modules.snapshot.shared) {
    definition.modules.versions = modules.versions;
  }
  definition.settings.need = group.settings.need;
}

function onCancel(state: SchedulerState, group: GroupState, index: number): void {
  const task = singleOutTask(group, index);
  if (task === undefined) return;
  if (task.state.phase === "assigned") {
    const { batch } = task.state;
    expandBatch(batch);
    const { worker, slot } = batch.lane;
    const position = batch.ranges.indexOf(task);
    state.instructions.tellWorker(worker.id, { type: "cancel", slot, batch: batch.id, position });
  }
  forgetTasks(state, task);
}

/** Cancelling a task that has settled does no more than drop its outcome. */
function onReceived(state: SchedulerState, group: GroupState, indices: number[]): void {
  for (const index of indices) onCancel(state, group, index);
}

function onFinish(state: SchedulerState, group: GroupState): void {
  const { client, definition } = group;
  const batches = new Set<AssignedBatch>();
  for (const range of group.ranges.values()) {
    if (range.state.phase === "assigned") batches.add(range.state.batch);
  }
  for (const batch of batches) {
    // The worker will still report on the batch, by position.
    expandBatch(batch);
    state.instructions.tellWorker(batch.lane.worker.id, { type: "cancel", slot: batch.lane.slot, batch: batch.id });
  }
  for (const range of group.ranges.values()) forgetTasks(state, range);
  if (group.upcoming < Infinity) countEnded(state, client, "cancelled", group.upcoming);
  setUpcoming(state, group, 0);

  client.groups.delete(definition.group);
  if (client.latestGroups.get(definition.key) === group) client.latestGroups.delete(definition.key);
  tellAllToForget(state, group.knownBy, { type: "forget", client: client.id, group: definition.group });
  releaseReferences(state, client, valuesOfGroup(definition));
}

function onShare(state: SchedulerState, client: ClientState, id: number, value: Value): void {
  if (client.shared.has(id)) throw new ProtocolError("a shared value that exists");
  retainReferences(state, client, value);
  client.shared.set(id, { value, references: 1, isReleased: false, knownBy: new Set() });
}

function onRelease(state: SchedulerState, client: ClientState, id: number): void {
  const shared = client.shared.get(id);
  if (shared === undefined || shared.isReleased) return;
  shared.isReleased = true;
  releaseReferences(state, client, { shared: id });
}
