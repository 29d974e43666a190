import { join } from "node:path";
import * as v from "valibot";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { readIfPresent, replaceFile } from "../host/files.js";
import { notify } from "../common/notify.js";
import type { JobStats } from "./sacct.js";

const FILE_NAME = "batchpool-stats.json";
const VERSION = 1;

const figure = v.nullable(v.number());
const CACHE = v.object({
  jobId: v.string(),
  stats: v.looseObject({
    ...{ id: v.string(), state: v.string(), partition: v.string(), nodes: v.array(v.string()) },
    ...{ exitCode: figure, signal: figure, elapsedSeconds: figure, queuedSeconds: figure, maxRssBytes: figure },
    ...{ failedSteps: v.array(v.unknown()), unknown: v.record(v.string(), v.string()) },
  }),
});

export interface Cached {
  /** The id that the logs gave. Slurm may know the job by another. */
  jobId: string;
  stats: JobStats;
}

/** What the directory's cache holds, or why it cannot be used. */
export async function readCache(directory: string): Promise<Cached | BatchpoolError | undefined> {
  const path = join(directory, FILE_NAME);
  try {
    const text = await readIfPresent(path);
    if (text === undefined) return undefined;
    const stored = JSON.parse(text) as { version?: unknown };
    if (stored.version === VERSION) return v.parse(CACHE, stored) as unknown as Cached;
    if (typeof stored.version !== "number") throw new Error("it has no version");
    return new BatchpoolError(
      "VERSION_MISMATCH",
      `${path} has format ${stored.version}. Upgrade batchpool to read it.`,
    );
  } catch (cause) {
    return new BatchpoolError("STORAGE_FAILED", `${path} is damaged: ${messageOf(cause)}`, { cause });
  }
}

/** The figures are no less true for being in a directory that we cannot write to. */
export async function writeCache(directory: string, cached: Cached): Promise<void> {
  const text = `${JSON.stringify({ version: VERSION, ...cached }, null, 2)}\n`;
  await replaceFile(join(directory, FILE_NAME), text).catch((error: unknown) =>
    notify(`The figures of job ${cached.jobId} are not cached. ${messageOf(error)}`),
  );
}
