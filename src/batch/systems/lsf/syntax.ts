import { quoteFlag, readFlags } from "../../flags.js";
import { besideLog, openOwnLog, ownLogPath } from "../../own-log.js";
import {
  directivesFrom,
  formatHoursMinutesSeconds,
  formatMemory,
  onlyOne,
  type DirectiveTable,
} from "../../request.js";
import type { JobRequest, ScriptSyntax } from "../../system.js";

const UNSAFE = /["\\`$]/;
/** Brackets would make the job an array. */
const UNSAFE_IN_NAME = /["'\\`$[\]]/;

const DIRECTIVES: DirectiveTable = {
  jobName: (name) => `-J ${quoteFlag("jobName", name, UNSAFE_IN_NAME)}`,
  queue: (queue) => `-q ${quoteFlag("queue", queue, UNSAFE)}`,
  project: (project) => `-P ${quoteFlag("project", project, UNSAFE)}`,
  account: (account, { project }) => `-${project ? "G" : "P"} ${quoteFlag("account", account, UNSAFE)}`,
  nodes: () => [],
  ntasks: onlyOne("LSF", "ntasks"),
  cores: (cores, { nodes = 1, resourceSpec }) => [
    `-n ${nodes * cores}`,
    ...(nodes * cores > 1 && !resourceSpec?.includes("span[")
      ? [`-R "span[${nodes > 1 ? `ptile=${cores}` : "hosts=1"}]"`]
      : []),
  ],
  // With their units and `/host`, these mean the same whatever lsf.conf and lsb.params say.
  memoryBytes: (bytes, { resourceSpec = "" }) => {
    const memory = formatMemory(bytes, "MB", "GB");
    return [`-M ${memory}`, ...(/rusage\[[^\]]*\bmem=/.test(resourceSpec) ? [] : [`-R "rusage[mem=${memory}/host]"`])];
  },
  gpus: (gpus) => (gpus > 0 ? `-gpu "num=${gpus}"` : []),
  constraint: (constraint) => `-R ${quoteFlag("constraint", `select[${constraint}]`, UNSAFE)}`,
  resourceSpec: (spec) => `-R ${quoteFlag("resourceSpec", spec, UNSAFE)}`,
  walltimeSeconds: (seconds) =>
    seconds > 0 ? `-W ${formatHoursMinutesSeconds(Math.ceil(seconds / 60) * 60).slice(0, -3)}` : [],
  requeue: (requeue) => (requeue ? "-r" : "-rn"),
  log: (log) => `-o ${besideLog(log)}`,
  errorLog: () => [],
  array: () => [],
};

const EXCLUDED: Record<string, string[] | undefined> = { oo: ["o"], r: ["rn"], rn: ["r"], nnodes: ["n", "R span"] };

const jobId = ({ array }: JobRequest): string => (array ? "${LSB_JOBID}[$LSB_JOBINDEX]" : "$LSB_JOBID");
/** The sections of a resource requirement, such as `span[hosts=1]`. One with no name is a `select`. */
const sections = (value: string): string[] => value.match(/\w+\[[^\]]*\]|^(span|rusage)$/g) ?? [`select[${value}]`];

export const LSF_SYNTAX: ScriptSyntax = {
  prefix: "#BSUB",
  directives: (request) => directivesFrom("LSF", DIRECTIVES, { ...request, cores: request.cores ?? 1 }),
  parse: (directive) => readFlags(directive, { parts: { R: sections } }),
  excludes: (option) => EXCLUDED[option] ?? [],
  logPath: ownLogPath,
  jobId,
  arrayIndex: "$LSB_JOBINDEX",
  preamble: (request, header) => openOwnLog(request, header, jobId(request)),
};
