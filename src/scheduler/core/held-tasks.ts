// Held tasks stay blocked until their client has decided whether they are to run. The client keeps to itself why.
import type { FromClient } from "../../protocol/messages.js";
import type { Argument } from "../../values/types.js";
import { discardOutcome, retainReferences } from "./references.js";
import { ProtocolError } from "./state.js";
import type { AssignedBatch, ClientState, GroupState, SchedulerState, SingleTask } from "./state.js";
import { isFinished } from "./task-states.js";
import { onOutcomeArrived, settleTask } from "./tasks.js";

type Message<Type> = Extract<FromClient, { type: Type }>;

export function onRunHeld(state: SchedulerState, group: GroupState, { index, value }: Message<"runHeld">): void {
  const task = takeHeldTask(group, index);
  if (task === undefined) return discardOutcome(state, value);
  (task.items[task.offset] as Argument[])[0] = value;
  retainReferences(state, group.client, value);
  const error = onOutcomeArrived(state, task);
  if (error !== undefined) settleTask(state, task, error);
}

export function onSettleHeld(state: SchedulerState, group: GroupState, message: Message<"settleHeld">): void {
  const task = takeHeldTask(group, message.index);
  if (task === undefined) discardOutcome(state, message.outcome);
  else settleTask(state, task, message.outcome, message.fate);
}

/** Undefined if the task has failed with one of its dependencies, which its client may not have heard yet. */
function takeHeldTask(group: GroupState, index: number): SingleTask | undefined {
  const task = group.ranges.get(index);
  if (task === undefined || task.state.phase === "settled") return undefined;
  if (task.state.phase !== "blocked" || !task.state.isHeld) throw new ProtocolError("a task that is not held");
  task.state.isHeld = false;
  return task;
}

/** The answer comes once no worker can be running the task, whatever the client does with it until then. */
export function onAskWhenStopped(state: SchedulerState, group: GroupState, message: Message<"askWhenStopped">): void {
  const task = group.ranges.get(message.index);
  const taskState = task?.state;
  if (taskState?.phase !== "assigned") {
    const isUnstarted = task !== undefined && !isFinished(task) && task.failures === undefined;
    return tellStopped(state, group.client, message.request, !isUnstarted);
  }
  taskState.batch.stopRequests ??= [];
  taskState.batch.stopRequests.push(message.request);
}

/** The batch's worker has reported its last task, or has left. */
export function answerStopRequests(state: SchedulerState, { group, stopRequests }: AssignedBatch): void {
  if (stopRequests === undefined || !state.clients.has(group.client.id)) return;
  for (const request of stopRequests) tellStopped(state, group.client, request, true);
}

function tellStopped(state: SchedulerState, client: ClientState, request: number, mayHaveRun: boolean): void {
  state.instructions.tellClient(client.id, { type: "stopped", request, mayHaveRun });
}
