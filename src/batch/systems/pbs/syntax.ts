import { restoreSearchPath } from "../../environment.js";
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
/** PBS Pro refuses these beside a `select`. */
const JOB_WIDE_RESOURCES = ["mem", "vmem", "ngpus"];

const EXCLUDED: Record<string, string[] | undefined> = {
  "l select": ["l nodes", "l ncpus", "l mem", "l ngpus"],
  "l nodes": ["l select", "l place", "l ncpus"],
};

/** What differs between PBS Pro, Torque and Moab. */
interface Dialect {
  title: string;
  /** The `-l` requests for nodes, CPUs, memory and GPUs, given the names of those in the `resourceSpec`. */
  resources: (request: JobRequest, named: string[]) => string[];
  extra?: DirectiveTable;
  jobId?: string;
  arrayOption?: string;
  arrayIndex?: string;
}

function proResources(request: JobRequest, named: string[]): string[] {
  const namesCpus = named.includes("ncpus") || named.includes("procs");
  const excludesSelect = named.some((name) => JOB_WIDE_RESOURCES.includes(name));
  // Only a `select` can spread a job over several nodes. qsub says so clearly if the `resourceSpec` forbids one.
  if (!namesCpus && (!excludesSelect || request.nodes !== 1)) return selectChunks(request);

  const { nodes = 1, cores = 1, gpus } = request;
  return [...(namesCpus ? [] : [`ncpus=${cores}`]), ...jobMemory(request), ...(gpus ? [`ngpus=${gpus * nodes}`] : [])];
}

function selectChunks({ nodes = 1, cores = 1, memoryBytes, gpus }: JobRequest): string[] {
  let select = `select=${nodes}:ncpus=${cores}`;
  if (memoryBytes) select += `:mem=${formatMemory(memoryBytes, "mb", "gb")}`;
  if (gpus) select += `:ngpus=${gpus}`;
  return nodes > 1 ? [select, "place=scatter"] : [select];
}

function torqueResources(request: JobRequest, named: string[]): string[] {
  const { nodes = 1, cores = 1, gpus } = request;
  if (named.includes("ncpus") || named.includes("procs")) {
    return [...jobMemory(request), ...(gpus ? [`gpus=${gpus * nodes}`] : [])];
  }
  let shape = `nodes=${nodes}:ppn=${cores}`;
  if (gpus) shape += `:gpus=${gpus}`;
  return [shape, ...jobMemory(request)];
}

/** Outside a `select`, `mem` is for the whole job. */
function jobMemory({ nodes = 1, memoryBytes }: JobRequest): string[] {
  return memoryBytes ? [`mem=${formatMemory(memoryBytes * nodes, "mb", "gb")}`] : [];
}

/** The names of the resources in a list such as `mem=2gb,walltime=60`. */
function resourceNames(list = ""): string[] {
  return splitList(list).map((part) => part.replace(/=.*/, ""));
}

/** The directives for these resources, less those that the request's `resourceSpec` replaces. */
function unlessInSpec(resources: string[], { resourceSpec }: JobRequest): string[] {
  const named = resourceNames(resourceSpec);
  const kept = resources.filter((resource) => !named.some((name) => resource.startsWith(`${name}=`)));
  return kept.map((resource) => `-l ${resource}`);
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
    nodes: (_, request) => {
      const named = resourceNames(request.resourceSpec);
      const isReplaced = named.includes("select") || named.includes("nodes");
      return isReplaced ? [] : unlessInSpec(resources(request, named), request);
    },
    ntasks: onlyOne(title, "ntasks"),
    cores: inResources,
    memoryBytes: inResources,
    gpus: inResources,
    walltimeSeconds: (seconds, request) =>
      seconds > 0 ? unlessInSpec([`walltime=${formatHoursMinutesSeconds(seconds)}`], request) : [],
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
    preamble: (request, header) => [
      ...openOwnLog(request, header, jobId),
      ...restoreSearchPath(header, "PATH", "PBS_O_PATH"),
    ],
  };
}

export const PBS_SYNTAX = pbsSyntax({
  title: PBS_TITLES.pbs,
  resources: proResources,
  arrayOption: "J",
  arrayIndex: "$PBS_ARRAY_INDEX",
});

export const TORQUE_SYNTAX = pbsSyntax({
  title: PBS_TITLES.torque,
  resources: torqueResources,
  arrayIndex: "$PBS_ARRAYID",
});

export const MOAB_SYNTAX = pbsSyntax({
  title: PBS_TITLES.moab,
  resources: torqueResources,
  extra: { qos: (qos) => `-l qos=${quoteFlag("qos", qos, /[^\w.-]/)}` },
  jobId: "${MOAB_JOBID:-${PBS_JOBID%%.*}}",
});
