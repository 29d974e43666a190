// A paused task keeps its memory, its GPUs and its named resources. If such tasks hold what all their children need,
// none of them can ever go on. Then another job is asked for, or else the children of one of them fail.
import { countOf } from "../../common/figures.js";
import { formatSize } from "../../common/units.js";
import { failure } from "../../values/failure.js";
import type { Failure } from "../../values/types.js";
import { startableTasks } from "./back-pressure.js";
import { drainingWorkersFor } from "./children.js";
import { hasWorkersFor, poolTiersFor, requiredLifetime, suits } from "./fit.js";
import { fitsBesidePausedLanes } from "./lanes.js";
import type { SchedulerState, TaskQueue, WorkerState } from "./state.js";
import { failWaitingTasks } from "./tasks.js";

/** Call this when all that can start has been handed out. Gives whether tasks have failed. */
export function endEndlessWaits(state: SchedulerState): boolean {
  const wasStuck = state.stuckQueues.length > 0;
  state.stuckQueues = findStuckQueues(state);
  const mayGetRoom = (queue: TaskQueue): boolean =>
    poolTiersFor(state, queue).some((tier) => tier.some((pool) => pool.mayBringWorkers));
  if (state.stuckQueues.length === 0) return false;
  if (state.stuckQueues.some(mayGetRoom)) {
    if (!wasStuck) state.instructions.hasNewDemand = true;
    return false;
  }
  // The deepest and newest parent has the least work behind it. Its end frees room for the others.
  const last = state.stuckQueues.reduce((a, b) => (a.client.depth > b.client.depth ? a : b));
  state.stuckQueues = [];
  const obstacle = describeObstacle(state, last);
  failWaitingTasks(state, last, (name) => endlessWaitError(name, last, obstacle));
  return true;
}

/** None, unless every paused task waits only for such queues, or for other paused tasks. */
function findStuckQueues(state: SchedulerState): TaskQueue[] {
  if (state.activeChildLanes > 0 || state.resumingLanes.size > 0 || state.clientsToPause.size > 0) return [];
  const stuck: TaskQueue[] = [];
  for (const lane of state.pausedLanes) {
    const { queues } = lane.pause!.client;
    // Its children are held by its own client, which is about to decide on them.
    if (queues.size === 0) return [];
    for (const queue of queues.values()) {
      if (queue.waiting === 0 || startableTasks(state, queue) === 0) continue;
      if (!isShutOut(state, queue)) return [];
      stuck.push(queue);
    }
  }
  return stuck;
}

/** Whether it is paused lanes that keep the queue's tasks from every worker. */
function isShutOut(state: SchedulerState, queue: TaskQueue): boolean {
  const isCandidate = candidateTest(state, queue);
  if (!hasWorkersFor(state, queue, isCandidate)) return areAllJobsKept(state, queue);
  return !hasWorkersFor(state, queue, (worker) => isCandidate(worker) && fitsBesidePausedLanes(worker, queue));
}

/** Whether each job of the queue's pools has a paused lane, so that none can end and make way for a better one. */
function areAllJobsKept(state: SchedulerState, queue: TaskQueue): boolean {
  const pools = poolTiersFor(state, queue).flat();
  const workers = [...state.workers.values()].filter(({ hello }) => pools.some(({ name }) => name === hello.pool));
  const keptJobs = new Set(workers.filter(({ pausedLanes }) => pausedLanes > 0).map(({ hello }) => hello.jobId));
  return workers.length > 0 && workers.every(({ hello }) => keptJobs.has(hello.jobId));
}

function candidateTest(state: SchedulerState, queue: TaskQueue): (worker: WorkerState) => boolean {
  const draining = drainingWorkersFor(queue);
  const requiredMs = requiredLifetime(state, queue);
  return (worker) => (worker.isDraining ? draining.includes(worker) : suits(state, worker, queue, requiredMs));
}

/** Such as "3 waiting tasks hold the GPUs that it needs". */
function describeObstacle(state: SchedulerState, queue: TaskQueue): string {
  const isCandidate = candidateTest(state, queue);
  const worker = [...state.workers.values()].find((each) => isCandidate(each) && !fitsBesidePausedLanes(each, queue));
  if (worker === undefined)
    return "no job has the workers for it, and waiting tasks keep those jobs from being replaced";
  const paused = [...worker.lanes.values()].filter(({ pause }) => pause).map(({ holds }) => holds[0]!.amounts);
  const { resources } = worker.hello;
  const heldBytes = paused.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0);
  const lacks = (needed: number, all: number, held: number[]): boolean =>
    needed > 0 && held.reduce((a, b) => a + b, needed) > all;
  const counter = Object.keys(queue.need.resources).find((name) =>
    lacks(
      queue.need.resources[name]!,
      resources.resources[name] ?? 0,
      paused.map((held) => held.resources[name] ?? 0),
    ),
  );
  const heldGpus = paused.map(({ gpus }) => gpus);
  const neededGpus = queue.nodes > 1 && queue.need.gpus > 0 ? resources.gpus : queue.need.gpus;
  const holders = `on ${worker.hello.host}, ${countOf(paused.length, "waiting task")} ${paused.length === 1 ? "holds" : "hold"}`;
  if (lacks(neededGpus, resources.gpus, heldGpus)) return `${holders} the GPUs that it needs`;
  if (counter !== undefined) return `${holders} the "${counter}" that it needs`;
  return `${holders} ${formatSize(heldBytes)} of ${formatSize(resources.memoryBytes)}, which leaves too little memory for another runner`;
}

function endlessWaitError(name: string, { client }: TaskQueue, obstacle: string): Failure {
  return failure(
    "UNSATISFIABLE",
    `\`${name}\`, at depth ${client.depth}, can never start, so its parent would wait for ever: ${obstacle}. A task that ` +
      "waits for its children gives up only its cores. Let parents ask for less, nest less deeply, or use more or larger jobs.",
  );
}
