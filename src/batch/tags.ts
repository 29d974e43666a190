import { randomBytes } from "node:crypto";
import type { BatchSystem, JobSelection } from "./system.js";

/** The start of the tags of one cluster or stage. A submission's tag is this and a number. */
export function newTagPrefix(): string {
  return `bp${randomBytes(6).toString("hex")}-`;
}

/** Cancels the selected jobs that are still in the queue, and gives their ids. Rejects if the system did not answer. */
export async function cancelTagged(system: BatchSystem, selection: JobSelection): Promise<string[]> {
  const jobs = await system.query(selection);
  const ids = jobs.filter(({ phase }) => phase !== "ended").map(({ id }) => id);
  if (ids.length > 0) await system.cancel(ids);
  return ids;
}

/** Puts the tag in a job's name, for a system whose queue shows no other field that we can set. */
export function nameWithTag(name: string | undefined, tag: string): string {
  return `${name ?? "batchpool"}+${tag}`;
}

export function tagInName(name = ""): string | undefined {
  return /\+([\w-]+)$/.exec(name)?.[1];
}
