import { accessSync, chmodSync, constants, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { VERSION } from "../common/package.js";
import { refreshDirectoryOf, replaceFile, storageFailed } from "../host/files.js";
import { probeHosts } from "./reach.js";

/** Rises with every change to the messages. */
const PROTOCOL_VERSION = 2;

/** Of a CURVE key in ZeroMQ's text form. */
const KEY_LENGTH = 40;

/** All that a peer needs to join a scheduler. Whoever can read it can run code as its owner. */
export interface Connection {
  protocol: number;
  version: string;
  /** The scheduler's addresses, best first. */
  hosts: string[];
  port: number;
  serverKey: string;
  publicKey: string;
  secretKey: string;
  heartbeatTimeoutMs: number;
}

const SET_GROUP_ID = 0o2000;

export const connectionFilePath = (directory: string): string => join(directory, "connection.json");
export const valuesDirectory = (directory: string): string => join(directory, "values");
export const recordDirectory = (directory: string): string => join(directory, "record");

/** Whether anything listens at the address of the scheduler whose own directory this is. */
export async function isSchedulerListening(directory: string): Promise<boolean> {
  try {
    const { hosts, port } = readAnyConnectionFile(connectionFilePath(directory));
    const probes = await probeHosts(hosts, port);
    return probes.some(({ problem }) => problem === undefined);
  } catch (error) {
    if (codeOf(error) === "CONNECTION_FAILED") return false;
    throw error;
  }
}

/** Makes a cluster's own subdirectory, closed to other users and to git. */
export function prepareDirectory(directory: string): void {
  try {
    mkdirSync(dirname(directory), { recursive: true });
    mkdirSync(valuesDirectory(directory), { recursive: true, mode: 0o700 });
    closeToOthers(directory);
    writeFileSync(join(directory, ".gitignore"), "*\n");
  } catch (cause) {
    throw cannotWrite(directory, cause);
  }
}

/** Keeps the set-group-id bit, by which files get the group that a project's quota belongs to. */
function closeToOthers(directory: string): void {
  const { mode } = statSync(directory);
  // For a user outside the directory's group, any chmod clears that bit.
  if ((mode & 0o777) !== 0o700) chmodSync(directory, (mode & SET_GROUP_ID) | 0o700);
}

export function writeConnectionFile(directory: string, connection: Omit<Connection, "protocol" | "version">): void {
  const text = JSON.stringify({ protocol: PROTOCOL_VERSION, version: VERSION, ...connection });
  try {
    replaceFile(connectionFilePath(directory), text, 0o600);
  } catch (error) {
    throw cannotWrite(directory, (error as Error).cause);
  }
}

function cannotWrite(directory: string, cause: unknown): BatchpoolError {
  const advice = "Free some space, or choose another `directory`.";
  return storageFailed("write", `in ${directory}`, cause, { advice, details: { directory } });
}

/** Deletes the keys and the stored values, and leaves logs and scripts. */
export function removeSecrets(directory: string): void {
  rmSync(connectionFilePath(directory), { force: true });
  rmSync(valuesDirectory(directory), { recursive: true, force: true, maxRetries: 3 });
}

/** For a peer that is to join, which must have the same version as the scheduler. */
export function readConnectionFile(path: string): Connection {
  const connection = readAnyConnectionFile(path);
  if (connection.protocol === PROTOCOL_VERSION && connection.version === VERSION) return connection;
  throw new BatchpoolError("VERSION_MISMATCH", versionMismatch(connection.version, VERSION));
}

/** Accepts a file of any version, so that `status` and `stop` can reach the scheduler of another release. */
export function readAnyConnectionFile(path: string): Connection {
  const connection = parseConnection(readText(path));
  if (connection) return connection;
  throw new BatchpoolError("CONNECTION_FAILED", `${path} is not a connection file. Use \`cluster.connectionFile\`.`);
}

export function versionMismatch(scheduler: string, peer: string): string {
  return (
    `Mismatched versions: the scheduler runs batchpool ${scheduler}, and this process ${peer}. ` +
    "Install the same version for both."
  );
}

function readText(path: string): string {
  refreshDirectoryOf(path);
  try {
    return readFileSync(path, "utf8");
  } catch (cause) {
    const message =
      `Cannot read the connection file ${path} (${codeOf(cause) ?? messageOf(cause)}). ` +
      "Its scheduler has ended, or this host or user cannot see that directory: `directory` must be on a shared file system.";
    throw new BatchpoolError("CONNECTION_FAILED", message, { cause });
  }
}

/** `undefined` if the text is anything else. No reason is given, since one could quote the text, and so a key. */
function parseConnection(text: string): Connection | undefined {
  let connection: Connection | null;
  try {
    connection = JSON.parse(text) as Connection | null;
  } catch {
    return undefined;
  }
  if (typeof connection?.protocol !== "number" || !Array.isArray(connection.hosts)) return undefined;
  const keys: unknown[] = [connection.serverKey, connection.publicKey, connection.secretKey];
  return keys.every((key) => typeof key === "string" && key.length === KEY_LENGTH) ? connection : undefined;
}

/** The cluster's directory of large values, if it lies beside the connection file and this process can use it. */
export function visibleValuesDirectory(connectionFile: string): string | undefined {
  const directory = valuesDirectory(dirname(connectionFile));
  try {
    accessSync(directory, constants.R_OK | constants.W_OK);
    return directory;
  } catch {
    return undefined;
  }
}
