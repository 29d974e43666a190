import { SubmitPacer, type SentSubmission } from "../../batch/submit-pacer.js";
import type { SubmitResult } from "../../batch/system.js";
import type { BatchpoolError } from "../../common/errors.js";
import type { AddInstruction, PoolConfig } from "./types.js";

/** Makes a pool's submissions as its `SubmitPacer` allows, and keeps each until it is known which jobs it queued. */
export class Submissions {
  /** Set when there is no point in submitting again. */
  failure?: BatchpoolError;
  /** When the site's limit last turned a submission away, if none has been accepted since. */
  limitedAt?: number;
  readonly #pacer = new SubmitPacer({ splitsRefusedArrays: false });
  /** The submit commands that are running, by their tags. */
  readonly #awaitingReply = new Map<string, SentSubmission>();
  #serial = 0;
  #hasReportedLimit = false;

  constructor(
    readonly config: PoolConfig,
    readonly tagPrefix: string,
    readonly instruct: AddInstruction,
  ) {}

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

  /** Whether the submission's reply was lost, and queries have yet to show what became of it. */
  isUnconfirmed(tag: string): boolean {
    return this.#pacer.unconfirmed.has(tag);
  }

  /** Submits as many of `jobs` as the pace allows. */
  submit(jobs: number, now: number): void {
    if (!this.#pacer.maySubmit(now)) return;
    const { name: pool, jobArray } = this.config;
    const atOnce = jobArray ? 1 : this.#pacer.submissionsAtOnce;
    let left = jobs;
    while (left > 0 && this.#awaitingReply.size < atOnce) {
      const count = jobArray ? Math.min(left, this.#pacer.largestArray) : 1;
      const tag = this.#nextTag(now);
      this.#awaitingReply.set(tag, { tag, count, sentAt: now });
      this.instruct({ type: "submit", pool, tag, count });
      left -= count;
    }
  }

  /** Gives the time at which the submission was made. */
  onReply(tag: string, result: SubmitResult, now: number): number {
    const submission = this.#awaitingReply.get(tag);
    if (!submission) throw new Error(`The submission ${tag} awaits no reply.`);
    this.#awaitingReply.delete(tag);
    if (result.status === "accepted") this.limitedAt = undefined;
    if (result.status === "limited") this.#onLimited(result.error, now);
    if (result.status === "uncertain") this.#reportLostReply(result.error);
    const verdict = this.#pacer.onReply(submission, result, now);
    if (verdict === "giveUp" && result.status !== "accepted") this.failure = result.error;
    return submission.sentAt;
  }

  /** Settles the unconfirmed submissions, given the tags that a query found. */
  onAnswer(foundTags: ReadonlySet<string>, askedAt: number, now: number): void {
    for (const { tag, error } of this.#pacer.unconfirmed.values()) {
      const verdict = this.#pacer.onQuery(tag, { isFound: foundTags.has(tag), askedAt }, now);
      if (verdict === "queued") this.limitedAt = undefined;
      if (verdict === "unconfirmed") this.instruct({ type: "pollSoon" });
      if (verdict === "giveUp") this.failure = error;
    }
  }

  /** One of the user's jobs has ended, so a site's limit has room again. */
  onRoom(): void {
    this.#pacer.onRoom();
  }

  resume(): void {
    this.failure = undefined;
    this.#pacer.restart();
  }

  /** The time keeps a tag apart from those of an earlier process that had the same prefix. */
  #nextTag(now: number): string {
    this.#serial++;
    return `${this.tagPrefix}${Math.floor(now).toString(36)}-${this.#serial}`;
  }

  #onLimited(error: BatchpoolError, now: number): void {
    this.limitedAt = now;
    if (this.#hasReportedLimit) return;
    this.#hasReportedLimit = true;
    const message = `The site's limit on jobs is reached. More will be submitted when there is room.\n${error.message}`;
    this.instruct({ type: "notify", message });
  }

  /** Only the first of a run of troubles is reported. */
  #reportLostReply(error: BatchpoolError): void {
    if (this.#pacer.failuresInARow > 0 || this.#pacer.unconfirmed.size > 0) return;
    const message = `${error.message}\nThe job may have been queued, so the queue is asked before another try.`;
    this.instruct({ type: "notify", message });
  }
}
