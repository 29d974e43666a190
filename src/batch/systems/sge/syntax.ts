import { invalidOption } from "../../../common/errors.js";
import { restoreSearchPath } from "../../environment.js";
import { quoteFlag, readFlags, splitList, type FlagRules } from "../../flags.js";
import { valueOf } from "../../header.js";
import { besideLog, openOwnLog, ownLogPath } from "../../own-log.js";
import {
  directivesFrom,
  formatHoursMinutesSeconds,
  formatMemory,
  onlyOne,
  spellLogPath,
  type DirectiveTable,
} from "../../request.js";
import type { JobRequest, LogPath, ScriptSyntax } from "../../system.js";

export const SGE_TITLE = "Grid Engine";
export const SGE_FLAG_RULES: FlagRules = { parts: { l: splitList } };
/** Univa's and Altair's `-V` passes on every variable but `LD_LIBRARY_PATH`, so that travels under this name too. */
export const LIBRARY_PATH_COPY = "BATCHPOOL_JOB_LIBRARY_PATH";

/** qsub drops quotes wherever they stand, and starts a comment at `#` even between them. */
const UNSAFE = /["'#\\]/;
const UNSAFE_IN_NAME = /^\d|[^!-~]|["'#\\/:@*?]/;
const UNSAFE_IN_PATH = /["'#\\,:$]/;

const DIRECTIVES: DirectiveTable = {
  jobName: (name) => `-N ${quoteFlag("jobName", name, UNSAFE_IN_NAME)}`,
  queue: (queue) => `-q ${quoteFlag("queue", queue, UNSAFE)}`,
  project: (project) => `-P ${quoteFlag("project", project, UNSAFE)}`,
  account: (account) => `-A ${quoteFlag("account", account, UNSAFE)}`,
  nodes: onlyOne(SGE_TITLE, "nodes"),
  ntasks: onlyOne(SGE_TITLE, "ntasks"),
  cores: (cores, { parallelEnvironment }) => (cores > 1 && !parallelEnvironment ? `-pe smp ${cores}` : []),
  parallelEnvironment: (name, { cores = 1 }) => `-pe ${quoteFlag("parallelEnvironment", name, UNSAFE)} ${cores}`,
  // A request counts once for each slot. Not h_vmem: Node reserves gigabytes of address space that it never uses.
  memoryBytes: (bytes, { cores = 1, resourceSpec = "" }) =>
    /mem|rss|ram|data|virtual|\b[mv]f=/i.test(resourceSpec)
      ? []
      : `-l mem_free=${formatMemory(bytes / cores, "M", "G")}`,
  gpus: (gpus, { resourceSpec = "" }) => {
    if (gpus === 0 || /gpu|cuda/i.test(resourceSpec)) return [];
    throw invalidOption(
      "gpus",
      gpus,
      'Each site has its own name for GPUs. Also give `resourceSpec`, such as "gpu=2".',
    );
  },
  walltimeSeconds: (seconds, { resourceSpec = "" }) =>
    seconds > 0 && !/\bh_rt=/.test(resourceSpec) ? `-l h_rt=${formatHoursMinutesSeconds(seconds)}` : [],
  resourceSpec: (spec) => splitList(spec).map((part) => `-l ${quoteFlag("resourceSpec", part, UNSAFE)}`),
  requeue: (requeue) => `-r ${requeue ? "y" : "n"}`,
  log: (log, request) => [
    `-o ${canNameLogs(request) ? logPattern(log, request) : besideLog(log)}`,
    `-j ${request.errorLog && canNameLogs(request) ? "n" : "y"}`,
  ],
  errorLog: (log, request) => (canNameLogs(request) ? `-e ${logPattern(log, request)}` : []),
  array: () => [],
};

const jobId = ({ array }: JobRequest): string => (array ? "$JOB_ID.$SGE_TASK_ID" : "$JOB_ID");

export const SGE_SYNTAX: ScriptSyntax = {
  prefix: "#$",
  directives: (request) => [...directivesFrom(SGE_TITLE, DIRECTIVES, request), "-S /bin/bash", "-cwd", "-V"],
  parse: (directive) => readFlags(directive, SGE_FLAG_RULES),
  excludes: (option) => (option === "wd" ? ["cwd"] : []),
  logPath(header, id, request) {
    const [job = id, task] = id.split(".");
    const joinsErrors = valueOf(header, "j")?.startsWith("y");
    const pattern = (joinsErrors ? undefined : valueOf(header, "e")) ?? valueOf(header, "o");
    const path = pattern?.replaceAll("$JOB_ID", job).replaceAll("$TASK_ID", task ?? "undefined");
    // A path with another variable, a host's name or a final slash does not tell which file the job writes.
    const namesFile = path && !/[$:]|\/$/.test(path);
    return ownLogPath(header, id, request) ?? (namesFile ? path : undefined);
  },
  jobId,
  arrayOption: "t",
  arrayIndex: "$SGE_TASK_ID",
  preamble: (request, header, shebang) => [
    ...runUnderShebang(shebang),
    ...(canNameLogs(request) ? [] : openOwnLog(request, header, jobId(request))),
    ...restoreSearchPath(header, "PATH", "SGE_O_PATH"),
    ...restoreSearchPath(header, "LD_LIBRARY_PATH", LIBRARY_PATH_COPY),
  ],
};

/** Shell lines with which the script runs itself again, under its own shebang. */
function runUnderShebang(shebang: string): string[] {
  return [
    "# Grid Engine ignores the shebang, runs a job again on status 99, and keeps it in the queue on 100.",
    'if [ "${1-}" != inner ]; then',
    `  ${shebang.slice(2).trim()} "$0" inner`,
    "  status=$?; exit $((status == 99 || status == 100 ? 1 : status))",
    "fi",
    "set --",
  ];
}

/** Whether `-o` and `-e` can hold the logs' paths. If not, the job opens its logs itself. */
function canNameLogs({ log = "", errorLog = "" }: JobRequest): boolean {
  return [log, errorLog].every((path) => !UNSAFE_IN_PATH.test(spellLogPath(path, "")));
}

function logPattern(log: LogPath, { array }: JobRequest): string {
  return quoteFlag("logDirectory", spellLogPath(log, array ? "$JOB_ID.$TASK_ID" : "$JOB_ID"), UNSAFE);
}
