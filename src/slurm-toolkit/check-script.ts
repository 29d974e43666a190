// All that `batchpool check` finds out about a job script.
import { codeOf, messageOf } from "../common/errors.js";
import { checkRequest, type RequestProblem } from "./check.js";
import type { PartitionLimits } from "./fit.js";
import { logWarnings } from "./log-directories.js";
import { readScript, requestOf } from "./parse.js";
import { inFile, loadScript, type JobScriptFile } from "./script-file.js";
import { askSbatch } from "./test-only.js";

export interface ScriptProblem extends Omit<RequestProblem, "kind"> {
  /** `refused`: sbatch refuses the script, and nothing else that was found explains why. */
  kind: RequestProblem["kind"] | "refused";
}

export interface ScriptReport extends JobScriptFile {
  problems: ScriptProblem[];
  /** The checks that Slurm gave no answer to, each with the cause. */
  unchecked: { check: "partitions" | "sbatch"; message: string }[];
}

/** With a `catalogue` of partitions, it runs none of Slurm's commands. */
export async function checkScript(fileOrDirectory: string, catalogue?: PartitionLimits[]): Promise<ScriptReport> {
  const { path, bytes } = await loadScript(fileOrDirectory);
  const { components, warnings } = inFile(path, () => readScript(bytes.toString()));
  const request = requestOf(components);
  const report: ScriptReport = { path, request, warnings, problems: [], unchecked: [] };

  const asksSlurm = catalogue === undefined;
  const answerOfSbatch = asksSlurm ? askSbatch(bytes) : undefined;
  for (const component of components) warnings.push(...(await logWarnings(path, component, asksSlurm)));
  warnings.sort((a, b) => a.line - b.line);
  try {
    report.problems = await checkRequest(request, catalogue);
  } catch (error) {
    if (codeOf(error) !== "COMMAND_FAILED") throw error;
    report.unchecked.push({ check: "partitions", message: `Could not ask for the partitions. ${messageOf(error)}` });
  }

  const { result, failure } = (await answerOfSbatch) ?? {};
  if (result === "unknown") {
    const message = `Could not ask sbatch whether it would take the script. ${failure}`;
    report.unchecked.push({ check: "sbatch", message });
  } else if (result === "refused" && report.problems.length === 0) {
    report.problems.push({ kind: "refused", message: `sbatch would refuse the script. ${failure}`, fits: [] });
  }
  return report;
}
