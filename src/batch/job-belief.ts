// What we believe about one job, for pools and stages alike. It is pure: the caller runs the queries, looks for signs of
// the job outside the queue, and passes the time in.
//
// Status commands lag, answer from caches, leave out other servers' jobs, and are replaced by sites' wrappers. So a job
// has ended when the queue says that it has, but a job that the queue does not show has ended only after the time in
// `PATIENCE_MS`. Each sign of life starts that time again.
import { JobClock } from "./job-clock.js";
import type { JobStatus } from "./system.js";

const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** The longest that a status command is taken to lag. Sites' caches are refreshed about once a minute. */
export const LISTING_GRACE_MS = 3 * MINUTE;
/** No two clocks disagree by more, even with a wrong time zone. Nor does a job's id come round again sooner. */
export const SAME_JOB_WITHIN_MS = 27 * 60 * MINUTE;

/** Where tags go in the job's name, a part of any other name can be read as one. */
const TAG_FORM = /(^|-)bp\w+-/;

/**
 * How strongly something other than the queue suggests that a job has ended.
 * - `certain`: the job has said so itself, or the batch system has accepted its cancellation.
 * - `likely`: it is known to have started, and its workers have left or the records show an end.
 * - `possible`: the records show an end, which may be that of an older job with its id.
 */
export type EndSign = "certain" | "likely" | "possible" | "none";

/** How long a job may be out of sight before it is taken to have ended. */
const PATIENCE_MS = {
  /** The queue has listed it before. */
  noLongerListed: { certain: 0, likely: 0, possible: 0, none: 30 * SECOND },
  notYetListed: { certain: 0, likely: 30 * SECOND, possible: LISTING_GRACE_MS, none: LISTING_GRACE_MS },
  /** Queries fail. The next may well succeed, and the queue tells more about an end than any sign does. */
  unanswered: { certain: 10 * SECOND, likely: 30 * SECOND, possible: LISTING_GRACE_MS, none: Infinity },
} satisfies Record<string, Record<EndSign, number>>;

/**
 * - `ended`: there is no doubt of that.
 * - `vanished`: take it to have ended, and cancel it in case it has not.
 * - `doubtful`: cancel it, and take it to have ended once that succeeds. Until then the whole system may be down.
 */
export type JobVerdict = "live" | "ended" | "vanished" | "doubtful";

/** What one successful status query found. */
export interface QueueAnswer {
  jobs: ReadonlyMap<string, JobStatus>;
  askedAt: number;
}

/** Times are epoch milliseconds. */
export interface SubmittedJob {
  id: string;
  tag?: string;
  /** When its submit command began. Absent for a job that was found in the queue. */
  sentAt?: number;
  /** Queries that began by this time may not list it. */
  acceptedAt: number;
}

/** Successive queries that all said the same: when the first and the latest of them began. */
interface Streak {
  from: number;
  to: number;
}

export class JobBelief {
  /** What the latest answer said of it, with its times on our clock. A reported end stays when the queue forgets it. */
  status?: JobStatus;
  /** The node of its latest run, if the queue has named one. */
  node?: string;
  wasListed = false;
  /** Whether an answer has lacked it before any listed it. */
  wasMissedAtFirst = false;
  /** Whether the queue lists a later job under its id. Cancelling that id would hit the other job. */
  isIdReused = false;

  readonly #job: SubmittedJob;
  readonly #clock: JobClock;
  /** The latest listing, as the batch system gave it. */
  #listing?: JobStatus;
  #hasHadGrace = false;
  #absence?: Streak;
  #outage?: Streak;
  #reportedEnd?: Streak;
  #stuck?: Streak;

  constructor(job: SubmittedJob) {
    this.#job = job;
    this.#clock = new JobClock(job.sentAt, LISTING_GRACE_MS);
  }

  /** Whether the latest answer lacked it. */
  get isAbsent(): boolean {
    return this.#absence !== undefined;
  }

  /** Whether the latest query failed, or the latest answer lacked it. */
  get isOutOfSight(): boolean {
    return this.isAbsent || this.#outage !== undefined;
  }

  /** Whether the queue has reported its end, or has given its id to another job. */
  get hasQueueEndedIt(): boolean {
    return this.status?.phase === "ended" || this.isIdReused;
  }

  /** Whether more than the id shows that its latest listing was its own. */
  get isListedWithTag(): boolean {
    return this.#listing?.tag !== undefined && this.#listing.tag === this.#job.tag;
  }

  /** For how long it has been out of sight, or reported as ended. */
  get goneForMs(): number {
    return Math.max(lengthOf(this.#absence), lengthOf(this.#outage), lengthOf(this.#reportedEnd));
  }

  /** For how long the queue has said that it cannot start. One answer is not enough: the reason is often revised. */
  get stuckForMs(): number {
    return lengthOf(this.#stuck);
  }

  /** Whether it has been stuck for longer than its reason can take to clear. */
  get cannotStart(): boolean {
    return this.stuckForMs > (this.status?.mayClearWithinMs ?? 0);
  }

  onAnswer({ jobs, askedAt }: QueueAnswer, now: number): void {
    const listing = jobs.get(this.#job.id);
    this.#outage = undefined;
    if (listing && this.#isThisJob(listing)) {
      this.#onListed(listing, askedAt, now);
    } else if (askedAt > this.#job.acceptedAt) {
      this.#onAbsent(askedAt);
      // While a lagging queue has yet to show this job, it may still show the one that had the id before.
      this.isIdReused ||= listing !== undefined && listing.phase !== "ended" && this.#shouldBeListed;
    }
  }

  onFailedQuery(askedAt: number): void {
    this.#outage = extend(this.#outage, askedAt);
  }

  /** Its worker is connected, or its files are changing. */
  onSignOfLife(): void {
    if (this.#absence) this.#absence.from = this.#absence.to;
    if (this.#outage) this.#outage.from = this.#outage.to;
  }

  /** It was submitted so long ago that even a lagging queue would have listed it. */
  onGraceOver(): void {
    this.#hasHadGrace = true;
  }

  judge(sign: EndSign): JobVerdict {
    if (this.hasQueueEndedIt) return "ended";
    const patienceMs = this.#shouldBeListed ? PATIENCE_MS.noLongerListed : PATIENCE_MS.notYetListed;
    if (this.#absence && lengthOf(this.#absence) >= patienceMs[sign]) return sign === "certain" ? "ended" : "vanished";
    if (lengthOf(this.#outage) >= PATIENCE_MS.unanswered[sign]) return sign === "certain" ? "ended" : "doubtful";
    return "live";
  }

  get #shouldBeListed(): boolean {
    return this.wasListed || this.#hasHadGrace;
  }

  /** Ids wrap, so a listing under this job's id may be of an older or a later job. */
  #isThisJob({ tag, submittedAt }: JobStatus): boolean {
    const { tag: ownTag, sentAt } = this.#job;
    if (tag !== undefined && tag === ownTag) return true;
    // A system may cut a long name short, and the tag with it.
    if (tag !== undefined && ownTag !== undefined && TAG_FORM.test(tag)) return ownTag.startsWith(tag);
    if (submittedAt === undefined) return true;
    // Either can happen to a job by itself: a user replaces its comment, or a requeue renews its submission time.
    if (this.#listing) return !this.isListedWithTag || this.#listing.submittedAt === submittedAt;
    return sentAt === undefined || Math.abs(submittedAt - sentAt) < SAME_JOB_WITHIN_MS;
  }

  #onListed(listing: JobStatus, askedAt: number, now: number): void {
    const stuckBefore = listing.stuck === this.status?.stuck ? this.#stuck : undefined;
    this.#stuck = listing.stuck ? extend(stuckBefore, askedAt) : undefined;
    this.#reportedEnd = listing.phase === "ended" ? extend(this.#reportedEnd, askedAt) : undefined;
    this.#absence = undefined;
    this.#listing = listing;
    this.status = this.#clock.convert(listing, askedAt, now);
    this.node = listing.phase === "pending" ? undefined : (listing.node ?? this.node);
    this.wasListed = true;
  }

  #onAbsent(askedAt: number): void {
    this.#absence = extend(this.#absence, askedAt);
    this.#stuck = undefined;
    if (this.#reportedEnd) this.#reportedEnd.to = askedAt;
    else this.status = undefined;
    if (!this.wasListed) this.wasMissedAtFirst = true;
  }
}

function extend(streak: Streak | undefined, askedAt: number): Streak {
  return { from: streak?.from ?? askedAt, to: askedAt };
}

function lengthOf(streak: Streak | undefined): number {
  return streak ? streak.to - streak.from : 0;
}
