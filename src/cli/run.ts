import type { Command } from "commander";
import { addClusterFlags } from "./cluster-flags.js";
import { addBackgroundFlags } from "./run/background/flags.js";
import { addRunFlags, type RunFlags } from "./run/flags.js";
import { addFormFlags, FORMS_HELP } from "./run/forms/flags.js";

const EXAMPLES = `
  batchpool run --jobs 4 --cores 8 --walltime 1h -- gzip -9 {} ::: *.csv
  find . -name '*.fa' | batchpool run --checkpoint done.ckpt -- ./align.sh
  batchpool run --inputs {} --outputs sorted/{/} -- sort -o sorted/{/} {} ::: raw/*.txt`;

export function addRunCommand(program: Command): void {
  const command = program
    .command("run")
    .description("Run a command once for each item: on the batch system if there is one, and otherwise here.")
    .usage("[options] -- <program> [arguments...] [::: items...]")
    .argument("<command...>")
    .passThroughOptions();
  addRunFlags(command);
  addBackgroundFlags(command);
  addFormFlags(command);
  addClusterFlags(command).addHelpText("after", `${FORMS_HELP}\n${EXAMPLES}`).action(run);
}

async function run(words: string[], flags: RunFlags): Promise<void> {
  const { openRunLine } = await import("./run/forms/run-line.js");
  const { startRun } = await import("./run/background/start-run.js");
  await startRun(await openRunLine(words, flags), flags);
}
