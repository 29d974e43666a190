// Workers coming and going.
import type { WorkerHello } from "../../protocol/messages.js";
import type { AttemptEnd } from "../../protocol/task-history.js";
import type { LeaveReason } from "../../protocol/views.js";
import { leaveTime } from "../../protocol/walltime.js";
import { onCutOff, onWorkerVanished, runAgain } from "./failures.js";
import { lifetimeOf, poolOfWorker } from "./fit.js";
import { answerStopRequests } from "./held-tasks.js";
import { noteLostAttempt } from "./history.js";
import { closeLane, copyResources, taskKnownToRun } from "./lanes.js";
import { onJobMayBeKilled } from "./lost-jobs.js";
import { usableShareOf } from "./packing.js";
import { noteEndOfRun } from "./runs.js";
import type { Lane, SchedulerState, WorkerState } from "./state.js";
import { expandBatch, isAssignedTo } from "./task-states.js";
import { SAME_END_MS } from "./tuning.js";
import { spanOfLane, viewOfWorker } from "./views.js";

/**
 * `vanished`: its connection closed, and neither it nor the batch system had said why. `bug`: it met a bug in
 * batchpool, and this is its message. Others see both as `lost`.
 */
type Departure = LeaveReason | "vanished" | { bug: string };

export function onWorkerJoined(state: SchedulerState, id: number, hello: WorkerHello, now: number): void {
  const worker: WorkerState = {
    id,
    hello,
    free: copyResources(hello.resources),
    isPackedByUse: state.isPackingByUse,
    usedBytes: 0,
    hasHadKernelKill: false,
    lanes: new Map(),
    freeSlots: [],
    startedAt: now - hello.ageMs,
    joinedAt: now,
    endsAt: now + hello.leftMs,
    idleSince: now,
    isDraining: false,
    isEnding: false,
    isListed: false,
    batches: new Map(),
    knows: new Set(),
  };
  state.workers.set(id, worker);
  state.slots += hello.resources.processes;
  state.workersWithRoom.onRoomGained(worker);
  state.isStatusStale = true;
  const pool = poolOfWorker(state, worker);
  if (pool === undefined) state.workersByHand.add(worker);
  else pool.onShapeSeen(hello.resources, usableShareOf(worker));
  learnLifetime(state, worker);

  const { jobId } = hello;
  if (jobId !== undefined) addToJob(state, worker, jobId, now);
  state.instructions.joined.push(viewOfWorker(worker));
  if (jobId !== undefined && state.drainingJobs.has(jobId)) drainWorker(state, worker, now);
}

function addToJob(state: SchedulerState, worker: WorkerState, jobId: string, now: number): void {
  const workersOfJob = state.workersByJob.get(jobId) ?? new Set();
  workersOfJob.add(worker);
  state.workersByJob.set(jobId, workersOfJob);
  const jobEndsAt = state.jobEnds.get(jobId);
  if (jobEndsAt !== undefined && jobEndsAt > now) onJobEndKnown(state, worker, jobEndsAt, now);
}

/** The batch system has said when the worker's job ends. Its word counts for more than the worker's own. */
export function onJobEndKnown(state: SchedulerState, worker: WorkerState, jobEndsAt: number, now: number): void {
  const endsAt = leaveTime(worker.startedAt, jobEndsAt);
  if (endsAt === worker.endsAt || Math.abs(endsAt - worker.endsAt) < SAME_END_MS) return;
  worker.endsAt = endsAt;
  learnLifetime(state, worker);
  state.instructions.tellWorker(worker.id, { type: "deadline", leftMs: endsAt - now });
}

function learnLifetime(state: SchedulerState, worker: WorkerState): void {
  if (worker.endsAt < Infinity) poolOfWorker(state, worker)?.onLifetimeSeen(worker.id, lifetimeOf(worker));
  state.mustCheckAllQueues = true;
}

export function drainWorker(state: SchedulerState, worker: WorkerState, now: number): void {
  worker.isDraining = true;
  dismissIfDrained(state, worker, now);
}

export function onWorkerEnding(state: SchedulerState, worker: WorkerState, now: number): void {
  if (!worker.isEnding && now < worker.endsAt) onJobMayBeKilled(state, worker, false);
  worker.isEnding = true;
  state.mustCheckAllQueues = true;
  drainWorker(state, worker, now);
}

/** Sends a draining worker away once it has no task. */
export function dismissIfDrained(state: SchedulerState, worker: WorkerState, now: number): void {
  if (!worker.isDraining || worker.lanes.size > 0) return;
  dismissWorker(state, worker, worker.isEnding ? "signal" : "drained", now);
}

export function dismissWorker(state: SchedulerState, worker: WorkerState, reason: LeaveReason, now: number): void {
  onWorkerLeft(state, worker, reason, now);
  state.instructions.tellWorker(worker.id, { type: "leave" });
}

export function onWorkerLeft(state: SchedulerState, worker: WorkerState, departure: Departure, now: number): void {
  const reason = departure === "vanished" || typeof departure === "object" ? "lost" : departure;
  state.instructions.left.push({ id: worker.id, view: viewOfWorker(worker), reason });
  worker.isDraining = true;
  const isUnplanned = departure === "vanished" || departure === "lost" || departure === "signal";
  if (isUnplanned && !worker.isEnding && now < worker.endsAt) onJobMayBeKilled(state, worker, departure === "vanished");
  for (const lane of worker.lanes.values()) {
    takeTasksBack(state, lane, departure, now);
    closeLane(state, lane, now);
  }

  state.workers.delete(worker.id);
  state.workersByHand.delete(worker);
  state.slots -= worker.hello.resources.processes;
  state.workersWithRoom.onWorkerLeft(state.workers.size);
  if (worker.hello.jobId !== undefined) removeFromJob(state, worker, worker.hello.jobId);
  for (const knownBy of worker.knows) knownBy.delete(worker);
  state.isStatusStale = true;
  state.mustCheckAllQueues = true;
}

function removeFromJob(state: SchedulerState, worker: WorkerState, jobId: string): void {
  const workersOfJob = state.workersByJob.get(jobId)!;
  workersOfJob.delete(worker);
  if (workersOfJob.size > 0) return;
  state.workersByJob.delete(jobId);
  // If the job is requeued, its next run has another end. A worker that only connects again remembers its own.
  state.jobEnds.delete(jobId);
}

/** Takes the tasks of a lane whose worker has left, and charges those that may have had a part in that. */
function takeTasksBack(state: SchedulerState, lane: Lane, departure: Departure, now: number): void {
  const { worker, batches } = lane;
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
