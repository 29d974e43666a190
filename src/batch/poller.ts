import { EventEmitter } from "eventemitter3";
import { after } from "../common/timer.js";
import type { BatchSystem, JobSelection, JobStatus } from "./system.js";

const BACK_OFF = 1.5;

export interface PollAnswer {
  jobs: Map<string, JobStatus>;
  /** A job that is not in `jobs` is gone only if it was accepted before this time. */
  askedAt: number;
}

export interface PollerOptions {
  /** The jobs to ask about now. If it selects none, no command is run. */
  selection: () => JobSelection;
  /** The shortest pause between queries. It grows towards `maximumMs` while nothing changes. */
  minimumMs: number;
  maximumMs: number;
}

/** Watches any number of jobs with one query at a time. */
export class Poller extends EventEmitter<{ answer: [PollAnswer]; failure: [Error] }> {
  readonly #system: BatchSystem;
  readonly #options: PollerOptions;
  #pauseMs: number;
  #isWatching = false;
  /** The ids and states in the last answer, to tell whether anything has changed. */
  #lastSeen = "";
  #lastFailure?: unknown;
  /** When the last query ended, which is when the pause began. */
  #quietSince?: number;
  /** The query that is under way, and the one that has been promised after it. */
  #current?: Promise<PollAnswer>;
  #next?: Promise<PollAnswer>;
  #stopTimer?: () => void;

  constructor(system: BatchSystem, options: PollerOptions) {
    super();
    this.#system = system;
    this.#options = options;
    this.#pauseMs = options.minimumMs;
  }

  /** Starts watching, or goes back to the shortest pause, because a change is expected. */
  pollSoon(): void {
    this.#isWatching = true;
    this.#pauseMs = this.#options.minimumMs;
    this.#quietSince ??= performance.now();
    this.#schedule();
  }

  /** The answer to a query that starts no earlier than now. Calls that come before it starts share it. */
  poll(): Promise<PollAnswer> {
    if (!this.#current) {
      this.#stopTimer?.();
      this.#current = this.#ask();
      return this.#current;
    }
    const again = (): Promise<PollAnswer> => {
      this.#next = undefined;
      return this.#current ?? this.poll();
    };
    this.#next ??= this.#current.then(again, again);
    return this.#next;
  }

  stop(): void {
    this.#isWatching = false;
    this.#stopTimer?.();
  }

  async #ask(): Promise<PollAnswer> {
    const askedAt = Date.now();
    let jobs: JobStatus[];
    try {
      jobs = await this.#query();
    } catch (error) {
      this.#lastFailure = error;
      this.#finish(this.#lastSeen);
      this.emit("failure", error as Error);
      throw error;
    }
    this.#finish(jobs.map(({ id, state }) => `${id} ${state}`).join());
    const answer = { jobs: new Map(jobs.map((job) => [job.id, job])), askedAt };
    this.emit("answer", answer);
    return answer;
  }

  async #query(): Promise<JobStatus[]> {
    const selection = this.#options.selection();
    return selection.ids?.length || selection.tagPrefixes?.length ? await this.#system.query(selection) : [];
  }

  #finish(seen: string): void {
    const { minimumMs, maximumMs } = this.#options;
    const longer = Math.max(minimumMs, Math.min(this.#pauseMs * BACK_OFF, maximumMs));
    this.#pauseMs = seen === this.#lastSeen ? longer : minimumMs;
    this.#lastSeen = seen;
    this.#quietSince = performance.now();
    this.#current = undefined;
    this.#schedule();
  }

  #schedule(): void {
    this.#stopTimer?.();
    if (!this.#isWatching || this.#current) return;
    const waitMs = Math.max(0, (this.#quietSince ?? 0) + this.#pauseMs - performance.now());
    this.#stopTimer = after(waitMs, () => {
      this.poll().catch((error: unknown) => {
        // Listeners have heard of a failed query. Any other error is a listener's own, and must surface.
        if (error !== this.#lastFailure) throw error;
      });
    });
  }
}
