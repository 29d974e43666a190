// Some batch systems end the whole job when it uses too much memory. Its worker then vanishes or leaves on a signal,
// just as after preemption. There are two kinds of evidence, and they come at different times.
//
// - The worker's last `memoryUse` is there at once. If the job was nearly full, its largest tasks are suspected, and
//   take the steps of memory-kills.ts. But one suspicion does not show that a task has outgrown a worker.
// - The batch system's verdict comes seconds later, if at all, when the tasks are waiting or running again.
import type { JobVerdict } from "../../protocol/views.js";
import { hasMadeProgress } from "./conversation.js";
import { failuresOf } from "./failures.js";
import { taskKnownToRun } from "./lanes.js";
import { killedRunOn, learnFromKill, rememberKill, reserveMore } from "./memory-kills.js";
import { startPackingByUse } from "./memory-use.js";
import { limitBytesOf, usableBytesOf } from "./packing.js";
import type { Lane, LostRun, SchedulerState, SingleTask, WorkerState } from "./state.js";
import { expandBatch, isAssignedTo, isFinished, moveToWaiting } from "./task-states.js";
import { LOST_JOBS, MEMORY_FLOOR } from "./tuning.js";

/** The worker is going before its time, and still has its lanes. `hasVanished` if their tasks are charged for that. */
export function onJobMayBeKilled(state: SchedulerState, worker: WorkerState, hasVanished: boolean): void {
  const limitBytes = limitBytesOf(worker);
  const isSuspected = worker.usedBytes >= LOST_JOBS.fullShare * limitBytes;
  const lanes = [...worker.lanes.values()];
  const largestBytes = Math.max(...lanes.map((lane) => lane.usedBytes));
  const suspectBytes = isSuspected ? Math.min(largestBytes, usableBytesOf(worker) / lanes.length) : 0;

  const runs: LostRun[] = [];
  for (const lane of lanes) {
    const isBlamed = lane.usedBytes >= suspectBytes;
    const run = killedRunOn(lane, { cause: "suspected", reachedBytes: 0, limitBytes });
    if (isSuspected && isBlamed) learnFromKill(state, lane, run);
    const task = runningTaskOf(lane);
    if (task === undefined) {
      if (isSuspected && isBlamed) singleOutTasks(lane);
      continue;
    }
    if (isSuspected && isBlamed) onSuspected(state, task, run);
    const { client, definition } = task.group;
    runs.push({
      task: { client: client.id, group: definition.group, index: task.index },
      // Slurm gives its verdict for any job in which the kernel has killed a process, whatever ended the job later.
      run: { ...run, hadWholeWorker: run.hadWholeWorker && !worker.hasHadKernelKill },
      workerId: worker.id,
      neighbours: lanes.length - 1,
      isBlamed,
      isSuspected,
      hasVanished,
    });
  }
  awaitVerdict(state, worker, runs);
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

function onSuspected(state: SchedulerState, task: SingleTask, run: LostRun["run"]): void {
  const failures = failuresOf(task);
  if (hasMadeProgress(task)) failures.filledJobs = 0;
  if (run.hadWholeWorker) failures.filledJobs++;
  const lacksProof = run.hadWholeWorker && failures.filledJobs < LOST_JOBS.filledUntilProof;
  if (lacksProof) rememberKill(state, task, run);
  else reserveMore(state, task, run);
}

function awaitVerdict({ lostJobs }: SchedulerState, { hello: { jobId, pool } }: WorkerState, runs: LostRun[]): void {
  if (jobId === undefined || pool === undefined || runs.length === 0) return;
  // A job of several nodes loses each of its workers.
  const earlier = lostJobs.get(jobId) ?? [];
  lostJobs.set(jobId, [...earlier, ...runs]);
  if (lostJobs.size > LOST_JOBS.remembered) lostJobs.delete(lostJobs.keys().next().value!);
}

export function onJobVerdict(state: SchedulerState, jobId: string, verdict: JobVerdict): void {
  const runs = state.lostJobs.get(jobId) ?? [];
  state.lostJobs.delete(jobId);
  for (const lost of runs) {
    const { client, group, index } = lost.task;
    const task = state.clients.get(client)?.groups.get(group)?.ranges.get(index);
    if (task === undefined || isFinished(task)) continue;
    if (verdict === "outOfMemory") onKillConfirmed(state, task, lost);
    else if (verdict === "otherCause" && lost.isSuspected) failuresOf(task).filledJobs = 0;
  }
}

function onKillConfirmed(state: SchedulerState, task: SingleTask, lost: LostRun): void {
  const failures = failuresOf(task);
  if (lost.hasVanished) failures.lostWorkers = Math.max(0, failures.lostWorkers - 1);
  const hasTakenStep = lost.isSuspected && !lost.run.hadWholeWorker;
  if (!lost.isBlamed || hasTakenStep) return;
  if (!lost.isSuspected) learnFromVerdict(state, task, lost);
  reserveMore(state, task, { ...lost.run, cause: "job" });
  if (task.state.phase === "waiting") moveToWaiting(state, task);
}

/** The job filled up between two looks, so all that is known is that so many tasks at a time were too many. */
function learnFromVerdict(state: SchedulerState, { group, settings }: SingleTask, lost: LostRun): void {
  startPackingByUse(state);
  state.instructions.shortages.push({ kind: "killed", workerId: String(lost.workerId) });
  group.memory.onKilled({ hasOutgrownHeap: false });
  if (lost.neighbours === 0) return;
  group.memory.raiseFloor(MEMORY_FLOOR.growth * lost.run.tooLittleBytes - settings.need.memoryBytes);
}
