// Tells our own job from a later one that has its id. Ids come round again, and a site can replace a job's tag and its
// name, so none of these is proof by itself.
import * as v from "valibot";
import type { JobStatus } from "./system.js";
import { isBatchpoolTag } from "./tags.js";

/** The smallest range of ids that systems have by default is a million, which no site gets through in this time. */
export const ID_LIFETIME_MS = 12 * 3_600_000;
/** How long the queue can take to list a job, which is when we learn whether the site has renamed it. */
const NEW_FOR_MS = 120_000;
/** Older releases of PBS keep only so many characters of a name. */
const SHORTEST_NAME_LIMIT = 15;

export const OWN_JOB = v.object({
  id: v.string(),
  /** Its name and its script's path: as the queue has listed them, or else as they were submitted. */
  name: v.optional(v.string()),
  script: v.optional(v.string()),
  wasListed: v.optional(v.boolean()),
  /** A time, by our own clock, at which the id was known to be this job's. */
  knownAt: v.number(),
});

/** A job that we submitted, and have not seen end. */
export type OwnJob = v.InferOutput<typeof OWN_JOB>;

/** Who is asking, and when. */
export interface Owner {
  tagPrefix: string;
  now: number;
  /** False after a host has failed. The batch system may have failed with it, and have begun its ids afresh. */
  trustsNewIds: boolean;
}

/** `doubtful`: either the site has changed our job, or the id is now another job's. */
export type Ownership = "ours" | "another's" | "doubtful";

/** Whose job it is that the queue lists under the id of `job`. */
export function whoseJob(listed: JobStatus, job: OwnJob, owner: Owner): Ownership {
  if (listed.tag?.startsWith(owner.tagPrefix)) return "ours";
  if (isBatchpoolTag(listed.tag)) return "another's";
  // A job keeps its script for life. But a site's wrapper may have submitted a copy in place of ours.
  if (listed.script && listed.script === job.script) return "ours";
  if (job.wasListed && listed.script !== undefined && listed.script !== job.script) return "another's";
  if (listed.name === undefined || job.name === undefined) {
    return listed.script !== undefined || canIdBeReused(job, owner.now) ? "doubtful" : "ours";
  }
  const isNameCutShort = listed.name.length >= SHORTEST_NAME_LIMIT && job.name.startsWith(listed.name);
  if (listed.name === job.name || isNameCutShort) return "ours";
  // With no script to go by, a job that the site has renamed is known only by being new.
  return listed.script === undefined && isNew(job, owner) ? "ours" : "doubtful";
}

export function canIdBeReused({ knownAt }: OwnJob, now: number): boolean {
  return now - knownAt > ID_LIFETIME_MS;
}

/** Whether the job's id cannot have been given to another job. */
export function isIdBeyondDoubt(job: OwnJob, { now, trustsNewIds }: Owner): boolean {
  return trustsNewIds && !canIdBeReused(job, now);
}

/** Whether the job was submitted a moment ago, so that its id is better evidence than the name that we gave it. */
export function isNew({ wasListed, knownAt }: OwnJob, { now, trustsNewIds }: Owner): boolean {
  return trustsNewIds && !wasListed && now - knownAt < NEW_FOR_MS;
}
