// A task gives up its cores while it waits for its children, and takes them back before it goes on. It cannot go on
// without a message to its client, so the scheduler holds those messages back until the cores are there, or
// until the task has grown impatient (client/parent-channel.ts).
import type { FromClient } from "../../protocol/messages.js";
import { letsParentGoOn, tellsOfAnEnd } from "../../protocol/parent-waits.js";
import { startableTasks } from "./back-pressure.js";
import { coresHeldBy, endPause, startPause, taskKnownToRun } from "./lanes.js";
import { ProtocolError, type ClientState, type Lane, type SchedulerState } from "./state.js";
import { PARENT_PATIENCE_MS } from "./tuning.js";

type ParentWaits = Extract<FromClient, { type: "parentWaits" }>;

export function onParentWaits(
  state: SchedulerState,
  client: ClientState,
  { heard, bytes, isImpatient }: ParentWaits,
): void {
  const { parent } = client;
  if (parent === undefined) throw new ProtocolError("a wait of a task that it does not belong to");
  // A message is on its way to the task, which says this again if it still waits after that.
  if (heard < parent.told) return;
  const { lane, heldMessages } = parent;
  if (lane.pause === undefined) {
    parent.bytes = bytes;
    state.clientsToPause.add(client);
  } else if (heldMessages.length > 0) {
    if (isImpatient) state.impatientClients.add(client);
  } else if (client.unfinished > 0 && state.resumingLanes.delete(lane)) {
    // It has gone on without its cores, and already waits again.
    lane.worker.owesCores = false;
  }
}

/** Call this before room is handed out, and again after anything that may have settled a child. */
export function pauseAndResumeLanes(state: SchedulerState, now: number): void {
  for (const client of state.clientsToPause) {
    const { lane, task } = client.parent!;
    // Tasks behind it in its lane would start without cores. The worker gives them back once the batch has stalled.
    if (lane.batches.length > 1 || taskKnownToRun(lane) !== task) continue;
    state.clientsToPause.delete(client);
    startPause(state, lane, client, now);
    if (client.unfinished === 0) state.resumingLanes.add(lane);
  }
  if (state.pausedLanes.size === 0) return;
  holdMessagesBack(state);
  for (const { worker } of state.resumingLanes) worker.owesCores = false;
  for (const lane of state.resumingLanes) resumeIfPossible(state, lane, now);
}

function holdMessagesBack({ instructions, clients, resumingLanes }: SchedulerState): void {
  for (const [id, messages] of instructions.toClients) {
    const client = clients.get(id);
    const parent = client?.parent;
    if (parent === undefined || parent.lane.pause?.client !== client) continue;
    // A task that asks how its children are doing must not have to wait until one of them has ended.
    if (!resumingLanes.has(parent.lane) && !messages.some(tellsOfAnEnd)) continue;
    const held = instructions.withdraw(id, letsParentGoOn);
    for (const message of held) parent.heldMessages.push(message);
    resumingLanes.add(parent.lane);
  }
}

/** The task's children have all been cancelled, or its client has gone. So no message will come to end its wait. */
export function onNothingToAwait(state: SchedulerState, client: ClientState): void {
  state.clientsToPause.delete(client);
  const lane = client.parent?.lane;
  if (lane?.pause?.client === client) state.resumingLanes.add(lane);
}

function resumeIfPossible(state: SchedulerState, lane: Lane, now: number): void {
  const { worker } = lane;
  const { client, since } = lane.pause!;
  if (worker.owesCores) return;
  if (worker.free.processes < 1 || worker.free.cores < coresHeldBy(lane)) {
    // To empty cores for each outcome would stall the other children, of which the task mostly awaits all.
    // One share is free as soon as any lane closes, but a lane of quick tasks closes only if it is made to.
    const { cores, processes } = worker.hello.resources;
    const isOneShare = coresHeldBy(lane) <= Math.max(1, cores / processes);
    const isOverdue = isOneShare && now - since >= PARENT_PATIENCE_MS;
    worker.owesCores = isOverdue || !hasChildrenUnderWay(state, client);
    return;
  }
  endPause(state, lane, now);
  releaseMessages(state, client);
}

function releaseMessages(state: SchedulerState, client: ClientState): void {
  const messages = client.parent!.heldMessages.splice(0);
  if (state.clients.has(client.id)) for (const message of messages) state.instructions.tellClient(client.id, message);
}

function hasChildrenUnderWay(state: SchedulerState, { queues }: ClientState): boolean {
  for (const queue of queues.values()) {
    if (queue.assigned > 0 || startableTasks(state, queue) > 0) return true;
  }
  return false;
}

/** Call this last in a decision. A task that is sent such a message goes on, so it does not wait any more. */
export function countMessagesToParents(state: SchedulerState): void {
  const { instructions, clients, clientsToPause, impatientClients } = state;
  for (const client of impatientClients) releaseMessages(state, client);
  impatientClients.clear();
  for (const [id, messages] of instructions.toClients) {
    const client = clients.get(id);
    if (client?.parent === undefined) continue;
    const count = messages.filter(letsParentGoOn).length;
    client.parent.told += count;
    if (count > 0) clientsToPause.delete(client);
  }
}
