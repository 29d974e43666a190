// What a run with `--master` knows of its master job. docs/stored-formats.md describes the file.
import { join } from "node:path";
import * as v from "valibot";
import { OWN_JOB, type OwnJob } from "../../../batch/own-job.js";
import type { SystemSpec } from "../../../batch/system.js";
import { readProcessRecord, replaceProcessRecord, type ProcessRecord } from "../../../host/process-record.js";

/** Its `holder` is who submits the job. It is written before that, so that the job can always be found by its tag. */
export interface MasterJobFile extends ProcessRecord {
  system: SystemSpec;
  tagPrefix: string;
  /** Whether the job may start again after it has been stopped. */
  mayRestart: boolean;
  /** These three are absent until the batch system has taken the job. */
  job?: OwnJob;
  tag?: string;
  logPath?: string;
  /** The job has been seen to have left the queue, which need not be asked again. */
  hasLeft?: boolean;
}

const FIELDS = {
  system: v.looseObject({ name: v.string() }),
  tagPrefix: v.pipe(v.string(), v.nonEmpty()),
  mayRestart: v.boolean(),
  job: v.optional(OWN_JOB),
};

const pathIn = (runDirectory: string): string => join(runDirectory, "master-job.json");

export function readMasterJobFile(runDirectory: string): MasterJobFile | undefined {
  return readProcessRecord<MasterJobFile>(pathIn(runDirectory), FIELDS);
}

export function writeMasterJobFile(runDirectory: string, file: MasterJobFile): void {
  replaceProcessRecord(pathIn(runDirectory), file);
}
