import type { Command } from "commander";
import { addClusterFlags, clusterFrom, clusterOptions, type Flags } from "./cluster-flags.js";

export function addScriptCommand(program: Command): void {
  addClusterFlags(program.command("script"))
    .description("Print the job script of a cluster's workers. Nothing is submitted.")
    .action(async (flags: Flags) => {
      process.stdout.write((await clusterFrom(clusterOptions(flags))).jobScript());
    });
}
