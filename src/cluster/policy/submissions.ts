import { finalError, SHUT_LIMIT_ADVICE, SubmitPacer, type SentSubmission } from "../../batch/submit-pacer.js";
import type { FailedSubmitResult, SubmitResult } from "../../batch/system.js";
import type { BatchpoolError } from "../../common/errors.js";
import type { AddInstruction, PoolConfig } from "./types.js";

export interface PoolSubmission extends SentSubmission {
  avoidedNodes: readonly string[];
}

/** Makes a pool's submissions as its `SubmitPacer` allows, and keeps each until it is known which jobs it queued. */
export class Submissions {
  /** Set when there is no point in submitting again. */
  failure?: BatchpoolError;
  /** When the site's limit last turned a submission away, if none has been accepted since. */
  limitedAt?: number;
  /** Why the latest submission queued nothing, if none has been accepted since. */
  latestError?: BatchpoolError;
  readonly #pacer: SubmitPacer;
  /** The submit commands that are running, by their tags. */
  readonly #awaitingReply = new Map<string, PoolSubmission>();
  #serial = 0;
  #hasReportedLimit = false;

  constructor(
    readonly config: PoolConfig,
    readonly tagPrefix: string,
    readonly instruct: AddInstruction,
  ) {
    this.#pacer = new SubmitPacer({ stuckJobs: config.stuckJobs });
  }

  /** How many jobs the open submissions may yet turn out to have queued. */
  get jobs(): number {
    const open = [...this.#awaitingReply.values(), ...this.#pacer.unconfirmed.values()];
    return open.reduce((sum, { count }) => sum + count, 0);
  }

  get awaitsReply(): boolean {
    return this.#awaitingReply.size > 0;
  }

  awaitsReplyTo(tag: string): boolean {
    return this.#awaitingReply.has(tag);
  }

  /** The submission with this tag, if its reply was lost and queries have yet to show what became of it. */
  unconfirmed(tag: string): SentSubmission | undefined {
    return this.#pacer.unconfirmed.get(tag);
  }

  /** Submits as many of `jobs` as the pace allows. */
  submit(jobs: number, avoidedNodes: readonly string[], now: number): void {
    if (!this.#pacer.maySubmit(now)) return;
    const { name: pool, jobArray } = this.config;
    const atOnce = jobArray ? 1 : this.#pacer.submissionsAtOnce;
    let left = jobs;
    while (left > 0 && this.#awaitingReply.size < atOnce) {
      const count = jobArray ? Math.min(left, this.#pacer.largestArray) : 1;
      const tag = this.#nextTag(now);
      this.#awaitingReply.set(tag, { tag, count, sentAt: now, avoidedNodes });
      this.instruct({ type: "submit", pool, tag, count, avoidedNodes });
      left -= count;
    }
  }

  /** Gives the submission that the reply is to. */
  onReply(tag: string, result: SubmitResult, now: number): PoolSubmission {
    const submission = this.#awaitingReply.get(tag);
    if (!submission) throw new Error(`The submission ${tag} awaits no reply.`);
    this.#awaitingReply.delete(tag);
    if (result.status === "accepted") this.limitedAt = undefined;
    this.latestError = result.status === "accepted" ? undefined : result.error;
    if (result.status === "limited") this.#onLimited(result, submission, now);
    if (result.status === "uncertain" && !result.isUntraceable) this.#reportLostReply(result.error);
    const verdict = this.#pacer.onReply(submission, result, now);
    if (verdict === "giveUp" && result.status !== "accepted") this.failure = finalError(result);
    return submission;
  }

  /** Settles the unconfirmed submissions, given the tags that a query found. */
  onAnswer(foundTags: ReadonlySet<string>, askedAt: number, now: number): void {
    for (const { tag, error } of this.#pacer.unconfirmed.values()) {
      const verdict = this.#pacer.onQuery(tag, { isFound: foundTags.has(tag), askedAt }, now);
      if (verdict === "queued") {
        this.limitedAt = undefined;
        this.latestError = undefined;
      }
      if (verdict === "unconfirmed") this.instruct({ type: "pollSoon" });
      if (verdict === "giveUp") this.failure = error;
    }
  }

  /** One of the user's jobs has ended, so a site's limit has room again. */
  onRoom(): void {
    this.#pacer.onRoom();
  }

  onQueueLags(): void {
    this.#pacer.onQueueLags();
  }

  resume(): void {
    this.failure = undefined;
    this.latestError = undefined;
    this.#pacer.restart();
  }

  /** The time keeps a tag apart from those of an earlier process that had the same prefix. */
  #nextTag(now: number): string {
    this.#serial++;
    return `${this.tagPrefix}${Math.floor(now).toString(36)}-${this.#serial}`;
  }

  #onLimited({ error, isQueueEmpty }: FailedSubmitResult, { count }: SentSubmission, now: number): void {
    this.limitedAt = now;
    // A smaller array may yet fit.
    if (this.#hasReportedLimit || count > 1) return;
    this.#hasReportedLimit = true;
    const waiting = "More will be submitted when there is room. If none comes, check the limits of your `account`.";
    const next = isQueueEmpty ? SHUT_LIMIT_ADVICE : waiting;
    this.instruct({ type: "notify", message: `The site's limit on jobs is reached. ${next}\n${error.message}` });
  }

  /** Only the first of a run of troubles is reported. */
  #reportLostReply(error: BatchpoolError): void {
    if (this.#pacer.failuresInARow > 0 || this.#pacer.unconfirmed.size > 0) return;
    const message = `${error.message}\nThe job may have been queued, so the queue is asked before another try.`;
    this.instruct({ type: "notify", message });
  }
}
