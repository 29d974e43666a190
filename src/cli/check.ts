import { readFile } from "node:fs/promises";
import type { Command } from "commander";
import type { PartitionLimits } from "../slurm-toolkit/fit.js";
import { invalidOption, messageOf } from "../common/errors.js";
import { report } from "./table.js";

export function addCheckCommand(program: Command): void {
  program
    .command("check")
    .description("Check that Slurm would read a job script as meant, and could start it. Exits with 1 if it could not.")
    .argument("<script>", "a job script, or a directory that holds one")
    .option("--partitions <file>", "check against this catalogue, from `partitions --json`, and do not ask Slurm")
    .option("--json", "print JSON")
    .action(async (script: string, { partitions, json }: { partitions?: string; json?: boolean }) => {
      const { readJobScript } = await import("../slurm-toolkit/script-file.js");
      const { checkRequest } = await import("../slurm-toolkit/check.js");
      const { path, request, warnings } = await readJobScript(script);
      const problems = await checkRequest(request, partitions ? await readCatalogue(partitions) : undefined);
      const isRefused = warnings.some((warning) => warning.isFatal);
      const lines = [
        ...warnings.map(
          ({ line, message, isFatal }) => `${path}:${line}: ${isFatal ? "error" : "warning"}: ${message}`,
        ),
        ...problems.map(({ message }) => `${path}: error: ${message}`),
      ];
      if (problems.length > 0 || isRefused) process.exitCode = 1;
      else lines.push(`${path}: OK, the request fits.`);
      report({ path, request, warnings, problems }, json, () => lines.join("\n"));
    });
}

async function readCatalogue(path: string): Promise<PartitionLimits[]> {
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(path))) as PartitionLimits[];
  } catch (error) {
    throw invalidOption("--partitions", path, `Name a JSON file, as \`partitions --json\` prints: ${messageOf(error)}`);
  }
}
