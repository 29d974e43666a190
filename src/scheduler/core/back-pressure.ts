// Holding tasks back while their client cannot take what they give. protocol/back-pressure.ts has the overview.
import { OUTPUT_BYTES, STREAM_BYTES } from "../../protocol/back-pressure.js";
import type { FromClient, GroupDefinition, OutputTaken } from "../../protocol/messages.js";
import { holdsCommands } from "../../protocol/task-history.js";
import type { Output } from "../../protocol/worker-messages.js";
import { totalBytes, type Outcome } from "../../values/types.js";
import { ProtocolError } from "./state.js";
import type { ClientState, GroupState, SchedulerState, StreamState, TaskQueue } from "./state.js";
import { BATCHES_PER_LANE } from "./tuning.js";

/** The weight of each new outcome in a stream's `recentOutcomeBytes`. */
const NEWEST_WEIGHT = 1 / 8;

export function newStream({ isOrdered, isInLockstep = false }: NonNullable<GroupDefinition["stream"]>): StreamState {
  return {
    isOrdered,
    isInLockstep,
    position: 0,
    assigned: 0,
    unconsumedTasks: 0,
    unconsumedBytes: 0,
    recentOutcomeBytes: 0,
  };
}

/** How many of the queue's waiting tasks may start now. `Infinity` unless their client is behind. */
export function startableTasks(state: SchedulerState, queue: TaskQueue): number {
  const { client, stream } = queue;
  if (queue.forwardsOutput && client.untakenOutputBytes >= OUTPUT_BYTES.perClient) return 0;
  if (stream?.isInLockstep) return stream.unconsumedTasks > 0 ? 0 : queue.waiting;
  if (stream === undefined || stream.unconsumedBytes < STREAM_BYTES.results) return Infinity;

  // However large its results are, a stream may be one task for each slot ahead of its consumer. In an ordered stream
  // these must be the very next tasks, because the consumer can take no other result before theirs.
  const tasksAhead = Math.max(1, state.slots);
  if (!stream.isOrdered) return Math.max(0, tasksAhead - stream.unconsumedTasks - stream.assigned);
  const firstWaiting = queue.line.first()?.index ?? Infinity;
  return Math.max(0, stream.position + tasksAhead - firstWaiting);
}

/** More workers would not help tasks that are held back. But a stream of commands is behind only for moments. */
export function tasksWantingWorkers(state: SchedulerState, queue: TaskQueue): number {
  const group = queue.line.first()?.group;
  if (queue.stream !== undefined && group !== undefined && holdsCommands(group.definition)) return queue.waiting;
  return Math.min(queue.waiting, startableTasks(state, queue));
}

/** The size of outcomes at which a batch of this group must end early, if there is one. */
export function maxOutcomeBytesFor(state: SchedulerState, { stream }: GroupState): number | undefined {
  return stream === undefined ? undefined : Math.ceil(STREAM_BYTES.batches / (BATCHES_PER_LANE * state.slots));
}

/** How many tasks a batch should have, so that it does not end early and give the rest back. */
export function tasksWithinOutcomeLimit(state: SchedulerState, group: GroupState): number {
  const maxBytes = maxOutcomeBytesFor(state, group) ?? Infinity;
  return Math.ceil(maxBytes / (group.stream?.recentOutcomeBytes ?? 0));
}

export function onStreamOutcomes(stream: StreamState, outcomes: Outcome[]): void {
  stream.unconsumedTasks += outcomes.length;
  for (const outcome of outcomes) {
    const bytes = totalBytes(outcome);
    stream.unconsumedBytes += bytes;
    stream.recentOutcomeBytes += NEWEST_WEIGHT * (bytes - stream.recentOutcomeBytes);
  }
}

export function onStreamConsumed({ stream }: GroupState, message: Extract<FromClient, { type: "consumed" }>): void {
  const { tasks, bytes, position } = message;
  if (stream === undefined) throw new ProtocolError("a message for a stream to a group that is none");
  stream.position = position;
  stream.unconsumedTasks -= tasks;
  stream.unconsumedBytes -= bytes;
}

export function onOutput(state: SchedulerState, worker: number, { client: id, stream, data }: Output): void {
  const client = state.clients.get(id);
  if (client === undefined) return;
  client.untakenOutputBytes += data.length;
  state.instructions.tellClient(id, { type: "output", worker, stream, data });
}

export function onOutputTaken(state: SchedulerState, client: ClientState, { worker, bytes }: OutputTaken): void {
  client.untakenOutputBytes -= bytes;
  if (!state.workers.has(worker)) return;
  state.instructions.tellWorker(worker, { type: "outputTaken", client: client.id, bytes });
}
