// Cleans up after drivers that died together with their guardians, as they do when a host fails.
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { cancelOwnJobs, describeMissingAdapter, describeRemains } from "../../batch/cancellation.js";
import { loadSystem } from "../../batch/registry.js";
import type { BatchSystem } from "../../batch/system.js";
import { codeOf, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { listDirectory } from "../../host/files.js";
import { isAlive } from "../../host/heartbeat.js";
import { isRunning, type ProcessIdentity } from "../../host/process-identity.js";
import { connectionFilePath, readAnyConnectionFile, removeSecrets } from "../../protocol/connection-file.js";
import { probeHosts } from "../../protocol/reach.js";
import { driverRecordPath, readDriverRecord, removeDriverRecords, type DriverRecord } from "./driver-record.js";

export interface FoundDriver {
  /** Its cluster's own subdirectory. */
  directory: string;
  host: string;
  pid: number;
  isAlive: boolean;
}

/** The subdirectories that belong to this user. Each may be a cluster's. */
export function listOwnDirectories(parent: string): string[] {
  const isOwnDirectory = (path: string): boolean => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats !== undefined && stats.isDirectory() && stats.uid === process.getuid?.();
  };
  return listDirectory(parent)
    .map((name) => join(parent, name))
    .filter(isOwnDirectory);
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
  return (await isListening(directory)) || (await isAlive(driver, driverRecordPath(directory)));
}

async function isListening(directory: string): Promise<boolean> {
  try {
    const { hosts, port } = readAnyConnectionFile(connectionFilePath(directory));
    const probes = await probeHosts(hosts, port);
    return probes.some(({ problem }) => problem === undefined);
  } catch (error) {
    if (codeOf(error) === "CONNECTION_FAILED") return false;
    throw error;
  }
}
