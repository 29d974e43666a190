// HTCondor has no directives. Ours are the lines of a submit description, which the adapter hands to condor_submit.
import { invalidOption } from "../../../common/errors.js";
import { valueOf } from "../../header.js";
import { directivesFrom, formatMemory, onlyOne, spellLogPath, type DirectiveTable } from "../../request.js";
import type { LogPath, ScriptSyntax, DirectiveSetting } from "../../system.js";

export const HTCONDOR_TITLE = "HTCondor";
export const JOB_ID_MACRO = "$(ClusterId).$(ProcId)";

const DIRECTIVES: DirectiveTable = {
  jobName: (name) => `batch_name = ${escapeValue("jobName", name)}`,
  account: (account) => `accounting_group = ${escapeValue("account", account)}`,
  constraint: (expression) => `requirements = ${expression}`,
  nodes: onlyOne(HTCONDOR_TITLE, "nodes"),
  ntasks: onlyOne(HTCONDOR_TITLE, "ntasks"),
  cores: (cores) => `request_cpus = ${cores}`,
  memoryBytes: (bytes) => `request_memory = ${formatMemory(bytes, "MB", "GB")}`,
  diskBytes: (bytes) => `request_disk = ${formatMemory(bytes, "MB", "GB")}`,
  gpus: (gpus) => (gpus > 0 ? `request_gpus = ${gpus}` : []),
  // Not allowed_job_duration, which would leave the job in the queue, held.
  walltimeSeconds: (seconds) =>
    seconds > 0 ? `periodic_remove = JobStatus == 2 && time() - EnteredCurrentStatus > ${seconds}` : [],
  requeue: () => [], // an evicted job always runs again
  log: (log) => `output = ${logPattern(log)}`,
  errorLog: (log) => `error = ${logPattern(log)}`,
  transferFiles: (paths) => [
    "should_transfer_files = YES",
    `transfer_input_files = ${paths.map((path) => escapeValue("transferFiles", path, /,/)).join(", ")}`,
    'transfer_output_files = ""',
    "stream_output = true",
    "skip_filechecks = true", // the files need only exist when the job starts
  ],
  array: () => [],
};

export const HTCONDOR_SYNTAX: ScriptSyntax = {
  prefix: "#CONDOR",
  directives: (request) => [
    ...directivesFrom(HTCONDOR_TITLE, DIRECTIVES, request),
    ...(request.transferFiles ? [] : ["getenv = true"]),
  ],
  parse,
  logPath(header, id) {
    const [cluster = "", process = ""] = id.split(".");
    const pattern = (valueOf(header, "error") ?? valueOf(header, "output"))
      ?.replaceAll(/\$\(Cluster(Id)?\)/gi, cluster)
      .replaceAll(/\$\(Proc(Id|ess)\)/gi, process);
    return pattern && !/\$\((?!DOLLAR\))/.test(pattern) ? pattern.replaceAll("$(DOLLAR)", "$") : undefined;
  },
  jobId: () => "$batchpool_job",
  arrayIndex: "$((${batchpool_job#*.} + 1))",
  preamble: (_, header) => [
    'batchpool_job="$1"; set -- # a file that the prologue sources would see the arguments',
    ...(valueOf(header, "error") === undefined ? ["exec 2>&1"] : []),
  ],
};

/** `request_cpus` and `RequestCpus` are one key, and so are `+Name` and `MY.Name`. */
function parse(directive: string): DirectiveSetting[] {
  if (directive === "" || directive.startsWith("#")) return [];
  const [, key, value] = /^(\+?[\w.]+)\s*(?:=\s*(.*))?$/.exec(directive) ?? [];
  if (!key || value?.endsWith("\\")) throw new Error('Write one "key = value", as in a submit description.');
  const option = key.toLowerCase().replace("+", "my.").replaceAll("_", "");
  if (/^(queue|executable|arguments)$/.test(option)) throw new Error(`batchpool sets \`${key}\` itself. Leave it out.`);
  return [{ option, value }];
}

/**
 * Spells a value so that no macro in it expands. Two things cannot be spelled, and are refused: `$$(`, which expands
 * even when it is written with `$(DOLLAR)`, and a final backslash, which joins the next line to this one.
 */
export function escapeValue(option: string, value: string, alsoUnsafe?: RegExp): string {
  const unsafe = (/\$\$[([]|\\$/.exec(value) ?? alsoUnsafe?.exec(value))?.[0];
  if (unsafe) throw invalidOption(option, value, `HTCondor cannot take \`${unsafe}\` there. Leave it out.`);
  return value.replaceAll("$", "$$(DOLLAR)");
}

function logPattern(log: LogPath): string {
  return spellLogPath(log, JOB_ID_MACRO, (text) => escapeValue("logDirectory", text));
}
