// Closes a lane that has lost a worker, and takes its tasks back.
import type { AttemptEnd } from "../../protocol/task-history.js";
import { onCutOff, onWorkerVanished, runAgain } from "./failures.js";
import { answerStopRequests } from "./held-tasks.js";
import { noteLostAttempt } from "./history.js";
import { closeLane, taskKnownToRun } from "./lanes.js";
import { discardOutcome } from "./references.js";
import { noteEndOfRun } from "./runs.js";
import type { Departure, Lane, SchedulerState, WorkerLoss } from "./state.js";
import { expandBatch, isAssignedTo } from "./task-states.js";
import { spanOfLane } from "./views.js";

/** `loss` is of the lane's own worker, or of another that it held. Tasks that may have had a part in it are charged. */
export function abandonLane(state: SchedulerState, lane: Lane, loss: WorkerLoss, now: number): void {
  takeTasksBack(state, lane, loss, now);
  if (lane.doubt !== undefined) discardOutcome(state, lane.doubt.report.outcomes);
  for (const { id } of lane.batches) lane.worker.batches.delete(id);
  closeLane(state, lane, now);
}

function takeTasksBack(state: SchedulerState, lane: Lane, { worker, departure }: WorkerLoss, now: number): void {
  const { batches } = lane;
  for (const batch of batches) {
    expandBatch(batch);
    noteEndOfRun(batch, undefined, now);
    answerStopRequests(state, batch);
  }
  const tasks = batches.flatMap((batch) => batch.ranges.filter((task) => isAssignedTo(task, batch)));
  const running = taskKnownToRun(lane);
  const isAtWalltime = departure === "walltime" || now >= worker.endsAt;
  noteLostAttempt(lane, isAtWalltime ? "walltime" : endOfAttemptAt(departure), now);
  state.instructions.spans.push({ ...spanOfLane(lane, now), isCutOff: true });
  for (const task of tasks) {
    if (typeof departure === "object") {
      onWorkerVanished(state, task, worker, now, departure.bug);
    } else if (departure === "vanished" && !isAtWalltime) {
      onWorkerVanished(state, task, worker, now);
    } else if (task === running) {
      onCutOff(state, task, lane, departure === "walltime", now);
    } else {
      runAgain(state, task);
    }
  }
}

function endOfAttemptAt(departure: Departure): AttemptEnd {
  return departure === "vanished" || typeof departure === "object" ? "workerLost" : "jobEnded";
}
