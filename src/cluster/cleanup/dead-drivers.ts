// Cleans up after drivers that died together with their guardians, as they do when a host fails.
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { loadSystem } from "../../batch/registry.js";
import { cancelTagged } from "../../batch/tags.js";
import { codeOf } from "../../common/errors.js";
import { listDirectory } from "../../host/files.js";
import { isAlive } from "../../host/heartbeat.js";
import { isRunning, type ProcessIdentity } from "../../host/process-identity.js";
import { connectionFilePath, readAnyConnectionFile, removeSecrets } from "../../protocol/connection-file.js";
import { probeHosts } from "../../protocol/reach.js";
import { driverRecordPath, readDriverRecord, removeDriverRecord } from "./driver-record.js";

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
  const driver = readDriverRecord(directory)?.holder;
  if (!driver) return undefined;
  return { directory, host: driver.host, pid: driver.pid, isAlive: await isDriverAlive(directory, driver) };
}

/** Cancels a dead driver's jobs, deletes its keys and values, and gives the jobs' ids. Rejects in an outage. */
export async function cleanUpAfterDriver(directory: string): Promise<string[]> {
  const record = readDriverRecord(directory);
  let ids: string[] = [];
  if (record) {
    const system = await loadSystem(record.system);
    ids = await cancelTagged(system, { tagPrefixes: [record.tagPrefix] });
  }
  // Not before the jobs are cancelled: a guardian that waits for a successor gives up when the connection file goes.
  removeSecrets(directory);
  removeDriverRecord(directory);
  return ids;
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
