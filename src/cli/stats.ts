import type { Command } from "commander";
import type { JobStats } from "../slurm-toolkit/sacct.js";
import { formatDuration, formatSize } from "../common/units.js";
import { formatTable, report } from "./table.js";

export function addStatsCommand(program: Command): void {
  program
    .command("stats")
    .description("Show how a Slurm job ended, and what it used.")
    .argument("<job>", "a job's id, or the directory that holds its log")
    .option("--no-cache", "ask Slurm even if the directory has a cached answer")
    .option("--cluster <name>", "the cluster that ran it")
    .option("--json", "print JSON")
    .action(async (job: string, { cache, cluster, json }: { cache: boolean; cluster?: string; json?: boolean }) => {
      const { jobStats } = await import("../slurm-toolkit/stats.js");
      report(await jobStats(job, { useCache: cache, cluster }), json, describe);
    });
}

function time(seconds: number | null): string {
  if (seconds === null) return "-";
  return seconds === 0 ? "0s" : formatDuration(seconds * 1000);
}

const size = (bytes: number | null): string => (bytes === null ? "-" : formatSize(bytes));
const percent = (share: number | null, of: string): string =>
  share === null ? "-" : `${Math.round(share * 100)}% of ${of}`;

function ending({ state, exitCode, signal }: Pick<JobStats, "state" | "exitCode" | "signal">): string {
  if (signal !== null) return `${state}, signal ${signal}`;
  return exitCode === null ? state : `${state}, exit code ${exitCode}`;
}

function describe(stats: JobStats): string {
  const limit = stats.timeLimitSeconds === null ? "" : ` of ${time(stats.timeLimitSeconds)}`;
  return formatTable([
    ["Job", `${stats.id} (${stats.name})`],
    ["State", ending(stats)],
    ["Partition", stats.partition],
    ["Nodes", stats.nodes.join() || "-"],
    ["Queued", time(stats.queuedSeconds)],
    ["Elapsed", time(stats.elapsedSeconds) + limit],
    ["Peak memory", size(stats.maxRssBytes)],
    ["Memory efficiency", percent(stats.memoryEfficiency, size(stats.memoryBytes))],
    ["CPU efficiency", percent(stats.cpuEfficiency, stats.cpus === 1 ? "1 CPU" : `${stats.cpus} CPUs`)],
    ...(stats.parts ?? []).map((part) => [`Job ${part.id}`, ending(part)]),
    ...stats.failedSteps.map((step) => [`Step ${step.id}`, ending(step)]),
    ...Object.entries(stats.unknown).map(([field, text]) => [`Unknown ${field}`, text]),
  ]);
}
