import type { Command } from "commander";
import { formatCount, formatSeconds } from "../common/figures.js";
import { describeDriverCommand, summariseRuns, type RunSummary } from "./record/summary.js";
import { addDirectoryFlag, directoryOfRuns, type RunLocationFlags } from "./run-argument.js";
import { formatTable, oneLine, report } from "./table.js";

const MAX_COMMAND_CHARACTERS = 60;

export function addRunsCommand(program: Command): void {
  addDirectoryFlag(program.command("runs"))
    .description("List the project's runs, the latest last.")
    .option("--json", "print JSON")
    .action(async (flags: RunLocationFlags & { json?: boolean }) => {
      const { listRuns } = await import("../monitor/record/find-runs.js");
      const directory = directoryOfRuns(flags);
      const runs = (await summariseRuns(await listRuns(directory))).map(({ summary }) => summary);
      report(runs, flags.json, () => (runs.length > 0 ? runTable(runs) : `There is no run in ${directory}.`));
    });
}

function runTable(runs: RunSummary[]): string {
  const rows = runs.map(({ id, name, state, tasks, startedAt, endedAt = Date.now(), command }) => {
    const { done, cached, failed, cancelled, cutOff, running, waiting } = tasks;
    const counts = [done, cached, failed, cancelled, cutOff + running + waiting].map(formatCount);
    const line = oneLine(describeDriverCommand(command), MAX_COMMAND_CHARACTERS);
    return [id, name ?? "-", state, localTime(startedAt), formatSeconds(endedAt - startedAt), ...counts, line];
  });
  const header = ["ID", "NAME", "STATE", "STARTED", "TIME", "DONE", "CACHED", "FAILED", "CANCELLED", "LEFT", "COMMAND"];
  return formatTable([header, ...rows]);
}

/** Such as "2026-03-14 09:26". An id has the time in UTC. */
function localTime(at: number): string {
  const shifted = new Date(at - 60_000 * new Date(at).getTimezoneOffset());
  return shifted.toISOString().slice(0, 16).replace("T", " ");
}
