import { invalidOption } from "../../../common/errors.js";
import { valueOf } from "../../header.js";
import {
  directivesFrom,
  formatHoursMinutesSeconds,
  formatMemory,
  spellLogPath,
  type DirectiveTable,
} from "../../request.js";
import type { JobRequest, LogPath, ScriptSyntax, DirectiveSetting, ShellWord } from "../../system.js";
import { excludedBy, optionName, readOptions } from "../../../slurm-toolkit/sbatch-options.js";
import { quoteWord, splitWords } from "../../../slurm-toolkit/words.js";
import { foretellLog } from "./log-names.js";

const set = (option: string, value: string | number): string => `--${option}=${quoteWord(String(value), option)}`;

const DIRECTIVES: DirectiveTable = {
  jobName: (name) => set("job-name", name),
  queue: (queue) => set("partition", queue),
  account: (account) => set("account", account),
  qos: (qos) => set("qos", qos),
  constraint: (constraint) => set("constraint", constraint),
  nodes: (nodes, { ntasks }) => {
    if (ntasks !== undefined) return set("nodes", nodes);
    return [set("nodes", nodes), nodes > 1 ? "--ntasks-per-node=1" : "--ntasks=1"];
  },
  ntasks: (ntasks) => set("ntasks", ntasks),
  cores: (cores) => set("cpus-per-task", cores),
  memoryBytes: (bytes) => set("mem", formatMemory(bytes, "M", "G")),
  gpus: (gpus, { gres }) => (gpus > 0 ? set("gres", `gpu:${gpus}${gres ? `,${gres}` : ""}`) : []),
  gres: (gres, { gpus }) => (gpus ? [] : set("gres", gres)),
  walltimeSeconds: (seconds) => set("time", formatHoursMinutesSeconds(seconds)),
  surviveNodeLoss: (survive) => (survive ? "--no-kill" : []),
  requeue: (requeue) => (requeue ? ["--requeue", "--open-mode=append"] : "--no-requeue"),
  warningSeconds: (seconds) => set("signal", `B:USR1@${seconds}`),
  log: (path, request) => set("output", logPattern(path, request)),
  errorLog: (path, request) => set("error", logPattern(path, request)),
  array: () => [],
};

const GPU_OPTIONS = ["gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"];

export const SLURM_SYNTAX: ScriptSyntax = {
  prefix: "#SBATCH",
  directives: (request) =>
    directivesFrom("Slurm", DIRECTIVES, { ...request, nodes: request.nodes ?? (request.ntasks ? undefined : 1) }),
  parse: (directive) => readSettings(splitWords(directive)),
  check(directive, use) {
    // An extra directive that lacks its value would take the next line for it, but it may be an option that the site
    // has added. A skip needs no value, and must name an option that we could have generated.
    const fault = use === "extra" ? "missing-value" : "unknown";
    const problem = readOptions(splitWords(directive)).problems.find(({ kind }) => kind === fault);
    if (problem) throw new Error(problem.message);
  },
  excludes: (option) => [...excludedBy(option), ...(GPU_OPTIONS.includes(option) ? ["gres"] : [])],
  logPath: foretellLog,
  // An array's last element has the array's own id as SLURM_JOB_ID, and cancelling that would cancel them all.
  jobId: ({ array }) => (array ? "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" : "$SLURM_JOB_ID"),
  arrayOption: "array",
  arrayIndex: "$SLURM_ARRAY_TASK_ID",
  launcher: { name: "srun", words: srunWords },
};

/** The options that sbatch would read from these words. The last may lack its value. */
function readSettings(words: readonly string[]): DirectiveSetting[] {
  const { options, problems } = readOptions(words);
  const settings: DirectiveSetting[] = options.map(({ name, value }) => ({ option: name, value }));
  for (const { kind, at, message } of problems) {
    if (kind === "missing-value") settings.push({ option: optionName(words[at]!) ?? words[at]! });
    else if (kind !== "unknown") throw new Error(message); // sites add options of their own
  }
  return settings;
}

function logPattern(path: LogPath, { array }: JobRequest): string {
  const pattern = spellLogPath(path, array ? "%A_%a" : "%j", (text) => text.replaceAll("%", "%%"));
  if (!pattern.includes("\\")) return pattern;
  throw invalidOption("logDirectory", spellLogPath(path, "ID"), "Slurm cannot log to a path with a backslash.");
}

/** The srun line states every amount, because what srun inherits from its job differs from one Slurm release to the next. */
function srunWords(header: readonly DirectiveSetting[]): ShellWord[] {
  const nodes = valueOf(header, "nodes") ?? "";
  const isOneTaskPerNode = (valueOf(header, "ntasks-per-node") ?? valueOf(header, "ntasks") ?? "1") === "1";
  const cpus = isOneTaskPerNode ? valueOf(header, "cpus-per-task") : undefined;
  const stated = (option: string, value: string | undefined, variable: string): ShellWord =>
    /^\d+$/.test(value ?? "") ? `--${option}=${value}` : { shell: `--${option}="$${variable}"` };
  return [
    "srun",
    stated("nodes", nodes, "SLURM_JOB_NUM_NODES"),
    stated("ntasks", nodes, "SLURM_JOB_NUM_NODES"),
    "--ntasks-per-node=1",
    stated("cpus-per-task", cpus, "SLURM_CPUS_ON_NODE"),
    "--export=ALL",
    "--kill-on-bad-exit=0",
    // One worker's end, or its node's, must not end the others.
    ...(nodes === "1" ? [] : ["--wait=0", "--no-kill"]),
  ];
}
