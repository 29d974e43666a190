// The local system's queue: a directory for each job, which any process can read.
import { join } from "node:path";
import { readIfPresent } from "../../../host/files.js";
import type { JobOutcome } from "../../system.js";

/** `job.json`, which appears once the job has a supervisor. */
export interface SpooledJob {
  tag: string;
  cores: number;
  host: string;
  pid: number;
  startedAt: number;
}

/** What the supervisor is told, as its one argument. */
export interface JobLaunch {
  directory: string;
  command: string[];
  stdout: string;
  stderr: string;
  seconds?: number;
}

export const jobPath = (directory: string): string => join(directory, "job.json");
export const outcomePath = (directory: string): string => join(directory, "outcome.json");
/** The supervisor stops its job when this appears, so nobody has to signal a pid that may since be another's. */
export const cancelPath = (directory: string): string => join(directory, "cancel");

export const readJob = (directory: string): Promise<SpooledJob | undefined> => readJson(jobPath(directory));
export const readOutcome = (directory: string): Promise<JobOutcome | undefined> => readJson(outcomePath(directory));

async function readJson<Value>(path: string): Promise<Value | undefined> {
  const text = await readIfPresent(path);
  return text === undefined ? undefined : (JSON.parse(text) as Value);
}
