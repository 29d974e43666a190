// Some batch systems end the whole job when it uses too much memory. Its worker then vanishes or leaves on a signal,
// just as after preemption. There are two kinds of evidence, and they come at different times.
//
// - The worker's last `memoryUse` is there at once. If the job was nearly full, its largest tasks are suspected, and
//   take the steps of memory-kills.ts. But one suspicion does not show that a task has outgrown a worker.
// - The batch system's verdict comes seconds later, if at all, when the tasks are waiting or running again.
import type { JobEndCause } from "../../protocol/views.js";
import { hasMadeProgress } from "./conversation.js";
import { failuresOf } from "./failures.js";
import { taskKnownToRun } from "./lanes.js";
import { killedRunOn, learnFromKill, rememberKill, reserveMore } from "./memory-kills.js";
import { startPackingByUse } from "./memory-use.js";
import { limitBytesOf, usableBytesOf } from "./packing.js";
import type { KilledRun, Lane, LostRun, LostWorker, SchedulerState, SingleTask, WorkerState } from "./state.js";
import { expandBatch, isAssignedTo, isFinished, moveToWaiting } from "./task-states.js";
import { LOST_JOBS, MEMORY_FLOOR } from "./tuning.js";

/** The worker is going before its time, and still has its lanes. `hasVanished` if their tasks are charged for that. */
export function onJobMayBeKilled(state: SchedulerState, worker: WorkerState, hasVanished: boolean): void {
  const lanes = [...worker.lanes.values()];
  if (lanes.length === 0) return;
  const limitBytes = limitBytesOf(worker);
  const wasFull = worker.usedBytes >= LOST_JOBS.fullShare * limitBytes;
  const largestBytes = Math.max(...lanes.map((lane) => lane.usedBytes));
  const blamedFromBytes = wasFull ? Math.min(largestBytes, usableBytesOf(worker) / lanes.length) : 0;

  const runs: LostRun[] = [];
  for (const lane of lanes) {
    const isBlamed = lane.usedBytes >= blamedFromBytes;
    const run = killedRunOn(lane, { cause: "suspected", reachedBytes: 0, limitBytes });
    const task = runningTaskOf(lane);
    if (wasFull && isBlamed) {
      learnFromKill(state, lane, run);
      if (task === undefined) singleOutTasks(lane);
      else onSuspected(state, task, run);
    }
    if (task === undefined) continue;
    const { client, definition } = task.group;
    runs.push({ task: { client: client.id, group: definition.group, index: task.index }, run, isBlamed });
  }
  const { id, hasHadKernelKill } = worker;
  awaitVerdict(state, worker, { id, lanes: lanes.length, wasFull, hasVanished, hasHadKernelKill, runs });
}

function runningTaskOf(lane: Lane): SingleTask | undefined {
  const task = taskKnownToRun(lane);
  return task !== undefined && isAssignedTo(task, lane.batches[0]!) ? task : undefined;
}

/** One of the running batch's tasks is suspected. They run one at a time from now on, which will show which. */
function singleOutTasks({ batches: [batch] }: Lane): void {
  expandBatch(batch!);
  for (const task of batch!.ranges) {
    if (isAssignedTo(task, batch!)) failuresOf(task).wasInFullJob = true;
  }
}

function onSuspected(state: SchedulerState, task: SingleTask, run: KilledRun): void {
  const failures = failuresOf(task);
  if (hasMadeProgress(task)) failures.filledJobs = 0;
  if (run.hadWholeWorker) failures.filledJobs++;
  const lacksProof = run.hadWholeWorker && failures.filledJobs < LOST_JOBS.filledUntilProof;
  if (lacksProof) rememberKill(state, task, run);
  else reserveMore(state, task, run);
}

function awaitVerdict({ lostJobs }: SchedulerState, { hello: { jobId, pool } }: WorkerState, lost: LostWorker): void {
  if (jobId === undefined || pool === undefined) return;
  // A job of several nodes loses each of its workers.
  const workers = lostJobs.get(jobId) ?? [];
  workers.push(lost);
  lostJobs.set(jobId, workers);
  if (lostJobs.size > LOST_JOBS.remembered) lostJobs.delete(lostJobs.keys().next().value!);
}

export function onJobVerdict(state: SchedulerState, jobId: string, verdict: JobEndCause): void {
  const workers = state.lostJobs.get(jobId) ?? [];
  state.lostJobs.delete(jobId);
  const full = workers.filter(({ wasFull }) => wasFull);
  const culprits = full.length > 0 ? full : workers;
  for (const worker of workers) {
    // Slurm gives this verdict for any job in which the kernel has killed a process, whatever ended the job later.
    const isProof = culprits.length === 1 && !worker.hasHadKernelKill;
    for (const {
      task: { client, group, index },
      run,
      isBlamed,
    } of worker.runs) {
      const task = state.clients.get(client)?.groups.get(group)?.ranges.get(index);
      if (task === undefined || isFinished(task)) continue;
      const failures = failuresOf(task);
      if (verdict === "otherCause") failures.filledJobs = 0;
      if (verdict !== "outOfMemory") continue;
      if (worker.hasVanished) failures.lostWorkers = Math.max(0, failures.lostWorkers - 1);
      if (isBlamed && culprits.includes(worker)) onKillConfirmed(state, task, worker, run, isProof);
    }
  }
}

/** `isProof` if no other worker can have been the cause. A task of a full worker has been suspected already. */
function onKillConfirmed(
  state: SchedulerState,
  task: SingleTask,
  worker: LostWorker,
  run: KilledRun,
  isProof: boolean,
): void {
  if (!worker.wasFull) learnFromVerdict(state, task, worker, run);
  if (isProof && run.hadWholeWorker) reserveMore(state, task, { ...run, cause: "job" });
  else if (!worker.wasFull) onSuspected(state, task, run);
  if (task.state.phase === "waiting") moveToWaiting(state, task);
}

/** The job filled up between two looks, so all that is known is that so many tasks at a time were too many. */
function learnFromVerdict(
  state: SchedulerState,
  { group, settings }: SingleTask,
  worker: LostWorker,
  run: KilledRun,
): void {
  startPackingByUse(state);
  state.isLimitEnforced = true;
  state.instructions.shortages.push({ kind: "killed", workerId: String(worker.id) });
  group.memory.onKilled({ hasOutgrownHeap: false });
  if (worker.lanes > 1) group.memory.raiseFloor(MEMORY_FLOOR.growth * run.tooLittleBytes - settings.need.memoryBytes);
}
