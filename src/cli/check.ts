import type { Command } from "commander";
import type { ScriptReport } from "../slurm-toolkit/check-script.js";
import { report } from "./table.js";

export function addCheckCommand(program: Command): void {
  program
    .command("check")
    .description("Check that Slurm would read a job script as meant, and could start it. Exits with 1 if it could not.")
    .argument("<script>", "a job script, or a directory that holds one")
    .option("--partitions <file>", "check against this catalogue, from `partitions --json`, and do not ask Slurm")
    .option("--json", "print JSON")
    .action(async (script: string, { partitions, json }: { partitions?: string; json?: boolean }) => {
      const { readCatalogue } = await import("../slurm-toolkit/catalogue.js");
      const { checkScript } = await import("../slurm-toolkit/check-script.js");
      const found = await checkScript(script, partitions === undefined ? undefined : await readCatalogue(partitions));
      if (hasErrors(found) || hasNoAnswer(found)) process.exitCode = 1;
      report(found, json, describe);
    });
}

function hasErrors({ warnings, problems }: ScriptReport): boolean {
  return problems.length > 0 || warnings.some(({ isFatal }) => isFatal);
}

function hasNoAnswer(found: ScriptReport): boolean {
  return isUnchecked(found, "partitions") && isUnchecked(found, "sbatch");
}

function isUnchecked({ unchecked }: ScriptReport, wanted: "partitions" | "sbatch"): boolean {
  return unchecked.some(({ check }) => check === wanted);
}

function describe(found: ScriptReport): string {
  const { path, warnings, problems, unchecked } = found;
  const lines = [
    ...warnings.map(({ line, message, isFatal }) => `${path}:${line}: ${isFatal ? "error" : "warning"}: ${message}`),
    ...problems.map(({ message }) => `${path}: error: ${message}`),
    ...unchecked.map(({ message }) => `${path}: warning: ${message}`),
  ];
  if (!hasErrors(found)) lines.push(`${path}: ${conclusion(found)}`);
  return lines.join("\n");
}

function conclusion(found: ScriptReport): string {
  if (hasNoAnswer(found)) return "Slurm did not answer, so the request is not checked. Try again, or use --partitions.";
  if (isUnchecked(found, "partitions")) return "sbatch would take the script, but the partitions are not checked.";
  if (isUnchecked(found, "sbatch")) return "The request fits the partitions, but sbatch has not seen the script.";
  return found.warnings.length > 0 ? "OK, the request fits, but see the warnings." : "OK, the request fits.";
}
