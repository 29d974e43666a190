import type { ClusterStatus } from "../../protocol/messages.js";

/** Counts that a group of tasks keeps anyway. They are read a few times a second, so no task pays for progress. */
export interface Counts {
  /** Failures included, cancelled tasks not. */
  done: number;
  failed: number;
  unsettled: number;
  /** Items that a stream has yet to take: `Infinity` if it cannot know. */
  upcoming: number;
}

export interface TrackedTasks {
  readonly counts: Counts;
  readonly session: { readonly status: ClusterStatus };
}

export interface Reading {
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

/** The rate is taken over at least this long, and over a few tasks for each runner, since long ones end in waves. */
const WINDOW_MS = 5000;
const WINDOW_WAVES = 4;
const WINDOW_TASKS = 20;
/** A stream that has had no task for this long waits for its source or its reader, not for the cluster. */
const LULL_MS = 10_000;
/** A total that has stood this long is taken to be the whole of the work. */
const STEADY_MS = 1000;

interface Mark {
  at: number;
  done: number;
}

/** Adds up work that overlaps in time. */
export class ProgressTotals {
  /** Whether there was nothing left to wait for at the last reading. */
  isOver = false;
  /** Whether tasks have stopped being added, as they are not in a loop that awaits each. */
  isSteady = false;
  /** With what each had done before it counted here. */
  readonly #works = new Map<TrackedTasks, Pick<Counts, "done" | "failed">>();
  readonly #ended = { done: 0, failed: 0 };
  #status: ClusterStatus = { workers: 0, slots: 0, jobs: [] };
  #marks: [older: Mark, newer: Mark];
  #done = 0;
  #busyAt: number;
  #servedAt: number;
  #total = { count: 0, since: 0 };

  constructor(private readonly startedAt: number) {
    this.#busyAt = this.#servedAt = startedAt;
    this.#marks = [
      { at: startedAt, done: 0 },
      { at: startedAt, done: 0 },
    ];
  }

  /** `isResumed`: what it has already done belongs to the same job of work, and counts. */
  add(work: TrackedTasks, isResumed: boolean): void {
    if (this.#works.has(work)) return;
    const before = work.counts;
    this.#works.set(work, isResumed ? { done: 0, failed: 0 } : before);
    if (isResumed) for (const mark of this.#marks) mark.done += before.done;
  }

  /** What it has done stays counted, and the rest is no longer expected. */
  remove(work: TrackedTasks): void {
    const before = this.#works.get(work);
    if (before === undefined) return;
    const { done, failed } = work.counts;
    this.#ended.done += done - before.done;
    this.#ended.failed += failed - before.failed;
    this.#works.delete(work);
  }

  read(now: number): Reading {
    let { done, failed } = this.#ended;
    let [unsettled, upcoming] = [0, 0];
    for (const [{ counts, session }, before] of this.#works) {
      if (unsettled === 0 && counts.unsettled > 0) this.#status = session.status;
      done += counts.done - before.done;
      failed += counts.failed - before.failed;
      unsettled += counts.unsettled;
      upcoming += counts.upcoming;
    }
    const [total, status] = [done + unsettled + upcoming, this.#status];
    if (unsettled > 0 || done !== this.#done) this.#busyAt = now;
    this.#done = done;
    if (status.workers > 0) this.#servedAt = now;
    if (total > this.#total.count) this.#total.since = now;
    this.#total.count = total;
    this.isOver = unsettled === 0 && (upcoming === 0 || now - this.#busyAt >= LULL_MS);
    this.isSteady = now - this.#total.since >= STEADY_MS;

    const rate = this.#rate({ at: now, done });
    const isTotalFinal = this.isSteady && total < Infinity;
    const leftMs = rate && isTotalFinal ? (1000 * (total - done)) / rate : undefined;
    return {
      done,
      failed,
      total,
      isTotalFinal,
      rate,
      leftMs,
      elapsedMs: now - this.startedAt,
      waitedMs: now - this.#servedAt,
      status,
    };
  }

  #rate(present: Mark): number | undefined {
    const [, newer] = this.#marks;
    const enough = Math.max(WINDOW_TASKS, WINDOW_WAVES * this.#status.slots);
    // Time in the queue says nothing of how fast the tasks are.
    if (this.#status.workers === 0) this.#marks = [present, { ...present }];
    else if (present.at - newer.at >= WINDOW_MS && present.done - newer.done >= enough) this.#marks = [newer, present];
    const [{ at, done }] = this.#marks;
    return present.done > done && present.at > at ? (1000 * (present.done - done)) / (present.at - at) : undefined;
  }
}
