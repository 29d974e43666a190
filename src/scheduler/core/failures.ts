// What a task is charged with when a run of it goes wrong. Each handler ends with the task waiting again or failed.
import type { RunnerEnd } from "../../protocol/worker-messages.js";
import { describeRunnerEnd } from "../../protocol/runner-end.js";
import { failure } from "../../values/failure.js";
import type { Failure } from "../../values/types.js";
import { hasMadeProgress } from "./conversation.js";
import { lifetimeOf, lifetimeOfSuccessor } from "./fit.js";
import { noteWaitingAgain } from "./history.js";
import { discardOutcome } from "./references.js";
import { lastRunOf } from "./runs.js";
import type { FailureCounts, Lane, SchedulerState, SingleTask, WorkerState } from "./state.js";
import { ANYWHERE, isFinished, moveToWaiting, nameOf } from "./task-states.js";
import { settleTask } from "./tasks.js";
import { LOST_WORKERS, MAX_CRASHES, MAX_INTERRUPTIONS, MAX_WHOLE_JOBS, WHOLE_JOB_SHARE } from "./tuning.js";

/** Makes a task wait for another attempt. If it was in a batch that had yet to begin, this attempt does not count. */
export function runAgain(state: SchedulerState, task: SingleTask): void {
  const batch = task.state.phase === "assigned" ? task.state.batch : undefined;
  if (batch !== undefined && batch === batch.lane.batches[0]) {
    const failures = failuresOf(task);
    failures.lastRun = lastRunOf(task);
    failures.endedRuns++;
    if (task.saved !== undefined) task.saved.resumedDigest = task.saved.digest;
  }
  noteWaitingAgain(state, task);
  moveToWaiting(state, task);
}

/** The task threw, or passed its `timeout`. */
export function onTaskThrew(state: SchedulerState, task: SingleTask, error: Failure): void {
  const failures = failuresOf(task);
  if (failures.retries >= task.group.definition.settings.retries) return settleTask(state, task, error);
  failures.retries++;
  discardOutcome(state, error);
  runAgain(state, task);
}

export function onRunnerCrashed(state: SchedulerState, task: SingleTask, worker: WorkerState, end: RunnerEnd): void {
  if (isFinished(task)) return;
  const failures = failuresOf(task);
  failures.crashes++;
  const { crashes } = failures;
  if (crashes < MAX_CRASHES) return runAgain(state, task);

  const { host, jobId } = worker.hello;
  const place = jobId === undefined ? host : `${host} (job ${jobId})`;
  const message =
    `\`${nameOf(task)}\` crashed its runner ${crashes} times. ` +
    `The last time, on ${place}, it ${describeRunnerEnd(end)}`;
  settleTask(state, task, failure("TASK_CRASHED", message, { crashes, host, jobId }));
}

/**
 * A worker that held the task is gone, and nobody said why. Any of its tasks may be the cause. A worker that met a `bug`
 * in batchpool counts too, so that a bug which recurs does not use up jobs for ever, but the error then names the bug.
 */
export function onWorkerVanished(
  state: SchedulerState,
  task: SingleTask,
  worker: WorkerState,
  now: number,
  bug?: string,
): void {
  const failures = failuresOf(task);
  // A task that gets further each time will end, even if it is what makes workers vanish.
  if (hasMadeProgress(task)) failures.lostWorkers = 0;
  failures.lostWorkers++;
  if (failures.lostWorkers === LOST_WORKERS.untilIsolated) {
    failures.placement = { ...failures.placement, isIsolated: true };
  }
  if (failures.lostWorkers < LOST_WORKERS.untilFailure) return runAgain(state, task);
  if (bug !== undefined) return settleTask(state, task, failure("INTERNAL", bug));

  const { host, jobId } = worker.hello;
  const message =
    `${failures.lostWorkers} workers vanished while they ran \`${nameOf(task)}\`, the last on ${host}. ` +
    "It may take its whole job down, for instance by using more than the job's `memory`. See that job's log.";
  settleTask(state, task, failure("TASK_CRASHED", message, { host, jobId }));
}

/**
 * The task was running when its job ended. `hasReachedWalltime` means that the worker said so itself. One that is only
 * missed after its end may have died at any time.
 */
export function onCutOff(
  state: SchedulerState,
  task: SingleTask,
  lane: Lane,
  hasReachedWalltime: boolean,
  now: number,
): void {
  if (isFinished(task)) return;
  const { endsAt } = lane.worker;
  const isAtWalltime = hasReachedWalltime || now >= endsAt;
  if (isAtWalltime) state.instructions.shortages.push({ kind: "cutOff", workerId: String(lane.worker.id) });
  if (hasMadeProgress(task)) onCutOffAfterProgress(state, task, lane, now);
  else if (isAtWalltime) onWalltimeReached(state, task, lane, hasReachedWalltime, now);
  else if (endsAt === Infinity) onJobInterrupted(state, task);
  else runAgain(state, task);
}

/** The task resumes from a newer state, so it may outlast any number of jobs. It needs only the time for a step. */
function onCutOffAfterProgress(state: SchedulerState, task: SingleTask, { worker }: Lane, now: number): void {
  const failures = failuresOf(task);
  failures.interruptions = 0;
  failures.wholeJobs = 0;
  // A worker that has stopped the task for its `grace` must not be given it again.
  const leftMs = worker.endsAt < Infinity && !worker.isDraining ? worker.endsAt - now : 0;
  const wantedMs = timeToAllowFor(Math.max(task.saved!.longestStepMs, leftMs));
  failures.placement = { ...failures.placement, wantedMs, isResuming: true, outlastedMs: 0 };
  runAgain(state, task);
}

/** Twice as long, rounded up to a power of two so that such tasks share few queues. */
function timeToAllowFor(workMs: number): number {
  return 2 ** Math.ceil(Math.log2(2 * Math.max(1, workMs)));
}

/** The batch system stopped the task's job, whose end nobody knew. That is preemption, or a default walltime. */
function onJobInterrupted(state: SchedulerState, task: SingleTask): void {
  const failures = failuresOf(task);
  failures.interruptions++;
  if (failures.interruptions < MAX_INTERRUPTIONS) return runAgain(state, task);

  const message =
    `${MAX_INTERRUPTIONS} jobs were stopped while they ran \`${nameOf(task)}\`. ` +
    "It may take longer than the site allows by default. Set `walltime`, or split the task.";
  settleTask(state, task, failure("UNSATISFIABLE", message));
}

/** The task's job reached the walltime. That is not its fault, but shows how long it takes at least. */
function onWalltimeReached(
  state: SchedulerState,
  task: SingleTask,
  { worker, busySince }: Lane,
  isConfirmed: boolean,
  now: number,
): void {
  const failures = failuresOf(task);
  // A task that was stopped early for its `grace` has had all the time that the job could give it.
  const endedAt = worker.endsAt < Infinity ? worker.endsAt : now;
  const ranMs = Math.max(1, endedAt - busySince);
  const wantedMs = Math.max(failures.placement.wantedMs, timeToAllowFor(ranMs));

  let { outlastedMs } = failures.placement;
  if (ranMs >= WHOLE_JOB_SHARE * lifetimeOf(worker)) {
    failures.wholeJobs++;
    // This job may have had less time than the others of its pool, after a slow start for instance.
    const usualLifetimeMs = lifetimeOfSuccessor(state, worker);
    const isProof = isConfirmed && ranMs >= WHOLE_JOB_SHARE * usualLifetimeMs;
    if (isProof || failures.wholeJobs >= MAX_WHOLE_JOBS) outlastedMs = usualLifetimeMs;
  }
  failures.placement = { ...failures.placement, wantedMs, outlastedMs };
  runAgain(state, task);
}

export function failuresOf(task: SingleTask): FailureCounts {
  task.failures ??= {
    endedRuns: 0,
    lastRun: undefined,
    retries: 0,
    crashes: 0,
    lostWorkers: 0,
    interruptions: 0,
    wholeJobs: 0,
    memoryKills: 0,
    lastKill: undefined,
    yields: 0,
    filledJobs: 0,
    wasInFullJob: false,
    placement: ANYWHERE,
  };
  return task.failures;
}
