import { join, resolve } from "node:path";
import { expandVariables, renderJob, type JobScript } from "../../../batch/script.js";
import type { BatchSystem, JobRequest, ShellWord } from "../../../batch/system.js";
import type { BackendHost } from "../backend.js";
import type { PoolConfig } from "../../policy/types.js";
import { DEFAULT_POOL, workerFlags, workerProgram } from "../../worker-command.js";
import type { SystemDescriptor } from "./system-descriptor.js";
import { queueOf, type PoolSettings } from "./options.js";

/** Long enough for a worker to rejoin after a blip, and for the batch system to end or requeue a job by itself. */
const GRACE_MS = 10_000;

const ASKS_FOR_GPUS = /(gpus?|gres|tres-per)\b|(^|\s)-G/i;

export interface WorkerJob {
  config: PoolConfig;
  script: JobScript;
  logDirectory: string;
}

export interface BatchSite {
  system: BatchSystem;
  descriptor: SystemDescriptor;
  /** The driver's working directory. */
  cwd: string;
}

/** The job that a pool's options describe. */
export function describeWorkerJob(site: BatchSite, host: BackendHost, name: string, settings: PoolSettings): WorkerJob {
  const { system, descriptor, cwd } = site;
  const { cores, processes, memory, gpus, resources = {}, nodes, jobArray = false } = settings;
  const logDirectory = resolve(cwd, settings.logDirectory ?? host.directory);
  const request: JobRequest = {
    jobName: settings.jobName ?? (name === DEFAULT_POOL ? "batchpool" : `batchpool-${name}`),
    queue: queueOf(settings),
    account: settings.account,
    qos: settings.qos,
    constraint: settings.constraint,
    nodes,
    cores: settings.jobCpu ?? cores ?? processes,
    memoryBytes: settings.jobMem ?? memory,
    gpus,
    walltimeSeconds: settings.walltime,
    log: { beforeId: join(logDirectory, "worker-"), afterId: ".log" },
    array: jobArray || undefined,
    ...descriptor.request?.(settings, host.connectionFile),
  };
  const render = (walltime: number | undefined): JobScript => {
    const command = workerCommand(descriptor, host, name, { ...settings, walltime });
    return renderJob(system, request, { ...settings, cwd, command });
  };
  // If the user has skipped or replaced the walltime's directive, only the batch system knows when a job ends.
  let script = render(settings.walltime);
  const walltime = statesWalltime(system, request, script) ? settings.walltime : undefined;
  if (walltime !== settings.walltime) script = render(walltime);

  const ownWords = [...(settings.jobExtraDirectives ?? []), request.resourceSpec ?? ""];
  const mayHaveGpus = ownWords.some((words) => ASKS_FOR_GPUS.test(words));
  const worker = {
    cores: cores ?? Infinity,
    processes: processes ?? cores ?? Infinity,
    memoryBytes: memory ?? Infinity,
    gpus: gpus ?? (mayHaveGpus ? Infinity : 0),
    resources,
  };
  const walltimeMs = walltime ? walltime * 1000 : Infinity;
  const maxPendingJobs = settings.maxPendingJobs ?? Infinity;
  const config = { name, worker, nodes: nodes ?? 1, walltimeMs, maxPendingJobs, jobArray, graceMs: GRACE_MS };
  return { config, script, logDirectory };
}

function workerCommand(
  descriptor: SystemDescriptor,
  host: BackendHost,
  name: string,
  settings: PoolSettings,
): ShellWord[] {
  const { workerCommand = workerProgram(settings), localDirectory } = settings;
  return [
    ...(typeof workerCommand === "string" ? [{ shell: workerCommand }] : workerCommand),
    descriptor.connectionFileInJob?.(settings, host.connectionFile) ?? host.connectionFile,
    ...workerFlags(name, settings),
    ...(localDirectory ? ["--local-directory", expandVariables(localDirectory)] : []),
  ];
}

function statesWalltime({ syntax }: BatchSystem, request: JobRequest, script: JobScript): boolean {
  const others = syntax.directives({ ...request, walltimeSeconds: undefined });
  const own = syntax.directives(request).filter((directive) => !others.includes(directive));
  return own.every((directive) => script.text.includes(`${syntax.prefix} ${directive}\n`));
}
