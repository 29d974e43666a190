// The states of the batch that a slot is working on, and the time limit of each. worker-core.ts has the overview.
import { formatDuration } from "../../common/units.js";
import type { AbortReason } from "../../protocol/pipe/messages.js";
import { describeTimeout } from "../../protocol/runner-end.js";
import { abortLeadMs } from "../../protocol/walltime.js";
import { failure } from "../../values/failure.js";
import type { Failure, Outcome } from "../../values/types.js";
import { settingsOf, type AcceptedBatch, type Runner } from "./runner.js";
import { LOADING_LIMIT_MS } from "./tuning.js";

export type BatchProgress = Fetching | Starting | Running | Stalled | Killing;

/** The batch's large values are being copied to this node. */
interface Fetching {
  phase: "fetching";
  work: AcceptedBatch;
}

/** The batch waits for a new runner to be ready, and for those that it replaces to have torn down. */
export interface Starting {
  phase: "starting";
  work: AcceptedBatch;
  runner: Runner;
  giveUpAt: number;
}

/** The runner is somewhere in the batch. Only its journal can tell at which task. */
export interface Running {
  phase: "running";
  work: AcceptedBatch;
  runner: Runner;
  timing: TaskTiming;
  /** The end of the batch's budget. */
  deadline: number;
  /** The positions of the tasks that have been cancelled. */
  cancelled: number[] | "all";
}

/** The budget is spent. The tasks before `position` have been reported, and those after it given back. */
export interface Stalled {
  phase: "stalled";
  work: AcceptedBatch;
  runner: Runner;
  timing: TaskTiming;
  position: number;
  /** Set once the task's signal has been aborted. At `killAt` its `grace` is over. */
  aborted?: { reason: AbortReason; killAt: number };
}

/** When the worker's job ends. All slots share this object. */
export interface EndOfJob {
  /** When the worker leaves because of its walltime. */
  leavesAt: number;
  /** A signal has told the worker to leave, and it stays only for the tasks that have a `grace`. */
  isSignalled: boolean;
}

/** The worker has killed the runner, and waits for its end so that the slot's resources are really free. */
export interface Killing {
  phase: "killing";
  work: AcceptedBatch;
  runner: Runner;
  /** The tasks before this position have been reported. */
  position: number;
  /** What to report from `position` on, unless the runner turns out to have finished that task. */
  outcomes: Outcome[];
  busyMs: number | undefined;
  /** The task is being killed to make room for others, and has not finished first. */
  isYielding: boolean;
}

export interface TaskTiming {
  /** When the batch's first task started. Absent while the runner is loading the group's modules. */
  startedAt: number | undefined;
  /** When the task that is running, or else the loading, will have taken too long. */
  timeoutAt: number;
  /** The runner is doing work of its own for the task, during which `timeoutAt` does not apply. */
  isPaused?: boolean;
}

export function timeoutOf(work: AcceptedBatch): number {
  return settingsOf(work).timeoutMs ?? Infinity;
}

export function timingOfLoading(work: AcceptedBatch, now: number): TaskTiming {
  return { startedAt: undefined, timeoutAt: now + loadingLimitMs(timeoutOf(work)) };
}

export function timingOfTask(work: AcceptedBatch, now: number): TaskTiming {
  return { startedAt: now, timeoutAt: now + timeoutOf(work) };
}

function loadingLimitMs(timeoutMs: number): number {
  return Math.max(timeoutMs, LOADING_LIMIT_MS);
}

/** When the batch must move on, if no other event comes first. */
export function dueAt(state: BatchProgress, jobEnd: EndOfJob): number {
  switch (state.phase) {
    case "starting":
      return state.giveUpAt;
    case "running":
      return state.deadline;
    case "stalled":
      // A task whose runner has exited did not time out, however long it takes to learn how the runner ended.
      if (state.runner.phase === "dying") return Infinity;
      return Math.min(timeoutAt(state), state.aborted?.killAt ?? abortForJobEndAt(state, jobEnd));
    case "fetching":
    case "killing":
      return Infinity;
  }
}

/** A task that has been aborted for the end of its job may be taking no notice, so its `timeout` still applies. */
export function timeoutAt({ timing, aborted }: Stalled): number {
  if (timing.isPaused) return Infinity;
  return aborted === undefined || aborted.reason === "jobEnding" ? timing.timeoutAt : Infinity;
}

function abortForJobEndAt({ work, timing: { startedAt } }: Stalled, { leavesAt, isSignalled }: EndOfJob): number {
  if (startedAt === undefined) return Infinity;
  if (isSignalled) return startedAt;
  return leavesAt === Infinity ? Infinity : leavesAt - abortLeadMs(work.group.settings.graceMs, leavesAt - startedAt);
}

export function timeoutFailure({ work, timing, position }: Stalled): Failure {
  const name = work.batch.details?.[position]?.name ?? work.group.name;
  const timeoutMs = timeoutOf(work);
  const message =
    timing.startedAt === undefined
      ? `\`${name}\` never started: its modules were still loading after ${formatDuration(loadingLimitMs(timeoutMs))}. ` +
        "Look for a module that waits or loops at its top level. If loading does take longer, set `timeout` above that."
      : describeTimeout(name, timeoutMs);
  return failure("TIMEOUT", message, { timeoutMs });
}
