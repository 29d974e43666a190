// What tasks say while they run: messages for their client, and states to resume from. Every one gets an answer, also
// if nobody wants it any more, because its runner may be waiting for that.
import { weightOfMessage } from "../../protocol/back-pressure.js";
import type { Saved, Sent, Speaker } from "../../protocol/worker-messages.js";
import { isFailure, type Value } from "../../values/types.js";
import { discardOutcome, releaseReferences, retainReferences } from "./references.js";
import type { ClientState, SchedulerState, SingleTask, UntakenMessage } from "./state.js";
import { expandBatch, isAssignedTo, nameOf } from "./task-states.js";

export function onSent(state: SchedulerState, worker: number, message: Sent): void {
  const { value } = message;
  const task = speakerOf(state, worker, message);
  if (task === undefined) {
    discardOutcome(state, value);
    return tellOfTaking(state, { worker, sent: message });
  }
  const { client, definition } = task.group;
  state.sequence++;
  const id = state.sequence;
  retainReferences(state, client, value);
  client.untakenMessages.set(id, { worker, sent: message });
  const { group } = definition;
  state.instructions.tellClient(client.id, {
    type: "message",
    id,
    group,
    index: task.index,
    name: nameOf(task),
    value,
  });
}

export function onMessagesTaken(state: SchedulerState, client: ClientState, ids: number[]): void {
  for (const id of ids) {
    const message = client.untakenMessages.get(id);
    if (message === undefined) continue;
    client.untakenMessages.delete(id);
    releaseReferences(state, client, message.sent.value);
    tellOfTaking(state, message);
  }
}

function tellOfTaking(state: SchedulerState, { worker, sent }: UntakenMessage): void {
  if (!state.workers.has(worker)) return;
  state.instructions.tellWorker(worker, { type: "messageTaken", ...answerTo(sent) });
}

export function onSaved(state: SchedulerState, worker: number, message: Saved, now: number): void {
  const { request, value, digest } = message;
  const task = speakerOf(state, worker, message);
  if (task === undefined || isFailure(value)) discardOutcome(state, value);
  else keepState(state, task, value, digest, now);
  if (!state.workers.has(worker)) return;
  const failure = isFailure(value) ? value : undefined;
  state.instructions.tellWorker(worker, { type: "stateKept", ...answerTo(message), request, failure });
}

function answerTo({ runner, batch, position, value }: Sent | Saved): Speaker & { bytes: number } {
  return { runner, batch, position, bytes: weightOfMessage(value) };
}

function keepState(state: SchedulerState, task: SingleTask, value: Value, digest: string, now: number): void {
  const { client } = task.group;
  task.saved ??= { value: undefined, digest: "", resumedDigest: undefined, changedAt: -Infinity, longestStepMs: 0 };
  const { saved } = task;
  retainReferences(state, client, value);
  releaseReferences(state, client, saved.value);
  saved.value = value;
  if (digest === saved.digest) return;

  const runningSince = task.state.phase === "assigned" ? task.state.batch.lane.busySince : now;
  saved.longestStepMs = Math.max(saved.longestStepMs, now - Math.max(saved.changedAt, runningSince));
  saved.changedAt = now;
  saved.digest = digest;
}

/** Whether the task's present run has saved another state than the one that it started from. */
export function hasMadeProgress({ saved }: SingleTask): boolean {
  return saved !== undefined && saved.digest !== saved.resumedDigest;
}

/** Absent if the task has been cancelled, or has been taken from that worker. */
function speakerOf(state: SchedulerState, worker: number, message: Sent | Saved): SingleTask | undefined {
  const batch = state.workers.get(worker)?.batches.get(message.batch);
  if (batch === undefined) return undefined;
  expandBatch(batch);
  const task = batch.ranges[message.position];
  return task !== undefined && isAssignedTo(task, batch) ? task : undefined;
}
