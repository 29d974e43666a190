// Where a job's log is, given the pattern in its `--error` or `--output`.
import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { absolutePath } from "../../../common/paths.js";
import { valueOf } from "../../header.js";
import type { DirectiveSetting } from "../../system.js";

/** Stands in a path for what only Slurm knows. No file's name can hold it. */
const UNKNOWN = "\0";
/** What Slurm writes for `%a` in a job that is no element of an array. */
const NO_INDEX = "4294967294";
const WIDEST_NUMBER = 10;
/** Captures the width and the letter. */
const SYMBOL = /%(\d*)(.)/g;
/** Anywhere in a path, this turns all of its symbols off. */
const PATTERNS_OFF = "\\";

/** Gives nothing if part of the path cannot be known beforehand. */
export function foretellLog(header: readonly DirectiveSetting[], id: string): string | undefined {
  const path = fillPattern(header, id, undefined);
  return path.includes(UNKNOWN) ? undefined : path;
}

/** Looks for the log of a job that has run. Gives nothing unless exactly one file can be it. */
export function findLog(
  header: readonly DirectiveSetting[],
  { id, node }: { id: string; node?: string },
  cwd: string,
): string | undefined {
  // `%N` is the short name of the job's first node, which a list such as `n[1-2]` does not give.
  const shortName = /^[\w-]+(?=\.|$)/.exec(node ?? "")?.[0];
  const matches = filesMatching(absolutePath(fillPattern(header, id, shortName), cwd));
  return matches.length === 1 ? matches[0] : undefined;
}

/**
 * Arguments for sbatch that keep `%x` standing for the name in the header, when the job is queued under another.
 * Its files would otherwise have names that nobody expects, or be in a directory that does not exist.
 */
export function keepNameInPaths(header: readonly DirectiveSetting[]): string[] {
  const name = valueOf(header, "job-name");
  if (name === undefined || name.includes(PATTERNS_OFF)) return [];
  const fillName = (whole: string, _width: string, symbol: string): string =>
    symbol === "x" ? name.replaceAll("%", "%%") : whole;
  return ["input", "output", "error"].flatMap((option) => {
    const pattern = valueOf(header, option);
    if (pattern === undefined || pattern.includes(PATTERNS_OFF)) return [];
    const filled = pattern.replaceAll(SYMBOL, fillName);
    return filled === pattern ? [] : [`--${option}=${filled}`];
  });
}

function fillPattern(header: readonly DirectiveSetting[], id: string, node: string | undefined): string {
  const [jobId = id, index] = id.split("_");
  const pattern = valueOf(header, "error") ?? valueOf(header, "output") ?? `slurm-${index ? "%A_%a" : "%j"}.out`;
  // An array's element has an id of its own besides the one that we know it by.
  const ownId = index ? UNKNOWN : id;
  const numbers: Record<string, string> = { A: jobId, a: index ?? NO_INDEX, j: ownId, J: ownId, n: "0", t: "0" };
  const words: Record<string, string> = {
    "%": "%",
    N: node ?? UNKNOWN,
    s: "batch",
    u: process.env.USER ?? UNKNOWN,
    x: valueOf(header, "job-name") ?? UNKNOWN,
  };
  const fillSymbol = (_: string, width: string, symbol: string): string => {
    const number = numbers[symbol];
    // Releases differ in which other symbols they know, such as `%b`.
    if (number === undefined) return words[symbol] ?? UNKNOWN;
    return number === UNKNOWN ? number : number.padStart(Math.min(Number(width), WIDEST_NUMBER), "0");
  };
  const path = pattern.includes(PATTERNS_OFF)
    ? pattern.replaceAll(/\\(.?)/g, "$1")
    : pattern.replaceAll(SYMBOL, fillSymbol);
  const directory = valueOf(header, "chdir");
  return directory && !path.startsWith("/") ? `${directory}/${path}` : path;
}

function filesMatching(path: string): string[] {
  if (!path.includes(UNKNOWN)) return [path];
  const knownParts = basename(path).split(UNKNOWN);
  const name = new RegExp(`^${knownParts.map((part) => part.replaceAll(/\W/g, "\\$&")).join(".+")}$`);
  return filesMatching(dirname(path)).flatMap((directory) =>
    entriesOf(directory).flatMap((entry) => (name.test(entry) ? join(directory, entry) : [])),
  );
}

function entriesOf(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    // It may be a plain file, or closed to us. The caller says that no log was found.
    return [];
  }
}
