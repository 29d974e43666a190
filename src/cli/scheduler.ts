import type { Command } from "commander";
import { BatchpoolError } from "../common/errors.js";
import { parseDuration } from "../common/units.js";
import { addClusterFlags, clusterOptions, readCount, type Flags } from "./cluster-flags.js";

export const PROJECT_ARGUMENT = ["[project]", "its directory, or its name in this one (default: here)"] as const;

interface SchedulerFlags extends Flags {
  idleTimeout?: string;
  jobs?: number;
  adapt?: boolean;
  minimumJobs?: number;
  maximumJobs?: number;
}

export function addSchedulerCommand(program: Command): void {
  const command = program
    .command("scheduler")
    .summary("Run the project's shared scheduler in the foreground.")
    .description(
      "Run the project's shared scheduler in the foreground, and print the path of its connection file. " +
        "With no cluster flags, its workers come from the surrounding allocation, or else from this machine.",
    )
    .argument(...PROJECT_ARGUMENT)
    .option("--idle-timeout <time>", "end after this long with no client and no task (default: 30m)")
    .option("--jobs <count>", "how many jobs to keep (default: 1)", readCount)
    .option("--adapt", "let the backlog set the number of jobs")
    .option("--minimum-jobs <count>", "implies --adapt (default: 0)", readCount)
    .option("--maximum-jobs <count>", "implies --adapt (default: 100)", readCount);
  addClusterFlags(command).action(serve);
}

async function serve(place: string | undefined, flags: SchedulerFlags): Promise<void> {
  const { runDaemon } = await import("../daemon/daemon.js");
  const { findScheduler } = await import("../daemon/find.js");
  const { planFor } = await import("../daemon/plan.js");
  const { locateProject, stopCommand } = await import("../daemon/project.js");
  const project = locateProject(place);
  const plan = planFor(sharedClusterOptions(flags));
  const idleTimeoutMs =
    flags.idleTimeout === undefined ? undefined : parseDuration(flags.idleTimeout, "--idle-timeout");
  for (;;) {
    const found = await findScheduler(project, () => ({ type: "status" }));
    if (found.kind !== "absent") {
      const { pid, host } = found.lease.holder;
      const message = `The project has a scheduler already: process ${pid} on ${host}. End it with ${stopCommand(project)}.`;
      throw new BatchpoolError("SCHEDULER_MISMATCH", message);
    }
    const previousLeaseNumber = found.latestLeaseNumber;
    const wasFirst = await runDaemon({ project, plan, idleTimeoutMs, previousLeaseNumber }, console.log);
    if (wasFirst) return;
  }
}

/** The flags as the `cluster` option of `ensureScheduler`, or `undefined` if there are none. */
function sharedClusterOptions(flags: SchedulerFlags): object | undefined {
  const { jobs, minimumJobs, maximumJobs } = flags;
  const adapts = flags.adapt || minimumJobs !== undefined || maximumJobs !== undefined;
  const cluster = { ...clusterOptions(flags), jobs, adapt: adapts ? { minimumJobs, maximumJobs } : undefined };
  return Object.values(cluster).some((value) => value !== undefined) ? cluster : undefined;
}
