// How the commands that read a run's record are told which run is meant.
import type { Command } from "commander";
import { absolutePath, DEFAULT_DIRECTORY } from "../common/paths.js";
import type { RunRecord } from "../monitor/record/run-record.js";

export interface RunLocationFlags {
  directory?: string;
}

export function addDirectoryFlag(command: Command): Command {
  return command.option("--directory <path>", `where the runs are, if their \`directory\` is not ${DEFAULT_DIRECTORY}`);
}

export const RUN_ARGUMENT = ["[run]", "its name, id or directory (default: the latest)"] as const;

/** Adds `[run]`, which becomes the action's first argument, and `--directory`. */
export function addRunArgument(command: Command): Command {
  return addDirectoryFlag(command.argument(...RUN_ARGUMENT));
}

export function directoryOfRuns({ directory = DEFAULT_DIRECTORY }: RunLocationFlags): string {
  return absolutePath(directory);
}

export async function openNamedRun(run: string | undefined, flags: RunLocationFlags): Promise<RunRecord> {
  const { findRun } = await import("../monitor/record/find-runs.js");
  return findRun(directoryOfRuns(flags), run);
}
