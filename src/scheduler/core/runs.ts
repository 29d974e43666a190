// Where and when a future's task ran, for `future.info()`. A map's tasks have no such record.
import type { TaskStatus } from "../../protocol/messages.js";
import type { Report } from "../../protocol/worker-messages.js";
import type { TaskRun } from "../../protocol/views.js";
import type { AssignedBatch, Lane, SingleTask } from "./state.js";
import { expandBatch } from "./task-states.js";

/** Some of the batch's tasks have ended, as the `report` says, or else with their worker. */
export function noteEndOfRun(batch: AssignedBatch, report: Report | undefined, now: number): void {
  if (batch.group.definition.kind === "map") return;
  const run = firstRunOn(batch.lane);
  if (report?.busyMs !== undefined) run.startedAt = Math.round(now - report.busyMs);
  run.endedAt = now;
  run.peakBytes = report?.outOfMemory?.reachedBytes ?? report?.peakBytes;
  batch.endedRun = run;
}

/** The run that is ending if the task is still assigned, and otherwise the one before. */
export function lastRunOf({ state, failures }: SingleTask): TaskRun | undefined {
  if (state.phase !== "assigned") return failures?.lastRun;
  const { endedRun } = state.batch;
  if (endedRun === undefined || failures === undefined) return endedRun;
  return { ...endedRun, attempt: failures.endedRuns + 1 };
}

/** A batch's first unreported task counts as the running one. If quick tasks have got further, a report is about to say so. */
export function statusOfTask(task: SingleTask | undefined): Pick<TaskStatus, "isRunning" | "run"> {
  const lane = task?.state.phase === "assigned" ? task.state.batch.lane : undefined;
  const [batch] = lane?.batches ?? [];
  if (batch !== undefined) expandBatch(batch);
  if (batch === undefined || batch.ranges[batch.reported] !== task)
    return { isRunning: false, run: task?.failures?.lastRun };
  return { isRunning: true, run: { ...firstRunOn(batch.lane), attempt: (task?.failures?.endedRuns ?? 0) + 1 } };
}

function firstRunOn({ worker: { hello }, busySince }: Lane): TaskRun {
  const { host, jobId } = hello;
  return { attempt: 1, host, jobId, startedAt: busySince, endedAt: undefined, peakBytes: undefined };
}
