// What workers say of their batches. A repeated report, or one on a batch that has ended, changes nothing.
import type { Report } from "../../protocol/worker-messages.js";
import { isTaskUnfinished } from "../../protocol/runner-end.js";
import type { Span } from "../../protocol/views.js";
import { isFailure, isSelfContained, type Inline, type Outcome } from "../../values/types.js";
import { onCutOff, onRunnerCrashed, onTaskThrew } from "./failures.js";
import { answerStopRequests } from "./held-tasks.js";
import { hasNotableTask, noteReportedAttempt } from "./history.js";
import { closeLane, taskCoresOf, waitedMsOf } from "./lanes.js";
import { onKilledForMemory, onYielded } from "./memory-kills.js";
import { forgetRunningUse, onPeakMeasured } from "./memory-use.js";
import { discardOutcome } from "./references.js";
import { noteEndOfRun } from "./runs.js";
import {
  ProtocolError,
  rootOf,
  type AssignedBatch,
  type SchedulerState,
  type SingleTask,
  type WorkerState,
} from "./state.js";
import { expandBatch, isAssignedTo, isFinished, moveToWaiting } from "./task-states.js";
import { settleRange, settleTask } from "./tasks.js";
import { ownNameOf } from "./views.js";

export function onReport(state: SchedulerState, worker: WorkerState, report: Report, now: number): void {
  const { outcomes, busyMs, crash, isCutOff, outOfMemory, returnFrom } = report;
  const batch = worker.batches.get(report.batch);
  if (batch === undefined || report.from < batch.reported) return discardOutcome(state, outcomes);
  checkReport(batch, report);
  noteEndOfRun(batch, report, now);
  const { lane } = batch;
  const taskName = ownNameOf(batch);

  let failures = 0;
  // A batch in which a task was cancelled, or that has had a report, has been expanded already.
  const isUnexpanded = batch.ranges.length < batch.size;
  const isWhole = isUnexpanded && outcomes.length === batch.size && outOfMemory === undefined;
  if (isWhole && areSmallResults(outcomes) && !hasNotableTask(batch, report)) {
    settleWholeBatch(state, batch, outcomes);
  } else {
    expandBatch(batch);
    for (const [position, outcome] of outcomes.entries()) {
      if (isFailure(outcome)) failures++;
      const task = takeNextTask(batch);
      noteReportedAttempt(task, batch, report, position, now);
      const wasKilled = outOfMemory !== undefined && crash === undefined && position === outcomes.length - 1;
      if (wasKilled) onKilledForMemory(state, task, lane, outOfMemory, { outcome });
      else onOutcome(state, task, outcome);
    }
    if (isTaskUnfinished(report))
      noteReportedAttempt(batch.ranges[batch.reported]!, batch, report, outcomes.length, now);
    if (crash !== undefined) {
      const task = takeNextTask(batch);
      if (outOfMemory === undefined) onRunnerCrashed(state, task, worker, crash);
      else onKilledForMemory(state, task, lane, outOfMemory, undefined);
    } else if (isCutOff) {
      onCutOff(state, takeNextTask(batch), lane, !worker.isEnding, now);
    } else if (report.hasYielded) {
      onYielded(state, takeNextTask(batch), lane);
    }
    if (returnFrom !== undefined && returnFrom < batch.size) onGivenBack(state, batch, returnFrom);
  }

  const hasRun = busyMs !== undefined || outcomes.length > 0 || isTaskUnfinished(report);
  if (hasRun) recordTime(state, batch, report, { taskName, failures }, now);
  const hasRunToEnd = busyMs !== undefined && outcomes.length > 0 && outOfMemory === undefined;
  if (hasRunToEnd) onPeakMeasured(state, lane, outcomes.length, report.peakBytes);
  if (report.isStalled) {
    lane.isStalled = true;
    lane.queue.estimate.onStalled();
  }
  if (batch.reported === batch.size) endBatch(state, batch, now);
}

function checkReport(batch: AssignedBatch, report: Report): void {
  const { from, outcomes, returnFrom = Infinity } = report;
  const end = from + outcomes.length + (isTaskUnfinished(report) ? 1 : 0);
  if (from > batch.reported || end > batch.size || end > returnFrom) {
    throw new ProtocolError("a report that does not match its batch");
  }
}

function areSmallResults(outcomes: Outcome[]): outcomes is Inline[] {
  return outcomes.every(isSelfContained);
}

/** The usual end of a map's batch, for which its ranges need not be split. */
function settleWholeBatch(state: SchedulerState, batch: AssignedBatch, results: Inline[]): void {
  for (const range of batch.ranges) {
    const from = batch.reported;
    batch.reported += range.size;
    if (range.size === 1) settleTask(state, range, results[from]);
    else settleRange(state, range, results.slice(from, batch.reported));
  }
}

/** The batch must have been expanded. */
function takeNextTask(batch: AssignedBatch): SingleTask {
  const task = batch.ranges[batch.reported]!;
  batch.reported++;
  return task;
}

function onOutcome(state: SchedulerState, task: SingleTask, outcome: Outcome): void {
  const wasCancelled = isFinished(task);
  if (wasCancelled) discardOutcome(state, outcome);
  else if (isFailure(outcome)) onTaskThrew(state, task, outcome);
  else settleTask(state, task, outcome);
}

/** The worker will not run the batch's tasks from this position on. */
function onGivenBack(state: SchedulerState, batch: AssignedBatch, position: number): void {
  batch.size = position;
  for (const task of batch.ranges.splice(position)) {
    if (isAssignedTo(task, batch)) moveToWaiting(state, task, batch.lane.isRecalled);
  }
}

function recordTime(
  state: SchedulerState,
  { group, lane }: AssignedBatch,
  report: Report,
  { taskName, failures }: Pick<Span, "taskName" | "failures">,
  now: number,
): void {
  const { outcomes, busyMs, peakBytes } = report;
  const { name, label = name } = group.definition;
  // After a stall, the quick tasks have been reported already, and the whole time is put down to the slow one.
  if (outcomes.length > 0 && busyMs !== undefined) group.estimate.onMeasured(outcomes.length, busyMs);
  // So those quick tasks get a span of no length. The slow one may never end, and they must be counted all the same.
  const isUnderWay = busyMs === undefined && !isTaskUnfinished(report);
  const endedAt = isUnderWay ? lane.busySince : now;
  state.instructions.spans.push({
    workerId: String(lane.worker.id),
    slot: lane.slot,
    client: rootOf(group.client).id,
    name: label,
    taskName,
    cores: taskCoresOf(lane),
    endedAt,
    busyMs: busyMs ?? endedAt - lane.busySince,
    tasks: outcomes.length,
    waitedMs: waitedMsOf(lane, now) || undefined,
    failures,
    peakBytes,
    isCutOff: isTaskUnfinished(report) || undefined,
  });
}

function endBatch(state: SchedulerState, batch: AssignedBatch, now: number): void {
  const { lane } = batch;
  const wasRunning = lane.batches[0] === batch;
  if (wasRunning) {
    lane.busySince = now;
    lane.isStalled = false;
    lane.waitedMs = 0;
    forgetRunningUse(lane);
  }
  lane.batches.splice(lane.batches.indexOf(batch), 1);
  lane.worker.batches.delete(batch.id);
  answerStopRequests(state, batch);
  if (lane.batches.length === 0) closeLane(state, lane, now);
  else state.lanesToRefill.add(lane);
}
