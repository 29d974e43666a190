// What a cluster leaves on disk while it has jobs, so that they can be found after its whole host has gone.
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import type { SystemSpec } from "../../batch/system.js";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { startHeartbeat } from "../../host/heartbeat.js";
import { thisProcess } from "../../host/process-identity.js";
import { readProcessRecord, replaceProcessRecord, type ProcessRecord } from "../../host/process-record.js";

/** Its `holder` is the driver. */
export interface DriverRecord extends ProcessRecord {
  tagPrefix: string;
  system: SystemSpec;
}

/** Without these the jobs could not be found, so a record that lacks them is damaged. */
const REQUIRED_FIELDS = {
  tagPrefix: v.pipe(v.string(), v.nonEmpty()),
  system: v.looseObject({ name: v.string() }),
};

export function driverRecordPath(directory: string): string {
  return join(directory, "driver.json");
}

export function readDriverRecord(directory: string): DriverRecord | undefined {
  return readProcessRecord<DriverRecord>(driverRecordPath(directory), REQUIRED_FIELDS);
}

export function removeDriverRecord(directory: string): void {
  rmSync(driverRecordPath(directory), { force: true });
}

/** Keeps this process's record in a cluster's directory, and touches it to show other hosts that the process is alive. */
export class DriverRecordWriter {
  readonly #directory: string;
  readonly #tagPrefix: string;
  /** The system that was last written, as JSON. */
  #systemJson?: string;
  #stopHeartbeat?: () => void;

  constructor(directory: string, tagPrefix: string) {
    this.#directory = directory;
    this.#tagPrefix = tagPrefix;
  }

  /** Writes the record, unless it has this system already. */
  write(system: SystemSpec): void {
    const systemJson = JSON.stringify(system);
    if (systemJson === this.#systemJson) return;
    this.#systemJson = systemJson;
    const path = driverRecordPath(this.#directory);
    try {
      const record: DriverRecord = { holder: thisProcess(), tagPrefix: this.#tagPrefix, system };
      replaceProcessRecord(path, record);
      this.#stopHeartbeat ??= startHeartbeat(path);
    } catch (error) {
      notify(`Should this host fail, \`batchpool stop\` will not find the cluster's jobs. ${messageOf(error)}`);
    }
  }

  /** The record stays for as long as jobs may. */
  close(areJobsGone: boolean): void {
    this.#stopHeartbeat?.();
    const wasWritten = this.#systemJson !== undefined;
    if (areJobsGone && wasWritten) removeDriverRecord(this.#directory);
  }
}
