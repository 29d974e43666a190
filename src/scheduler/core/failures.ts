// What a task is charged with when a run of it goes wrong, and when it is given up.
import { describeRunnerEnd, type RunnerEnd } from "../../protocol/runner-end.js";
import { failure } from "../../values/failure.js";
import type { Failure } from "../../values/types.js";
import { lifetimeLike, ownLifetime } from "./pools.js";
import { enqueue } from "./queues.js";
import { discard } from "./references.js";
import type { Lane, FailureCounts, State, Task, WorkerState } from "./state.js";
import { fail } from "./tasks.js";
import { LOST_WORKERS, MAX_CRASHES, MAX_INTERRUPTIONS, MAX_WHOLE_JOBS, WHOLE_JOB } from "./tuning.js";

export function onThrown(state: State, task: Task, error: Failure, now: number): void {
  if ((task.failures?.retries ?? 0) >= task.group.definition.settings.retries) return fail(state, task, error, now);
  failuresOf(task).retries++;
  discard(state, error);
  enqueue(state, task);
}

export function onCrash(state: State, task: Task, end: RunnerEnd, now: number): void {
  if (task.phase === "settled") return;
  const crashes = ++failuresOf(task).crashes;
  if (crashes < MAX_CRASHES) return void enqueue(state, task);
  const { host, jobId } = task.batch!.lane.worker.hello;
  const place = jobId === undefined ? host : `${host} (job ${jobId})`;
  const message = `\`${task.group.definition.name}\` crashed its runner ${crashes} times. The last time, on ${place}, it ${describeRunnerEnd(end)}`;
  fail(state, task, failure("TASK_CRASHED", message, { crashes, host, jobId }), now);
}

export function onVanished(state: State, task: Task, { hello: { host, jobId } }: WorkerState, now: number): void {
  if (++failuresOf(task).lostWorkers < LOST_WORKERS.fails) return;
  const message =
    `${LOST_WORKERS.fails} workers vanished while they ran \`${task.group.definition.name}\`, the last on ${host}. ` +
    "It may take its whole job down, for instance by using more than the job's `memory`. See that job's log.";
  fail(state, task, failure("TASK_CRASHED", message, { host, jobId }), now);
}

/** The batch system has stopped a job whose end nobody knew. */
export function onInterrupted(state: State, task: Task, now: number): void {
  if (++failuresOf(task).interruptions < MAX_INTERRUPTIONS) return;
  const message =
    `${MAX_INTERRUPTIONS} jobs were stopped while they ran \`${task.group.definition.name}\`. ` +
    "It may take longer than the site allows by default. Set `walltime`, or split the task.";
  fail(state, task, failure("UNSATISFIABLE", message), now);
}

/**
 * The end of a job is no task's fault, but it shows how long the task is at least.
 * `isWitnessed`: the worker itself said so. One that is missed only after its end may have died at any time.
 */
export function onCutOff(state: State, task: Task, lane: Lane, isWitnessed: boolean, now: number): void {
  const { worker, busySince } = lane;
  const failures = failuresOf(task);
  const ranMs = Math.max(1, Math.min(now, worker.endsAt) - busySince);
  // Rounded up to a power of two, so that such tasks share few queues.
  failures.wantedMs = Math.max(failures.wantedMs, 2 ** Math.ceil(Math.log2(2 * ranMs)));
  if (ranMs < WHOLE_JOB * ownLifetime(worker)) return;
  const lifetime = lifetimeLike(state, worker);
  const isProven = isWitnessed && ranMs >= WHOLE_JOB * lifetime;
  if (++failures.wholeJobs >= MAX_WHOLE_JOBS || isProven) failures.outlastedMs = lifetime;
}

function failuresOf(task: Task): FailureCounts {
  return (task.failures ??= {
    retries: 0,
    crashes: 0,
    lostWorkers: 0,
    interruptions: 0,
    wholeJobs: 0,
    wantedMs: 0,
    outlastedMs: 0,
  });
}
