import type { Command } from "commander";
import { addRunArgument, openNamedRun, type RunLocationFlags } from "./run-argument.js";

export function addTasksCommand(program: Command): void {
  addRunArgument(program.command("tasks"))
    .description("List a run's tasks: all commands, and the functions that failed or took 100 ms or more.")
    .option("--failed", "only those that failed, each with its error in full")
    .option("--json", "print JSON")
    .action(async (wanted: string | undefined, flags: RunLocationFlags & { failed?: boolean; json?: boolean }) => {
      const { listTasks } = await import("./record/list-tasks.js");
      await listTasks(await openNamedRun(wanted, flags), flags);
    });
}
