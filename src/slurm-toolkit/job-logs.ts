// Finds which job ran in a directory.
import { readdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { codeOf, invalidOption } from "../common/errors.js";
import { readIfPresent } from "../host/files.js";
import { logTail } from "../host/log-tail.js";
import { jobScriptsIn, readJobScript, unreadable } from "./script-file.js";

const ID = String.raw`(?<job>\d+)(?:_(?<index>\d+))?`;
const LOG_NAMES = [
  new RegExp(String.raw`^slurm-${ID}\.(?:out|err)$`),
  new RegExp(String.raw`(?<!\d_?)${ID}\.(?:out|err|stdout|stderr|o|e)$`),
  new RegExp(String.raw`\.[oe]${ID}$`),
];
const LOG_ENDING = /\.(out|err|log|stdout|stderr)$/;
const MAX_LOGS_READ = 100;

/**
 * The id of the latest job that left a log here. For several elements of an array, the array's.
 * `knownId` has run here, so a guess from a name such as `sample1.out` replaces it only with a later one.
 */
export async function findJobId(directory: string, knownId?: string): Promise<string | undefined> {
  const names = await readdir(directory).catch((error: unknown) => {
    if (codeOf(error) !== "ENOTDIR") throw unreadable(directory, error);
    throw invalidOption("idOrDirectory", directory, "It is a file. Pass the directory that it is in, or a job's id.");
  });
  const ofStage = (await readIfPresent(join(directory, "job-id")))?.trim();
  if (ofStage && /^\d+(_\d+)?$/.test(ofStage)) return ofStage;

  const [usual, ...unusual] = LOG_NAMES.map((pattern) => matches(names, pattern));
  const certain = [...(await declaredLogs(directory)), ...(usual ?? [])];
  const found = [certain, unusual.flat()].find((ids) => ids.length > 0) ?? (await idsInLogs(directory, names));
  const latest = found.reduce((most, { job }) => Math.max(most, Number(job)), 0);
  const indexes = new Set(found.filter(({ job }) => Number(job) === latest).map(({ index }) => index));
  const [index] = indexes;
  if (latest === 0 || (found !== certain && latest < parseInt(knownId ?? "0", 10))) return knownId;
  return indexes.size === 1 && index !== undefined ? `${latest}_${Number(index)}` : String(latest);
}

type Found = { job?: string; index?: string };

const matches = (texts: string[], pattern: RegExp): Found[] =>
  texts.flatMap((text) => (pattern.exec(text)?.groups as Found | undefined) ?? []);

/** The logs that the directory's scripts ask for with `--output` and `--error`. */
async function declaredLogs(directory: string): Promise<Found[]> {
  const patterns = new Set<string>();
  for (const script of await jobScriptsIn(directory)) {
    const { request } = await readJobScript(script).catch((error: unknown) => {
      if (codeOf(error) === "INVALID_SCRIPT") return { request: undefined }; // so it left no log
      throw error;
    });
    for (const path of [request?.output, request?.error]) if (path) patterns.add(resolve(directory, path));
  }
  const found = [];
  for (const path of patterns) {
    const names = await readdir(dirname(path)).catch((): string[] => []); // a log directory need not exist
    // A log directory elsewhere may hold other jobs' logs.
    if (path.startsWith(`${resolve(directory)}/`)) found.push(matches(names, patternOf(basename(path))));
  }
  return found.flat().filter(({ job }) => job !== undefined);
}

function patternOf(name: string): RegExp {
  const used = new Set<string>();
  const source = name.replaceAll(/%\d*(.)|\W/g, (match, symbol?: string) => {
    if (symbol === undefined || symbol === "%") return `\\${match.charAt(0)}`;
    const group = "jJA".includes(symbol) ? "job" : symbol === "a" && name.includes("%A") ? "index" : undefined;
    if (!group || used.has(group)) return ".+";
    used.add(group);
    return `(?<${group}>\\d+)`;
  });
  return new RegExp(`^${source}$`);
}

/** Logs without an id in their name: many scripts print it, and Slurm does when it stops a job. */
async function idsInLogs(directory: string, names: string[]): Promise<Found[]> {
  const logs = names.filter((name) => LOG_ENDING.test(name)).slice(0, MAX_LOGS_READ);
  const tails = await Promise.all(logs.map((name) => logTail(join(directory, name), Infinity)));
  const mention = /(?:\*\*\* JOB |Submitted batch job |job[ _]?id\W{1,3})(?<job>\d+)/i;
  return matches(
    tails.flatMap((tail) => tail?.split("\n") ?? []),
    mention,
  );
}
