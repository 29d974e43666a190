// Cleans up after drivers that died together with their guardians, as they do when a host fails.
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { loadSystem } from "../../batch/registry.js";
import { cancelTagged } from "../../batch/tags.js";
import { codeOf } from "../../common/errors.js";
import { connectionFilePath, readAnyConnectionFile, removeSecrets } from "../../protocol/connection-file.js";
import { probeHosts } from "../../protocol/reach.js";
import { isAlive } from "../../host/heartbeat.js";
import { isRunning, type ProcessIdentity } from "../../host/process-identity.js";
import { listDirectory } from "../../host/files.js";
import { readProcessRecord } from "../../host/process-record.js";
import { removeDriverRecord, driverRecordPath, type DriverRecordContents } from "./driver-record.js";

/** This user's clusters in a directory that have jobs, or may have, and whether each one's driver is alive. */
export async function findDrivers(
  parent: string,
): Promise<{ directory: string; holder: ProcessIdentity; isAlive: boolean }[]> {
  const isOwn = (path: string): boolean => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats?.isDirectory() === true && stats.uid === process.getuid!();
  };
  const directories = listDirectory(parent).map((name) => join(parent, name));
  const traces = directories.filter(isOwn).flatMap((directory) => {
    const holder = readProcessRecord<DriverRecordContents>(driverRecordPath(directory))?.holder;
    return holder ? [{ directory, holder }] : [];
  });
  return await Promise.all(
    traces.map(async (trace) => ({ ...trace, isAlive: await isDriverAlive(trace.directory, trace.holder) })),
  );
}

/** Deletes a dead driver's keys and values, cancels its jobs, and gives their ids. Rejects in an outage. */
export async function cleanUpAfterDriver(directory: string): Promise<string[]> {
  const trace = readProcessRecord<DriverRecordContents>(driverRecordPath(directory));
  const ids = trace ? await cancelTagged(await loadSystem(trace.system), { tagPrefixes: [trace.tagPrefix] }) : [];
  // Only now, since a guardian that is still waiting stands down when the connection file goes.
  removeSecrets(directory);
  removeDriverRecord(directory);
  return ids;
}

/** A driver whose event loop is blocked stops touching its file, but its port stays open. */
async function isDriverAlive(directory: string, holder: ProcessIdentity): Promise<boolean> {
  return isRunning(holder) ?? ((await isListening(directory)) || (await isAlive(holder, driverRecordPath(directory))));
}

async function isListening(directory: string): Promise<boolean> {
  try {
    const { hosts, port } = readAnyConnectionFile(connectionFilePath(directory));
    return (await probeHosts(hosts, port)).some(({ problem }) => problem === undefined);
  } catch (error) {
    if (codeOf(error) === "CONNECTION_FAILED") return false;
    throw error;
  }
}
