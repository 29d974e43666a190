import type { Command } from "commander";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import type { RunRecord } from "../monitor/record/run-record.js";
import { addRunArgument, openNamedRun, type RunLocationFlags } from "./run-argument.js";

interface LogsFlags extends RunLocationFlags {
  task?: string;
  name?: string;
  id?: string;
  attempt?: string;
  follow?: boolean;
}

export function addLogsCommand(program: Command): void {
  addRunArgument(program.command("logs"))
    .description("Print what one task has printed or, with no task, what a detached run has.")
    .option("--task <index-or-name>", "the task's index in its map, from 0, or its name")
    .option("--name <name>", "the task's name, where several maps have its index")
    .option("--id <id>", "the task's ID, as `batchpool tasks` shows it")
    .option("--attempt <number>", "which attempt, from 1 (default: the last)")
    .option("-f, --follow", "wait for the task, and go on printing until it has ended")
    .action(async (wanted: string | undefined, flags: LogsFlags) => {
      const { task, name, follow = false } = flags;
      const id = parseNumber("--id", flags.id);
      const attempt = parseNumber("--attempt", flags.attempt);
      const run = await openNamedRun(wanted, flags);
      if (task === undefined && name === undefined && id === undefined) {
        if (attempt !== undefined) throw invalidOption("--attempt", attempt, "It goes with --task or --id.");
        return printRunOutput(run, follow);
      }
      const { printTaskOutput } = await import("./record/print-task-output.js");
      await printTaskOutput(run, { task, name, id }, { attempt, follow });
    });
}

async function printRunOutput(run: RunRecord, follow: boolean): Promise<void> {
  const { hasWholeOutput, printWholeOutput } = await import("./run/background/whole-output.js");
  if (hasWholeOutput(run)) return printWholeOutput(run, { follow });
  const message =
    `Only a detached run keeps its whole output, and ${run.id} is none. ` +
    `Choose a task with --task INDEX_OR_NAME. \`batchpool tasks ${run.id}\` lists them.`;
  throw new BatchpoolError("INVALID_OPTION", message);
}

function parseNumber(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^\d+$/.test(text) || Number(text) === 0) throw invalidOption(flag, text, "Use a whole number, from 1.");
  return Number(text);
}
