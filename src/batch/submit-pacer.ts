// How fast to submit jobs, for pools and stages alike. It is pure: the caller passes the time in, and runs the commands.
//
// A reply is         and then
// accepted           arrays may double again.
// limited            the next array is half as large. A single job pauses submitting until `onRoom`, or for a while.
//                    A limit that stays shut while the user has no job at all is final.
// refused            the next array is half as large, in case its size was the reason. For a single job it is final,
//                    unless a job was accepted before: then it is a failure, and may pass.
// uncertain          is unconfirmed: nothing more is submitted until queries find its jobs, or keep missing them, which
//                    is a failure. If no query could find them, it is final.
//
// Each failure in a row doubles the pause, and `FAILURE_LIMIT` of them are final.
import { BatchpoolError } from "../common/errors.js";
import { formatDuration } from "../common/units.js";
import { LISTING_GRACE_MS } from "./job-belief.js";
import type { StuckJobs } from "./options/interfaces.js";
import type { FailedSubmitResult, SubmitResult } from "./system.js";

/** Submit commands to run at once while all goes well. */
const SUBMISSIONS_AT_ONCE = 4;
/** Slurm's default `MaxArraySize` allows no higher index. */
const LARGEST_ARRAY = 1000;
/** How long queries must miss an unconfirmed submission. A controller that wakes may answer one before it reads that. */
const MISSING_FOR_MS = 5000;
/** How long a limit may turn jobs away while the user has none. A site's count can trail its queue by some seconds. */
const SHUT_FOR_MS = 30_000;
const FIRST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 120_000;

/** After this many failures in a row, there is no point in trying again. */
export const FAILURE_LIMIT = 3;

export function pauseAfter(failuresInARow: number): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** (failuresInARow - 1), LONGEST_PAUSE_MS);
}

/** For a limit that turns a job away while the user has none. */
export const SHUT_LIMIT_ADVICE =
  "You have no job whose end could make room. The `account` or its `qos` may be used up, or be filled by other users.";

/** The error for a submission on which the pacer has given up. */
export function finalError({ status, error }: FailedSubmitResult): BatchpoolError {
  if (status !== "limited") return error;
  const problem = `The site's limit on jobs has admitted none for ${formatDuration(SHUT_FOR_MS)}.`;
  const fix = 'Choose another, or set `stuckJobs: "wait"` to keep trying.';
  const { scriptPath, exitCode, stdout, stderr } = error;
  return new BatchpoolError("SUBMIT_FAILED", `${problem} ${SHUT_LIMIT_ADVICE} ${fix}\n${error.message}`, {
    details: { scriptPath, exitCode, stdout, stderr },
  });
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
 * - `giveUp`: another try would fare no better, or might run a job twice.
 */
export type SubmitVerdict = "queued" | "unconfirmed" | "retry" | "giveUp";

export interface SubmitPacerOptions {
  /** With `"wait"`, no limit is final. */
  stuckJobs?: StuckJobs;
}

export class SubmitPacer {
  readonly #options: SubmitPacerOptions;
  readonly #unconfirmed = new Map<string, UnconfirmedSubmission>();
  #pausedUntil = -Infinity;
  #largestArray = LARGEST_ARRAY;
  /** Rises each time that the site's limit turns a single job away, and falls with each accepted submission. */
  #limitLevel = 0;
  /** Since when the limit has turned every job away while the user had none. */
  #shutSince?: number;
  #missingForMs = MISSING_FOR_MS;
  #failuresInARow = 0;
  #failedAt = -Infinity;
  #hasBeenAccepted = false;

  constructor(options: SubmitPacerOptions = {}) {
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

  /** Whether a limit is turning jobs away while the user has none, which will be final if it lasts. */
  get isLimitShut(): boolean {
    return this.#shutSince !== undefined;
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
        return this.#onLimited(submission, result.isQueueEmpty ?? false, now);
      case "refused":
        return this.#onRefused(submission, now);
      case "uncertain":
        if (result.isUntraceable) return "giveUp";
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
    if (submission.missingSince !== undefined && askedAt - submission.missingSince >= this.#missingForMs) {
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

  /** The queue has failed to list a job that was accepted, so its silence about an unconfirmed one means little. */
  onQueueLags(): void {
    this.#missingForMs = LISTING_GRACE_MS;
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
    this.#shutSince = undefined;
    this.#failuresInARow = 0;
    this.#pausedUntil = -Infinity;
  }

  #onAccepted({ count }: SentSubmission): SubmitVerdict {
    this.#hasBeenAccepted = true;
    this.#shutSince = undefined;
    this.#failuresInARow = 0;
    this.#limitLevel = Math.max(0, this.#limitLevel - 1);
    this.#largestArray = Math.min(Math.max(this.#largestArray, 2 * count), LARGEST_ARRAY);
    return "queued";
  }

  #onLimited(submission: SentSubmission, isQueueEmpty: boolean, now: number): SubmitVerdict {
    this.#halveArrays(submission);
    if (submission.count > 1) return "retry";
    this.#limitLevel++;
    this.#pausedUntil = now + pauseAfter(this.#limitLevel);
    if (!isQueueEmpty || this.#options.stuckJobs === "wait") {
      this.#shutSince = undefined;
      return "retry";
    }
    this.#shutSince ??= now;
    const lastTryAt = this.#shutSince + SHUT_FOR_MS;
    if (now >= lastTryAt) return "giveUp";
    this.#pausedUntil = Math.min(this.#pausedUntil, lastTryAt);
    return "retry";
  }

  #onRefused(submission: SentSubmission, now: number): SubmitVerdict {
    if (submission.count > 1) {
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
