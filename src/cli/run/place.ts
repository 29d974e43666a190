// Chooses where `batchpool run` runs its commands: through a batch system if this machine has one, and otherwise here.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pickOptions, rowsFor } from "../../batch/options/row.js";
import { COMMON_OPTIONS } from "../../batch/options/table.js";
import { BUILT_IN_SYSTEMS, DEFAULT_SYSTEM } from "../../batch/registry.js";
import { findClusterKind } from "../../cluster/create-cluster.js";
import type { ClusterRuntime } from "../../cluster/runtime.js";
import { invalidOption } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { clusterOptions, flagFor, runtimeFrom, type Flags } from "../cluster-flags.js";
import type { RunFlags } from "./flags.js";

export interface RunPlace {
  runtime: ClusterRuntime;
  /** The jobs that this many unfinished commands can keep busy. */
  jobsFor: (commands: number) => number;
  /** What to add to the error when a job is refused, if the batch system was only guessed. */
  hint?: string;
}

export async function placeFor(flags: RunFlags): Promise<RunPlace> {
  let { jobs = 1 } = flags;
  if (jobs < 1) throw invalidOption("jobs", jobs, "Use 1 or more.");
  let options = clusterOptions(flags);
  let hint: string | undefined;
  if (options.system === undefined && options.config === undefined) {
    const system = options.submitCommand ? DEFAULT_SYSTEM : installedSystem();
    if (system) hint = `To run on this machine instead of through ${system}, add --system local.`;
    options = system ? { ...options, system } : { ...withoutBatchOptions(options), system: "local" };
  }
  // Each local job would take all of the cores, so `--jobs` becomes the processes of a single job.
  const isOnThisMachine = findClusterKind(options.system as string)?.isLoopbackOnly;
  if (isOnThisMachine && flags.jobs && !options.cores && !options.processes) {
    options.processes = jobs;
    jobs = 1;
  }
  const slotsPerNode = Number(options.processes ?? options.cores ?? 1);
  const slotsPerJob = flags.taskGpus ? 1 : slotsPerNode * Number(options.nodes ?? 1);
  return {
    runtime: await runtimeFrom(options),
    jobsFor: (commands) => Math.min(jobs, Math.ceil(commands / slotsPerJob)),
    hint,
  };
}

function installedSystem(): string | undefined {
  const directories = process.env.PATH?.split(delimiter) ?? [];
  for (const [name, { detectedBy }] of BUILT_IN_SYSTEMS) {
    if (detectedBy && directories.some((directory) => existsSync(join(directory, detectedBy)))) return name;
  }
  return undefined;
}

/** Drops what a local cluster does not take, so that a line that works on the cluster can be tried on a laptop. */
function withoutBatchOptions(options: Flags): Flags {
  const kept = pickOptions(rowsFor(COMMON_OPTIONS, "local"), options);
  const ignored = Object.keys(options).filter((name) => !(name in kept));
  if (ignored.length > 0) {
    notify(`There is no batch system here, so this runs on this machine, without ${ignored.map(flagFor).join(", ")}.`);
  }
  return kept;
}
