import type { Command } from "commander";
import { addClusterFlags, type Flags } from "./cluster-flags.js";
import { RUN_ARGUMENT } from "./run-argument.js";
import { addBackgroundFlags } from "./run/background/flags.js";
import { addRunFlags } from "./run/flags.js";

const HELP = "\nIt keeps the run's own flags, except --detach, --master and --reuse. Those given here override them.";

export function addRerunCommand(program: Command): void {
  const command = program
    .command("rerun")
    .description("Run the commands of a `batchpool run` that have not succeeded, as a new run of the same name.")
    .argument(...RUN_ARGUMENT);
  addRunFlags(command);
  addBackgroundFlags(command);
  addClusterFlags(command)
    .addHelpText("after", HELP)
    .action(async (run: string | undefined, flags: Flags) => (await import("./run/stored/rerun.js")).rerun(run, flags));
}
