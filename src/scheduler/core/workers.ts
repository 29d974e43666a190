// Workers coming and going.
import type { WorkerHello } from "../../protocol/messages.js";
import type { LeaveReason } from "../../protocol/views.js";
import { leaveTime } from "../../protocol/walltime.js";
import { lifetimeOf, poolOfWorker } from "./fit.js";
import { copyResources, isUnheld } from "./holds.js";
import { onJobMayBeKilled } from "./lost-jobs.js";
import { abandonLane } from "./lost-lanes.js";
import { usableShareOf } from "./packing.js";
import { endStepsOf } from "./spreading.js";
import type { Departure, Lane, SchedulerState, WorkerState } from "./state.js";
import { SAME_END_MS } from "./tuning.js";
import { viewOfWorker } from "./views.js";
import { onNodeLost } from "./wide-lanes.js";

export function onWorkerJoined(state: SchedulerState, id: number, hello: WorkerHello, now: number): void {
  const worker: WorkerState = {
    id,
    hello,
    free: copyResources(hello.resources),
    isPackedByUse: state.isPackingByUse,
    usedBytes: 0,
    hasHadKernelKill: false,
    lanes: new Map(),
    guests: new Map(),
    pausedLanes: 0,
    owesCores: false,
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
  if (!worker.isDraining || !isUnheld(worker)) return;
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
  endStepsOf(state, worker);
  const lanes = [...worker.lanes.values()];
  for (const lane of lanes) abandonLane(state, lane, lane.loss ?? { worker, departure }, now);
  for (const [lane, hold] of worker.guests) {
    lanes.push(lane);
    onNodeLost(state, lane, hold, departure, now);
  }

  state.workers.delete(worker.id);
  state.workersByHand.delete(worker);
  state.slots -= worker.hello.resources.processes;
  state.workersWithRoom.onWorkerLeft(state.workers.size);
  if (worker.hello.jobId !== undefined) removeFromJob(state, worker, worker.hello.jobId);
  for (const knownBy of worker.knows) knownBy.delete(worker);
  state.isStatusStale = true;
  state.mustCheckAllQueues = true;
  for (const lane of lanes) dismissDrainedWorkersOf(state, lane, now);
}

/** Call this when the lane may have closed. */
export function dismissDrainedWorkersOf(state: SchedulerState, { holds }: Lane, now: number): void {
  for (const { worker } of holds) if (state.workers.has(worker.id)) dismissIfDrained(state, worker, now);
}

function removeFromJob(state: SchedulerState, worker: WorkerState, jobId: string): void {
  const workersOfJob = state.workersByJob.get(jobId)!;
  workersOfJob.delete(worker);
  if (workersOfJob.size > 0) return;
  state.workersByJob.delete(jobId);
  // If the job is requeued, its next run has another end. A worker that only connects again remembers its own.
  state.jobEnds.delete(jobId);
}
