import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { BatchpoolError, invalidOption, messageOf } from "../common/errors.js";
import { parseDuration, parseSize, parseWalltime } from "../common/units.js";
import { DEFAULT_DEATH_TIMEOUT_MS } from "../protocol/reach.js";
import type { WorkerResources } from "../protocol/resources.js";

export interface WorkerFlags {
  connectionFile: string;
  pool?: string;
  stated: Partial<WorkerResources>;
  deathTimeoutMs: number;
  walltimeMs: number;
  localDirectory?: string;
  nodeOptions: string[];
  mpiLauncher?: string;
  hasParentPipe: boolean;
  /** What the job script exported, in case a launcher has not passed it on. */
  jobVariables: [name: string, value: string][];
}

export const WORKER_FLAGS_HELP = `
Options:
  --cores <count>           default: the job's, else the machine's
  --memory <size>           likewise, such as 16GB
  --gpus <count>            likewise
  --processes <count>       the most tasks at once (default: cores)
  --resources <name=count>  a named counter; may be repeated
  --death-timeout <time>    exit after this long without a scheduler (default: 60s)
  --walltime <time>         leave before this much time has passed
  --local-directory <path>  scratch space on this node
  --node-options=<flag>     a flag for the runners' node; may be repeated
  --mpi-launcher <text>     shell text that starts an MPI task's ranks
  -h, --help                display help for command`;

const one = { type: "string" } as const;
const many = { type: "string", multiple: true } as const;
const OPTIONS = {
  cores: one,
  memory: one,
  gpus: one,
  processes: one,
  resources: many,
  "death-timeout": one,
  walltime: one,
  "local-directory": one,
  "node-options": many,
  "mpi-launcher": one,
  // Only clusters pass these. With `--parent-pipe` the worker exits when its standard input closes.
  pool: one,
  "job-variable": many,
  "parent-pipe": { type: "boolean" },
} as const;

/** This uses Node's own parser and not the option table, because every job's start waits for what a worker loads. */
export function parseWorkerFlags(args: string[]): WorkerFlags {
  let parsed;
  try {
    parsed = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (cause) {
    throw new BatchpoolError("INVALID_OPTION", `${messageOf(cause)}\nSee \`batchpool worker --help\`.`, { cause });
  }
  const { values, positionals } = parsed;
  const [connectionFile, ...surplus] = positionals;
  if (connectionFile === undefined || surplus.length > 0) {
    throw invalidOption("connection file", positionals, "Name exactly one: `cluster.connectionFile`.");
  }
  const deathTimeout = values["death-timeout"];
  return {
    connectionFile: resolve(connectionFile),
    pool: values.pool,
    stated: {
      cores: parseCount(values.cores, "--cores", 1),
      memoryBytes: values.memory === undefined ? undefined : parseSize(values.memory, "--memory"),
      gpus: parseCount(values.gpus, "--gpus", 0),
      processes: parseCount(values.processes, "--processes", 1),
      resources: Object.fromEntries((values.resources ?? []).map(parseCounter)),
    },
    deathTimeoutMs:
      deathTimeout === undefined ? DEFAULT_DEATH_TIMEOUT_MS : parseDuration(deathTimeout, "--death-timeout"),
    // As to a batch system, a walltime of 0 means no limit.
    walltimeMs: 1000 * (parseWalltime(values.walltime ?? "0", "--walltime") || Infinity),
    localDirectory: values["local-directory"],
    nodeOptions: values["node-options"] ?? [],
    mpiLauncher: values["mpi-launcher"],
    hasParentPipe: values["parent-pipe"] ?? false,
    jobVariables: (values["job-variable"] ?? []).map(parseVariable),
  };
}

function parseCount(text: string | undefined, flag: string, minimum: number): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d{1,9}$/.test(text) && Number(text) >= minimum) return Number(text);
  throw invalidOption(flag, text, `Use a whole number, ${minimum} or more.`);
}

function parseCounter(text: string): [string, number] {
  const match = /^(.+)=(\d{1,15})$/s.exec(text);
  if (match === null) throw invalidOption("--resources", text, "Write NAME=COUNT, such as licence=2.");
  return [match[1]!, Number(match[2])];
}

function parseVariable(text: string): [string, string] {
  const match = /^(\w+)=(.*)$/s.exec(text);
  if (match === null) throw invalidOption("--job-variable", text, "Write NAME=VALUE.");
  return [match[1]!, match[2]!];
}
