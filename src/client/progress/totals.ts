import type { ClusterStatus } from "../../protocol/messages.js";

/** Counts that a group of tasks keeps anyway. They are read a few times a second, so no task pays for progress. */
export interface TaskCounts {
  /** Includes failed tasks, but not cancelled ones. */
  done: number;
  failed: number;
  unsettled: number;
  /** Items that a stream has yet to take: `Infinity` if it cannot know. */
  upcoming: number;
}

export interface TrackedGroup {
  readonly counts: TaskCounts;
  /** The `name` that all its unsettled tasks have. */
  readonly label?: string;
  readonly session: { readonly status: ClusterStatus };
}

export interface TrackingOptions {
  /** Whether the tasks that the group has already done count too, as those of a stream that goes on after a pause do. */
  countsEarlierTasks: boolean;
}

/** All that the progress line shows, at one moment. */
export interface ProgressReading {
  /** The `name` that all unsettled tasks have. */
  label?: string;
  done: number;
  failed: number;
  /** `Infinity` if it is not known. */
  total: number;
  /** Whether `total` is known, and has stopped growing. */
  isTotalFinal: boolean;
  /** Tasks a second, once one has ended. */
  rate?: number;
  leftMs?: number;
  elapsedMs: number;
  /** How long there has been no worker. */
  waitedMs: number;
  status: ClusterStatus;
}

/** The rate is measured over a window of at least this long, and of at least this many tasks. */
const WINDOW_MS = 5000;
const WINDOW_TASKS = 20;
/** Long tasks end in waves, so the window also holds this many tasks for each runner. */
const WINDOW_WAVES = 4;
/** A stream that has had no task for this long waits for its source or its reader, not for the cluster. */
const PAUSE_MS = 10_000;
/** A total that has not grown for this long is taken to be final. */
const STEADY_MS = 1000;

type DoneCounts = Pick<TaskCounts, "done" | "failed">;

/** How many tasks were done at some time. */
interface Mark {
  at: number;
  done: number;
}

/** Adds up the groups of tasks that overlap in time. */
export class ProgressTotals {
  /** Whether there was nothing left to wait for at the last reading. */
  isOver = false;
  /** Whether the total had stopped growing at the last reading. In a loop that awaits each task, it never stops. */
  isTotalSteady = false;
  readonly #startedAt: number;
  /** Each group, with those of its tasks that do not count here. */
  readonly #groups = new Map<TrackedGroup, DoneCounts>();
  readonly #ofRemovedGroups: DoneCounts = { done: 0, failed: 0 };
  #status: ClusterStatus = { workers: 0, slots: 0, jobs: [] };
  /** The rate is measured from here. */
  #windowStart: Mark;
  /** Replaces `#windowStart` once it is a whole window old. */
  #nextWindowStart: Mark;
  #lastDone = 0;
  #lastTotal = 0;
  #totalGrewAt = 0;
  #hadTasksAt: number;
  #hadWorkersAt: number;

  constructor(startedAt: number) {
    this.#startedAt = startedAt;
    this.#hadTasksAt = startedAt;
    this.#hadWorkersAt = startedAt;
    this.#windowStart = { at: startedAt, done: 0 };
    this.#nextWindowStart = { at: startedAt, done: 0 };
  }

  add(group: TrackedGroup, { countsEarlierTasks }: TrackingOptions): void {
    if (this.#groups.has(group)) return;
    const earlier = group.counts;
    if (countsEarlierTasks) {
      this.#groups.set(group, { done: 0, failed: 0 });
      // The earlier tasks were not done within the window, so they must not raise the rate.
      this.#windowStart.done += earlier.done;
      this.#nextWindowStart.done += earlier.done;
    } else {
      this.#groups.set(group, earlier);
    }
  }

  /** The tasks that the group has done stay counted, and its others are no longer expected. */
  remove(group: TrackedGroup): void {
    const uncounted = this.#groups.get(group);
    if (uncounted === undefined) return;
    const { done, failed } = group.counts;
    this.#ofRemovedGroups.done += done - uncounted.done;
    this.#ofRemovedGroups.failed += failed - uncounted.failed;
    this.#groups.delete(group);
  }

  read(now: number): ProgressReading {
    const { done, failed, unsettled, upcoming } = this.#sum();
    const total = done + unsettled + upcoming;
    const waitingGroups = [...this.#groups.keys()].filter(({ counts }) => counts.unsettled > 0);
    const [firstWaiting] = waitingGroups;
    if (firstWaiting) this.#status = firstWaiting.session.status;
    const isOneLabel = waitingGroups.every(({ label }) => label === firstWaiting?.label);

    if (unsettled > 0 || done !== this.#lastDone) this.#hadTasksAt = now;
    if (this.#status.workers > 0) this.#hadWorkersAt = now;
    if (total > this.#lastTotal) this.#totalGrewAt = now;
    this.#lastDone = done;
    this.#lastTotal = total;
    this.isOver = unsettled === 0 && (upcoming === 0 || now - this.#hadTasksAt >= PAUSE_MS);
    this.isTotalSteady = now - this.#totalGrewAt >= STEADY_MS;

    this.#moveWindow(now, done);
    const rate = this.#rate(now, done);
    const isTotalFinal = this.isTotalSteady && total < Infinity;
    return {
      label: isOneLabel ? firstWaiting?.label : undefined,
      done,
      failed,
      total,
      isTotalFinal,
      rate,
      leftMs: rate && isTotalFinal ? (1000 * (total - done)) / rate : undefined,
      elapsedMs: now - this.#startedAt,
      waitedMs: now - this.#hadWorkersAt,
      status: this.#status,
    };
  }

  #sum(): TaskCounts {
    const sum = { ...this.#ofRemovedGroups, unsettled: 0, upcoming: 0 };
    for (const [{ counts }, uncounted] of this.#groups) {
      sum.done += counts.done - uncounted.done;
      sum.failed += counts.failed - uncounted.failed;
      sum.unsettled += counts.unsettled;
      sum.upcoming += counts.upcoming;
    }
    return sum;
  }

  #moveWindow(now: number, done: number): void {
    if (this.#status.workers === 0) {
      // Time in the batch system's queue says nothing of how fast the tasks are.
      this.#windowStart = { at: now, done };
      this.#nextWindowStart = { at: now, done };
      return;
    }
    const next = this.#nextWindowStart;
    const enoughTasks = Math.max(WINDOW_TASKS, WINDOW_WAVES * this.#status.slots);
    if (now - next.at < WINDOW_MS || done - next.done < enoughTasks) return;
    this.#windowStart = next;
    this.#nextWindowStart = { at: now, done };
  }

  #rate(now: number, done: number): number | undefined {
    const tasks = done - this.#windowStart.done;
    const ms = now - this.#windowStart.at;
    return tasks > 0 && ms > 0 ? (1000 * tasks) / ms : undefined;
  }
}
