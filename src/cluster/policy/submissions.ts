import type { SubmitResult } from "../../batch/system.js";
import type { BatchpoolError } from "../../common/errors.js";
import { FAILURE_LIMIT, LARGEST_ARRAY, pauseAfter, SUBMISSIONS_AT_ONCE, UNCERTAIN_FOR_MS } from "./tuning.js";
import type { Instruct, PoolConfig } from "./types.js";

interface Submission {
  count: number;
  sentAt: number;
  /** Set if it got no clear reply. */
  doubt?: { error: BatchpoolError; since: number; firstMissedAt?: number };
}

/** A pool's submissions whose jobs are not known yet, and the pace at which it makes more. */
export class Submissions {
  readonly #open = new Map<string, Submission>();
  #serial = 0;
  #pausedUntil = -Infinity;
  #largestArray = LARGEST_ARRAY;
  /** Refusals in a row because the user has too many jobs. */
  #limits = 0;
  #toldOfLimit = false;
  /** Other failures in a row. Those of submissions that were made together count as one. */
  #failures = 0;
  #failedAt = -Infinity;
  #everAccepted = false;
  /** Set when there is no point in submitting again. */
  failure?: BatchpoolError;
  /** When it last met a limit, if nothing has been accepted since. */
  limitedAt?: number;

  constructor(
    readonly config: PoolConfig,
    readonly tagPrefix: string,
    readonly instruct: Instruct,
  ) {}

  /** How many jobs they may yet turn out to have queued. */
  get jobs(): number {
    return [...this.#open.values()].reduce((sum, { count }) => sum + count, 0);
  }

  get awaitsReply(): boolean {
    return [...this.#open.values()].some(({ doubt }) => !doubt);
  }

  get #hasDoubts(): boolean {
    return [...this.#open.values()].some(({ doubt }) => doubt);
  }

  isUnanswered(tag: string): boolean {
    return this.#open.has(tag) && !this.#open.get(tag)!.doubt;
  }

  isInDoubt(tag: string): boolean {
    return this.#open.get(tag)?.doubt !== undefined;
  }

  /** Submits as many of `jobs` as the pace allows. */
  submit(jobs: number, now: number): void {
    if (now < this.#pausedUntil || this.#hasDoubts) return;
    const { name: pool, jobArray } = this.config;
    const atOnce = jobArray || this.#limits + this.#failures > 0 ? 1 : SUBMISSIONS_AT_ONCE;
    while (jobs > 0 && this.#open.size < atOnce) {
      const count = jobArray ? Math.min(jobs, this.#largestArray) : 1;
      // The time keeps it apart from the tags of an earlier process that had the same prefix.
      const tag = `${this.tagPrefix}${Math.floor(now).toString(36)}-${++this.#serial}`;
      this.#open.set(tag, { count, sentAt: now });
      this.instruct({ type: "submit", pool, tag, count });
      jobs -= count;
    }
  }

  /** Gives the time at which the submission was made. */
  onReply(tag: string, result: SubmitResult, now: number): number {
    const submission = this.#open.get(tag)!;
    if (result.status === "uncertain") {
      const isNews = this.#failures === 0 && !this.#hasDoubts;
      submission.doubt = { error: result.error, since: now };
      const message = `${result.error.message}\nThe job may have been queued, so the queue is asked before another try.`;
      if (isNews) this.instruct({ type: "notify", message });
      return submission.sentAt;
    }
    this.#open.delete(tag);
    if (result.status === "accepted") this.#onAccepted(submission);
    else if (result.status === "limited") this.#onLimited(submission, result.error, now);
    // A request that the site has taken before may be refused for a passing reason.
    else if (this.#everAccepted) this.#onFailed(submission, result.error, now);
    else this.failure = result.error;
    return submission.sentAt;
  }

  /** Settles the doubts, given the tags that a query found. */
  onAnswer(tags: ReadonlySet<string>, askedAt: number, now: number): void {
    for (const [tag, submission] of this.#open) {
      const { doubt } = submission;
      if (!doubt) continue;
      if (tags.has(tag)) {
        this.#open.delete(tag);
        this.#onAccepted(submission);
      } else if (askedAt - (doubt.firstMissedAt ?? Infinity) >= UNCERTAIN_FOR_MS) {
        this.#open.delete(tag);
        this.#onFailed(submission, doubt.error, now);
      } else {
        if (askedAt > doubt.since) doubt.firstMissedAt ??= now;
        this.instruct({ type: "pollSoon" });
      }
    }
  }

  /** One of the user's jobs has ended, so a site's limit has room again. */
  onRoom(): void {
    if (this.#limits > 0) this.#pausedUntil = -Infinity;
  }

  resume(): void {
    this.failure = undefined;
    this.#everAccepted = false;
    this.#failures = 0;
    this.#pausedUntil = -Infinity;
  }

  #onAccepted({ count }: Submission): void {
    this.#everAccepted = true;
    this.limitedAt = undefined;
    this.#failures = 0;
    if (this.#limits > 0) this.#limits--;
    this.#largestArray = Math.min(Math.max(this.#largestArray, 2 * count), LARGEST_ARRAY);
  }

  #onLimited({ count }: Submission, error: BatchpoolError, now: number): void {
    this.limitedAt = now;
    this.#largestArray = Math.ceil(count / 2);
    if (count === 1) this.#pausedUntil = now + pauseAfter(++this.#limits);
    if (this.#toldOfLimit) return;
    this.#toldOfLimit = true;
    const message = `The site's limit on jobs is reached. More will be submitted when there is room.\n${error.message}`;
    this.instruct({ type: "notify", message });
  }

  #onFailed({ sentAt }: Submission, error: BatchpoolError, now: number): void {
    if (sentAt <= this.#failedAt) return;
    this.#failedAt = now;
    this.#pausedUntil = now + pauseAfter(++this.#failures);
    if (this.#failures >= FAILURE_LIMIT) this.failure = error;
  }
}
