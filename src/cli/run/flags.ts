import type { Command } from "commander";
import { addToList, readCount, type Flags } from "../cluster-flags.js";
import type { FormFlags } from "./forms/flags.js";

export interface RunFlags extends Flags, FormFlags {
  jobs?: number;
  taskCores?: number;
  taskMemory?: string;
  taskGpus?: number;
  taskRanks?: number;
  taskNodes?: number;
  retries?: number;
  timeout?: string;
  halt?: string;
  checkpoint?: string;
  reuse?: boolean;
  inputs?: string[];
  outputs?: string[];
  unordered?: boolean;
  keepOrder?: boolean;
  tag?: boolean;
  dryRun?: boolean;
}

/** The flags that say how the commands are run, and how their output is printed. */
export function addRunFlags(command: Command): Command {
  return command
    .option(
      "-j, --jobs <count>",
      "the most batch jobs (default: 1); on this machine, the most commands at once",
      readCount,
    )
    .option("--task-cores <count>", "the cores that each command gets", readCount)
    .option("--task-memory <size>", "the memory that is reserved for each command, such as 4GB")
    .option("--task-gpus <count>", "the GPUs that each command gets", readCount)
    .option("--task-ranks <count>", "start each command as so many MPI ranks, of --task-cores each", readCount)
    .option("--task-nodes <count>", "the nodes of one job over which each command's ranks are spread", readCount)
    .option("--retries <count>", "how many more times to run a command that fails", readCount)
    .option("--timeout <time>", "stop a command that has run this long, such as 10m")
    .option("--halt <rule>", "when to end early, such as now,fail=1 or soon,fail=10% (default: never)")
    .option("--checkpoint <path>", "record the commands that succeed, so that a rerun only repeats their output")
    .option("--reuse", "accept the checkpoint even though the command has changed")
    .option("--inputs <path>", "a file that each command reads, with placeholders; may be repeated", addToList)
    .option("--outputs <path>", "a file that it writes, likewise; a command that is up to date is skipped", addToList)
    .option("--unordered", "print each command's output when it ends, and not in the order of the items")
    .option("-k, --keep-order", "print the outputs in the order of the items, which is the default")
    .option("--tag", "start each line of output with the item and a tab")
    .option("--dry-run", "print the commands, and run nothing");
}
