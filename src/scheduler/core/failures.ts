// What a task is charged with when a run of it goes wrong. Each handler ends with the task waiting again or failed.
import type { RunnerEnd } from "../../protocol/messages.js";
import { describeRunnerEnd } from "../../protocol/runner-end.js";
import { failure } from "../../values/failure.js";
import type { Failure } from "../../values/types.js";
import { lifetimeOf, lifetimeOfSuccessor } from "./fit.js";
import { discardOutcome } from "./references.js";
import type { FailureCounts, Lane, SchedulerState, SingleTask, WorkerState } from "./state.js";
import { ANYWHERE, isFinished, moveToWaiting } from "./task-states.js";
import { failTask } from "./tasks.js";
import { LOST_WORKERS, MAX_CRASHES, MAX_INTERRUPTIONS, MAX_WHOLE_JOBS, WHOLE_JOB_SHARE } from "./tuning.js";

/** The task threw, or passed its `timeout`. */
export function onTaskThrew(state: SchedulerState, task: SingleTask, error: Failure, now: number): void {
  const failures = failuresOf(task);
  if (failures.retries >= task.group.definition.settings.retries) return failTask(state, task, error, now);
  failures.retries++;
  discardOutcome(state, error);
  moveToWaiting(state, task);
}

export function onRunnerCrashed(
  state: SchedulerState,
  task: SingleTask,
  worker: WorkerState,
  end: RunnerEnd,
  now: number,
): void {
  if (isFinished(task)) return;
  const failures = failuresOf(task);
  failures.crashes++;
  const { crashes } = failures;
  if (crashes < MAX_CRASHES) return moveToWaiting(state, task);

  const { host, jobId } = worker.hello;
  const place = jobId === undefined ? host : `${host} (job ${jobId})`;
  const message =
    `\`${task.group.definition.name}\` crashed its runner ${crashes} times. ` +
    `The last time, on ${place}, it ${describeRunnerEnd(end)}`;
  failTask(state, task, failure("TASK_CRASHED", message, { crashes, host, jobId }), now);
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
  failures.lostWorkers++;
  if (failures.lostWorkers === LOST_WORKERS.untilIsolated) {
    failures.placement = { ...failures.placement, isIsolated: true };
  }
  if (failures.lostWorkers < LOST_WORKERS.untilFailure) return moveToWaiting(state, task);
  if (bug !== undefined) return failTask(state, task, failure("INTERNAL", bug), now);

  const { host, jobId } = worker.hello;
  const message =
    `${failures.lostWorkers} workers vanished while they ran \`${task.group.definition.name}\`, the last on ${host}. ` +
    "It may take its whole job down, for instance by using more than the job's `memory`. See that job's log.";
  failTask(state, task, failure("TASK_CRASHED", message, { host, jobId }), now);
}

/** The batch system stopped the task's job, whose end nobody knew. That is preemption, or a default walltime. */
export function onJobInterrupted(state: SchedulerState, task: SingleTask, now: number): void {
  const failures = failuresOf(task);
  failures.interruptions++;
  if (failures.interruptions < MAX_INTERRUPTIONS) return moveToWaiting(state, task);

  const message =
    `${MAX_INTERRUPTIONS} jobs were stopped while they ran \`${task.group.definition.name}\`. ` +
    "It may take longer than the site allows by default. Set `walltime`, or split the task.";
  failTask(state, task, failure("UNSATISFIABLE", message), now);
}

/**
 * The task was running when its job reached the walltime. That is not its fault, but shows how long it takes at least.
 * `isConfirmed` means that the worker said so itself. One that is only missed after its end may have died at any time.
 */
export function onWalltimeReached(
  state: SchedulerState,
  task: SingleTask,
  { worker, busySince }: Lane,
  isConfirmed: boolean,
  now: number,
): void {
  const failures = failuresOf(task);
  const ranMs = Math.max(1, Math.min(now, worker.endsAt) - busySince);
  // Twice as long as it ran, rounded up to a power of two so that such tasks share few queues.
  const wantedMs = Math.max(failures.placement.wantedMs, 2 ** Math.ceil(Math.log2(2 * ranMs)));

  let { outlastedMs } = failures.placement;
  if (ranMs >= WHOLE_JOB_SHARE * lifetimeOf(worker)) {
    failures.wholeJobs++;
    // This job may have had less time than the others of its pool, after a slow start for instance.
    const usualLifetimeMs = lifetimeOfSuccessor(state, worker);
    const isProof = isConfirmed && ranMs >= WHOLE_JOB_SHARE * usualLifetimeMs;
    if (isProof || failures.wholeJobs >= MAX_WHOLE_JOBS) outlastedMs = usualLifetimeMs;
  }
  failures.placement = { ...failures.placement, wantedMs, outlastedMs };
  moveToWaiting(state, task);
}

function failuresOf(task: SingleTask): FailureCounts {
  task.failures ??= { retries: 0, crashes: 0, lostWorkers: 0, interruptions: 0, wholeJobs: 0, placement: ANYWHERE };
  return task.failures;
}
