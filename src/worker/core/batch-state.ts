// The states of the batch that a slot is working on, and the time limit of each. worker-core.ts has the overview.
import { formatDuration } from "../../common/units.js";
import type { GroupDefinition } from "../../protocol/messages.js";
import { failure } from "../../values/failure.js";
import type { Failure, Outcome } from "../../values/types.js";
import type { AcceptedBatch, Runner } from "./runner-pool.js";
import { LOADING_LIMIT_MS } from "./tuning.js";

export type BatchProgress = Fetching | Starting | Running | Stalled | Killing;

/** The batch's large values are being copied to this node. */
interface Fetching {
  phase: "fetching";
  work: AcceptedBatch;
}

/** The batch waits for a new runner to be ready. */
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
}

export interface TaskTiming {
  /** When the batch's first task started. Absent while the runner is loading the group's modules. */
  startedAt: number | undefined;
  /** When the task that is running, or else the loading, will have taken too long. */
  timeoutAt: number;
}

export function timingOfLoading({ settings }: GroupDefinition, now: number): TaskTiming {
  return { startedAt: undefined, timeoutAt: now + loadingLimitMs(settings.timeoutMs ?? Infinity) };
}

export function timingOfTask({ settings }: GroupDefinition, now: number): TaskTiming {
  return { startedAt: now, timeoutAt: now + (settings.timeoutMs ?? Infinity) };
}

function loadingLimitMs(timeoutMs: number): number {
  return Math.max(timeoutMs, LOADING_LIMIT_MS);
}

/** When the batch must move on, if no other event comes first. */
export function dueAt(state: BatchProgress): number {
  switch (state.phase) {
    case "starting":
      return state.giveUpAt;
    case "running":
      return state.deadline;
    case "stalled":
      // A task whose runner has exited did not time out, however long it takes to learn how the runner ended.
      return state.runner.phase === "dying" ? Infinity : state.timing.timeoutAt;
    case "fetching":
    case "killing":
      return Infinity;
  }
}

export function timeoutFailure({ work, timing }: Stalled): Failure {
  const { name, settings } = work.group;
  const timeoutMs = settings.timeoutMs ?? Infinity;
  const message =
    timing.startedAt === undefined
      ? `\`${name}\` never started: its modules were still loading after ${formatDuration(loadingLimitMs(timeoutMs))}. ` +
        "Look for a module that waits or loops at its top level. If loading does take longer, set `timeout` above that."
      : `\`${name}\` was stopped after its \`timeout\` of ${formatDuration(timeoutMs)}.`;
  return failure("TIMEOUT", message, { timeoutMs });
}
