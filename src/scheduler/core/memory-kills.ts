// What follows when a task is killed for memory. It is charged with nothing, and climbs these steps:
//
//   more is reserved for it ──▶ it has a worker to itself ──▶ it waits for a larger worker ──▶ it fails
//
// It leaves the second step only if it is killed there too, since until then its neighbours may have been the cause.
// The last step is taken when fit.ts finds no larger worker, here or on offer.
import { formatSize } from "../../common/units.js";
import type { MemoryKill } from "../../protocol/worker-messages.js";
import { describeMemoryOption } from "../../protocol/views.js";
import { failure } from "../../values/failure.js";
import type { Failure, Outcome } from "../../values/types.js";
import { failuresOf, runAgain } from "./failures.js";
import { recordPeak, startPackingByUse } from "./memory-use.js";
import { needsAllMemory, usableBytesOf } from "./packing.js";
import { discardOutcome, releaseReferences, retainReferences } from "./references.js";
import { roundUp } from "./rounding.js";
import type { KilledRun, Lane, SchedulerState, SingleTask, TaskQueue } from "./state.js";
import { isFinished, nameOf, takeFromLine } from "./task-states.js";
import { settleTask } from "./tasks.js";
import { HEAP_GROWTH, RESERVATION, MEMORY_FLOOR } from "./tuning.js";

/** A worker has reported the kill. `ownOutcome` is what the task gave, if it outlived a program that was killed. */
export function onKilledForMemory(
  state: SchedulerState,
  task: SingleTask,
  lane: Lane,
  kill: MemoryKill,
  ownOutcome: KilledRun["ownOutcome"],
): void {
  const run: KilledRun = { ...killedRunOn(lane, kill), ownOutcome };
  if (kill.cause !== "fixedHeap") learnFromKill(state, lane, run);
  else state.instructions.shortages.push({ kind: "heapLimit", workerId: String(lane.worker.id) });
  if (isFinished(task)) return discardOutcome(state, ownOutcome?.outcome);

  const failures = failuresOf(task);
  // The first time, earlier tasks may have filled the runner's heap. The second time the runner is new.
  const isIncurable = kill.cause === "fixedHeap" && failures.lastKill?.cause === "fixedHeap";
  if (kill.cause === "fixedHeap") rememberKill(state, task, run);
  else reserveMore(state, task, run);
  if (isIncurable) endForWantOfMemory(state, task);
  else runAgain(state, task);
}

/** The worker has killed the task, so that older ones could go on. That says nothing of the task's own size. */
export function onYielded(state: SchedulerState, task: SingleTask, lane: Lane): void {
  state.instructions.shortages.push({ kind: "killed", workerId: String(lane.worker.id) });
  lane.queue.memory.onKilled({ hasOutgrownHeap: false });
  if (isFinished(task)) return;
  failuresOf(task).yields++;
  runAgain(state, task);
}

/** All that the steps need to know of a run, taken while its lane is open. */
export function killedRunOn(
  lane: Lane,
  { cause, reachedBytes, limitBytes }: Pick<KilledRun, "cause" | "reachedBytes" | "limitBytes">,
): KilledRun {
  const { worker, queue } = lane;
  const { host, jobId, resources } = worker.hello;
  // A job's memory runs out only when its tasks have an equal share of it on average.
  const provenBytes = cause === "heap" ? limitBytes : usableBytesOf(worker) / worker.lanes.size;
  return {
    cause,
    reachedBytes: Math.max(reachedBytes, lane.peakBytes),
    limitBytes,
    host,
    jobId,
    tooLittleBytes: Math.max(reachedBytes, lane.peakBytes, provenBytes, queue.stated.need.memoryBytes),
    workerBytes: resources.memoryBytes,
    hadWholeWorker: needsAllMemory(worker, queue),
  };
}

/** Applies a kill to the other tasks of the function, and notes it for the report. */
export function learnFromKill(state: SchedulerState, lane: Lane, run: KilledRun): void {
  const { worker, queue } = lane;
  const isOfHeap = run.cause === "heap";
  startPackingByUse(state);
  state.isLimitEnforced ||= !isOfHeap;
  state.instructions.shortages.push({ kind: "killed", workerId: String(worker.id) });
  worker.hasHadKernelKill ||= run.cause === "kernel";
  queue.memory.onKilled({ hasOutgrownHeap: isOfHeap });
  if (!isOfHeap && isUnaccountedFor(lane, run)) {
    queue.memory.raiseFloor(floorAfterKill(lane, run) - queue.stated.need.memoryBytes);
  }
  recordPeak(lane, run.reachedBytes, isOfHeap ? { heapBytes: HEAP_GROWTH * run.limitBytes } : {});
  run.sample = lane.sample;
}

/** Whether the function's tasks may all be too large for so many at a time: no single one was seen to stand out. */
function isUnaccountedFor({ worker, queue }: Lane, { reachedBytes }: KilledRun): boolean {
  if (worker.lanes.size === 1 || queue.placement.reservedBytes > 0) return false;
  const equalShareBytes = usableBytesOf(worker) / worker.lanes.size;
  const { memory, stated } = queue;
  // Finished tasks show that some are this large, so the samples already account for the kill.
  if (stated.need.memoryBytes + memory.largestFinalBytes >= equalShareBytes && memory.finishedTasks > 0) return false;
  const usualBytes = memory.finishedTasks > 0 ? stated.need.memoryBytes + memory.measuredBytes : Infinity;
  const unusualBytes = MEMORY_FLOOR.standsOutBy * Math.max(usualBytes, equalShareBytes);
  if (reachedBytes > unusualBytes) return false;
  for (const other of worker.lanes.values()) {
    const isCulprit = other.queue.memory !== memory && other.peakBytes > Math.max(equalShareBytes, reachedBytes);
    if (isCulprit || other.peakBytes > unusualBytes) return false;
  }
  return true;
}

/** Where the samples were nearly right, one task fewer at a time will do. Otherwise nobody knows how large they are. */
function floorAfterKill(lane: Lane, { reachedBytes }: KilledRun): number {
  const { worker, queue, expectedBytes } = lane;
  const usableBytes = usableBytesOf(worker);
  const equalShareBytes = usableBytes / worker.lanes.size;
  let seenBytes = 0;
  for (const other of worker.lanes.values()) seenBytes += other === lane ? reachedBytes : other.peakBytes;
  if (seenBytes < MEMORY_FLOOR.seenShare * usableBytes)
    return MEMORY_FLOOR.growth * Math.max(equalShareBytes, expectedBytes);
  return (queue.memory.finishedTasks > 0 ? MEMORY_FLOOR.nudge : MEMORY_FLOOR.growth) * equalShareBytes;
}

/** Takes the task one step further. That shows when it next waits. */
export function reserveMore(state: SchedulerState, task: SingleTask, run: KilledRun): void {
  const failures = failuresOf(task);
  const { placement } = failures;
  rememberKill(state, task, run);
  if (run.hadWholeWorker) return onWorkerOutgrown(task, run);
  const growth = RESERVATION.growths[failures.memoryKills] ?? Infinity;
  failures.memoryKills++;
  const reservedBytes = roundUp(growth * Math.max(run.tooLittleBytes, placement.reservedBytes), RESERVATION.bits);
  failures.placement = { ...placement, reservedBytes };
}

function onWorkerOutgrown(task: SingleTask, { workerBytes }: KilledRun): void {
  const failures = failuresOf(task);
  const outgrownBytes = Math.max(failures.placement.outgrownBytes, workerBytes);
  // On the larger worker it may have neighbours again, until its next kill.
  failures.memoryKills = RESERVATION.growths.length;
  const reservedBytes = RESERVATION.afterOutgrowing * outgrownBytes;
  failures.placement = { ...failures.placement, outgrownBytes, reservedBytes };
}

export function rememberKill(state: SchedulerState, task: SingleTask, run: KilledRun): void {
  const failures = failuresOf(task);
  const { client } = task.group;
  retainReferences(state, client, run.ownOutcome?.outcome);
  releaseReferences(state, client, failures.lastKill?.ownOutcome?.outcome);
  // Each figure is only a lower bound, and a run that was killed between two looks may have none.
  const earlierBytes = failures.lastKill?.reachedBytes ?? 0;
  failures.lastKill = { ...run, reachedBytes: Math.max(run.reachedBytes, earlierBytes) };
}

/** The queue's tasks have outgrown a worker, and there is no larger one. */
export function endOutgrownTasks(state: SchedulerState, queue: TaskQueue): void {
  for (let first = queue.line.first(); first !== undefined; first = queue.line.first()) {
    endForWantOfMemory(state, takeFromLine(queue, first, 1));
  }
}

function endForWantOfMemory(state: SchedulerState, task: SingleTask): void {
  const run = task.failures!.lastKill!;
  const outcome: Outcome = run.ownOutcome === undefined ? outOfMemoryError(task, run) : run.ownOutcome.outcome;
  settleTask(state, task, outcome);
}

function outOfMemoryError(task: SingleTask, run: KilledRun): Failure {
  const { reachedBytes, limitBytes, host, jobId } = run;
  const place = jobId === undefined ? host : `${host} (job ${jobId})`;
  const reached = reachedBytes > 0 ? `It had reached at least ${formatSize(reachedBytes)}. ` : "";
  const message = `\`${nameOf(task)}\` ran out of memory on ${place}${describeLimit(run)}. ${reached}${describeWayOut(run)}`;
  return failure("TASK_CRASHED", message, { outOfMemory: true, reachedBytes, limitBytes, host, jobId });
}

function describeLimit({ cause, limitBytes }: KilledRun): string {
  const limit = formatSize(limitBytes);
  switch (cause) {
    case "kernel":
      return `, although it had the job's ${limit} to itself`;
    case "heap":
      return ` (JavaScript heap out of memory), although its heap was sized for the whole worker's ${limit}`;
    case "fixedHeap":
      return " (JavaScript heap out of memory), at the limit that `--max-old-space-size` sets";
    case "job":
      return `: the batch system ended the job, whose ${limit} it had to itself`;
    case "suspected":
      return `, it seems: one job after another ended while it had their ${limit} to itself`;
  }
}

function describeWayOut({ cause, workerBytes }: KilledRun): string {
  if (cause === "fixedHeap") return "Raise that limit, or remove it so that the heap follows the task's needs.";
  const option = describeMemoryOption(2 * workerBytes);
  return `No worker has more. Give the cluster more, such as \`${option}\`, add a pool that has it and call its \`adapt\`, or split the task.`;
}
