import type { Command } from "commander";
import type { ProjectStatus } from "../daemon/find.js";
import { BatchpoolError } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { formatDuration, formatSize } from "../common/units.js";
import { giveDirections } from "../monitor/directions.js";
import { PROJECT_ARGUMENT } from "./scheduler.js";
import { formatTable, report } from "./table.js";

const NO_SCHEDULER =
  "No scheduler is running for this project. Start one with ensureScheduler() or `batchpool scheduler`.";

export function addStatusCommand(program: Command): void {
  program
    .command("status")
    .description("Show the jobs, workers and tasks of the project's shared scheduler, or of BATCHPOOL_SCHEDULER.")
    .argument(...PROJECT_ARGUMENT)
    .option("--dashboard", "print the address of its dashboard, and how to reach it")
    .option("--json", "print JSON")
    .action(showStatus);
}

async function showStatus(place: string | undefined, flags: { json?: boolean; dashboard?: boolean }): Promise<void> {
  const { readSchedulerStatuses } = await import("../daemon/find.js");
  const [status, ...others] = await readSchedulerStatuses(place, flags.dashboard ? "dashboard" : "status");
  if (!status) {
    if (flags.dashboard) throw new BatchpoolError("CONNECTION_FAILED", NO_SCHEDULER);
    report({ running: false, jobs: [], workers: [] }, flags.json, () => NO_SCHEDULER);
    return;
  }
  report({ running: true, ...status }, flags.json, () => status.dashboardUrl ?? describe(status));
  if (status.dashboardUrl) giveDirections(status.dashboardUrl, status.host);
  for (const { name } of others) notify(`Another scheduler runs in this directory: \`batchpool status ${name}\`.`);
}

function describe(status: ProjectStatus): string {
  const { failure, jobs, workers } = status;
  const sections = [summaryTable(status)];
  if (failure) sections.push(`It submits no more jobs until the next ensureScheduler(). ${failure}`);
  if (jobs.length > 0) sections.push(jobTable(jobs));
  if (workers.length > 0) sections.push(workerTable(workers));
  return sections.join("\n\n");
}

function summaryTable(status: ProjectStatus): string {
  const { name, host, pid, version, startedAt, tasks, endsInMs, idleTimeoutMs, logPath } = status;
  const { running, waiting, completed, failed } = tasks;
  const ends =
    endsInMs === undefined
      ? `after ${formatDuration(idleTimeoutMs)} with no client and no task`
      : `in ${formatDuration(endsInMs)}, unless it is used`;
  const rows = [
    ["Scheduler", `process ${pid} on ${host}, batchpool ${version}, up for ${formatDuration(Date.now() - startedAt)}`],
    ["Workers", `${status.workers.length}, from ${status.workersFrom}`],
    ["Clients", status.clients],
    ["Tasks", `${running} running, ${waiting} waiting, ${completed} completed, ${failed} failed`],
    ["Ends", ends],
    ["Connection", status.connectionFile],
  ];
  if (name) rows.unshift(["Name", name]);
  if (logPath) rows.push(["Log", logPath]);
  return formatTable(rows);
}

function jobTable(jobs: ProjectStatus["jobs"]): string {
  const rows = jobs.map(({ id, state, reason = "-", expectedStartAt, logPath = "-" }) => {
    return [id, state, reason, timeUntil(expectedStartAt), logPath];
  });
  return formatTable([["JOB", "STATE", "REASON", "STARTS IN", "LOG"], ...rows]);
}

function workerTable(workers: ProjectStatus["workers"]): string {
  const rows = workers.map(({ id, jobId = "-", host, running, resources, endsAt, draining }) => {
    const { processes, cores, memoryBytes, gpus } = resources;
    const timeLeft = draining ? "draining" : timeUntil(endsAt);
    return [id, jobId, host, `${running}/${processes}`, cores, formatSize(memoryBytes), gpus, timeLeft];
  });
  return formatTable([["WORKER", "JOB", "HOST", "BUSY", "CORES", "MEMORY", "GPUS", "TIME LEFT"], ...rows]);
}

function timeUntil(at = Infinity): string {
  return Number.isFinite(at) ? formatDuration(Math.max(0, at - Date.now())) : "-";
}
