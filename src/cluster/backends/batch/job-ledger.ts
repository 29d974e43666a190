import { canIdBeReused, ID_LIFETIME_MS, whoseJob, type OwnJob } from "../../../batch/own-job.js";
import type { JobStatus } from "../../../batch/system.js";

/** Each change to a job is sent to the guardian and written to disk, so its `knownAt` is brought up to date seldom. */
const RENEW_AFTER_MS = ID_LIFETIME_MS / 4;

/** The jobs that a cluster has submitted and has not seen end, with what it takes to know them again. */
export class JobLedger {
  readonly #tagPrefix: string;
  /** A job is replaced when it changes, and never altered. */
  readonly #jobs = new Map<string, OwnJob>();
  /** The ids under which the queue last listed a job that does not seem to be ours. */
  readonly #disputedIds = new Set<string>();
  /** The ids whose cancellation the batch system has accepted. */
  readonly #cancelledIds = new Set<string>();

  constructor(tagPrefix: string) {
    this.#tagPrefix = tagPrefix;
  }

  /** A copy, by id. */
  jobs(): Map<string, OwnJob> {
    return new Map(this.#jobs);
  }

  knownAt(id: string): number | undefined {
    return this.#jobs.get(id)?.knownAt;
  }

  add(job: OwnJob): void {
    this.#jobs.set(job.id, job);
    this.#cancelledIds.delete(job.id);
  }

  remove(ids: Iterable<string>): void {
    for (const id of ids) {
      this.#jobs.delete(id);
      this.#disputedIds.delete(id);
      this.#cancelledIds.delete(id);
    }
  }

  onCancelled(ids: readonly string[]): void {
    for (const id of ids) {
      if (this.#jobs.has(id)) this.#cancelledIds.add(id);
    }
  }

  /** Forgets the jobs that were cancelled, and are not among those that may still be there. */
  forgetCancelled(liveIds: ReadonlySet<string>): void {
    this.remove([...this.#cancelledIds].filter((id) => !liveIds.has(id)));
  }

  /** Forgets the jobs that were known before `askedAt`, and are not among those that may still be there. */
  keepOnly(ids: Iterable<string>, askedAt: number): void {
    const kept = new Set(ids);
    const ended = [...this.#jobs.values()].filter(({ id, knownAt }) => knownAt < askedAt && !kept.has(id));
    this.remove(ended.map(({ id }) => id));
  }

  /** Takes in what the queue lists. That adds the jobs of lost replies, and of a predecessor. */
  onListed(listing: Iterable<JobStatus>, now: number): void {
    for (const listed of listing) {
      const job = this.#jobs.get(listed.id);
      if (job) this.#update(job, listed, now);
      else if (listed.phase !== "ended" && listed.tag?.startsWith(this.#tagPrefix)) this.add(asListed(listed, now));
    }
  }

  /** Whether the job can be cancelled without a look at the queue. */
  isSurelyOurs(id: string, now: number): boolean {
    const job = this.#jobs.get(id);
    return job !== undefined && !this.#disputedIds.has(id) && !canIdBeReused(job, now);
  }

  #update(job: OwnJob, listed: JobStatus, now: number): void {
    if (whoseJob(listed, job, { tagPrefix: this.#tagPrefix, now, trustsNewIds: true }) !== "ours") {
      this.#disputedIds.add(job.id);
      return;
    }
    this.#disputedIds.delete(job.id);
    // A system may list a job before it describes it.
    if (listed.name === undefined && listed.tag === undefined) return;
    const isUpToDate = job.wasListed && job.name === listed.name && now - job.knownAt < RENEW_AFTER_MS;
    if (!isUpToDate) this.add(asListed(listed, now));
  }
}

function asListed({ id, name, script }: JobStatus, now: number): OwnJob {
  return { id, name, script, wasListed: true, knownAt: now };
}
