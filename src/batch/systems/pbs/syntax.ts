import { quoteFlag, readFlags, splitList } from "../../flags.js";
import { besideLog, openOwnLog, ownLogPath } from "../../own-log.js";
import {
  directivesFrom,
  formatHoursMinutesSeconds,
  formatMemory,
  onlyOne,
  type DirectiveTable,
} from "../../request.js";
import type { JobRequest, ScriptSyntax } from "../../system.js";

const UNSAFE = /["'\\]/;
const UNSAFE_IN_NAME = /^[^a-z\d]|[^\w.+-]/i;
const ASKS_FOR_NODES = /(^|,)\s*(select|nodes|ncpus|procs)=/;

interface Dialect {
  title: string;
  /** The `-l` requests for nodes, CPUs, memory and GPUs. */
  resources: (request: JobRequest) => string[];
  extra?: DirectiveTable;
  jobId?: string;
  arrayOption?: string;
  arrayIndex?: string;
}

const when = (value: number | undefined, text: (value: number) => string): string => (value ? text(value) : "");
const memory = (bytes: number): string => formatMemory(bytes, "mb", "gb");

function selectChunks({ nodes = 1, cores = 1, memoryBytes, gpus }: JobRequest): string[] {
  const rest = when(memoryBytes, (bytes) => `:mem=${memory(bytes)}`) + when(gpus, (gpus) => `:ngpus=${gpus}`);
  return [`select=${nodes}:ncpus=${cores}${rest}`, ...(nodes > 1 ? ["place=scatter"] : [])];
}

/** Torque's `mem` is for the whole job. */
function nodesAndMemory({ nodes = 1, cores = 1, memoryBytes, gpus }: JobRequest): string[] {
  const shape = `nodes=${nodes}:ppn=${cores}${when(gpus, (gpus) => `:gpus=${gpus}`)}`;
  return [shape, ...(memoryBytes ? [`mem=${memory(memoryBytes * nodes)}`] : [])];
}

function pbsSyntax({
  title,
  resources,
  extra,
  jobId = "$PBS_JOBID",
  arrayOption = "t",
  arrayIndex,
}: Dialect): ScriptSyntax {
  const inResources = (): string[] => [];
  const table: DirectiveTable = {
    jobName: (name) => `-N ${quoteFlag("jobName", name, UNSAFE_IN_NAME)}`,
    queue: (queue) => `-q ${quoteFlag("queue", queue, UNSAFE)}`,
    account: (account) => `-A ${quoteFlag("account", account, UNSAFE)}`,
    nodes: (_, request) =>
      ASKS_FOR_NODES.test(request.resourceSpec ?? "") ? [] : resources(request).map((resource) => `-l ${resource}`),
    ntasks: onlyOne(title, "ntasks"),
    cores: inResources,
    memoryBytes: inResources,
    gpus: inResources,
    walltimeSeconds: (seconds) => (seconds > 0 ? `-l walltime=${formatHoursMinutesSeconds(seconds)}` : []),
    resourceSpec: (spec) => splitList(spec).map((part) => `-l ${quoteFlag("resourceSpec", part, UNSAFE)}`),
    requeue: (requeue, { array }) => (array && !requeue ? [] : `-r ${requeue ? "y" : "n"}`), // arrays are rerunnable
    log: (log) => [`-o ${besideLog(log)}`, "-j oe"],
    errorLog: () => [],
    ...(arrayIndex && { array: () => [] }),
    ...extra,
  };
  return {
    prefix: "#PBS",
    directives: (request) => [...directivesFrom(title, table, { ...request, nodes: request.nodes ?? 1 }), "-V"],
    parse: (directive) => readFlags(directive, { areLetters: true, parts: { l: splitList, W: splitList } }),
    excludes: (option) => ({ "l select": ["l nodes", "l mem"], "l nodes": ["l select", "l place"] })[option] ?? [],
    logPath: ownLogPath,
    jobId: () => jobId,
    arrayOption,
    arrayIndex,
    preamble: (request, header) => openOwnLog(request, header, jobId),
  };
}

export const PBS_SYNTAX = pbsSyntax({
  title: "PBS",
  resources: selectChunks,
  arrayOption: "J",
  arrayIndex: "$PBS_ARRAY_INDEX",
});

export const TORQUE_SYNTAX = pbsSyntax({ title: "Torque", resources: nodesAndMemory, arrayIndex: "$PBS_ARRAYID" });

export const MOAB_SYNTAX = pbsSyntax({
  title: "Moab",
  resources: nodesAndMemory,
  extra: { qos: (qos) => `-l qos=${quoteFlag("qos", qos, /[^\w.-]/)}` },
  jobId: "${MOAB_JOBID:-${PBS_JOBID%%.*}}",
});
