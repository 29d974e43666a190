// A stage's directory, and stage.json: what was asked for. docs/stored-formats.md has the format.
import { join } from "node:path";
import * as v from "valibot";
import type { JobTag, ScriptOptions, StuckJobs } from "../batch/options/interfaces.js";
import type { JobRequest, SystemSpec } from "../batch/system.js";
import { BatchpoolError } from "../common/errors.js";
import { readIfPresent, replaceFile } from "../host/files.js";
import { parseStoredJson } from "../host/stored-json.js";
import type { StageOutput } from "./types.js";

export const STAGE_VERSION = 1;

export interface StageManifest {
  version: number;
  name: string;
  system: SystemSpec;
  tagPrefix: string;
  /** For the scripts of arrays, which are written as they are submitted. Absent if there are to be none. */
  arrays?: ScriptOptions;
  pollIntervalMs?: number;
  outputTimeoutMs: number;
  maxPendingJobs?: number;
  jobTag?: JobTag;
  stuckJobs?: StuckJobs;
  captureStdout: boolean;
  captureStderr: boolean;
  jobs: PlannedJob[];
}

export interface PlannedJob {
  name: string;
  request: JobRequest;
  /** Absent for the job's own directory, so that a finished stage can be moved. */
  outputDirectory?: string;
  outputs: Required<StageOutput>[];
}

export const manifestPath = (stage: string): string => join(stage, "stage.json");
export const journalDirectory = (stage: string): string => join(stage, "journal");
export const arrayDirectory = (stage: string): string => join(stage, "arrays");
export const spoolDirectory = (stage: string): string => join(stage, "local");

export interface StageJobFiles {
  directory: string;
  script: string;
  stdout: string;
  stderr: string;
  /** The job writes its id here as it starts, and its exit code last of all. */
  id: string;
  exitCode: string;
  /** The job changes this file every ten seconds while it runs. */
  heartbeat: string;
}

/** templates/stage.sh.eta and templates/stage-array.sh.eta know these names too. */
export function jobFiles(stage: string, jobName: string): StageJobFiles {
  const directory = join(stage, "jobs", jobName);
  return {
    directory,
    script: `${directory}/job.sh`,
    stdout: `${directory}/stdout.log`,
    stderr: `${directory}/stderr.log`,
    id: `${directory}/job-id`,
    exitCode: `${directory}/exit-code`,
    heartbeat: `${directory}/.heartbeat`,
  };
}

/** A job's name is part of a path, so it must not be `.` or `..`, or have a slash. */
const DIRECTORY_NAME = /^(?!\.\.?$)[^/]+$/;

const MANIFEST = v.looseObject({
  name: v.string(),
  system: v.looseObject({ name: v.string(), settings: v.looseObject({}) }),
  // A short prefix would select other jobs of the user.
  tagPrefix: v.pipe(v.string(), v.minLength(8)),
  outputTimeoutMs: v.number(),
  jobs: v.array(
    v.looseObject({
      name: v.pipe(v.string(), v.regex(DIRECTORY_NAME)),
      request: v.looseObject({}),
      outputs: v.array(v.object({ path: v.string(), format: v.picklist(["json", "text"]) })),
    }),
  ),
});

export function writeManifest(stage: string, manifest: StageManifest): void {
  replaceFile(manifestPath(stage), `${JSON.stringify(manifest, null, 2)}\n`);
}

export async function readManifest(stage: string): Promise<StageManifest> {
  const path = manifestPath(stage);
  const text = await readIfPresent(path);
  if (text === undefined) {
    throw new BatchpoolError(
      "NOT_FOUND",
      `${stage} is not a stage: it has no stage.json. Pass a stage's \`directory\`.`,
    );
  }
  const format = { version: { field: "version", current: STAGE_VERSION }, schema: MANIFEST };
  return parseStoredJson(path, text, format) as unknown as StageManifest;
}
