// What holds of the scheduler's state after each of its decisions.
import { coresFor } from "../../../src/protocol/resources.js";
import { hasTimeFor, requiredLifetime, suits } from "../../../src/scheduler/core/fit.js";
import { headcount } from "../../../src/scheduler/core/task-ranges.js";
import type { Queue, State, Task, WorkerState } from "../../../src/scheduler/core/state.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";

export function checkScheduler(world: World): void {
  const { state } = world.server.core;
  let assigned = 0;
  for (const worker of state.workers.values()) assigned += checkLanes(world, worker);
  for (const client of state.clients.values()) {
    for (const queue of client.queues.values()) {
      assigned -= queue.assigned;
      if (queue.waiting + queue.assigned === 0) violate("retention", `the queue "${queue.key}" is empty`);
      if (queue.waiting > 0) checkNobodyIsIdle(state, queue, world.clock.now);
    }
  }
  if (assigned !== 0) violate("books", "the queues and the lanes differ on how many tasks are assigned");
}

/** Gives the number of its tasks. */
function checkLanes(world: World, { id, lanes, free, hello }: WorkerState): number {
  let [tasks, cores] = [0, free.cores];
  for (const { queue, batches } of lanes.values()) {
    cores += queue.isIsolated ? hello.resources.cores : coresFor(queue.need, hello.resources);
    if (batches.length === 0) violate("retention", `worker ${id} has an empty lane`);
    for (const batch of batches) {
      for (const task of batch.tasks) {
        if (task.batch !== batch) continue;
        tasks += headcount(task);
        if (task.failures !== undefined) checkBlame(world, task);
      }
    }
  }
  if (cores !== hello.resources.cores) violate("books", `the cores of worker ${id} do not add up`);
  return tasks;
}

function checkBlame({ server }: World, { group, index, failures }: Task): void {
  const { id, throws, crashes, vanishings } = server.recordOf(group.definition.group, index);
  if (failures!.retries <= throws && failures!.crashes <= crashes && failures!.lostWorkers <= vanishings) return;
  const truth = JSON.stringify({ throws, crashes, vanishings });
  violate("blame", `task ${id} is charged with ${JSON.stringify(failures)}, and the truth is ${truth}`);
}

function checkNobodyIsIdle(state: State, queue: Queue, now: number): void {
  for (const worker of state.workers.values()) {
    if (worker.lanes.size > 0 || !suits(state, worker, queue, requiredLifetime(state, queue))) continue;
    const remedy = hasTimeFor(state, worker, queue, now) ? "could run it" : "keeps its successor from coming";
    violate("progress", `"${queue.key}" waits, and the idle worker ${worker.id} ${remedy}`);
  }
}
