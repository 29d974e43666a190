// What holds of the scheduler's state after each of its decisions. These checks read that state, and call none of the
// scheduler's functions: a mistake in one of those would hide itself.
import type { Need, WorkerResources } from "../../../src/protocol/resources.js";
import type { Lane, SingleTask, TaskQueue, WorkerState } from "../../../src/scheduler/core/state.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";

export function checkScheduler(world: World): void {
  const { state } = world.server.core;
  let assigned = 0;
  for (const worker of state.workers.values()) {
    checkCores(worker);
    for (const lane of worker.lanes.values()) assigned += checkLane(world, lane);
  }
  for (const client of state.clients.values()) {
    for (const queue of client.queues.values()) {
      assigned -= queue.assigned;
      if (queue.waiting + queue.assigned === 0) violate("retention", `the queue "${queue.key}" is empty`);
      if (queue.rounding !== undefined) world.seen.add(queue.rounding.level > 0 ? "queue refined" : "queue rounded");
      if (queue.placement.outgrownBytes > 0 && queue.assigned > 0) world.seen.add("moved to a larger worker");
      if (queue.waiting > 0) checkNobodyIsIdle(world, queue);
    }
  }
  if (assigned !== 0) violate("books", "the queues and the lanes differ on how many tasks are assigned");
}

function checkCores({ id, lanes, guests, free, hello: { resources, memory } }: WorkerState): void {
  const share = Math.floor(resources.cores / resources.processes);
  let cores = free.cores;
  for (const { queue, pause, holds } of [...lanes.values(), ...guests.keys()]) {
    if (pause !== undefined) continue;
    // An MPI task's share may have changed since it started.
    if (queue.wholeNeed !== undefined) {
      cores += holds.find(({ worker }) => worker.id === id)!.amounts.cores;
      continue;
    }
    const { isIsolated, reservedBytes } = queue.placement;
    const isAlone = isIsolated || reservedBytes >= resources.memoryBytes - (memory?.ownBytes ?? 0);
    cores += isAlone ? resources.cores : (queue.need.cores ?? share);
  }
  if (cores !== resources.cores) violate("books", `the cores of worker ${id} do not add up`);
}

/** Returns the number of its tasks. */
function checkLane(world: World, { worker, batches }: Lane): number {
  if (batches.length === 0) violate("retention", `worker ${worker.id} has an empty lane`);
  let tasks = 0;
  for (const batch of batches) {
    for (const range of batch.ranges) {
      if (range.state.phase !== "assigned" || range.state.batch !== batch) continue;
      tasks += range.size;
      checkBlame(world, range);
    }
  }
  return tasks;
}

function checkBlame({ server }: World, { group, index, failures }: SingleTask): void {
  if (failures === undefined) return;
  const { id, throws, crashes, vanishings } = server.recordOf(group.definition.group, index);
  if (failures.retries <= throws && failures.crashes <= crashes && failures.lostWorkers <= vanishings) return;
  const truth = JSON.stringify({ throws, crashes, vanishings });
  violate("blame", `task ${id} is charged with ${JSON.stringify(failures)}, and the truth is ${truth}`);
}

/**
 * While tasks wait, no worker that is large enough for them is idle, unless its whole job may be too short for them.
 * Any other must have been given a task, or been dismissed to make room for a successor with more time.
 */
function checkNobodyIsIdle({ server }: World, queue: TaskQueue): void {
  const { clients, workers } = server.core.state;
  const idleByJob = new Map<string | undefined, number>();
  for (const worker of workers.values()) {
    const { id, lanes, guests, hello, startedAt, endsAt } = worker;
    if (lanes.size + guests.size > 0 || !isLargeEnough(hello.resources, queue.need)) continue;
    if (endsAt - startedAt < 1.2 * longestTimeKnownOf(queue)) continue;
    // A task of several nodes keeps one idle while it waits for the others.
    const others = [...clients.values()].flatMap(({ queues }) => [...queues.values()]);
    if (others.some((other) => other !== queue && other.nodes > 1 && other.reservedWorkers.has(worker))) continue;
    const idle = (idleByJob.get(hello.jobId) ?? 0) + 1;
    idleByJob.set(hello.jobId, idle);
    if (idle >= queue.nodes) violate("idleness", `"${queue.key}" waits, and worker ${id} is idle`);
  }
}

/** The longest that these tasks have been said to take, or have been seen to. */
function longestTimeKnownOf({ stated: { durationMs }, estimate, placement }: TaskQueue): number {
  return Math.max(durationMs ?? estimate.longestMs, placement.outlastedMs);
}

export function isLargeEnough(node: WorkerResources, { cores = 1, memoryBytes, gpus, resources }: Need): boolean {
  const hasLicences = (resources.licence ?? 0) <= (node.resources.licence ?? 0);
  return cores <= node.cores && memoryBytes <= node.memoryBytes && gpus <= node.gpus && hasLicences;
}
