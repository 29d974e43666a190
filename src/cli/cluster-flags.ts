// The flags of the commands that make a cluster. Each is a cluster option in kebab-case, or is in RENAMED.
import { InvalidArgumentError, type Command } from "commander";
import type { Cluster } from "../cluster/cluster.js";

type Flag = [flags: string, description: string, read?: (text: string, earlier: never) => unknown];

export function readCount(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Use a whole number.");
}

const append = (text: string, earlier: string[] = []): string[] => [...earlier, text];

function addCounter(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, name, count] = /^(.+)=(\d+)$/.exec(text) ?? [];
  if (name && count) return { ...earlier, [name]: readCount(count) };
  throw new InvalidArgumentError("Write NAME=COUNT, such as licence=2.");
}

/** What a master job can be given too. */
const JOB_FLAGS: Flag[] = [
  ["--cores <count>", "cores on each node", readCount],
  ["--memory <size>", "memory on each node, such as 16GB"],
  ["--gpus <count>", "GPUs on each node", readCount],
  ["--nodes <count>", "nodes in each job", readCount],
  ["--queue <name>", "the queue"],
  ["--partition <name>", "another name for --queue"],
  ["--account <name>", "the account to charge"],
  ["--qos <name>", "the quality of service"],
  ["--constraint <features>", "features that the nodes must have"],
  ["--walltime <time>", "such as 01:30:00 or 90m"],
  ["--job-name <name>", "the name in the queue"],
  ["--shebang <line>", "the script's first line"],
  ["--job-extra-directives <directive>", "a directive to add; may be repeated", append],
  ["--job-directives-skip <option>", "a generated directive to leave out; may be repeated", append],
  ["--job-script-prologue <line>", "a shell line to run first; may be repeated", append],
  ["--job-script-epilogue <line>", "a shell line to run last; may be repeated", append],
  ["--node-path <path>", "the node to run (default: this one)"],
  ["--node-options <flag>", "a flag for node; may be repeated", append],
  ["--log-directory <path>", "where logs go (default: under --directory)"],
];

const SITE_FLAGS: Flag[] = [
  ["--system <name>", "slurm, sge, htcondor, pbs, torque, moab, lsf, allocation or local"],
  ["--config <path>", "dask-jobqueue's YAML file, or a directory of them; other flags override it"],
  ["--job-project <name>", "Grid Engine and LSF: the project to charge"],
  ["--parallel-environment <name>", "Grid Engine: where the cores come from (default: smp)"],
  ["--resource-spec <text>", "Grid Engine, PBS and LSF: resources in the system's own words"],
  ["--disk <size>", "HTCondor: scratch space"],
  ["--directory <path>", "a directory that the nodes share (default: .batchpool)"],
  ["--submit-command <command>", "in place of sbatch or its like"],
  ["--submit-args <argument>", "an argument for it; may be repeated", append],
  ["--cancel-command <command>", "in place of scancel or its like"],
  ["--command-timeout <time>", "the time limit of each batch command (default: 60s)"],
];

const WORKER_FLAGS: Flag[] = [
  ["--processes <count>", "the most tasks at once on each node (default: cores)", readCount],
  ["--resources <name=count>", "a named counter on each node; may be repeated", addCounter],
  ["--job-cpu <count>", "the CPUs to ask for, if not --cores", readCount],
  ["--job-mem <size>", "the memory to ask for, if not --memory"],
  ["--launcher <launcher>", "srun, or shell text to put before the worker"],
  ["--worker-command <text>", "in place of node and the worker's program"],
  ["--local-directory <path>", "scratch space on each node"],
  ["--death-timeout <time>", "how long a worker goes on without a scheduler (default: 60s)"],
  ["--heartbeat-timeout <time>", "how long a silent worker is taken to be alive (default: 30s)"],
  ["--interface <name>", "a network interface to offer to workers; may be repeated", append],
  ["--host <name>", "the name or address to offer to workers"],
  ["--port <port>", "the scheduler's port, or a range such as 9000-9100"],
  ["--poll-interval <time>", "the shortest pause between status queries (default: 1s)"],
  ["--max-pending-jobs <count>", "the most jobs in the queue at once", readCount],
  ["--job-array", "submit many jobs at once as an array"],
  ["--file-transfer", "HTCondor: for nodes that cannot see --directory"],
];

/** On the command line, a project is what has a shared scheduler. */
const RENAMED: Record<string, string | undefined> = { jobProject: "project" };

export type Flags = Record<string, unknown>;

export function addClusterFlags(command: Command): Command {
  return addFlags(command, [...JOB_FLAGS, ...WORKER_FLAGS, ...SITE_FLAGS]);
}

export function addMasterFlags(command: Command): Command {
  return addFlags(command, [...JOB_FLAGS, ...SITE_FLAGS]);
}

/** The cluster flags that were given, as options, with `system` among them. A command's own flags are left out. */
export function clusterOptions(flags: Flags): Flags {
  return pick(flags, [...JOB_FLAGS, ...WORKER_FLAGS, ...SITE_FLAGS]);
}

/** The flags that describe a master job, and those that describe its site. */
export function splitMasterFlags(flags: Flags): { job: Flags; site: Flags } {
  return { job: pick(flags, JOB_FLAGS), site: pick(flags, SITE_FLAGS) };
}

/** From what `clusterOptions` gives. */
export async function clusterFrom({ system, ...options }: Flags): Promise<Cluster> {
  const { createCluster } = await import("../cluster/create-cluster.js");
  return createCluster(system as string | undefined, options);
}

export function flagFor(option: string): string {
  const name = Object.keys(RENAMED).find((name) => RENAMED[name] === option) ?? option;
  return `--${name.replaceAll(/[A-Z]/g, "-$&").toLowerCase()}`;
}

function addFlags(command: Command, table: Flag[]): Command {
  for (const [flags, description, read] of table) {
    if (read) command.option(flags, description, read as (text: string, earlier: unknown) => unknown);
    else command.option(flags, description);
  }
  return command;
}

function pick(flags: Flags, table: Flag[]): Flags {
  const nameOf = ([flag]: Flag): string =>
    /^--(\S+)/.exec(flag)![1]!.replaceAll(/-(.)/g, (_, letter: string) => letter.toUpperCase());
  const given = table.map(nameOf).filter((name) => name in flags);
  return Object.fromEntries(given.map((name) => [RENAMED[name] ?? name, flags[name]]));
}
