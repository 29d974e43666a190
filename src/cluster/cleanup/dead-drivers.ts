// Cleans up after drivers that died together with their guardians, as they do when a host fails.
import { cancelOwnJobs, describeMissingAdapter, describeRemains } from "../../batch/cancellation.js";
import { loadSystem } from "../../batch/registry.js";
import type { BatchSystem } from "../../batch/system.js";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { isAlive } from "../../host/heartbeat.js";
import { isRunning, type ProcessIdentity } from "../../host/process-identity.js";
import { isSchedulerListening, removeSecrets } from "../../protocol/connection-file.js";
import { driverRecordPath, readDriverRecord, removeDriverRecords, type DriverRecord } from "./driver-record.js";

export interface FoundDriver {
  /** Its cluster's own subdirectory. */
  directory: string;
  host: string;
  pid: number;
  isAlive: boolean;
}

/** The driver of the cluster in this directory, if that cluster may have jobs. Rejects if its record is damaged. */
export async function findDriver(directory: string): Promise<FoundDriver | undefined> {
  const driver = readDriverRecord(driverRecordPath(directory))?.holder;
  if (!driver) return undefined;
  return { directory, host: driver.host, pid: driver.pid, isAlive: await isDriverAlive(directory, driver) };
}

export interface DriverCleanUp {
  cancelled: string[];
  /** Set if jobs may remain: why, and how to cancel them. The driver's record then stays. */
  problem?: string;
}

/** Cancels a dead driver's jobs, and deletes its keys and values. Rejects if its record is damaged. */
export async function cleanUpAfterDriver(directory: string): Promise<DriverCleanUp> {
  const path = driverRecordPath(directory);
  const record = readDriverRecord(path);
  const outcome: DriverCleanUp = record ? await cancelJobsOf(record) : { cancelled: [] };
  if (outcome.problem) return outcome;
  try {
    removeSecrets(directory);
  } catch (error) {
    notify(`Could not delete the keys and the stored values in ${directory}: ${messageOf(error)}`);
  }
  removeDriverRecords([path]);
  return outcome;
}

async function cancelJobsOf({ system: spec, tagPrefix, jobs = [] }: DriverRecord): Promise<DriverCleanUp> {
  let system: BatchSystem;
  try {
    system = await loadSystem(spec);
  } catch (error) {
    return { cancelled: [], problem: describeMissingAdapter(tagPrefix, jobs, error) };
  }
  const report = await cancelOwnJobs(system, { tagPrefix, jobs, trustsNewIds: false, notify });
  return { cancelled: report.cancelled, problem: describeRemains(system, report) };
}

async function isDriverAlive(directory: string, driver: ProcessIdentity): Promise<boolean> {
  const isRunningHere = isRunning(driver);
  if (isRunningHere !== undefined) return isRunningHere;
  // A driver whose event loop is blocked stops touching its record, but its port stays open.
  return (await isSchedulerListening(directory)) || (await isAlive(driver, driverRecordPath(directory)));
}
