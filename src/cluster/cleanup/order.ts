// What a driver tells its guardian: a series of changes to one order, each in JSON and followed by a tab.
import type { OwnJob } from "../../batch/own-job.js";
import type { SystemSpec } from "../../batch/system.js";

/** What guardian.main.ts cleans up. */
export interface CleanupOrder {
  /** The cluster's own subdirectory. */
  directory: string;
  tagPrefix: string;
  /** Absent before the first submission. */
  system?: SystemSpec;
  jobs?: OwnJob[];
  /** Whether a job whose id is not known may be in the queue, or yet appear there. */
  isSubmitting?: boolean;
  /** Wait this long first, and do nothing if another scheduler has written the connection file meanwhile. */
  successorMs?: number;
}

/** Each field replaces the order's, except that `jobs` are added to its jobs, and `endedIds` are taken from them. */
export interface OrderChange extends Partial<CleanupOrder> {
  endedIds?: string[];
}

/** JSON escapes a tab, and a newline too, which to the guardian's shell means that there is nothing to do. */
const TERMINATOR = "\t";

export function encodeChange(change: OrderChange): string {
  return JSON.stringify(change) + TERMINATOR;
}

/** Leaves out a last change that the driver died in the middle of. Gives nothing if that was the first. */
export function decodeOrder(text: string): CleanupOrder | undefined {
  const changes = text.split(TERMINATOR).slice(0, -1);
  if (changes.length === 0) return undefined;
  const order = {} as CleanupOrder;
  const jobsById = new Map<string, OwnJob>();
  for (const change of changes) {
    const { jobs = [], endedIds = [], ...fields } = JSON.parse(change) as OrderChange;
    Object.assign(order, fields);
    for (const job of jobs) jobsById.set(job.id, job);
    for (const id of endedIds) jobsById.delete(id);
  }
  return { ...order, jobs: [...jobsById.values()] };
}
