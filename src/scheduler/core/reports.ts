// What workers say of their batches. A report on a batch that is no longer theirs, or a repeated one, changes nothing.
import type { Report } from "../../protocol/messages.js";
import { coresFor } from "../../protocol/resources.js";
import { isFailure, type Outcome } from "../../values/types.js";
import { settleFollowers } from "./task-ranges.js";
import { closeLane } from "./lanes.js";
import { enqueue } from "./queues.js";
import { discard } from "./references.js";
import { onCrash, onThrown } from "./failures.js";
import { ProtocolError, type BatchState, type State, type Task, type WorkerState } from "./state.js";
import { settle } from "./tasks.js";

export function onReport(state: State, worker: WorkerState, report: Report, now: number): void {
  const batch = worker.batches.get(report.batch);
  if (batch === undefined || report.from < batch.next) return discard(state, report.outcomes);
  const { lane } = batch;
  const end = report.from + report.outcomes.length + (report.crash === undefined ? 0 : 1);
  if (report.from > batch.next || end > batch.size || end > (report.returnFrom ?? end)) {
    throw new ProtocolError("a report that does not match its batch");
  }

  const outcomes = batch.isFolded ? settleFollowers(state, batch, report.outcomes) : report.outcomes;
  if (report.busyMs !== undefined) measure(state, batch, report, report.busyMs, outcomes.filter(isFailure).length, now);
  const { tasks } = batch;
  for (let at = 0; at < outcomes.length; at++) onOutcome(state, tasks[batch.next++]!, outcomes[at], now);
  if (report.crash !== undefined) onCrash(state, tasks[batch.next++]!, report.crash, now);
  batch.size = Math.min(batch.size, report.returnFrom ?? Infinity);
  if (batch.size < tasks.length)
    for (const task of tasks.splice(batch.size)) if (task.batch === batch) enqueue(state, task, lane.isRecalled);
  if (report.isStalled) {
    lane.isStalled = true;
    lane.queue.estimate.observeStall();
  }
  if (batch.next < tasks.length) return;

  if (lane.batches[0] === batch) {
    lane.busySince = now;
    lane.isStalled = false;
  }
  lane.batches.splice(lane.batches.indexOf(batch), 1);
  worker.batches.delete(batch.id);
  if (lane.batches.length === 0) closeLane(state, lane, now);
  else state.changedLanes.add(lane);
}

function measure(
  state: State,
  { group, lane }: BatchState,
  { from, outcomes }: Report,
  busyMs: number,
  failures: number,
  now: number,
): void {
  // After a stall, the time is that of the one long task.
  if (outcomes.length > 0) group.estimate.observe(outcomes.length, busyMs);
  state.instructions.spans.push({
    workerId: String(lane.worker.id),
    slot: lane.slot,
    name: group.definition.name,
    cores: coresFor(lane.queue.need, lane.worker.hello.resources),
    endedAt: now,
    busyMs,
    tasks: from + outcomes.length,
    failures,
  });
}

function onOutcome(state: State, task: Task, outcome: Outcome, now: number): void {
  if (task.phase === "settled") return discard(state, outcome);
  if (!isFailure(outcome)) return settle(state, task, outcome);
  onThrown(state, task, outcome, now);
}
