import { invalidOption } from "../common/errors.js";
import { AllocationCluster } from "./allocation-cluster.js";
import type { Cluster } from "./cluster.js";
import { readConfig, withConfig } from "./config/config.js";
import { HTCondorCluster } from "./htcondor-cluster.js";
import { LocalCluster } from "./local-cluster.js";
import { LSFCluster } from "./lsf-cluster.js";
import { PBSCluster } from "./pbs-cluster.js";
import { SGECluster } from "./sge-cluster.js";
import { SLURMCluster } from "./slurm-cluster.js";

const CLUSTERS: Record<string, (options: object) => Cluster> = {
  local: (options) => new LocalCluster(options),
  allocation: (options) => new AllocationCluster(options),
  slurm: (options) => new SLURMCluster(options),
  sge: (options) => new SGECluster(options),
  htcondor: (options) => new HTCondorCluster(options),
  pbs: (options) => new PBSCluster(options),
  torque: (options) => new PBSCluster({ variant: "torque", ...options }),
  moab: (options) => new PBSCluster({ variant: "moab", ...options }),
  lsf: (options) => new LSFCluster(options),
};

/**
 * The cluster of a system that is known only by name. Its constructor checks the options.
 * `config` is the path of dask-jobqueue's YAML, which can also say what the system is.
 */
export function createCluster(system: string | undefined, options: object): Cluster {
  return configure(system, options, (system, options) => CLUSTERS[system]!(options));
}

/** The system and the options that `createCluster` would use, with those of `config` among them. */
export function resolveConfig(
  system: string | undefined,
  options: object,
): { system: string; options: Record<string, unknown> } {
  return configure(system, options, (system, options) => ({ system, options: { ...options } }));
}

function configure<T>(
  system: string | undefined,
  { config, ...options }: { config?: unknown },
  use: (system: string, options: object) => T,
): T {
  if (system !== undefined && !Object.hasOwn(CLUSTERS, system)) {
    throw invalidOption("system", system, `Use one of: ${Object.keys(CLUSTERS).join(", ")}.`);
  }
  if (config === undefined) return use(system ?? "slurm", options);
  if (typeof config !== "string") throw invalidOption("config", config, "Give the path of a jobqueue.yaml.");
  const site = readConfig(config, system);
  return withConfig(site, options, (merged) => use(site.system, merged));
}
