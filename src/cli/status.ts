import type { Command } from "commander";
import type { SchedulerStatus } from "../daemon/index.js";
import { BatchpoolError } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { formatDuration, formatSize } from "../common/units.js";
import { giveDirections } from "../monitor/directions.js";
import type { JobView, WorkerView } from "../protocol/views.js";
import { PROJECT_ARGUMENT } from "./scheduler.js";
import { formatTable, report } from "./table.js";

const NONE = "No scheduler is running for this project. Start one with ensureScheduler() or `batchpool scheduler`.";

export function addStatusCommand(program: Command): void {
  program
    .command("status")
    .description("Show the jobs, workers and tasks of the project's shared scheduler, or of BATCHPOOL_SCHEDULER.")
    .argument(...PROJECT_ARGUMENT)
    .option("--dashboard", "print the address of its dashboard, and how to reach it")
    .option("--json", "print JSON")
    .action(async (place: string | undefined, { json, dashboard }: { json?: boolean; dashboard?: boolean }) => {
      const { readStatus } = await import("../daemon/index.js");
      const [status, ...others] = await readStatus(place, dashboard ? "dashboard" : "status");
      if (!status && dashboard) throw new BatchpoolError("CONNECTION_FAILED", NONE);
      if (!status) return report({ running: false, jobs: [], workers: [] }, json, () => NONE);
      report({ running: true, ...status }, json, dashboard ? ({ dashboardUrl }) => dashboardUrl! : describe);
      if (status.dashboardUrl) giveDirections(status.dashboardUrl, status.host);
      for (const { name } of others) notify(`Another scheduler runs in this directory: \`batchpool status ${name}\`.`);
    });
}

function describe(status: SchedulerStatus & { name?: string }): string {
  const { host, pid, version, startedAt, clients, tasks, endsInMs, idleTimeoutMs, jobs, workers, failure } = status;
  const ends =
    endsInMs === undefined
      ? `after ${formatDuration(idleTimeoutMs)} with no client and no task`
      : `in ${formatDuration(endsInMs)}, unless it is used`;
  const summary = formatTable([
    ...(status.name ? [["Name", status.name]] : []),
    ["Scheduler", `process ${pid} on ${host}, batchpool ${version}, up for ${formatDuration(Date.now() - startedAt)}`],
    ["Workers", `${workers.length}, from ${status.workersFrom}`],
    ["Clients", clients],
    [
      "Tasks",
      `${tasks.running} running, ${tasks.waiting} waiting, ${tasks.completed} completed, ${tasks.failed} failed`,
    ],
    ["Ends", ends],
    ["Connection", status.connectionFile],
    ...(status.logPath ? [["Log", status.logPath]] : []),
  ]);
  return [
    summary,
    failure && `It submits no more jobs until the next ensureScheduler(). ${failure}`,
    jobs.length > 0 && formatTable([["JOB", "STATE", "REASON", "STARTS IN", "LOG"], ...jobs.map(jobRow)]),
    workers.length > 0 &&
      formatTable([
        ["WORKER", "JOB", "HOST", "BUSY", "CORES", "MEMORY", "GPUS", "TIME LEFT"],
        ...workers.map(workerRow),
      ]),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function jobRow({ id, state, reason, expectedStartAt, logPath }: JobView): string[] {
  return [id, state, reason ?? "-", timeUntil(expectedStartAt), logPath ?? "-"];
}

function workerRow({ id, jobId, host, running, resources, endsAt, draining }: WorkerView): (string | number)[] {
  const { processes, cores, memoryBytes, gpus } = resources;
  const left = draining ? "draining" : timeUntil(endsAt);
  return [id, jobId ?? "-", host, `${running}/${processes}`, cores, formatSize(memoryBytes), gpus, left];
}

function timeUntil(at: number | undefined): string {
  return Number.isFinite(at) ? formatDuration(Math.max(0, at! - Date.now())) : "-";
}
