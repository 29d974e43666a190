import type { Command } from "commander";
import { invalidOption } from "../common/errors.js";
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
    .description("Print what one task has printed: its stdout on stdout, and its stderr on stderr.")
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
        throw invalidOption("--task", task, `Give a task's index or name. \`batchpool tasks ${run.id}\` lists them.`);
      }
      const { printTaskOutput } = await import("./record/print-task-output.js");
      await printTaskOutput(run, { task, name, id }, { attempt, follow });
    });
}

function parseNumber(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^\d+$/.test(text) || Number(text) === 0) throw invalidOption(flag, text, "Use a whole number, from 1.");
  return Number(text);
}
