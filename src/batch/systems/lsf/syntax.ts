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

export const LSF_TITLE = "LSF";

const UNSAFE = /["\\`$]/;
/** Brackets would make the job an array. */
const UNSAFE_IN_NAME = /["'\\`$[\]]/;

const DIRECTIVES: DirectiveTable = {
  jobName: (name) => `-J ${quoteFlag("jobName", name, UNSAFE_IN_NAME)}`,
  queue: (queue) => `-q ${quoteFlag("queue", queue, UNSAFE)}`,
  project: (project) => `-P ${quoteFlag("project", project, UNSAFE)}`,
  account: (account, { project }) => `-${project ? "G" : "P"} ${quoteFlag("account", account, UNSAFE)}`,
  nodes: () => [],
  ntasks: onlyOne(LSF_TITLE, "ntasks"),
  cores: (cores, { nodes = 1, resourceSpec }) => {
    const slots = `-n ${nodes * cores}`;
    if (nodes * cores === 1 || resourceSpec?.includes("span[")) return slots;
    return [slots, nodes > 1 ? `-R "span[ptile=${cores}]"` : '-R "span[hosts=1]"'];
  },
  // With their units and `/host`, these mean the same whatever lsf.conf and lsb.params say.
  memoryBytes: (bytes, { resourceSpec = "" }) => {
    const memory = formatMemory(bytes, "MB", "GB");
    if (/rusage\[[^\]]*\bmem=/.test(resourceSpec)) return `-M ${memory}`;
    return [`-M ${memory}`, `-R "rusage[mem=${memory}/host]"`];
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

export const LSF_SYNTAX: ScriptSyntax = {
  prefix: "#BSUB",
  directives: (request) => directivesFrom(LSF_TITLE, DIRECTIVES, { ...request, cores: request.cores ?? 1 }),
  parse: (directive) => readFlags(directive, { parts: { R: requirementSections } }),
  excludes: (option) => EXCLUDED[option] ?? [],
  logPath: ownLogPath,
  jobId,
  arrayIndex: "$LSB_JOBINDEX",
  preamble: (request, header) => openOwnLog(request, header, jobId(request)),
};

/** The sections of a resource requirement, such as `span[hosts=1]`. A requirement that has none is a `select`. */
function requirementSections(requirement: string): string[] {
  return requirement.match(/\w+\[[^\]]*\]|^(span|rusage)$/g) ?? [`select[${requirement}]`];
}
