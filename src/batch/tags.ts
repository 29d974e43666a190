// A tag is a unique word that goes with each submission, by which its jobs are found when their ids are not known.
import { randomBytes } from "node:crypto";
import { symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { BatchSystem, JobSelection, JobSubmission } from "./system.js";

/** The start of the tags of one cluster or stage. A submission's tag is this and a number. */
export function newTagPrefix(): string {
  return `bp${randomBytes(6).toString("hex")}-`;
}

/** Cancels the selected jobs that the queue lists, and gives their ids. cancellation.ts does not rely on the queue. */
export async function cancelTagged(system: BatchSystem, selection: JobSelection): Promise<string[]> {
  const jobs = await system.query(selection);
  const ids = jobs.filter(({ phase }) => phase !== "ended").map(({ id }) => id);
  if (ids.length > 0) await system.cancel(ids);
  return ids;
}

/** Any name that ends in `+WORD` seems to have a tag. This tells whether one is of some cluster or stage. */
export function isBatchpoolTag(tag = ""): boolean {
  return /bp[\da-f]{12}-/.test(tag);
}

/** Puts the tag in a job's name, for a system whose queue shows no other field that we can set. */
export function nameWithTag(name: string | undefined, tag: string): string {
  return `${name ?? "batchpool"}+${tag}`;
}

/** The same, unless `jobTag` is "none". Gives the name, and the arguments that set it if it is not the script's own. */
export function chooseName(
  flag: string,
  name: string | undefined,
  { tag, jobTag }: JobSubmission,
): { jobName: string | undefined; nameArguments: string[] } {
  if (jobTag === "none") return { jobName: name, nameArguments: [] };
  const jobName = nameWithTag(name, tag);
  return { jobName, nameArguments: [flag, jobName] };
}

export function tagInName(name = ""): string | undefined {
  return /\+([\w-]+)$/.exec(name)?.[1];
}

/**
 * Gives `DIRECTORY/.tag-TAG/SCRIPT` as another path of a script, through a link to its own directory. A queue that shows
 * the path by which a script was submitted then shows the tag. The link can go once the script has been read.
 */
export function linkWithTag(scriptPath: string, tag: string): { link: string; scriptPath: string } {
  const link = join(dirname(scriptPath), `.tag-${tag}`);
  symlinkSync(".", link);
  return { link, scriptPath: join(link, basename(scriptPath)) };
}

export function tagInPath(path = ""): string | undefined {
  return /\/\.tag-([\w-]+)\/[^/]+$/.exec(path)?.[1];
}

/** What to tell the user of a job that has no tag, and may or may not have been queued. */
export function cannotLookUp(jobName?: string): string {
  const job = jobName === undefined ? "a new job" : `a new job named ${jobName}`;
  return (
    'The job may have been queued. With `jobTag: "none"` this system cannot be asked, so it is not submitted again. ' +
    `Look in the queue for ${job}, and cancel it.`
  );
}
