// Puts a job's times on our clock. The controller's clock may be off by minutes, and a local time that was printed in
// another zone by hours. The job's submission and its start show by how much: the batch system says when each was, and we
// know between which two of our own times each happened.
import type { JobStatus } from "./system.js";

/** Batch systems round down to seconds. */
const ROUNDING_MS = 1000;

/** Something that happened at `theirs` by the batch system's clock, and within these bounds by ours. */
interface Moment {
  theirs: number;
  notBefore: number;
  notAfter: number;
}

export class JobClock {
  readonly #sentAt: number;
  readonly #longestLagMs: number;
  #submission?: Moment;
  #start?: Moment;
  #startsNotBefore: number;

  /** `sentAt` is when the job's submit command began, if that is known. An answer may be `longestLagMs` out of date. */
  constructor(sentAt: number | undefined, longestLagMs: number) {
    this.#sentAt = sentAt ?? -Infinity;
    this.#longestLagMs = longestLagMs;
    this.#startsNotBefore = this.#sentAt;
  }

  /** Takes a listing from a query that began at `askedAt`, and gives it with our times. */
  convert(listing: JobStatus, askedAt: number, now: number): JobStatus {
    const { phase, submittedAt, startedAt } = listing;
    // A requeue renews the submission time, so only the first is near `sentAt`.
    if (submittedAt !== undefined) this.#submission ??= { theirs: submittedAt, notBefore: this.#sentAt, notAfter: now };
    if (phase === "pending") this.#startsNotBefore = Math.max(this.#startsNotBefore, askedAt - this.#longestLagMs);
    if (phase !== "pending" && startedAt !== undefined && startedAt !== this.#start?.theirs) {
      this.#start = { theirs: startedAt, notBefore: this.#startsNotBefore, notAfter: now };
    }

    const offsetMs = this.#offsetMs();
    const toOurs = (time: number | undefined): number | undefined => (time === undefined ? undefined : time - offsetMs);
    // With no bound on how far ahead our clock is, the job's end could seem to have passed already.
    const isEndKnown = this.#startsNotBefore > -Infinity;
    return {
      ...listing,
      submittedAt: toOurs(submittedAt),
      expectedStartAt: toOurs(listing.expectedStartAt),
      startedAt: toOurs(startedAt),
      endsAt: isEndKnown ? toOurs(listing.endsAt) : undefined,
    };
  }

  /** The least by which their clock must be ahead of ours, or behind it. The start is the newer evidence, so it wins. */
  #offsetMs(): number {
    let offsetMs = 0;
    for (const moment of [this.#submission, this.#start]) {
      if (moment === undefined) continue;
      offsetMs = Math.max(offsetMs, moment.theirs - moment.notAfter);
      offsetMs = Math.min(offsetMs, moment.theirs + ROUNDING_MS - moment.notBefore);
    }
    return offsetMs;
  }
}
