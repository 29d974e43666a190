// How fast to submit jobs, for pools and stages alike. It is pure: the caller passes the time in, and runs the commands.
//
// A reply is         and then
// accepted           arrays may double again.
// limited            the next array is half as large. A single job pauses submitting until `onRoom`, or for a while.
// refused            is final, unless a job was accepted before: then it is a failure, and may pass.
// uncertain          is unconfirmed: nothing more is submitted until queries find its jobs, or keep missing them, which
//                    is a failure.
//
// Each failure in a row doubles the pause, and `FAILURE_LIMIT` of them are final.
import type { BatchpoolError } from "../common/errors.js";
import type { SubmitResult } from "./system.js";

/** Submit commands to run at once while all goes well. */
const SUBMISSIONS_AT_ONCE = 4;
/** Slurm's default `MaxArraySize` allows no higher index. */
const LARGEST_ARRAY = 1000;
/** How long queries must miss an unconfirmed submission. A controller that wakes may answer one before it reads that. */
const MISSING_FOR_MS = 5000;
const FIRST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 120_000;

/** After this many failures in a row, there is no point in trying again. */
export const FAILURE_LIMIT = 3;

export function pauseAfter(failuresInARow: number): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** (failuresInARow - 1), LONGEST_PAUSE_MS);
}

/** One submit command. Times are epoch milliseconds. */
export interface SentSubmission {
  tag: string;
  /** How many jobs it asks for. */
  count: number;
  sentAt: number;
}

/** A submission whose reply was lost, so that its jobs may or may not be in the queue. */
export interface UnconfirmedSubmission extends SentSubmission {
  error: BatchpoolError;
  unconfirmedSince: number;
  /** When a query first came back without it. */
  missingSince?: number;
}

/**
 * - `queued`: the batch system has its jobs.
 * - `unconfirmed`: that is not known yet. Query for its tag, and call `onQuery`.
 * - `retry`: nothing was queued. Submit the jobs again once `maySubmit` allows it.
 * - `giveUp`: nothing was queued, and another try would fare no better.
 */
export type SubmitVerdict = "queued" | "unconfirmed" | "retry" | "giveUp";

export interface SubmitPacerOptions {
  /** Halve an array that is refused, in case its size was the reason. Only a single job's refusal then counts. */
  splitsRefusedArrays: boolean;
}

export class SubmitPacer {
  readonly #options: SubmitPacerOptions;
  readonly #unconfirmed = new Map<string, UnconfirmedSubmission>();
  #pausedUntil = -Infinity;
  #largestArray = LARGEST_ARRAY;
  /** Rises each time that the site's limit turns a single job away, and falls with each accepted submission. */
  #limitLevel = 0;
  #failuresInARow = 0;
  #failedAt = -Infinity;
  #hasBeenAccepted = false;

  constructor(options: SubmitPacerOptions) {
    this.#options = options;
  }

  get pausedUntil(): number {
    return this.#pausedUntil;
  }

  /** The most jobs to put in the next array. */
  get largestArray(): number {
    return this.#largestArray;
  }

  /** The most submit commands to run at once. */
  get submissionsAtOnce(): number {
    return this.#limitLevel > 0 || this.#failuresInARow > 0 ? 1 : SUBMISSIONS_AT_ONCE;
  }

  get failuresInARow(): number {
    return this.#failuresInARow;
  }

  /** By their tags. */
  get unconfirmed(): ReadonlyMap<string, Readonly<UnconfirmedSubmission>> {
    return this.#unconfirmed;
  }

  maySubmit(now: number): boolean {
    return now >= this.#pausedUntil && this.#unconfirmed.size === 0;
  }

  onReply(submission: SentSubmission, result: SubmitResult, now: number): SubmitVerdict {
    switch (result.status) {
      case "accepted":
        return this.#onAccepted(submission);
      case "limited":
        return this.#onLimited(submission, now);
      case "refused":
        return this.#onRefused(submission, now);
      case "uncertain":
        this.#unconfirmed.set(submission.tag, { ...submission, error: result.error, unconfirmedSince: now });
        return "unconfirmed";
    }
  }

  /** Takes in whether a query that began at `askedAt` found the jobs of an unconfirmed submission. */
  onQuery(tag: string, { isFound, askedAt }: { isFound: boolean; askedAt: number }, now: number): SubmitVerdict {
    const submission = this.#unconfirmed.get(tag);
    if (!submission) throw new Error(`The submission ${tag} is not unconfirmed.`);
    if (isFound) {
      this.#unconfirmed.delete(tag);
      return this.#onAccepted(submission);
    }
    if (submission.missingSince !== undefined && askedAt - submission.missingSince >= MISSING_FOR_MS) {
      this.#unconfirmed.delete(tag);
      return this.#onFailed(submission, now);
    }
    // A query that began while the submit command still ran says nothing about it.
    if (askedAt > submission.unconfirmedSince) submission.missingSince ??= now;
    return "unconfirmed";
  }

  /** One of the user's jobs has ended, so a site's limit has room again. */
  onRoom(): void {
    if (this.#limitLevel > 0) this.#pausedUntil = -Infinity;
  }

  /** Another process has had such jobs accepted, so a refusal may pass. */
  onAcceptedElsewhere(): void {
    this.#hasBeenAccepted = true;
  }

  /** Another process has found out what became of an unconfirmed submission. */
  onSettledElsewhere(tag: string): void {
    this.#unconfirmed.delete(tag);
  }

  /** Allows submitting at once after `giveUp`. Until a job is accepted again, each refusal is final. */
  restart(): void {
    this.#hasBeenAccepted = false;
    this.#failuresInARow = 0;
    this.#pausedUntil = -Infinity;
  }

  #onAccepted({ count }: SentSubmission): SubmitVerdict {
    this.#hasBeenAccepted = true;
    this.#failuresInARow = 0;
    this.#limitLevel = Math.max(0, this.#limitLevel - 1);
    this.#largestArray = Math.min(Math.max(this.#largestArray, 2 * count), LARGEST_ARRAY);
    return "queued";
  }

  #onLimited(submission: SentSubmission, now: number): SubmitVerdict {
    this.#halveArrays(submission);
    if (submission.count === 1) {
      this.#limitLevel++;
      this.#pausedUntil = now + pauseAfter(this.#limitLevel);
    }
    return "retry";
  }

  #onRefused(submission: SentSubmission, now: number): SubmitVerdict {
    if (submission.count > 1 && this.#options.splitsRefusedArrays) {
      this.#halveArrays(submission);
      return "retry";
    }
    return this.#hasBeenAccepted ? this.#onFailed(submission, now) : "giveUp";
  }

  #onFailed({ sentAt }: SentSubmission, now: number): SubmitVerdict {
    // Submissions that were under way together count as one failure.
    if (sentAt <= this.#failedAt) return "retry";
    this.#failedAt = now;
    this.#failuresInARow++;
    this.#pausedUntil = now + pauseAfter(this.#failuresInARow);
    return this.#failuresInARow >= FAILURE_LIMIT ? "giveUp" : "retry";
  }

  #halveArrays({ count }: SentSubmission): void {
    this.#largestArray = Math.ceil(count / 2);
  }
}
