import { EventEmitter } from "eventemitter3";
import { after } from "../common/timer.js";
import type { QueueAnswer } from "./job-belief.js";
import type { BatchSystem, JobSelection, JobStatus } from "./system.js";

const DEFAULT_MINIMUM_MS = 1000;
const DEFAULT_MAXIMUM_MS = 30_000;
/** Each answer that shows no change makes the pause this much longer, up to `MAX_GROWTH` times the shortest. */
const BACK_OFF = 1.5;
const MAX_GROWTH = 30;

/** For the notice of a failed query, if none has succeeded. */
export const NEVER_ANSWERED =
  "Its status command has not worked once. If the site has replaced that command, put the real one first on PATH.";

export interface PollerOptions {
  /** The jobs to ask about now. If it selects none, no command is run. */
  selection: () => JobSelection;
  /** The shortest pause between queries. It grows while nothing changes, but not past `maximumMs`. */
  minimumMs?: number;
  maximumMs?: number;
}

/** Watches any number of jobs with one query at a time. */
export class Poller extends EventEmitter<{ answer: [QueueAnswer]; failure: [error: Error, askedAt: number] }> {
  /** Whether any status command has succeeded. */
  hasAnswered = false;
  readonly #system: BatchSystem;
  readonly #selection: () => JobSelection;
  readonly #minimumMs: number;
  readonly #maximumMs: number;
  #pauseMs: number;
  #isWatching = false;
  /** The ids and states in the last answer, to tell whether anything has changed. */
  #lastSeen = "";
  #lastFailure?: unknown;
  /** When the last query ended, which is when the pause began. */
  #quietSince?: number;
  /** The query that is under way, and the one that has been promised after it. */
  #current?: Promise<QueueAnswer>;
  #next?: Promise<QueueAnswer>;
  #stopTimer?: () => void;

  constructor(system: BatchSystem, options: PollerOptions) {
    super();
    const { selection, minimumMs = DEFAULT_MINIMUM_MS, maximumMs = DEFAULT_MAXIMUM_MS } = options;
    this.#system = system;
    this.#selection = selection;
    this.#minimumMs = minimumMs;
    this.#maximumMs = Math.max(minimumMs, Math.min(maximumMs, MAX_GROWTH * minimumMs));
    this.#pauseMs = minimumMs;
  }

  /** Starts watching, or goes back to the shortest pause, because a change is expected. */
  pollSoon(): void {
    this.#isWatching = true;
    this.#pauseMs = this.#minimumMs;
    this.#quietSince ??= performance.now();
    this.#schedule();
  }

  /** The answer to a query that starts no earlier than now. Calls that come before it starts share it. */
  poll(): Promise<QueueAnswer> {
    if (!this.#current) {
      this.#stopTimer?.();
      this.#current = this.#ask();
      return this.#current;
    }
    const again = (): Promise<QueueAnswer> => {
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

  async #ask(): Promise<QueueAnswer> {
    const askedAt = Date.now();
    let jobs: JobStatus[];
    try {
      jobs = await this.#query();
    } catch (error) {
      this.#lastFailure = error;
      this.#finish(this.#lastSeen);
      this.emit("failure", error as Error, askedAt);
      throw error;
    }
    this.#finish(jobs.map(({ id, state }) => `${id} ${state}`).join());
    const answer = { jobs: new Map(jobs.map((job) => [job.id, job])), askedAt };
    this.emit("answer", answer);
    return answer;
  }

  async #query(): Promise<JobStatus[]> {
    const selection = this.#selection();
    if (!selection.ids?.length && !selection.tagPrefixes?.length) return [];
    const jobs = await this.#system.query(selection);
    this.hasAnswered = true;
    return jobs;
  }

  #finish(seen: string): void {
    const longerMs = Math.min(this.#pauseMs * BACK_OFF, this.#maximumMs);
    this.#pauseMs = seen === this.#lastSeen ? longerMs : this.#minimumMs;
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
