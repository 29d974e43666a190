import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { flag, parseOptions, text } from "../common/options.js";
import { expandHome } from "../common/paths.js";
import { commandFailed, runBatchCommand } from "../host/batch-command.js";
import { slurmEnvironment } from "./commands.js";
import { readState } from "./job-states.js";
import { findJobId } from "./job-logs.js";
import { largerFigure, readJobs, shareUsed, STATS_FORMAT, type JobStats } from "./sacct.js";
import { readControllerJobs } from "./scontrol.js";
import { readStatsCache, writeStatsCache } from "./stats-cache.js";

export interface JobStatsOptions {
  /** `false` asks Slurm even if the directory has a cached answer, and replaces that answer. */
  useCache?: boolean;
  /** The cluster that ran the job, if it is not this one. */
  cluster?: string;
}

const JOB_ID = /^\d+([_+]\d+)?$/;
/** How often, and at what interval, to ask again for a job whose record is only a stub. */
const STUB_RETRIES = 8;
const STUB_PAUSE_MS = 1000;
/** Makes squeue print rows like sacct's. The columns that squeue lacks are left empty. */
const QUEUE_FORMAT = "%i|%T|||%V|||%l||||%C||%N|%P|%j";

/** What a job used, and how it ended. Write a directory whose name is a number as `./123`. */
export async function jobStats(idOrDirectory: string | number, options: JobStatsOptions = {}): Promise<JobStats> {
  const { useCache, cluster } = parseOptions({ useCache: v.optional(flag, true), cluster: v.optional(text) }, options);
  if (JOB_ID.test(String(idOrDirectory))) return (await askSlurm(String(idOrDirectory), cluster)).stats;
  if (typeof idOrDirectory !== "string" || idOrDirectory === "") {
    throw invalidOption("idOrDirectory", idOrDirectory, 'Pass a job id, such as "123" or "123_4", or a directory.');
  }

  const directory = expandHome(idOrDirectory);
  const stored = await readStatsCache(directory);
  const cached = stored instanceof BatchpoolError ? undefined : stored;
  const jobId = await findJobId(directory, cached?.jobId);
  if (useCache && cached && cached.jobId === jobId) return cached.stats;
  if (jobId === undefined) {
    const message = `No log in ${directory} gives a job's id, as slurm-123.out does. Pass the id itself.`;
    throw stored instanceof BatchpoolError ? stored : new BatchpoolError("NOT_FOUND", message);
  }
  if (stored instanceof BatchpoolError) notify(`${stored.message} Asking Slurm instead.`);

  const { stats, isFinal } = await askSlurm(jobId, cluster);
  const isNewerFormat = stored instanceof BatchpoolError && stored.code === "VERSION_MISMATCH";
  if (isFinal && !isNewerFormat) writeStatsCache(directory, { jobId, stats });
  return stats;
}

interface Answer {
  stats: JobStats;
  /** The figures will not change, so they can be cached. */
  isFinal: boolean;
}

async function askSlurm(id: string, cluster: string | undefined, retries = STUB_RETRIES): Promise<Answer> {
  const env = slurmEnvironment();
  const scope = ["--noheader", `--jobs=${id}`, ...(cluster ? [`--clusters=${cluster}`] : [])];
  const sacct = ["sacct", ...scope, "--parsable2", "--noconvert", `--format=${STATS_FORMAT}`];
  const result = await runBatchCommand(sacct, { env });
  if (/accounting storage is disabled/i.test(result.stderr + result.stdout)) return askController(id, cluster);
  if (result.failure) throw commandFailed(sacct, result);

  const recorded = readJobs(result.stdout);
  // The end of a short job can reach the records before its start, which leaves a stub for some seconds.
  if (recorded.some(({ name, partition }) => name === "allocation" && partition === "")) {
    if (retries === 0) return { stats: summarise(id, recorded), isFinal: false };
    await sleep(STUB_PAUSE_MS);
    return askSlurm(id, cluster, retries - 1);
  }
  const isLost = recorded.some(({ state }) => readState(state)?.result === "lost");
  const squeue = ["squeue", ...scope, "--states=all", `--format=${QUEUE_FORMAT}`];
  if (recorded.length > 0 && !isLost) {
    const stats = summarise(id, recorded);
    // Ids come round again, and until a new job reaches the records, they give the old job that had its id.
    const inQueue = stats.isFinished ? readJobs((await runBatchCommand(squeue, { env })).stdout) : [];
    if (inQueue.some((job) => isLaterJob(job, recorded))) return { stats: summarise(id, inQueue), isFinal: false };
    // The records of a job's steps can close a moment after its own.
    const hasRunningStep = /^[^|]+\|RUNNING\|/m.test(result.stdout);
    return { stats, isFinal: stats.isFinished && !hasRunningStep };
  }

  // A new job reaches the records some seconds late, and so does one that is requeued after losing its node.
  const queue = await runBatchCommand(squeue, { env });
  if (queue.failure && !/Invalid job id/.test(queue.stderr)) throw commandFailed(squeue, queue);
  const queued = readJobs(queue.stdout);
  if (isLost && queued.every(({ isFinished }) => isFinished)) {
    const stats = summarise(id, recorded);
    return { stats, isFinal: stats.isFinished };
  }
  if (queued.length > 0) return { stats: summarise(id, queued), isFinal: false };
  throw new BatchpoolError("NOT_FOUND", `Slurm has no record of job ${id}. It may have been purged, or never existed.`);
}

/** Without accounting only the controller knows a job, and it forgets one some minutes after its end. */
async function askController(id: string, cluster: string | undefined): Promise<Answer> {
  const scontrol = ["scontrol", ...(cluster ? [`--clusters=${cluster}`] : []), "show", "job", id];
  const result = await runBatchCommand(scontrol, { env: slurmEnvironment() });
  const jobs = readControllerJobs(result.stdout);
  if (jobs.length > 0 && !result.failure) {
    const stats = summarise(id, jobs);
    // An array may have had more elements than the controller remembers, and a job that lost its node may run again.
    const isWhole = !jobs.some((job) => job.id !== id || readState(job.state)?.result === "lost");
    return { stats, isFinal: stats.isFinished && isWhole };
  }
  const problem = "Slurm accounting is disabled on this cluster, and the controller";
  if (/Invalid job id/.test(result.stderr + result.stdout)) {
    throw new BatchpoolError(
      "NO_ACCOUNTING",
      `${problem} has no record of job ${id}. It forgets ended jobs in minutes.`,
    );
  }
  const cause = commandFailed(scontrol, result);
  throw new BatchpoolError("NO_ACCOUNTING", `${problem} could not be asked about job ${id}. ${cause.message}`, {
    cause,
  });
}

/** Whether a job in the queue cannot be one of those that the records have as finished. */
function isLaterJob({ state, name }: JobStats, recorded: JobStats[]): boolean {
  const phase = readState(state)?.phase;
  return phase === "pending" || phase === "running" || !recorded.some((job) => job.name === name);
}

/** Sums up the elements of an array, or the components of a heterogeneous job. The lowest `rank` gives the state. */
function summarise(id: string, parts: JobStats[]): JobStats {
  const lead = parts.reduce((best, part) => (rank(part) < rank(best) ? part : best));
  if (parts.length === 1) return lead;

  type Figure = (part: JobStats) => number | null;
  const most = (figure: Figure): number | null => parts.map(figure).reduce(largerFigure);
  const total = (figure: Figure): number => parts.reduce((sum, part) => sum + (figure(part) ?? 0), 0);
  const cpuSeconds = parts.every((part) => part.cpuSeconds === null) ? null : total((part) => part.cpuSeconds);
  const allocatedSeconds = total((part) => (part.cpus ?? 0) * (part.elapsedSeconds ?? 0));
  return {
    ...lead,
    id,
    elapsedSeconds: most((part) => part.elapsedSeconds),
    queuedSeconds: most((part) => part.queuedSeconds),
    maxRssBytes: most((part) => part.maxRssBytes),
    memoryBytes: most((part) => part.memoryBytes),
    cpus: most((part) => part.cpus),
    cpuSeconds,
    cpuEfficiency: lead.isFinished ? shareUsed(cpuSeconds, allocatedSeconds) : null,
    memoryEfficiency: most((part) => part.memoryEfficiency),
    nodes: [...new Set(parts.flatMap((part) => part.nodes))],
    failedSteps: parts.flatMap((part) => part.failedSteps),
    unknown: Object.fromEntries(parts.flatMap((part) => Object.entries(part.unknown))),
    parts,
  };
}

/** Running, waiting, failed, cancelled, completed: a job counts as completed only if all of its parts are. */
function rank({ state, isFinished }: JobStats): number {
  if (!isFinished) return state === "RUNNING" ? 0 : 1;
  if (state === "CANCELLED") return 3;
  return state === "COMPLETED" ? 4 : 2;
}
