import type { Command } from "commander";
import type { ProjectStatus } from "../daemon/find.js";
import { BatchpoolError } from "../common/errors.js";
import { formatSeconds } from "../common/figures.js";
import { notify } from "../common/notify.js";
import { formatDuration, formatSize } from "../common/units.js";
import { giveDirections } from "../monitor/directions.js";
import type { JobView } from "../protocol/views.js";
import {
  describeDriverCommand,
  describeMasterJob,
  describeTotals,
  summariseRuns,
  titleOfRun,
  type RunSummary,
} from "./record/summary.js";
import { addDirectoryFlag, directoryOfRuns, type RunLocationFlags } from "./run-argument.js";
import { PROJECT_ARGUMENT } from "./scheduler.js";
import { formatTable, oneLine, report } from "./table.js";

const NO_SCHEDULER =
  "No scheduler is running for this project. Start one with ensureScheduler() or `batchpool scheduler`.";

const MAX_COMMAND_CHARACTERS = 200;

interface StatusFlags extends RunLocationFlags {
  json?: boolean;
  dashboard?: boolean;
}

interface LiveRun extends RunSummary {
  jobs: JobView[];
}

export function addStatusCommand(program: Command): void {
  addDirectoryFlag(program.command("status"))
    .description("Show the project's live runs, and its shared scheduler or that of BATCHPOOL_SCHEDULER.")
    .argument(...PROJECT_ARGUMENT)
    .option("--dashboard", "print the address of the shared scheduler's dashboard, and how to reach it")
    .option("--json", "print JSON")
    .action(showStatus);
}

async function showStatus(place: string | undefined, flags: StatusFlags): Promise<void> {
  const { readSchedulerStatuses } = await import("../daemon/find.js");
  const [status, ...others] = await readSchedulerStatuses(place, flags.dashboard ? "dashboard" : "status");
  if (!status && flags.dashboard) throw new BatchpoolError("CONNECTION_FAILED", NO_SCHEDULER);
  const runs = await liveRuns(place, flags);
  if (!status) {
    const text = runs.length > 0 ? runs.map(describeRun).join("\n\n") : `No run is live. ${NO_SCHEDULER}`;
    report({ running: false, jobs: [], workers: [], runs }, flags.json, () => text);
    return;
  }
  const otherRuns = runs.filter(({ host, pid }) => host !== status.host || pid !== status.pid);
  const text = [describe(status), ...otherRuns.map(describeRun)].join("\n\n");
  report({ running: true, ...status, runs }, flags.json, () => status.dashboardUrl ?? text);
  if (status.dashboardUrl) giveDirections(status.dashboardUrl, status.host);
  for (const { name } of others) notify(`Another scheduler runs in this directory: \`batchpool status ${name}\`.`);
}

async function liveRuns(place: string | undefined, flags: StatusFlags): Promise<LiveRun[]> {
  const { clustersDirectory, locateProject } = await import("../daemon/project.js");
  const { listRuns } = await import("../monitor/record/find-runs.js");
  const directory = flags.directory === undefined ? clustersDirectory(locateProject(place)) : directoryOfRuns(flags);
  const unended = (await listRuns(directory)).filter(({ header }) => !header.end);
  const live = (await summariseRuns(unended)).filter(({ summary }) => summary.state === "running");
  return Promise.all(live.map(async ({ run, summary }) => ({ ...summary, jobs: await run.unendedJobs() })));
}

function describeRun(run: LiveRun): string {
  const { host, pid, startedAt, command, workers, jobs, masterJob } = run;
  const driver = `process ${pid} on ${host}, up for ${formatSeconds(Date.now() - startedAt)}`;
  const summary = formatTable([
    ["Run", titleOfRun(run)],
    ["Command", oneLine(describeDriverCommand(command), MAX_COMMAND_CHARACTERS)],
    ["Driver", masterJob ? `to be started by the ${describeMasterJob(masterJob)}` : driver],
    ["Workers", workers],
    ["Tasks", describeTotals(run)],
  ]);
  return jobs.length > 0 ? `${summary}\n\n${jobTable(jobs)}` : summary;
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
