// The options of clusters, pools, master jobs and stages. Their checks, their flags, dask's keys and a job's request
// are all derived from this table. A batch system adds its own rows in its description.
//
// To add an option, add a row here and a documented member to its interface in interfaces.ts, and read the setting
// where it has its effect. src/option-checks.ts fails to compile while the table and an interface disagree.
import * as v from "valibot";
import {
  counters,
  flag,
  portRange,
  positiveDuration,
  size,
  sizeOrAll,
  text,
  texts,
  walltime,
  wholeNumber,
  words,
} from "../../common/options.js";
import { DEFAULT_DIRECTORY, isCommandLine, expandHomeInProgram, userPath } from "../../common/paths.js";
import * as dask from "./dask.js";
import type { OptionRow, OptionTable } from "./row.js";

const EVERY_CLUSTER = ["local", "allocation", "batch"] as const;
const EVERY_WORKER = [...EVERY_CLUSTER, "pool"] as const;
/** Whatever is queued with a batch system: a pool's jobs, a master job, and a stage's jobs. */
export const EVERY_BATCH_JOB = ["batch", "pool", "master", "stageRequest"] as const;
const EVERY_JOB = ["local", "allocation", ...EVERY_BATCH_JOB] as const;
const EVERY_SCRIPT = ["batch", "pool", "master", "stage"] as const;

const programAndArguments = v.pipe(words, v.nonEmpty("Name a program."), v.transform(expandHomeInProgram));
/** An empty string asks for none, even where the cluster, the stage or a file names one. */
const textOrNone = v.string("Use a string.");
const onlyTheProgram = v.pipe(
  userPath,
  v.check(
    (path) => !isCommandLine(path),
    "Give only the path of node. Put what starts it, such as srun or a container, in `launcher`, and its flags in `nodeOptions`.",
  ),
);

export const COMMON_OPTIONS = {
  // A job's size.
  cores: {
    schema: v.optional(wholeNumber(1)),
    appliesTo: EVERY_JOB,
    requestField: "cores",
    displaces: ["processes", "jobCpu"],
    flag: { kind: "count", help: "cores on each node" },
    dask: { cores: dask.asCount },
  },
  memory: {
    schema: v.optional(size("memory")),
    appliesTo: EVERY_JOB,
    requestField: "memoryBytes",
    displaces: ["jobMem"],
    flag: { kind: "text", value: "size", help: "memory on each node, such as 16GB" },
    dask: { memory: dask.asSize },
  },
  gpus: {
    schema: v.optional(wholeNumber(0)),
    appliesTo: EVERY_JOB,
    requestField: "gpus",
    flag: { kind: "count", help: "GPUs on each node" },
  },
  nodes: {
    schema: v.optional(wholeNumber(1)),
    appliesTo: EVERY_BATCH_JOB,
    requestField: "nodes",
    flag: { kind: "count", help: "nodes in each job" },
  },
  ntasks: {
    schema: v.optional(wholeNumber(1)),
    appliesTo: ["stageRequest"],
    requestField: "ntasks",
  },
  walltime: {
    schema: v.optional(walltime("walltime")),
    appliesTo: ["local", ...EVERY_BATCH_JOB],
    requestField: "walltimeSeconds",
    flag: { kind: "text", value: "time", help: "such as 01:30:00 or 90m" },
    dask: { walltime: dask.asWalltime },
  },
  jobCpu: {
    schema: v.optional(wholeNumber(1)),
    appliesTo: ["batch", "pool", "stageRequest"],
    requestField: "cores",
    flag: { kind: "count", help: "the CPUs to ask for, if not --cores" },
    dask: { "job-cpu": dask.asCount, ncpus: dask.asCount },
  },
  jobMem: {
    schema: v.optional(sizeOrAll("jobMem")),
    appliesTo: ["batch", "pool", "stageRequest"],
    requestField: "memoryBytes",
    flag: { kind: "text", value: "size", help: "the memory to ask for, if not --memory" },
    dask: { "job-mem": dask.asDirectiveSize, mem: dask.asSize },
  },

  // Where a job is queued.
  queue: {
    schema: v.optional(text),
    appliesTo: EVERY_BATCH_JOB,
    requestField: "queue",
    displaces: ["partition"],
    masterInherits: true,
    flag: { kind: "text", value: "name", help: "the queue" },
    dask: { queue: dask.asText },
  },
  partition: {
    schema: v.optional(text),
    appliesTo: EVERY_BATCH_JOB,
    requestField: "queue",
    displaces: ["queue"],
    masterInherits: true,
    flag: { kind: "text", value: "name", help: "another name for --queue" },
  },
  account: {
    schema: v.optional(textOrNone),
    appliesTo: EVERY_BATCH_JOB,
    requestField: "account",
    masterInherits: true,
    flag: { kind: "text", value: "name", help: "the account to charge" },
    dask: { project: dask.asText, account: dask.asText },
  },
  qos: {
    schema: v.optional(textOrNone),
    appliesTo: EVERY_BATCH_JOB,
    requestField: "qos",
    masterInherits: true,
    flag: { kind: "text", value: "name", help: "the quality of service" },
  },
  constraint: {
    schema: v.optional(textOrNone),
    appliesTo: EVERY_BATCH_JOB,
    requestField: "constraint",
    flag: { kind: "text", value: "features", help: "features that the nodes must have" },
  },
  jobName: {
    schema: v.optional(text),
    appliesTo: EVERY_BATCH_JOB,
    requestField: "jobName",
    flag: { kind: "text", value: "name", help: "the name in the queue" },
    dask: { name: dask.asText, "job-name": dask.asText },
  },

  // The job script.
  shebang: {
    schema: v.optional(text),
    appliesTo: EVERY_SCRIPT,
    masterInherits: true,
    flag: { kind: "text", value: "line", help: "the script's first line" },
    dask: { shebang: dask.asIs },
  },
  jobExtraDirectives: {
    schema: v.optional(texts),
    appliesTo: EVERY_SCRIPT,
    // A master job inherits some of them, which master/script.ts chooses.
    flag: { kind: "list", value: "directive", help: "a directive to add" },
    dask: { "job-extra": dask.asLines, "job-extra-directives": dask.asLines },
  },
  jobDirectivesSkip: {
    schema: v.optional(texts),
    appliesTo: EVERY_SCRIPT,
    masterInherits: true,
    flag: { kind: "list", value: "option", help: "a generated directive to leave out" },
    dask: { "header-skip": dask.asSkips, "job-directives-skip": dask.asSkips },
  },
  jobScriptPrologue: {
    schema: v.optional(texts),
    appliesTo: EVERY_SCRIPT,
    masterInherits: true,
    flag: { kind: "list", value: "line", help: "a shell line to run first" },
    dask: { "env-extra": dask.asLines, "job-script-prologue": dask.asLines },
  },
  jobScriptEpilogue: {
    schema: v.optional(texts),
    appliesTo: ["batch", "pool", "master"],
    flag: { kind: "list", value: "line", help: "a shell line to run last" },
    dask: { "job-script-epilogue": dask.asLines },
  },
  nodePath: {
    schema: v.optional(onlyTheProgram),
    appliesTo: [...EVERY_WORKER, "master"],
    masterInherits: true,
    flag: { kind: "text", value: "path", help: "the node to run (default: this one)" },
  },
  nodeOptions: {
    schema: v.optional(words),
    appliesTo: [...EVERY_WORKER, "master"],
    flag: { kind: "list", value: "flag", help: "a flag for node" },
  },
  logDirectory: {
    schema: v.optional(userPath),
    appliesTo: [...EVERY_WORKER, "master"],
    masterInherits: true,
    flag: { kind: "text", value: "path", help: "where logs go (default: under --directory)" },
    dask: { "log-directory": dask.asPath },
  },

  // Workers.
  processes: {
    schema: v.optional(wholeNumber(1)),
    appliesTo: EVERY_WORKER,
    flag: { kind: "count", help: "the most tasks at once on each node (default: cores)" },
    dask: { processes: dask.asCount },
  },
  resources: {
    schema: v.optional(counters),
    appliesTo: EVERY_WORKER,
    flag: { kind: "counters", value: "name=count", help: "a named counter on each node" },
    dask: { extra: dask.asResources, "worker-extra-args": dask.asResources },
  },
  localDirectory: {
    schema: v.optional(userPath),
    appliesTo: EVERY_WORKER,
    flag: { kind: "text", value: "path", help: "scratch space on each node" },
    dask: { "local-directory": dask.withOnlyPlainVariables },
  },
  deathTimeout: {
    schema: v.optional(positiveDuration("deathTimeout")),
    appliesTo: EVERY_WORKER,
    flag: { kind: "text", value: "time", help: "how long a worker goes on without a scheduler (default: 60s)" },
    dask: { "death-timeout": dask.asDuration },
  },
  launcher: {
    schema: v.optional(text),
    appliesTo: ["batch", "pool"],
    flag: { kind: "text", value: "launcher", help: "srun, or shell text to put before the worker" },
  },
  mpiLauncher: {
    schema: v.optional(
      v.pipe(text, v.includes("{ranks}", 'Say where the number of ranks goes, as in "mpirun -np {ranks}".')),
    ),
    appliesTo: EVERY_WORKER,
    flag: { kind: "text", value: "text", help: "shell text that starts MPI ranks, such as 'mpirun -np {ranks}'" },
  },
  workerCommand: {
    schema: v.optional(
      v.union(
        [text, v.pipe(texts, v.nonEmpty("Name a program."), v.transform(expandHomeInProgram))],
        "Use a string, or an array of strings.",
      ),
    ),
    appliesTo: ["batch", "pool"],
    flag: { kind: "text", value: "text", help: "in place of node and the worker's program" },
  },
  srunArgs: {
    schema: v.optional(words),
    appliesTo: ["allocation"],
    flag: { kind: "list", value: "argument", help: "with --system allocation: an argument for each srun" },
  },

  // The scheduler.
  directory: {
    schema: v.optional(userPath, DEFAULT_DIRECTORY),
    appliesTo: EVERY_CLUSTER,
    masterInherits: true,
    flag: { kind: "text", value: "path", help: "a directory that the nodes share (default: .batchpool)" },
    dask: { "shared-temp-directory": dask.asPath },
  },
  runName: {
    schema: v.optional(v.pipe(text, v.regex(/^[^\p{Cc}/]{1,200}$/u, "Use up to 200 characters, with no slash."))),
    appliesTo: EVERY_CLUSTER,
    flag: { kind: "text", name: "name", value: "name", help: "a name for the run, by which other commands find it" },
  },
  heartbeatTimeout: {
    schema: v.optional(positiveDuration("heartbeatTimeout"), "30s"),
    appliesTo: EVERY_CLUSTER,
    flag: { kind: "text", value: "time", help: "how long a silent worker is taken to be alive (default: 30s)" },
  },
  interface: {
    schema: v.optional(v.pipe(words, v.nonEmpty("Name an interface, or leave it out."))),
    appliesTo: ["allocation", "batch"],
    displaces: ["host"],
    flag: { kind: "list", value: "name", help: "a network interface to offer to workers" },
    dask: { interface: dask.asWorkersInterface, "scheduler-options.interface": dask.asIs },
  },
  host: {
    schema: v.optional(v.pipe(text, v.regex(/^\w[\w.-]*$/, "Use a host name or an IPv4 address. The port is `port`."))),
    appliesTo: ["allocation", "batch"],
    displaces: ["interface"],
    flag: { kind: "text", value: "name", help: "the name or address to offer to workers" },
    dask: { "scheduler-options.host": dask.asHostOfAddress, "scheduler-options.contact_address": dask.asContactHost },
  },
  port: {
    schema: v.optional(portRange),
    appliesTo: EVERY_CLUSTER,
    flag: { kind: "text", value: "port", help: "the scheduler's port, or a range such as 9000-9100" },
    dask: { "scheduler-options.host": dask.asPortOfAddress, "scheduler-options.port": dask.asPort },
  },

  // Submitting and watching jobs.
  maxPendingJobs: {
    schema: v.optional(wholeNumber(1)),
    appliesTo: ["local", "batch", "pool", "stage"],
    flag: { kind: "count", help: "the most jobs in the queue at once" },
  },
  jobArray: {
    schema: v.optional(flag),
    appliesTo: ["batch", "pool", "stage"],
    flag: { kind: "switch", help: "submit many jobs at once as an array" },
  },
  jobTag: {
    schema: v.optional(v.picklist(["auto", "name", "none"], 'Use "auto", "name" or "none".')),
    appliesTo: EVERY_SCRIPT,
    masterInherits: true,
    flag: {
      kind: "text",
      value: "place",
      help: "where the tag that marks our jobs goes: auto (default), name or none",
    },
  },
  stuckJobs: {
    schema: v.optional(v.picklist(["fail", "wait"], 'Use "fail" or "wait".')),
    appliesTo: ["batch", "pool", "stage"],
    flag: { kind: "text", value: "action", help: "fail (the default) or wait, if a job seems unable to start" },
  },
  pollInterval: {
    schema: v.optional(positiveDuration("pollInterval")),
    appliesTo: ["batch", "stage"],
    flag: { kind: "text", value: "time", help: "the shortest pause between status queries (default: 1s)" },
  },
  submitCommand: {
    schema: v.optional(programAndArguments),
    appliesTo: ["batch", "stage"],
    systemSetting: "submitCommand",
    masterInherits: true,
    flag: { kind: "text", value: "command", help: "in place of sbatch or its like" },
  },
  submitArgs: {
    schema: v.optional(words),
    appliesTo: ["batch", "stage"],
    systemSetting: "submitArgs",
    masterInherits: true,
    flag: { kind: "list", value: "argument", help: "an argument for the submit command" },
    dask: { "submit-command-extra": dask.asLines },
  },
  cancelCommand: {
    schema: v.optional(programAndArguments),
    appliesTo: ["batch", "stage"],
    systemSetting: "cancelCommand",
    masterInherits: true,
    flag: { kind: "text", value: "command", help: "in place of scancel or its like" },
    dask: { "cancel-command-extra": dask.asCancelCommand },
  },
  commandTimeout: {
    schema: v.optional(positiveDuration("commandTimeout")),
    appliesTo: ["batch", "stage"],
    systemSetting: "commandTimeoutMs",
    masterInherits: true,
    flag: { kind: "text", value: "time", help: "the time limit of each batch command (default: 60s)" },
  },
} satisfies OptionTable;

// The rows below are for the descriptions of the several systems that have them.

export const PROJECT_OPTION = {
  schema: v.optional(textOrNone),
  appliesTo: EVERY_BATCH_JOB,
  requestField: "project",
  masterInherits: true,
  // On the command line, a project is what has a shared scheduler.
  flag: { kind: "text", name: "jobProject", value: "name", help: "the project to charge" },
  dask: { project: dask.asText },
} satisfies OptionRow;

/** Each system adds `masterInherits`, since only it knows which parts of the value size a job. */
export const RESOURCE_SPEC_OPTION = {
  schema: v.optional(text),
  appliesTo: EVERY_BATCH_JOB,
  requestField: "resourceSpec",
  flag: { kind: "text", value: "text", help: "resources in the system's own words" },
  dask: { "resource-spec": dask.asText },
} satisfies OptionRow;
