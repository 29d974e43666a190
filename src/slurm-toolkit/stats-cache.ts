// Keeps a job's figures beside its logs, where they outlast Slurm's own records.
import { join } from "node:path";
import * as v from "valibot";
import { messageOf, type BatchpoolError } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { readIfPresent, replaceFile } from "../host/files.js";
import { parseStoredJson } from "../host/stored-json.js";
import type { JobStats } from "./sacct.js";

const FILE_NAME = "batchpool-stats.json";

const figure = v.nullable(v.number());
const CACHE_FORMAT = {
  version: { field: "version", current: 1 },
  schema: v.object({
    jobId: v.string(),
    stats: v.looseObject({
      id: v.string(),
      state: v.string(),
      partition: v.string(),
      nodes: v.array(v.string()),
      exitCode: figure,
      signal: figure,
      elapsedSeconds: figure,
      queuedSeconds: figure,
      maxRssBytes: figure,
      failedSteps: v.array(v.unknown()),
      unknown: v.record(v.string(), v.string()),
    }),
  }),
};

export interface CachedStats {
  /** The id that the logs gave. Slurm may know the job by another. */
  jobId: string;
  stats: JobStats;
}

/** What the directory's cache holds, or the error that says why it cannot be used. `undefined` if it has none. */
export async function readStatsCache(directory: string): Promise<CachedStats | BatchpoolError | undefined> {
  const path = join(directory, FILE_NAME);
  try {
    const text = await readIfPresent(path);
    if (text === undefined) return undefined;
    return parseStoredJson(path, text, CACHE_FORMAT) as unknown as CachedStats;
  } catch (error) {
    return error as BatchpoolError;
  }
}

/** A failure is only a notice, so that the figures can be had for a directory that is read-only. */
export function writeStatsCache(directory: string, cached: CachedStats): void {
  const stored = { version: CACHE_FORMAT.version.current, ...cached };
  try {
    replaceFile(join(directory, FILE_NAME), `${JSON.stringify(stored, null, 2)}\n`);
  } catch (error) {
    notify(`The figures of job ${cached.jobId} are not cached. ${messageOf(error)}`);
  }
}
