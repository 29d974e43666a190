// Workers coming and going.
import type { WorkerHello } from "../../protocol/messages.js";
import type { LeaveReason, WorkerView } from "../../protocol/views.js";
import { leaveTime } from "../../protocol/walltime.js";
import { unfold } from "./task-ranges.js";
import { closeLane, copyResources } from "./lanes.js";
import { learnFrom } from "./pools.js";
import { enqueue } from "./queues.js";
import { onCutOff, onInterrupted, onVanished } from "./failures.js";
import type { Lane, State, Task, WorkerState } from "./state.js";

/** Ends that differ by less are the same end, as two clocks see it. */
const SAME_END_MS = 5000;

export function onWorkerJoined(state: State, id: number, hello: WorkerHello, now: number): void {
  const worker: WorkerState = {
    id,
    hello,
    free: copyResources(hello.resources),
    lanes: new Map(),
    freeSlots: [],
    startedAt: now - hello.ageMs,
    joinedAt: now,
    endsAt: now + hello.leftMs,
    idleSince: now,
    isDraining: false,
    isListed: false,
    batches: new Map(),
    audiences: new Set(),
  };
  state.workers.set(id, worker);
  state.slots += hello.resources.processes;
  state.isStatusStale = true;
  if (hello.jobId !== undefined) {
    state.workersByJob.set(hello.jobId, (state.workersByJob.get(hello.jobId) ?? new Set()).add(worker));
    const jobEndsAt = state.jobEnds.get(hello.jobId);
    if (jobEndsAt !== undefined && jobEndsAt > now) setEnd(state, worker, jobEndsAt, now);
  }
  learnFrom(state, worker);
  state.workersWithRoom.add(worker);
  state.instructions.joined.push(viewOf(worker));
  if (hello.jobId !== undefined && state.drainingJobs.has(hello.jobId)) drainWorker(state, worker, now);
}

export function setEnd(state: State, worker: WorkerState, jobEndsAt: number, now: number): void {
  const endsAt = leaveTime(worker.startedAt, jobEndsAt);
  if (endsAt === worker.endsAt || Math.abs(endsAt - worker.endsAt) < SAME_END_MS) return;
  worker.endsAt = endsAt;
  learnFrom(state, worker);
  state.instructions.tellWorker(worker.id, { type: "deadline", leftMs: endsAt - now });
}

export function drainWorker(state: State, worker: WorkerState, now: number): void {
  worker.isDraining = true;
  if (worker.lanes.size === 0) dismiss(state, worker, "drained", now);
}

export function dismiss(state: State, worker: WorkerState, reason: LeaveReason, now: number): void {
  onWorkerLeft(state, worker, reason, now);
  state.instructions.tellWorker(worker.id, { type: "leave" });
}

/** `isUnexplained`: nobody said why it went, so one of its tasks may be the reason. */
export function onWorkerLeft(
  state: State,
  worker: WorkerState,
  reason: LeaveReason,
  now: number,
  isUnexplained = false,
): void {
  state.instructions.left.push({ id: worker.id, view: viewOf(worker), reason });
  worker.isDraining = true;
  for (const lane of worker.lanes.values()) {
    lane.batches.forEach(unfold);
    const running = runningTask(lane);
    if (reason === "walltime" || now >= worker.endsAt) {
      if (running !== undefined) onCutOff(state, running, lane, reason === "walltime", now);
    } else if (isUnexplained) {
      for (const task of tasksOf(lane)) onVanished(state, task, worker, now);
    } else if (running !== undefined && worker.endsAt === Infinity) {
      onInterrupted(state, running, now);
    }
    for (const task of tasksOf(lane)) enqueue(state, task);
    closeLane(state, lane, now);
  }

  state.workers.delete(worker.id);
  state.slots -= worker.hello.resources.processes;
  state.isStatusStale = true;
  const { jobId } = worker.hello;
  if (jobId !== undefined) {
    const siblings = state.workersByJob.get(jobId)!;
    siblings.delete(worker);
    if (siblings.size === 0) {
      state.workersByJob.delete(jobId);
      // If the job is requeued, that end is not its next run's. A worker that merely joins again knows its own.
      state.jobEnds.delete(jobId);
    }
  }
  for (const audience of worker.audiences) audience.delete(worker);
  state.workersWithRoom.prune(state.workers.size);
  state.hasSupplyChanged = true;
}

function tasksOf({ batches }: Lane): Task[] {
  return batches.flatMap((batch) => batch.tasks.filter((task) => task.batch === batch));
}

/** The task that the lane is known to be running: the only one that its batch has left. */
function runningTask({ batches: [batch] }: Lane): Task | undefined {
  const task = batch?.tasks[batch.next];
  return task !== undefined && task.batch === batch && task === batch!.tasks.at(-1) ? task : undefined;
}

export function viewOf({ id, hello, joinedAt, endsAt, lanes, idleSince, isDraining }: WorkerState): WorkerView {
  const { jobId, pool, host, address, resources } = hello;
  return {
    id: String(id),
    jobId,
    pool,
    host,
    address,
    resources,
    joinedAt,
    endsAt,
    running: lanes.size,
    idleSince,
    draining: isDraining,
  };
}
