import type { Command } from "commander";
import { addClusterFlags, readCount } from "./cluster-flags.js";
import type { RunFlags } from "./run/flags.js";

const HELP = `
{} stands for the item; without it, the item comes last. Items follow :::, or are the lines on stdin.
Several ::: give every combination, as {1}, {2} and so on. There is no shell.

  batchpool run --jobs 4 --cores 8 --walltime 1h -- gzip -9 {} ::: *.csv
  find . -name '*.fa' | batchpool run --checkpoint done.ckpt -- ./align.sh`;

export function addRunCommand(program: Command): void {
  const command = program
    .command("run")
    .description("Run a command once for each item: on the batch system if there is one, and otherwise here.")
    .usage("[options] -- <program> [arguments...] [::: items...]")
    .argument("<command...>")
    .passThroughOptions()
    .option(
      "-j, --jobs <count>",
      "the most batch jobs (default: 1); on this machine, the most commands at once",
      readCount,
    )
    .option("--checkpoint <path>", "record the commands that succeed, so that a rerun only repeats their output")
    .option("--reuse", "accept the checkpoint even though the command has changed")
    .option("--unordered", "print each command's output when it ends, and not in the order of the items")
    .option("-0, --null", "items on stdin end with a NUL, and are taken exactly as they are")
    .option("--retries <count>", "how many more times to run a command that fails", readCount)
    .option("--timeout <time>", "stop a command that has run this long, such as 10m")
    .option("--task-gpus <count>", "the GPUs that each command gets", readCount);
  addClusterFlags(command).addHelpText("after", HELP).action(run);
}

async function run(words: string[], flags: RunFlags): Promise<void> {
  const { readItems } = await import("./run/items.js");
  const { executeRun } = await import("./run/execute.js");
  await executeRun(await readItems(words, flags.null ?? false), flags);
}
