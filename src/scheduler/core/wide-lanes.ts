// The end of an MPI task that has ranks on several workers' nodes. Only the first of those runs it, and reports on it.
//
// If another of them leaves, the task is stopped, and is then treated as if its own worker had left. But the task may
// fail for the loss of its ranks before the scheduler knows of that. So a failure counts only once each of the other
// workers has said that it is still there.
import type { Report } from "../../protocol/worker-messages.js";
import { isFailure } from "../../values/types.js";
import { releaseHold } from "./lanes.js";
import { abandonLane } from "./lost-lanes.js";
import { discardOutcome } from "./references.js";
import { onReport } from "./reports.js";
import type { Departure, Hold, Lane, SchedulerState, WorkerState } from "./state.js";

export function isWide({ holds, loss }: Lane): boolean {
  return holds.length > 1 || loss !== undefined;
}

/** The lane has a single task, so this is its last report. */
export function onReportOfWideLane(state: SchedulerState, lane: Lane, report: Report, now: number): void {
  if (lane.doubt !== undefined) return;
  const hasFailed = report.outcomes.some(isFailure);
  const hasSucceeded = report.outcomes.length > 0 && !hasFailed;
  if (lane.loss !== undefined && !hasSucceeded) {
    discardOutcome(state, report.outcomes);
    return abandonLane(state, lane, lane.loss, now);
  }
  if (!hasFailed) return onReport(state, lane.worker, report, now);
  const workers = new Set(lane.holds.slice(1).map(({ worker }) => worker));
  lane.doubt = { report, workers };
  for (const { id } of workers) state.instructions.tellWorker(id, { type: "areYouThere", batch: report.batch });
}

/** Gives the lane that the answer is for, unless that has closed. */
export function onStillHere(state: SchedulerState, worker: WorkerState, batch: number, now: number): Lane | undefined {
  const lane = [...worker.guests.keys()].find(({ doubt }) => doubt?.report.batch === batch);
  if (lane?.doubt === undefined) return undefined;
  const { report, workers } = lane.doubt;
  workers.delete(worker);
  if (workers.size === 0) onReport(state, lane.worker, report, now);
  return lane;
}

/** The lane keeps what it holds elsewhere until its own worker has ended the other ranks. */
export function onNodeLost(state: SchedulerState, lane: Lane, hold: Hold, departure: Departure, now: number): void {
  releaseHold(state, lane, hold, now);
  lane.holds.splice(lane.holds.indexOf(hold), 1);
  if (lane.loss !== undefined) return;
  lane.loss = { worker: hold.worker, departure };
  if (lane.doubt !== undefined) return abandonLane(state, lane, lane.loss, now);
  state.instructions.tellWorker(lane.worker.id, { type: "cancel", slot: lane.slot, batch: lane.batches[0]!.id });
}
