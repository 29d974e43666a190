// Finds which job ran in a directory.
import { readdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { codeOf, invalidOption } from "../common/errors.js";
import { readIfPresent } from "../host/files.js";
import { logTail } from "../host/log-tail.js";
import { jobScriptsIn, readJobScript, unreadable } from "./script-file.js";

const ID = String.raw`(?<job>\d+)(?:_(?<index>\d+))?`;
const SLURM_LOG_NAME = new RegExp(String.raw`^slurm-${ID}\.(?:out|err)$`);
/** Names such as `fit-123.out` and `fit.o123`. The number may also be something other than a job's id. */
const LIKELY_LOG_NAMES = [
  new RegExp(String.raw`(?<!\d_?)${ID}\.(?:out|err|stdout|stderr|o|e)$`),
  new RegExp(String.raw`\.[oe]${ID}$`),
];
const LOG_ENDING = /\.(out|err|log|stdout|stderr)$/;
const MAX_LOGS_READ = 100;

/** A job's id, and its index if it is an element of an array. */
interface LoggedJob {
  job?: string;
  index?: string;
}

/**
 * The id of the latest job that left a log here, or the array's id if several of its elements did. `knownId` is a job
 * that is known to have run here. A guess, as from the name `sample1.out`, cannot replace it with an earlier job.
 */
export async function findJobId(directory: string, knownId?: string): Promise<string | undefined> {
  const names = await readdir(directory).catch((error: unknown) => {
    if (codeOf(error) !== "ENOTDIR") throw unreadable(directory, error);
    throw invalidOption("idOrDirectory", directory, "It is a file. Pass the directory that it is in, or a job's id.");
  });
  // A stage writes this file into the directory of each of its jobs.
  const stageJobId = (await readIfPresent(join(directory, "job-id")))?.trim();
  if (stageJobId && /^\d+(_\d+)?$/.test(stageJobId)) return stageJobId;

  const declared = await declaredLogs(directory);
  const certain = [...declared, ...jobsIn(names, SLURM_LOG_NAME)];
  if (certain.length > 0) return latestJob(certain) ?? knownId;

  const likely = LIKELY_LOG_NAMES.flatMap((pattern) => jobsIn(names, pattern));
  const guess = latestJob(likely.length > 0 ? likely : await idsInLogs(directory, names));
  const isEarlier = guess !== undefined && parseInt(guess, 10) < parseInt(knownId ?? "0", 10);
  return guess === undefined || isEarlier ? knownId : guess;
}

/** The highest id. It has an index only if all the logs of that job have the same one. */
function latestJob(found: LoggedJob[]): string | undefined {
  const latest = found.reduce((most, { job }) => Math.max(most, Number(job)), 0);
  if (latest === 0) return undefined;
  const indexes = new Set(found.filter(({ job }) => Number(job) === latest).map(({ index }) => index));
  const [index] = indexes;
  return indexes.size === 1 && index !== undefined ? `${latest}_${Number(index)}` : String(latest);
}

function jobsIn(texts: string[], pattern: RegExp): LoggedJob[] {
  return texts.flatMap((text) => (pattern.exec(text)?.groups as LoggedJob | undefined) ?? []);
}

/** The logs that the directory's scripts ask for with `--output` and `--error`. */
async function declaredLogs(directory: string): Promise<LoggedJob[]> {
  const patterns = new Set<string>();
  for (const script of await jobScriptsIn(directory)) {
    const { request } = await readJobScript(script).catch((error: unknown) => {
      // sbatch would refuse this script, so it has left no log.
      if (codeOf(error) === "INVALID_SCRIPT") return { request: undefined };
      throw error;
    });
    for (const path of [request?.output, request?.error]) {
      if (path) patterns.add(resolve(directory, path));
    }
  }
  const found = [];
  for (const path of patterns) {
    // A log directory elsewhere may hold other jobs' logs.
    if (!path.startsWith(`${resolve(directory)}/`)) continue;
    // The log directory need not exist.
    const names = await readdir(dirname(path)).catch((): string[] => []);
    found.push(jobsIn(names, patternOf(basename(path))));
  }
  return found.flat().filter(({ job }) => job !== undefined);
}

/** Matches the names that Slurm makes of a pattern such as `fit-%A_%a.log`, and captures `job` and `index`. */
function patternOf(name: string): RegExp {
  const used = new Set<string>();
  const source = name.replaceAll(/%\d*(.)|\W/g, (match, symbol?: string) => {
    if (symbol === undefined || symbol === "%") return `\\${match.charAt(0)}`;
    const group = groupFor(symbol, name);
    if (!group || used.has(group)) return ".+";
    used.add(group);
    return `(?<${group}>\\d+)`;
  });
  return new RegExp(`^${source}$`);
}

function groupFor(symbol: string, name: string): keyof LoggedJob | undefined {
  if ("jJA".includes(symbol)) return "job";
  // An index belongs with the array's id (%A), and not with the element's own (%j).
  return symbol === "a" && name.includes("%A") ? "index" : undefined;
}

/** Looks inside the logs. Many scripts print their job's id, and Slurm prints it when it stops a job. */
async function idsInLogs(directory: string, names: string[]): Promise<LoggedJob[]> {
  const logs = names.filter((name) => LOG_ENDING.test(name)).slice(0, MAX_LOGS_READ);
  const tails = await Promise.all(logs.map((name) => logTail(join(directory, name), Infinity)));
  const mention = /(?:\*\*\* JOB |Submitted batch job |job[ _]?id\W{1,3})(?<job>\d+)/i;
  const lines = tails.flatMap((tail) => tail?.split("\n") ?? []);
  return jobsIn(lines, mention);
}
