// Whether a job could write its logs. sbatch does not check that, and a job that cannot fails without a word.
import { accessSync, constants, statSync, type Stats } from "node:fs";
import { dirname, resolve } from "node:path";
import { codeOf } from "../common/errors.js";
import { runBatchCommand, userName } from "../host/batch-command.js";
import type { ScriptWarning } from "./header.js";
import type { ParsedComponent } from "./parse.js";

/** From 23.02 on, Slurm makes the directory of a log. */
const FIRST_YEAR_THAT_MAKES_DIRECTORIES = 23;
const NO_LOG = "the job fails without a log";

/**
 * Warns of each log that a job submitted from the working directory could not write. A warning is fatal only if
 * `isSubmitHost`: anywhere else, this machine's directories say nothing for certain about the cluster's.
 */
export async function logWarnings(
  scriptPath: string,
  { values, lineOfOption }: ParsedComponent,
  isSubmitHost: boolean,
): Promise<ScriptWarning[]> {
  const warnings: ScriptWarning[] = [];
  const chdir = String(values.get("chdir") ?? ".");
  for (const option of ["output", "error"]) {
    const pattern = values.get(option);
    const line = lineOfOption.get(option);
    // To sbatch, "none" is /dev/null.
    if (typeof pattern !== "string" || line === undefined || /^(none|\/dev\/.*)$/i.test(pattern)) continue;
    const warn = (message: string, isCertain: boolean): void => {
      warnings.push(isCertain && isSubmitHost ? { line, message, isFatal: true } : { line, message });
    };

    const log = fillIn(pattern, values.get("job-name"));
    const directory = resolve(chdir, dirname(log));
    if (log.endsWith("/") || find(resolve(chdir, log))?.isDirectory()) {
      warn(`--${option} names a directory, so ${NO_LOG}. Add a file's name, such as %j.out.`, true);
    } else if (find(directory)?.isDirectory()) {
      // The log itself may be writable where its directory is not.
      if (isWritable(directory) || isWritable(resolve(chdir, log))) continue;
      warn(`You cannot write in the log directory ${directory}, so ${NO_LOG}.`, true);
    } else if (find(resolve(dirname(scriptPath), chdir, dirname(log)))?.isDirectory()) {
      warn(`The log directory ${dirname(log)} is beside the script, and not here. Submit from there.`, false);
    } else {
      const year = isSubmitHost ? await slurmYear() : undefined;
      const makesIt = year === undefined ? undefined : year >= FIRST_YEAR_THAT_MAKES_DIRECTORIES;
      warn(`The log directory ${directory} does not exist. ${adviceOnMissing(makesIt)}`, makesIt === false);
    }
  }
  return warnings;
}

function adviceOnMissing(slurmMakesIt: boolean | undefined): string {
  if (slurmMakesIt) return "This Slurm makes it when the job starts, if you may write there.";
  return `Make it first: ${slurmMakesIt === undefined ? "before Slurm 23.02, " : "without it, "}${NO_LOG}.`;
}

/** Fills in what is known before submission. A directory that is named after the job's id cannot exist yet. */
function fillIn(pattern: string, jobName: string | true | undefined): string {
  return pattern.replaceAll(/%[%ux]/g, (symbol) => {
    if (symbol === "%%") return "%";
    if (symbol === "%u") return userName();
    return typeof jobName === "string" ? jobName : symbol;
  });
}

/** Nothing for a path that does not exist, or that the user, and so the job, cannot reach. */
function find(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"].includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Slurm's releases are named for their year and month, as in 22.05. */
async function slurmYear(): Promise<number | undefined> {
  const { stdout } = await runBatchCommand(["sbatch", "--version"]);
  const year = /^slurm\S* (\d+)\.\d+/m.exec(stdout)?.[1];
  return year === undefined ? undefined : Number(year);
}
