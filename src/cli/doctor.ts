import type { Command } from "commander";
import { parseDuration } from "../common/units.js";
import { addClusterFlags, clusterOptions, type Flags } from "./cluster-flags.js";
import type { Finding } from "./doctor/finding.js";

interface DoctorFlags extends Flags {
  timeout: string;
  fullSize?: boolean;
  json?: boolean;
}

export function addDoctorCommand(program: Command): void {
  const command = program
    .command("doctor")
    .description("Check that a cluster with these flags would work here, by running one small job.")
    .option("--timeout <time>", "how long to wait for the job", "10m")
    .option("--full-size", "ask for a whole worker's job, where the site refuses small ones")
    .option("--json", "print JSON");
  addClusterFlags(command).action(async (flags: DoctorFlags) => {
    const timeoutMs = parseDuration(flags.timeout, "--timeout");
    const { examine } = await import("./doctor/examine.js");
    const checks: Finding[] = [];
    for await (const finding of examine(clusterOptions(flags), { timeoutMs, isFullSize: flags.fullSize ?? false })) {
      checks.push(finding);
      if (!flags.json) console.log(describe(finding));
    }
    const ok = checks.every(({ status }) => status !== "failed");
    if (flags.json) console.log(JSON.stringify({ ok, checks }, null, 2));
    else console.log(ok ? "\nAll is well." : "\nMend what failed, and run this again.");
    if (!ok) process.exitCode = 1;
  });
}

/** Three columns, of which the last may have several lines. */
function describe({ status, check, message, fix }: Finding): string {
  const label = status === "failed" ? "FAILED" : status;
  const start = label.padEnd(9) + check.padEnd(11);
  const text = fix ? `${message}\nFix: ${fix}` : message;
  return start + text.replaceAll("\n", `\n${" ".repeat(start.length)}`);
}
