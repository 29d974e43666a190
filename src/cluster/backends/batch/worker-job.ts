import { createHash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import type { BatchSite, GrantedResources, SystemDescription } from "../../../batch/description.js";
import { toJobRequest } from "../../../batch/options/convert.js";
import { expandVariables, renderJob, type JobScript } from "../../../batch/script.js";
import type { BatchSystem, JobRequest, ShellWord } from "../../../batch/system.js";
import { absolutePath } from "../../../common/paths.js";
import { MiB } from "../../../common/units.js";
import { logTail } from "../../../host/log-tail.js";
import type { PoolSettings } from "../../options.js";
import type { PoolConfig } from "../../policy/types.js";
import { DEFAULT_POOL, workerFlags, workerProgram } from "../../worker-command.js";
import type { BackendHost } from "../backend.js";

/** Long enough for a worker to rejoin after a short outage, and for the batch system to end or requeue a job itself. */
const GRACE_MS = 10_000;

const MENTIONS_GPUS = /gpu|cuda/i;

export interface WorkerJob {
  config: PoolConfig;
  script: JobScript;
  /** The script's text, for a job that is to keep off these nodes. */
  textAvoiding(nodes: readonly string[]): string;
  logDirectory: string;
}

/** The job that a pool's options describe. */
export function describeWorkerJob(site: BatchSite, host: BackendHost, name: string, settings: PoolSettings): WorkerJob {
  const { description, system, cwd } = site;
  const logDirectory = absolutePath(settings.logDirectory ?? host.directory, cwd);
  const transfer = description.planTransfer?.(settings, host.connectionFile);
  const request: JobRequest = {
    jobName: name === DEFAULT_POOL ? "batchpool" : `batchpool-${name}`,
    cores: settings.processes,
    ...toJobRequest(settings),
    log: { beforeId: join(logDirectory, "worker-"), afterId: ".log" },
    array: settings.jobArray || undefined,
    transferFiles: transfer?.files,
  };
  const granted = grantedResources(description, request, Boolean(settings.launcher));
  // A launcher such as pbsdsh starts the worker without the script's environment.
  const variableFlag = settings.launcher ? "--job-variable" : undefined;
  const render = (walltime: number | undefined, moreDirectives: string[] = []): JobScript => {
    const command = workerCommand(name, transfer?.connectionFile ?? host.connectionFile, { ...settings, walltime });
    const jobExtraDirectives = [...(settings.jobExtraDirectives ?? []), ...moreDirectives];
    return renderJob(system, request, { ...settings, jobExtraDirectives, cwd, granted, command, variableFlag });
  };

  // If the user has skipped or replaced the walltime's directive, only the batch system knows when a job ends.
  let script = render(settings.walltime);
  const walltime = statesWalltime(system, request, script) ? settings.walltime : undefined;
  if (walltime !== settings.walltime) script = render(walltime);

  const { cores = Infinity, processes = cores, memory = Infinity, resources = {} } = settings;
  const gpus = settings.gpus ?? (mayAskForGpus(description, settings, request) ? Infinity : 0);
  const config: PoolConfig = {
    name,
    worker: { cores, processes, memoryBytes: memory, gpus, resources },
    nodes: settings.nodes ?? 1,
    whyNoSpan: whyNoSpan(site, settings),
    walltimeMs: walltime ? walltime * 1000 : Infinity,
    maxPendingJobs: settings.maxPendingJobs ?? Infinity,
    jobArray: settings.jobArray ?? false,
    graceMs: GRACE_MS,
    hasEpilogue: Boolean(settings.jobScriptEpilogue?.length),
    canAvoidNodes: description.avoidNodes !== undefined,
    stuckJobs: settings.stuckJobs,
  };
  const textAvoiding = (nodes: readonly string[]): string =>
    nodes.length === 0 ? script.text : render(walltime, description.avoidNodes?.(nodes, script.header)).text;
  return { config, script, textAvoiding, logDirectory };
}

/** Only srun is known to start ranks on just the nodes that a task has been given. */
function whyNoSpan({ description, system }: BatchSite, { mpiLauncher, nodes = 1 }: PoolSettings): string | undefined {
  if (system.syntax.launcher?.name === "srun") return undefined;
  if (mpiLauncher !== undefined && (nodes === 1 || /\{(hosts|slots)\}/.test(mpiLauncher))) return undefined;
  return (
    `On ${description.title}, a task's ranks stay on one node, unless the jobs have several and the cluster's ` +
    '`mpiLauncher` starts ranks on the task\'s `{hosts}` or `{slots}`, as "mpiexec -n {ranks} -host {slots}" does.'
  );
}

/** A script must stay as it is while its jobs are queued, so each set of avoided nodes has a file of its own. */
export function scriptName(pool: string, avoidedNodes: readonly string[]): string {
  if (avoidedNodes.length === 0) return `worker-${pool}.sh`;
  return `worker-${pool}+${createHash("sha256").update(avoidedNodes.join()).digest("hex").slice(0, 8)}.sh`;
}

/** The end of a job's log, and of the system's own, to which workers under a launcher such as pbsdsh write. */
export async function jobLogTail(
  description: SystemDescription,
  path: string,
  id: string,
): Promise<string | undefined> {
  const tail = await logTail(path);
  const systemLog = systemLogPath(description, path, id);
  const systemTail = systemLog && (await logTail(systemLog));
  return systemTail ? `${tail ?? ""}\nBeside it, ${basename(systemLog)} ends:\n${systemTail}` : tail;
}

export function systemLogPath(description: SystemDescription, logPath: string, id: string): string | undefined {
  const name = description.systemLogName?.(id);
  return name && join(dirname(logPath), name);
}

/** Where the system does not tell a job how much memory it has, it has what it asked for. */
function grantedResources(
  description: SystemDescription,
  request: JobRequest,
  hasLauncher: boolean,
): GrantedResources | undefined {
  const granted = description.granted?.({ request, hasLauncher });
  if (!granted || granted.memoryMiB || !request.memoryBytes) return granted;
  return { ...granted, memoryMiB: String(Math.ceil(request.memoryBytes / MiB)) };
}

function workerCommand(pool: string, connectionFile: ShellWord, settings: PoolSettings): ShellWord[] {
  const { workerCommand: program = workerProgram(settings), localDirectory } = settings;
  return [
    ...(typeof program === "string" ? [{ shell: program }] : program),
    connectionFile,
    ...workerFlags(pool, settings),
    ...(localDirectory ? ["--local-directory", expandVariables(localDirectory)] : []),
  ];
}

/** Whether the user's own words to the batch system may ask for GPUs. */
function mayAskForGpus(description: SystemDescription, settings: PoolSettings, request: JobRequest): boolean {
  const { gpuRequest = MENTIONS_GPUS } = description;
  return [...(settings.jobExtraDirectives ?? []), request.resourceSpec ?? ""].some((text) => gpuRequest.test(text));
}

/** Whether the script has the directives that the request's walltime generates. */
function statesWalltime({ syntax }: BatchSystem, request: JobRequest, script: JobScript): boolean {
  // A `resourceSpec` may replace those directives, so it is left out, and with it the GPUs, which may need one.
  const plain = { ...request, resourceSpec: undefined, gpus: undefined };
  const others = syntax.directives({ ...plain, walltimeSeconds: undefined });
  const forWalltime = syntax.directives(plain).filter((directive) => !others.includes(directive));
  return forWalltime.every((directive) => script.text.includes(`${syntax.prefix} ${directive}\n`));
}
