// What lanes hold. Most lanes hold one task's need on one worker, from their opening to their closing. Two kinds of task
// need more than that, and both are served by the same two freedoms:
//
// - A lane may hold resources on several workers. An MPI task does (spreading.ts, wide-lanes.ts).
// - What it holds may change while its task runs. A task gives up its cores while it waits for its children (pauses.ts).
//
// All of that goes through `setHold`, which keeps the workers' and the clients' books.
import { coresFor, type Need, type WorkerResources } from "../../protocol/resources.js";
import { rootOf, type Hold, type Lane, type SchedulerState, type WorkerState } from "./state.js";

export const NOTHING_HELD: WorkerResources = { processes: 0, cores: 0, memoryBytes: 0, gpus: 0, resources: {} };

export function emptyHold(worker: WorkerState): Hold {
  return { worker, amounts: NOTHING_HELD, coreNumbers: undefined };
}

/** What a running task with this need takes of the worker. */
export function amountsFor(need: Need, { hello }: WorkerState): WorkerResources {
  const { memoryBytes, gpus, resources } = need;
  return { processes: 1, cores: coresFor(need, hello.resources), memoryBytes, gpus, resources };
}

export function setHold(state: SchedulerState, lane: Lane, hold: Hold, amounts: WorkerResources): void {
  const { worker, amounts: before } = hold;
  hold.amounts = amounts;
  addAmounts(worker.free, before, +1);
  addAmounts(worker.free, amounts, -1);
  rootOf(lane.queue.client).cores += amounts.cores - before.cores;
  if (before !== NOTHING_HELD) state.workersWithRoom.onRoomGained(worker);
}

export function addAmounts(free: WorkerResources, amounts: WorkerResources, sign: 1 | -1): void {
  free.processes += sign * amounts.processes;
  free.cores += sign * amounts.cores;
  free.memoryBytes += sign * amounts.memoryBytes;
  free.gpus += sign * amounts.gpus;
  for (const name in amounts.resources) {
    if (Object.hasOwn(free.resources, name)) free.resources[name]! += sign * amounts.resources[name]!;
  }
}

export function copyResources(resources: WorkerResources): WorkerResources {
  return { ...resources, resources: { ...resources.resources } };
}

/** Whether no lane holds anything on the worker. */
export function isUnheld({ lanes, guests }: WorkerState): boolean {
  return lanes.size === 0 && guests.size === 0;
}

/** The lowest `count` numbers of the worker's cores that no MPI task has. Other tasks are bound to no cores. */
export function freeCoreNumbers({ lanes, guests }: WorkerState, count: number): number[] {
  const holds = [...Array.from(lanes.values(), (lane) => lane.holds[0]!), ...guests.values()];
  const taken = new Set(holds.flatMap(({ coreNumbers = [] }) => coreNumbers));
  const numbers: number[] = [];
  for (let number = 0; numbers.length < count; number++) if (!taken.has(number)) numbers.push(number);
  return numbers;
}
