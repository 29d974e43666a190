// What a cluster leaves on disk while it has jobs, so that they can be found after its whole host has gone.
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { SystemSpec } from "../../batch/system.js";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import type { CleanupOrder } from "./guardian.js";
import { startHeartbeat } from "../../host/heartbeat.js";
import { thisProcess } from "../../host/process-identity.js";
import { replaceProcessRecord, type ProcessRecord } from "../../host/process-record.js";

export interface DriverRecordContents extends ProcessRecord {
  tagPrefix: string;
  system: SystemSpec;
}

export const driverRecordPath = (directory: string): string => join(directory, "driver.json");

export function removeDriverRecord(directory: string): void {
  rmSync(driverRecordPath(directory), { force: true });
}

export class DriverRecord {
  #directory?: string;
  #system?: string;
  #stopBeating?: () => void;

  update({ directory, tagPrefix, system }: CleanupOrder): void {
    if (!directory || !system || JSON.stringify(system) === this.#system) return;
    this.#directory = directory;
    this.#system = JSON.stringify(system);
    try {
      const contents: DriverRecordContents = { holder: thisProcess(), tagPrefix, system };
      replaceProcessRecord(driverRecordPath(directory), contents);
      this.#stopBeating ??= startHeartbeat(driverRecordPath(directory));
    } catch (error) {
      notify(`Should this host fail, \`batchpool stop\` will not find the cluster's jobs. ${messageOf(error)}`);
    }
  }

  /** It stays if jobs may have. */
  end(isClean: boolean): void {
    this.#stopBeating?.();
    if (isClean && this.#directory) removeDriverRecord(this.#directory);
  }
}
