import type { Command } from "commander";
import { absolutePath } from "../common/paths.js";
import type { StopReport } from "../daemon/stop.js";
import { notify } from "../common/notify.js";
import { PROJECT_ARGUMENT } from "./scheduler.js";
import { report } from "./table.js";

export function addStopCommand(program: Command): void {
  program
    .command("stop")
    .description("End the project's shared scheduler, and cancel the jobs that its dead scripts left behind.")
    .argument(...PROJECT_ARGUMENT)
    .option("--directory <path>", "also look here, for scripts that were given this `directory`")
    .option("--json", "print JSON")
    .action(async (place: string | undefined, { directory, json }: { directory?: string; json?: boolean }) => {
      const { locateProject } = await import("../daemon/project.js");
      const { stopProject } = await import("../daemon/stop.js");
      const outcome = await stopProject(locateProject(place), directory && absolutePath(directory));
      report(outcome, json, describe);
      for (const problem of outcome.problems) notify(`Jobs may remain, so run this again. ${problem}`);
      if (outcome.problems.length > 0) process.exitCode = 1;
    });
}

function describe({ stopped, cancelledJobs, liveDrivers, problems }: StopReport): string {
  const lines = stopped.map(({ pid, host }) => `Stopped the scheduler, process ${pid} on ${host}.`);
  if (stopped.length === 0 && problems.length === 0) lines.push("No scheduler was running for this project.");
  if (cancelledJobs.length > 0) lines.push(`Cancelled the jobs that were left behind: ${cancelledJobs.join(", ")}.`);
  for (const { pid, host } of liveDrivers) lines.push(`Left the jobs of process ${pid} on ${host}, which is alive.`);
  return lines.join("\n");
}
