import type { TaskAttempt } from "../../protocol/task-history.js";
import type { RecordedTask, RunEvent, RunProgress } from "../record/format.js";
import type { Sample } from "../snapshot.js";
import { FailureGroups } from "./failures.js";
import { Fleet } from "./fleet.js";
import { Series } from "./series.js";
import { TaskTimes } from "./task-times.js";

/** What the events of a run's record add up to. Its memory grows only with the workers and the tasks that are under way. */
export class RunHistory {
  readonly startedAt: number;
  readonly fleet: Fleet;
  readonly series = new Series();
  readonly times = new TaskTimes();
  readonly failures = new FailureGroups();
  /** By task: its latest line, which ends with the attempt that runs. */
  readonly running = new Map<number, RecordedTask>();
  /** By running task: when the first of its children began. How long it has waited is recorded only when it ends. */
  readonly firstChildAt = new Map<number, number>();
  /** The time of the latest event. */
  lastAt: number;
  /** By unfinished task: its last attempt that has been counted. Every line of a task repeats its earlier attempts. */
  readonly #counted = new Map<number, string>();

  constructor(startedAt: number) {
    this.startedAt = startedAt;
    this.lastAt = startedAt;
    this.fleet = new Fleet(startedAt);
  }

  add(event: RunEvent): void {
    const { fleet } = this;
    this.lastAt = Math.max(this.lastAt, timeOfEvent(event));
    switch (event.type) {
      case "job":
        return fleet.onJob(event.event, event.job, event.at);
      case "worker":
        return fleet.onWorker(event.worker);
      case "workerLeft":
        return fleet.onWorkerLeft(event.workerId, event.reason, event.at);
      case "usage":
        return fleet.onUsage(event.workerId, event.usage, event.at);
      case "shortage":
        return fleet.onShortage(event.shortage);
      case "closing":
        return fleet.onClosing(event.at);
      case "span":
        fleet.onSpan(event);
        return this.times.onSpan(event);
      case "task":
        return this.#onTask(event);
      case "progress":
        return this.series.add(this.sampleOf(event));
    }
  }

  sampleOf({ at, tasks, workers, runners }: RunProgress): Sample {
    const { done: completed, failed, waiting, running: busyRunners } = tasks;
    return { at: at - this.startedAt, completed, failed, waiting, busyRunners, runners, workers };
  }

  #onTask(task: RecordedTask): void {
    const { id, parent, state, attempts } = task;
    if (state === "running") this.running.set(id, task);
    else this.running.delete(id);
    if (state !== "running") this.firstChildAt.delete(id);
    if (parent !== undefined && !this.firstChildAt.has(parent) && this.running.has(parent)) {
      this.firstChildAt.set(parent, attempts.at(-1)?.startedAt ?? task.at);
    }

    const counted = this.#counted.get(id);
    const firstNew = counted === undefined ? 0 : attempts.findLastIndex((attempt) => identify(attempt) === counted) + 1;
    const ended = attempts.slice(firstNew).filter(({ end }) => end !== undefined);
    if (state !== "running" && state !== "waiting") this.#counted.delete(id);
    else if (ended.length > 0) this.#counted.set(id, identify(ended.at(-1)!));

    for (const attempt of ended) this.fleet.onAttemptEnded(task, attempt);
    this.times.onTask(task, ended);
    this.failures.onTask(task);
  }
}

export function timeOfEvent(event: RunEvent): number {
  return event.type === "span" ? event.endedAt : event.at;
}

function identify({ workerId, batch, position }: TaskAttempt): string {
  return `${workerId} ${batch} ${position}`;
}
