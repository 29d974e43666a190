// Tasks that submit tasks. A running task may have a client of its own, whose tasks are its children. That client is like
// any other, but for this:
//
// - It lasts only as long as the task's attempt. Then its tasks are cancelled, and so theirs in turn (clients.ts).
// - It counts as the driver's client that it descends from, its root: for turns, for runners, and in the run's record.
// - While the task waits for it, the task's lane is paused, and has no cores (pauses.ts).
// - A wait that can never end is an error (endless-waits.ts).
import type { ParentTask } from "../../protocol/messages.js";
import { fitsOn } from "../../protocol/resources.js";
import type { Parent, SchedulerState, TaskQueue, WorkerState } from "./state.js";
import { expandBatch, isAssignedTo } from "./task-states.js";

/** Absent if that attempt is over, or has a client already. */
export function findParent(state: SchedulerState, named: ParentTask): Parent | undefined {
  const batch = state.workers.get(named.worker)?.batches.get(named.batch);
  if (batch === undefined) return undefined;
  expandBatch(batch);
  const task = batch.ranges[named.position];
  if (task === undefined || !isAssignedTo(task, batch) || task.ownClient !== undefined) return undefined;
  return { task, lane: batch.lane, told: 0, heldMessages: [], bytes: 0 };
}

/**
 * The draining workers that may still run the queue's tasks, because a task there waits for them. They do not run a task
 * of several nodes, since the other workers of their job leave as they fall idle.
 */
export function drainingWorkersFor({ client, need, nodes }: TaskQueue): WorkerState[] {
  const workers = new Set<WorkerState>();
  for (let { parent } = client; parent !== undefined && nodes === 1; parent = parent.lane.queue.client.parent) {
    const { worker } = parent.lane;
    if (worker.isDraining && !worker.isEnding && fitsOn(need, worker.hello.resources)) workers.add(worker);
  }
  return [...workers];
}

/** A task that waits for a client from `connect()` keeps its cores, so enough such tasks wait for each other for ever. */
export function warnOfConnectingTasks(state: SchedulerState): void {
  for (const client of state.clientsInTasks) {
    if (client.cores > 0 || client.queueHeap.first() === undefined || state.workers.size === 0) continue;
    state.clientsInTasks.delete(client);
    const text =
      "A task has submitted tasks through `connect()`, and the cluster has no room for them. It keeps its cores while it " +
      'waits, so it may wait for ever. Use `currentTask().client`, from "batchpool/task", which gives them up.';
    state.instructions.tellClient(client.id, { type: "notice", text });
  }
}
