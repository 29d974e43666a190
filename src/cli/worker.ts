import type { Command } from "commander";
import { expandHome } from "../common/paths.js";
import { parseWorkerFlags, WORKER_FLAGS_HELP } from "../worker/flags.js";

export function addWorkerCommand(program: Command): void {
  program
    .command("worker")
    .description("Join a scheduler and run its tasks.")
    .usage("<connection-file> [options]")
    .argument("[arguments...]")
    .allowUnknownOption()
    .configureHelp({ visibleOptions: () => [] })
    .addHelpText("after", WORKER_FLAGS_HELP)
    .action(async (args: string[]) => {
      const flags = parseWorkerFlags(args);
      flags.localDirectory &&= expandHome(flags.localDirectory);
      if (process.env.BATCHPOOL_JOB_ID === undefined && flags.jobVariables.length === 0) {
        const { grantedToThisJob } = await import("../batch/granted.js");
        flags.jobVariables = await grantedToThisJob(process.env);
      }
      const { runWorker } = await import("../worker/worker.js");
      await runWorker(flags);
    });
}
