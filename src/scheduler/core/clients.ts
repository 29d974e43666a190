// What clients ask of the scheduler.
import type { FromClient, RunnerContext } from "../../protocol/messages.js";
import { disband } from "./known-by.js";
import { dropFollowers, singleOut, unfold } from "./task-ranges.js";
import { defineGroup, removeGroup } from "./groups.js";
import { QueueHeap } from "./queue-heap.js";
import { release, retain } from "./references.js";
import { ProtocolError, type BatchState, type ClientState, type Group, type State } from "./state.js";
import { dropTask, submitTasks } from "./tasks.js";

export function onClientJoined(state: State, id: number, { cwd, nodeFlags }: RunnerContext): void {
  state.clients.set(id, {
    id,
    context: { cwd, nodeFlags },
    groups: new Map(),
    latestGroups: new Map(),
    shared: new Map(),
    queues: new Map(),
    queueHeap: new QueueHeap(),
    estimates: new Map(),
    lowestPriority: Infinity,
    recallableLanes: new Set(),
    cores: 0,
    servedAt: 0,
    knownBy: new Set(),
  });
  state.isStatusStale = true;
}

export function onClientLeft(state: State, client: ClientState): void {
  for (const group of client.groups.values()) finishGroup(state, group);
  for (const shared of client.shared.keys()) releaseShared(state, client, shared);
  disband(state, client.knownBy, { type: "clientLeft", client: client.id });
  state.clients.delete(client.id);
  state.instructions.toClients.delete(client.id);
}

export function onClientMessage(state: State, client: ClientState, message: FromClient): void {
  switch (message.type) {
    case "define":
      return defineGroup(state, client, message);
    case "submit": {
      const group = groupOf(client, message.group);
      if (message.firstIndex < group.nextIndex) throw new ProtocolError("a task index that was used before");
      group.nextIndex = message.firstIndex;
      return submitTasks(state, group, message.priority, message.items);
    }
    case "cancel":
      return cancelTask(state, groupOf(client, message.group), message.index);
    case "received": {
      const group = groupOf(client, message.group);
      for (const index of message.indices) cancelTask(state, group, index);
      return;
    }
    case "finish":
      return finishGroup(state, groupOf(client, message.group));
    case "share":
      if (client.shared.has(message.shared)) throw new ProtocolError("a shared value that exists");
      retain(state, client, message.value);
      client.shared.set(message.shared, { value: message.value, references: 1, isReleased: false, knownBy: new Set() });
      return;
    case "release":
      return releaseShared(state, client, message.shared);
  }
}

function groupOf(client: ClientState, id: number): Group {
  const group = client.groups.get(id);
  if (group === undefined) throw new ProtocolError("an unknown group");
  return group;
}

function cancelTask(state: State, group: Group, index: number): void {
  const task = singleOut(group, index);
  if (task === undefined) return;
  if (task.batch !== undefined) {
    unfold(task.batch);
    const { id, lane, tasks } = task.batch;
    state.instructions.tellWorker(lane.worker.id, {
      type: "cancel",
      slot: lane.slot,
      batch: id,
      position: tasks.indexOf(task),
    });
  }
  dropTask(state, task);
}

function finishGroup(state: State, group: Group): void {
  const { client, definition } = group;
  const batches = new Set<BatchState>();
  // Unfolding adds tasks to the end of the map, where this loop finds them.
  for (const task of group.tasks.values()) {
    if (task.batch !== undefined) {
      unfold(task.batch);
      batches.add(task.batch);
    } else if (task.followers !== undefined) {
      dropFollowers(state, task);
    }
    dropTask(state, task);
  }
  for (const { id, lane } of batches) {
    state.instructions.tellWorker(lane.worker.id, { type: "cancel", slot: lane.slot, batch: id });
  }
  removeGroup(group);
  disband(state, group.knownBy, { type: "forget", client: client.id, group: definition.group });
  release(state, client, [definition.fn, definition.args]);
}

function releaseShared(state: State, client: ClientState, id: number): void {
  const shared = client.shared.get(id);
  if (shared === undefined || shared.isReleased) return;
  shared.isReleased = true;
  release(state, client, { shared: id });
}
