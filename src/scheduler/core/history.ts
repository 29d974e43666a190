// What the run's record is told of tasks. A task is told of by itself if it is a command, has an attempt that was slow
// or went wrong, has failed, or is a parent or one of its first children. The others are only counted, so that a map of trivial tasks costs nothing here.
import type { FromClient } from "../../protocol/messages.js";
import { describeRunnerEnd, isTaskUnfinished } from "../../protocol/runner-end.js";
import { holdsCommands, NOTABLE_CHILDREN, NOTABLE_TASK_MS } from "../../protocol/task-history.js";
import type { AttemptEnd, SchedulerAttempt, TaskNews } from "../../protocol/task-history.js";
import type { TaskProgress, TaskTotals } from "../../protocol/task-totals.js";
import type { Report } from "../../protocol/worker-messages.js";
import { isFailure, type Failure, type Outcome } from "../../values/types.js";
import { taskCoresOf, taskKnownToRun, waitedMsOf } from "./lanes.js";
import { rootOf } from "./state.js";
import type {
  AssignedBatch,
  ClientState,
  EndedCounts,
  GroupState,
  Lane,
  SchedulerState,
  SingleTask,
  TaskRange,
} from "./state.js";
import { expandBatch, isFinished, nameOf } from "./task-states.js";

const KEPT_ATTEMPTS = 20;

/** What becomes of a task that is settled. `dependent` is a failure that comes from a task that it needs. */
export type TaskFate = "done" | "cached" | "failed" | "dependent" | "cancelled";

type AttemptTimes = Pick<SchedulerAttempt, "startedAt" | "endedAt" | "isEstimated">;

type Counts = Pick<SchedulerState, "ended" | "unfinished" | "upcoming" | "lanes">;

export function progressOf(state: SchedulerState): TaskProgress {
  const { workers, slots, openEndedStreams } = state;
  return { tasks: totalsOf(state), workers: workers.size, runners: slots, isOpenEnded: openEndedStreams > 0 };
}

export function progressOfClient(state: SchedulerState, client: ClientState): TaskProgress {
  const counts = { ended: client.ended, unfinished: client.unfinished, upcoming: 0, lanes: 0 };
  let isOpenEnded = false;
  for (const { upcoming } of client.groups.values()) {
    if (upcoming === Infinity) isOpenEnded = true;
    else counts.upcoming += upcoming;
  }
  for (const worker of state.workers.values()) {
    for (const { batches } of worker.lanes.values()) if (batches[0]?.group.client === client) counts.lanes++;
  }
  return { ...progressOf(state), tasks: totalsOf(counts), isOpenEnded };
}

function totalsOf({ ended, unfinished, upcoming, lanes }: Counts): TaskTotals {
  // A lane may still be stopping a task that was cancelled.
  const running = Math.min(lanes, unfinished);
  return { ...ended, cutOff: 0, running, waiting: unfinished - running + upcoming };
}

export function countEnded(state: SchedulerState, client: ClientState, how: keyof EndedCounts, tasks: number): void {
  state.ended[how] += tasks;
  client.ended[how] += tasks;
}

export function setUpcoming(state: SchedulerState, group: GroupState, upcoming: number): void {
  if (group.upcoming === Infinity) state.openEndedStreams--;
  else state.upcoming -= group.upcoming;
  group.upcoming = upcoming;
  if (upcoming === Infinity) state.openEndedStreams++;
  else state.upcoming += upcoming;
}

/** Whether any of the report's successes is to be told of by itself. */
export function hasNotableTask({ group, ranges }: AssignedBatch, { lastMs = 0 }: Report): boolean {
  return lastMs >= NOTABLE_TASK_MS || isAlwaysTold(group) || ranges.some(({ attempts }) => attempts);
}

/** Call this for each task of a report before it is settled or waits again. `at` is its place among the report's. */
export function noteReportedAttempt(
  task: SingleTask,
  batch: AssignedBatch,
  report: Report,
  at: number,
  now: number,
): void {
  if (isFinished(task)) return;
  const outcome = report.outcomes[at];
  const { end, cause } =
    at < report.outcomes.length ? endOfOutcome(outcome, report, at) : endWithoutOutcome(batch, report);
  const times = timesOf(batch.lane, report, at, now);
  const isQuick = times.isEstimated || now - times.startedAt < NOTABLE_TASK_MS;
  if (end === "done" && isQuick && !task.attempts && !isAlwaysTold(batch.group)) return;
  const peakBytes = (report.outOfMemory?.reachedBytes ?? report.peakBytes) || undefined;
  const failure = isFailure(outcome) ? outcome : undefined;
  const waitedMs = waitedMsOf(batch.lane, now) || undefined;
  addAttempt(task, { ...attemptOf(task, batch, report.from + at), ...times, waitedMs, peakBytes, end, cause, failure });
}

/** The lane's worker has left. */
export function noteLostAttempt(lane: Lane, end: AttemptEnd, now: number): void {
  const task = taskKnownToRun(lane);
  if (task !== undefined && !isFinished(task)) addAttempt(task, { ...presentAttemptOf(task, lane), endedAt: now, end });
}

/** Call this before the task is moved. */
export function noteWaitingAgain(state: SchedulerState, task: SingleTask): void {
  if (task.attempts) state.history.push(newsOf(task, "waiting"));
}

/** Call this before the task is moved. */
export function noteSettled(state: SchedulerState, task: SingleTask, outcome: Outcome, fate: TaskFate): void {
  const recorded = fate === "dependent" ? "failed" : fate;
  countEnded(state, task.group.client, recorded, 1);
  if (recorded !== "failed" && !task.attempts && !holdsCommands(task.group.definition)) return;
  const failure: Failure | undefined = isFailure(outcome) ? outcome : undefined;
  state.history.push({ ...newsOf(task, recorded), failure, isDependent: fate === "dependent" });
}

/** Call this before the tasks are moved. The record gives a running attempt the time at which it hears of this. */
export function noteCancelled(state: SchedulerState, range: TaskRange): void {
  if (isFinished(range)) return;
  countEnded(state, range.group.client, "cancelled", range.size);
  const lane = range.state.phase === "assigned" ? range.state.batch.lane : undefined;
  if (lane && taskKnownToRun(lane) === range) addAttempt(range, { ...presentAttemptOf(range, lane), end: "cancelled" });
  if (range.attempts || (range.size === 1 && isAlwaysTold(range.group))) {
    state.history.push(newsOf(range, "cancelled"));
  }
}

/** A command whose result was in a checkpoint has no task here, but gets an id as if it had. */
export function noteSavedCommand(
  state: SchedulerState,
  { client, definition }: GroupState,
  { index, item, name = definition.name }: Extract<FromClient, { type: "savedCommand" }>,
): void {
  state.sequence++;
  const id = state.sequence;
  state.history.push({ id, client: client.id, group: definition, index, name, item, state: "cached", attempts: [] });
}

/** Tells of each attempt that has been running for a while, once. */
export function noteRunningTasks(state: SchedulerState, now: number): void {
  for (const worker of state.workers.values()) {
    for (const lane of worker.lanes.values()) {
      const task = taskKnownToRun(lane);
      const [batch] = lane.batches;
      if (task === undefined || isFinished(task) || batch!.isAnnounced || now - lane.busySince < NOTABLE_TASK_MS)
        continue;
      batch!.isAnnounced = true;
      task.attempts ??= [];
      const attempt = { ...presentAttemptOf(task, lane), cores: taskCoresOf(lane) };
      state.history.push({ ...newsOf(task, "running"), attempts: [...task.attempts, attempt] });
    }
  }
}

/** Whether a task of the group is told of by itself, however quickly it succeeds. */
function isAlwaysTold({ definition, client: { parent, ended } }: GroupState): boolean {
  return holdsCommands(definition) || (parent !== undefined && ended.done < NOTABLE_CHILDREN);
}

function newsOf(task: SingleTask, state: TaskNews["state"]): TaskNews {
  const { group, order, index, items, offset, attempts = [] } = task;
  const { client, definition } = group;
  return {
    id: order,
    client: rootOf(client).id,
    parent: client.parent?.task.order,
    group: definition,
    index,
    name: nameOf(task),
    item: items[offset],
    state,
    attempts,
  };
}

/** The list is replaced, since news that the record has yet to take may hold the old one. */
function addAttempt(task: SingleTask, attempt: SchedulerAttempt): void {
  task.attempts = [...(task.attempts?.slice(1 - KEPT_ATTEMPTS) ?? []), attempt];
}

function attemptOf(task: SingleTask, { id, lane }: AssignedBatch, position: number): SchedulerAttempt {
  const { worker, slot, busySince, holds } = lane;
  const otherHosts = holds.length > 1 ? holds.slice(1).map((hold) => hold.worker.hello.host) : undefined;
  const { host, jobId } = worker.hello;
  const number = (task.failures?.endedRuns ?? 0) + 1;
  return {
    number,
    workerId: String(worker.id),
    slot,
    host,
    otherHosts,
    jobId,
    batch: id,
    position,
    startedAt: busySince,
  };
}

function presentAttemptOf(task: SingleTask, lane: Lane): SchedulerAttempt {
  const batch = lane.batches[0]!;
  expandBatch(batch);
  return attemptOf(task, batch, batch.reported);
}

function endOfOutcome(outcome: Outcome, report: Report, at: number): Pick<SchedulerAttempt, "end" | "cause"> {
  const wasKilled = report.outOfMemory !== undefined && report.crash === undefined && at === report.outcomes.length - 1;
  if (wasKilled) return { end: "outOfMemory" };
  return { end: isFailure(outcome) ? "failed" : "done" };
}

function endWithoutOutcome({ lane }: AssignedBatch, report: Report): Pick<SchedulerAttempt, "end" | "cause"> {
  const { crash, outOfMemory, hasYielded } = report;
  if (hasYielded) return { end: "outOfMemory", cause: "It was stopped to leave memory for older tasks." };
  if (crash === undefined) return { end: lane.worker.isEnding ? "jobEnded" : "walltime" };
  return outOfMemory ? { end: "outOfMemory" } : { end: "crashed", cause: `Its runner ${describeRunnerEnd(crash)}` };
}

/** A runner times the last task of a batch, and ends a batch after a slow one. So the others were all quick. */
function timesOf({ busySince }: Lane, report: Report, at: number, now: number): AttemptTimes {
  const { outcomes, lastMs, busyMs = now - busySince, isStalled } = report;
  const count = outcomes.length + (isTaskUnfinished(report) ? 1 : 0);
  const endsWithSlowTask = isStalled ? false : at === count - 1 && (lastMs !== undefined || count === 1);
  if (endsWithSlowTask) return { startedAt: Math.round(now - (lastMs ?? busyMs)), endedAt: now };
  const shareMs = Math.min(NOTABLE_TASK_MS - 1, (busyMs - (lastMs ?? 0)) / (lastMs === undefined ? count : count - 1));
  const startedAt = Math.round(now - busyMs + at * shareMs);
  return { startedAt, endedAt: Math.round(startedAt + shareMs), isEstimated: true };
}
