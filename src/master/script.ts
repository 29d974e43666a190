import { createHash } from "node:crypto";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { renderJob, type JobOptions, type JobScript } from "../batch/script.js";
import type { JobRequest, ScriptSyntax } from "../batch/system.js";
import { invalidOption } from "../common/errors.js";
import { programPath } from "../common/package.js";
import { joinShell } from "../common/shell.js";
import { loaderFlags } from "../functions/loader.js";
import { queueOf, type PoolSettings } from "../cluster/backends/batch/options.js";
import type { BatchSite } from "../cluster/backends/batch/worker-job.js";
import type { SettingsOf } from "../cluster/options.js";
import type { MASTER_OPTIONS } from "./options.js";

type MasterSettings = SettingsOf<typeof MASTER_OPTIONS>;

const DEFAULT_CORES = 2;
export const DEFAULT_WALLTIME_SECONDS = 24 * 3600;
/** Options that size or name a worker's job. A master job inherits the cluster's other extra directives. */
const OF_WORKERS =
  /^(mem|cpus|ntasks|nodes|gpu|gres|tres|time|array|exclusive|signal|job-name|output|error|(no-)?requeue|request_)/i;
/** Flags that tie node to a terminal, a debugger or a parent. Modules to preload are for `loaderFlags` to judge. */
const OF_THIS_PROCESS = /^(-[eipr]+$|--(eval|print|input[-_]type|interactive|inspect|debug|watch|test|require|import))/;

export interface MasterScript {
  script: JobScript;
  /** The user's program. */
  programPath: string;
  logDirectory: string;
}

export function renderMaster(
  site: BatchSite,
  directory: string,
  cluster: PoolSettings,
  own: MasterSettings,
): MasterScript {
  const { system, descriptor, cwd } = site;
  const [program, args] = programOf(own, cwd);
  const node = own.nodePath ?? cluster.nodePath ?? process.execPath;
  const logDirectory = resolve(cwd, own.logDirectory ?? cluster.logDirectory ?? directory);
  const request: JobRequest = {
    jobName: own.jobName ?? `${cluster.jobName ?? "batchpool"}-master`,
    queue: queueOf(own) ?? queueOf(cluster),
    account: own.account ?? cluster.account,
    qos: own.qos ?? cluster.qos,
    constraint: own.constraint,
    nodes: own.nodes,
    cores: own.cores ?? DEFAULT_CORES,
    memoryBytes: own.memory,
    gpus: own.gpus,
    walltimeSeconds: own.walltime ?? DEFAULT_WALLTIME_SECONDS,
    log: { beforeId: join(logDirectory, "master-"), afterId: ".log" },
    ...descriptor.request?.(cluster),
  };
  const requeuing = planRequeue(site, own, request.walltimeSeconds!);
  // When the job is cancelled, the batch system ends the guardians too, so the script has to do their work.
  const sweep = joinShell([node, programPath("guardian.js"), "--master", JSON.stringify(system)]);
  const options: JobOptions = {
    shebang: own.shebang ?? cluster.shebang,
    jobDirectivesSkip: own.jobDirectivesSkip ?? cluster.jobDirectivesSkip,
    jobExtraDirectives: own.jobExtraDirectives ?? inherit(system.syntax, cluster.jobExtraDirectives, own),
    jobScriptPrologue: [...requeuing.first, ...(own.jobScriptPrologue ?? cluster.jobScriptPrologue ?? [])],
    jobScriptEpilogue: [sweep, ...(own.jobScriptEpilogue ?? [])],
    onWarning: requeuing.onWarning,
    onStop: requeuing.onStop,
    cwd,
    environment: { BATCHPOOL_MASTER: createHash("sha256").update(directory).digest("hex").slice(0, 6) },
    launcher: false,
    command: [node, ...loaderFlags(), ...otherFlags(), ...(own.nodeOptions ?? []), program, ...args],
  };
  return {
    script: renderJob(system, { ...request, ...requeuing.request }, options),
    programPath: program,
    logDirectory,
  };
}

function programOf({ script, args }: MasterSettings, cwd: string): [string, readonly string[]] {
  if (script instanceof URL || script?.startsWith("file:")) return [fileURLToPath(script), args ?? []];
  if (script !== undefined) return [resolve(cwd, script), args ?? []];
  const [, running, ...runningArgs] = process.argv;
  const isInline = process.execArgv.some((flag) => /^(-e|-p|-pe|--eval|--print)(=|$)/.test(flag));
  if (!running || running === "-" || isInline) throw invalidOption("script", script, "No script is running. Name one.");
  return [running, args ?? runningArgs.filter((arg) => arg !== "--submit")];
}

/** The rest of node's flags, such as `--expose-gc`, without which the script would not run as it does here. */
function otherFlags(): string[] {
  const flags: string[][] = [];
  for (const word of process.execArgv) {
    if (word.startsWith("-")) flags.push([word]);
    else flags.at(-1)?.push(word);
  }
  return flags.filter((words) => !OF_THIS_PROCESS.test(words[0]!) && loaderFlags(words, "").length === 0).flat();
}

function planRequeue(
  { system, descriptor }: BatchSite,
  { requeue = false, maxRequeues }: MasterSettings,
  walltimeSeconds: number,
): { request: Partial<JobRequest>; first: string[]; onWarning?: string[]; onStop?: string[] } {
  if (requeue && !descriptor.requeue)
    throw invalidOption("requeue", requeue, `${system.name} cannot do this. Leave it out.`);
  // A site's default may be to requeue, which would run the script again unasked.
  if (!requeue || !descriptor.requeue) return { request: descriptor.requeue ? { requeue } : {}, first: [] };
  const { count, command, isPreempted } = descriptor.requeue;
  const giveUp = `echo "batchpool: the master job has been requeued ${maxRequeues} times, which is maxRequeues" >&2`;
  const again = `if [ "${count}" -lt ${maxRequeues} ]; then ${command}; else ${giveUp}; fi`;
  return {
    request: { requeue, warningSeconds: Math.round(Math.min(Math.max(walltimeSeconds / 50, 10), 120)) },
    first: [`if [ "${count}" -gt ${maxRequeues} ]; then ${giveUp}; exit 1; fi`],
    onWarning: [again],
    onStop: [`${isPreempted} || return 0`, again],
  };
}

/** The cluster's extra directives, less those about what a master job decides for itself. */
function inherit(syntax: ScriptSyntax, lines: readonly string[] = [], own: MasterSettings): string[] {
  const { account, qos, constraint, memory: memoryBytes, walltime: walltimeSeconds = DEFAULT_WALLTIME_SECONDS } = own;
  const request = { jobName: "x", queue: queueOf(own), account, qos, constraint, memoryBytes, walltimeSeconds };
  const decided = new Set(syntax.directives(request).flatMap((directive) => optionsIn(syntax, directive)));
  return lines.filter(
    (line) => !optionsIn(syntax, line).some((option) => decided.has(option) || OF_WORKERS.test(option)),
  );
}

function optionsIn(syntax: ScriptSyntax, directive: string): string[] {
  const text = directive.trim();
  return syntax
    .parse(text.startsWith(syntax.prefix) ? text.slice(syntax.prefix.length) : text)
    .map(({ option }) => option);
}
