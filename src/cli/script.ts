import type { Command } from "commander";
import { addClusterFlags, clusterOptions, runtimeFrom, type Flags } from "./cluster-flags.js";

export function addScriptCommand(program: Command): void {
  addClusterFlags(program.command("script"))
    .description("Print the job script of a cluster's workers. Nothing is submitted.")
    .action(async (flags: Flags) => {
      const runtime = await runtimeFrom(clusterOptions(flags));
      process.stdout.write(runtime.defaultPool.jobScript());
    });
}
