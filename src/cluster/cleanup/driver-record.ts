// What a cluster leaves on disk while it has jobs, so that they can be found after its whole host has gone.
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { OWN_JOB, type OwnJob } from "../../batch/own-job.js";
import type { SystemSpec } from "../../batch/system.js";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { listDirectory } from "../../host/files.js";
import { startHeartbeat } from "../../host/heartbeat.js";
import { thisProcess } from "../../host/process-identity.js";
import { readProcessRecord, replaceProcessRecord, type ProcessRecord } from "../../host/process-record.js";
import { masterDirectory, masterTagPrefix } from "../../master/identity.js";
import type { GuardedQueue } from "../backends/backend.js";

/** While submissions follow each other, the record is written no more often than this. */
const WRITE_EVERY_MS = 1000;

/** Its `holder` is the driver. */
export interface DriverRecord extends ProcessRecord {
  tagPrefix: string;
  system: SystemSpec;
  /** Absent from a record of release 0.1.0. */
  jobs?: OwnJob[];
}

const FIELDS = {
  // Without these two the jobs could not be found, so a record that lacks them is damaged.
  tagPrefix: v.pipe(v.string(), v.nonEmpty()),
  system: v.looseObject({ name: v.string() }),
  jobs: v.fallback(v.optional(v.array(OWN_JOB)), undefined),
};

export function driverRecordPath(directory: string): string {
  return join(directory, "driver.json");
}

/** In a master job there is a second copy, for the job's last step, which does not know its clusters' directories. */
export function driverRecordPaths(directory: string, tagPrefix: string): string[] {
  const master = masterDirectory();
  const copies = master === undefined ? [] : [join(master, `driver-${tagPrefix}.json`)];
  return [driverRecordPath(directory), ...copies];
}

/** The paths of the records that the clusters of this master job have left. */
export function listRecordsInMaster(): string[] {
  const master = masterDirectory();
  if (master === undefined) return [];
  const names = listDirectory(master).filter((name) => name.startsWith(`driver-${masterTagPrefix()}`));
  return names.map((name) => join(master, name));
}

export function readDriverRecord(path: string): DriverRecord | undefined {
  return readProcessRecord<DriverRecord>(path, FIELDS);
}

export function removeDriverRecords(paths: readonly string[]): void {
  for (const path of paths) {
    try {
      rmSync(path, { force: true });
    } catch (error) {
      notify(`The jobs are cancelled, but their record could not be deleted. ${messageOf(error)}`);
    }
  }
}

/** Keeps this process's record in a cluster's directory, and touches it to show other hosts that the process is alive. */
export class DriverRecordWriter {
  readonly #directory: string;
  readonly #tagPrefix: string;
  readonly #paths: string[];
  #unwritten?: GuardedQueue;
  /** Runs for a while after each write. */
  #pause?: NodeJS.Timeout;
  #stopHeartbeat?: () => void;
  #hasReportedFailure = false;
  #isClosed = false;

  constructor(directory: string, tagPrefix: string) {
    this.#directory = directory;
    this.#tagPrefix = tagPrefix;
    this.#paths = driverRecordPaths(directory, tagPrefix);
  }

  /** Never throws. */
  write(queue: GuardedQueue): void {
    if (this.#isClosed) return;
    this.#unwritten = queue;
    if (!queue.isSubmitting || !this.#pause) this.flush();
  }

  /** Writes what `write` has put off. */
  flush(): void {
    const queue = this.#unwritten;
    clearTimeout(this.#pause);
    this.#pause = undefined;
    this.#unwritten = undefined;
    if (!queue) return;
    const jobs = [...queue.jobs.values()];
    const record: DriverRecord = { holder: thisProcess(), tagPrefix: this.#tagPrefix, system: queue.system, jobs };
    for (const path of this.#paths) this.#save(path, record);
    this.#stopHeartbeat ??= startHeartbeat(driverRecordPath(this.#directory));
    this.#pause = setTimeout(() => this.flush(), WRITE_EVERY_MS).unref();
  }

  /** The record stays for as long as jobs may. Never throws. */
  close(areJobsGone: boolean): void {
    if (!areJobsGone) this.flush();
    this.#isClosed = true;
    clearTimeout(this.#pause);
    const wasWritten = this.#stopHeartbeat !== undefined;
    this.#stopHeartbeat?.();
    if (areJobsGone && wasWritten) removeDriverRecords(this.#paths);
  }

  #save(path: string, record: DriverRecord): void {
    try {
      replaceProcessRecord(path, record);
    } catch (error) {
      if (this.#hasReportedFailure) return;
      this.#hasReportedFailure = true;
      notify(`Should this host fail, \`batchpool stop\` may not find the cluster's jobs. ${messageOf(error)}`);
    }
  }
}
