import { quoteFlag, readFlags, splitList, type FlagRules } from "../../flags.js";
import { besideLog, openOwnLog, ownLogPath } from "../../own-log.js";
import {
  directivesFrom,
  formatHoursMinutesSeconds,
  formatMemory,
  onlyOne,
  type DirectiveTable,
} from "../../request.js";
import type { JobRequest, ScriptSyntax } from "../../system.js";

export const PBS_TITLES = { pbs: "PBS", torque: "Torque", moab: "Moab" };
export const PBS_FLAG_RULES: FlagRules = { areLetters: true, parts: { l: splitList, W: splitList } };

const UNSAFE = /["'\\]/;
const UNSAFE_IN_NAME = /^[^a-z\d]|[^\w.+-]/i;
const ASKS_FOR_NODES = /(^|,)\s*(select|nodes|ncpus|procs)=/;

const EXCLUDED: Record<string, string[] | undefined> = {
  "l select": ["l nodes", "l mem"],
  "l nodes": ["l select", "l place"],
};

/** What differs between PBS Pro, Torque and Moab. */
interface Dialect {
  title: string;
  /** The `-l` requests for nodes, CPUs, memory and GPUs. */
  resources: (request: JobRequest) => string[];
  extra?: DirectiveTable;
  jobId?: string;
  arrayOption?: string;
  arrayIndex?: string;
}

function selectChunks({ nodes = 1, cores = 1, memoryBytes, gpus }: JobRequest): string[] {
  let select = `select=${nodes}:ncpus=${cores}`;
  if (memoryBytes) select += `:mem=${formatMemory(memoryBytes, "mb", "gb")}`;
  if (gpus) select += `:ngpus=${gpus}`;
  return nodes > 1 ? [select, "place=scatter"] : [select];
}

function nodesAndMemory({ nodes = 1, cores = 1, memoryBytes, gpus }: JobRequest): string[] {
  let shape = `nodes=${nodes}:ppn=${cores}`;
  if (gpus) shape += `:gpus=${gpus}`;
  // Torque's `mem` is for the whole job.
  return memoryBytes ? [shape, `mem=${formatMemory(memoryBytes * nodes, "mb", "gb")}`] : [shape];
}

function pbsSyntax({
  title,
  resources,
  extra,
  jobId = "$PBS_JOBID",
  arrayOption = "t",
  arrayIndex,
}: Dialect): ScriptSyntax {
  // The entry for `nodes` writes these fields too.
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
    requeue: (requeue, { array }) => {
      if (requeue) return "-r y";
      return array ? [] : "-r n"; // an array must be rerunnable
    },
    log: (log) => [`-o ${besideLog(log)}`, "-j oe"],
    errorLog: () => [],
    ...(arrayIndex && { array: () => [] }),
    ...extra,
  };
  return {
    prefix: "#PBS",
    directives: (request) => [...directivesFrom(title, table, { ...request, nodes: request.nodes ?? 1 }), "-V"],
    parse: (directive) => readFlags(directive, PBS_FLAG_RULES),
    excludes: (option) => EXCLUDED[option] ?? [],
    logPath: ownLogPath,
    jobId: () => jobId,
    arrayOption,
    arrayIndex,
    preamble: (request, header) => openOwnLog(request, header, jobId),
  };
}

export const PBS_SYNTAX = pbsSyntax({
  title: PBS_TITLES.pbs,
  resources: selectChunks,
  arrayOption: "J",
  arrayIndex: "$PBS_ARRAY_INDEX",
});

export const TORQUE_SYNTAX = pbsSyntax({
  title: PBS_TITLES.torque,
  resources: nodesAndMemory,
  arrayIndex: "$PBS_ARRAYID",
});

export const MOAB_SYNTAX = pbsSyntax({
  title: PBS_TITLES.moab,
  resources: nodesAndMemory,
  extra: { qos: (qos) => `-l qos=${quoteFlag("qos", qos, /[^\w.-]/)}` },
  jobId: "${MOAB_JOBID:-${PBS_JOBID%%.*}}",
});
