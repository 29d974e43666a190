import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Cluster } from "../../cluster/cluster.js";
import { SHARED_OPTIONS, WORKER_OPTIONS } from "../../cluster/options.js";
import { invalidOption } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { clusterFrom, clusterOptions, flagFor } from "../cluster-flags.js";
import type { RunFlags } from "../run.js";

/** A program that gives each system away. Several have a `qsub`, so it comes last. */
const SIGNS = { slurm: "sbatch", htcondor: "condor_submit", lsf: "bsub", sge: "qconf", pbs: "qsub" };

export interface Place {
  cluster: Cluster;
  /** The jobs that this many unfinished commands can keep busy. */
  jobsFor: (commands: number) => number;
  /** What to add when a job is refused, if the batch system was only guessed. */
  hint?: string;
}

export async function placeFor(flags: RunFlags): Promise<Place> {
  let { jobs = 1 } = flags;
  if (jobs < 1) throw invalidOption("jobs", jobs, "Use 1 or more.");
  let options = clusterOptions(flags);
  let hint: string | undefined;
  if (options.system === undefined && options.config === undefined) {
    const system = options.submitCommand ? "slurm" : installedSystem();
    if (system) hint = `To run on this machine instead of through ${system}, add --system local.`;
    options = system ? { ...options, system } : { ...withoutBatchOptions(options), system: "local" };
  }
  // Each local job would otherwise take all of the cores.
  if (options.system === "local" && flags.jobs && !options.cores && !options.processes) {
    [options.processes, jobs] = [jobs, 1];
  }
  const slots = flags.taskGpus ? 1 : Number(options.processes ?? options.cores ?? 1) * Number(options.nodes ?? 1);
  return {
    cluster: await clusterFrom(options),
    jobsFor: (commands) => Math.min(jobs, Math.ceil(commands / slots)),
    hint,
  };
}

function installedSystem(): string | undefined {
  const directories = process.env.PATH?.split(delimiter) ?? [];
  const isInstalled = (program: string): boolean =>
    directories.some((directory) => existsSync(join(directory, program)));
  return Object.entries(SIGNS).find(([, program]) => isInstalled(program))?.[0];
}

/** So that the line that works on the cluster can be tried on a laptop. */
function withoutBatchOptions(options: Record<string, unknown>): Record<string, unknown> {
  const isLocal = (name: string): boolean => name in WORKER_OPTIONS || name in SHARED_OPTIONS;
  const ignored = Object.keys(options).filter((name) => !isLocal(name));
  if (ignored.length > 0) {
    notify(`There is no batch system here, so this runs on this machine, without ${ignored.map(flagFor).join(", ")}.`);
  }
  return Object.fromEntries(Object.entries(options).filter(([name]) => isLocal(name)));
}
