// What the flags of `batchpool run` mean for its commands.
import { TASK_OPTIONS, type TaskOptions } from "../../client/options.js";
import { BatchpoolError, invalidOption } from "../../common/errors.js";
import { parseOptions } from "../../common/options.js";
import { parseSize } from "../../common/units.js";
import type { CommandOptions } from "../../protocol/command.js";
import type { RunFlags } from "./flags.js";
import { parseHaltRule } from "./halt.js";

export const MAX_OUTPUT_MB = 100;

/** Latin-1 keeps every byte, whatever a command prints. */
export const RUN_COMMAND_OPTIONS: CommandOptions = {
  stripFinalNewline: false,
  encoding: "latin1",
  maxBuffer: MAX_OUTPUT_MB * 1e6,
};

export function taskOptionsOf(flags: RunFlags): TaskOptions {
  const { timeout, retries, taskCores, taskMemory, taskGpus, taskRanks, taskNodes } = flags;
  return { timeout, retries, cores: taskCores, memory: taskMemory, gpus: taskGpus, ranks: taskRanks, nodes: taskNodes };
}

export function usesCache({ inputs, outputs }: RunFlags): boolean {
  return inputs !== undefined || outputs !== undefined;
}

/** Throws for flags that are wrong or do not go together. `size` is the number of items, if that is known. */
export function checkRunFlags(flags: RunFlags, size: number | undefined): void {
  if (flags.jobs === 0) throw invalidOption("jobs", 0, "Use 1 or more.");
  if (flags.taskCores === 0) throw invalidOption("task-cores", 0, "Use 1 or more.");
  if (flags.taskRanks === 0) throw invalidOption("task-ranks", 0, "Use 1 or more.");
  if (flags.taskNodes === 0) throw invalidOption("task-nodes", 0, "Use 1 or more.");
  if ((flags.taskNodes ?? 1) > (flags.taskRanks ?? Infinity)) {
    throw invalidOption("task-nodes", flags.taskNodes, "Each node needs a rank. Lower it, or raise --task-ranks.");
  }
  if (flags.reuse && !flags.checkpoint) throw invalidOption("reuse", true, "It goes with --checkpoint.");
  if (flags.checkpoint && usesCache(flags)) {
    const fix = "A checkpoint does not look at files. Leave it out: with --inputs or --outputs, a rerun resumes too.";
    throw invalidOption("checkpoint", flags.checkpoint, fix);
  }
  if (flags.keepOrder && flags.unordered) {
    throw new BatchpoolError("INVALID_OPTION", "--keep-order is the opposite of --unordered. Leave one of them out.");
  }
  // Checked under its own name first, since `--memory` is another flag.
  if (flags.taskMemory !== undefined) parseSize(flags.taskMemory, "task-memory");
  parseOptions(TASK_OPTIONS, taskOptionsOf(flags));
  parseHaltRule(flags.halt, size);
}
