// The local system's queue: a directory for each job, which any process can read.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readIfPresent } from "../../../host/files.js";
import { isAlive } from "../../../host/heartbeat.js";
import { hasEndedByPid, isRunning } from "../../../host/process-identity.js";
import type { JobOutcome } from "../../system.js";

/** `job.json`, which appears once the job has a supervisor. */
export interface SpooledJob {
  tag: string;
  cores: number;
  startedAt: number;
  // The supervisor's `ProcessIdentity`. A job that lacks `boot` and `started` has no heartbeat either.
  host: string;
  pid: number;
  boot?: string;
  started?: string;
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

/** For a supervisor on another host or in another container, that takes up to ten seconds to see. */
export async function isSupervised(directory: string, job: SpooledJob): Promise<boolean> {
  const { host, pid, boot, started } = job;
  if (boot === undefined || started === undefined) return !hasEndedByPid(host, pid, job.startedAt);
  return await isAlive({ host, pid, boot, started }, jobPath(directory));
}

export async function requestCancel(directory: string): Promise<void> {
  try {
    await writeFile(cancelPath(directory), "");
  } catch (error) {
    // The disk may be full. A supervisor that is known to run on this host can be told by a signal.
    const job = await readJob(directory);
    if (job?.boot === undefined || job.started === undefined) throw error;
    if (!isRunning({ ...job, boot: job.boot, started: job.started })) throw error;
    process.kill(job.pid, "SIGTERM");
  }
}

async function readJson<Value>(path: string): Promise<Value | undefined> {
  const text = await readIfPresent(path);
  return text === undefined ? undefined : (JSON.parse(text) as Value);
}
