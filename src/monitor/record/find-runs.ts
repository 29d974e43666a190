import { statSync } from "node:fs";
import { BatchpoolError, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { absolutePath } from "../../common/paths.js";
import { listOwnDirectories } from "../../host/files.js";
import { recordsIn, type RunRecord } from "./run-record.js";

/** The user's runs, oldest first. `directory` is the clusters' option. A record that cannot be read gives a warning. */
export async function listRuns(directory: string): Promise<RunRecord[]> {
  const runs: RunRecord[] = [];
  for (const clusterDirectory of listOwnDirectories(directory)) {
    try {
      runs.push(...(await recordsIn(clusterDirectory)));
    } catch (error) {
      notify(`A run is left out. ${messageOf(error)}`);
    }
  }
  return runs.sort((a, b) => a.header.startedAt - b.header.startedAt);
}

/** `wanted` is a run's id, its directory, or a name, which means the latest of that name. By default the latest of all. */
export async function findRun(directory: string, wanted?: string): Promise<RunRecord> {
  // A path is read by itself, so that a fault in its record is the error, and not a warning.
  const isPath = wanted?.includes("/") && isDirectory(wanted);
  const runs = isPath ? await recordsIn(absolutePath(wanted!)) : await listRuns(directory);
  const byName = runs.findLast(({ header }) => header.name === wanted);
  const found = wanted === undefined || isPath ? runs.at(-1) : (runs.find(({ id }) => id === wanted) ?? byName);
  if (found) return found;
  // A word without a slash is a directory only if it is no run's id or name.
  const inDirectory = wanted && !isPath && isDirectory(wanted) && (await recordsIn(absolutePath(wanted))).at(-1);
  if (inDirectory) return inDirectory;
  if (wanted === undefined) throw noRunIn(directory);
  const message = `There is no run ${JSON.stringify(wanted)}${isPath ? "" : ` in ${directory}`}. \`batchpool runs\` lists them.`;
  throw new BatchpoolError("NOT_FOUND", message);
}

export function noRunIn(directory: string): BatchpoolError {
  const message = `There is no run in ${directory}. Go to the project's directory, or pass --directory.`;
  return new BatchpoolError("NOT_FOUND", message);
}

function isDirectory(path: string): boolean {
  return statSync(absolutePath(path), { throwIfNoEntry: false })?.isDirectory() ?? false;
}
