import { invalidOption } from "../common/errors.js";
import { AllocationCluster, defineAllocationCluster } from "./allocation-cluster.js";
import type { SystemDescriptor } from "./backends/batch/system-descriptor.js";
import { defineBatchCluster } from "./batch-cluster.js";
import type { Cluster } from "./cluster.js";
import { readConfig, withConfig } from "./config/config.js";
import type { ClusterDefinition, ClusterKind } from "./definition.js";
import { HTCONDOR, HTCondorCluster } from "./htcondor-cluster.js";
import { defineLocalCluster, LocalCluster } from "./local-cluster.js";
import { LSF, LSFCluster } from "./lsf-cluster.js";
import { PBS, PBSCluster } from "./pbs-cluster.js";
import { SGE, SGECluster } from "./sge-cluster.js";
import { SLURM, SLURMCluster } from "./slurm-cluster.js";

interface KindWithClass extends ClusterKind {
  create(options: object): Cluster;
}

const KINDS: Record<string, KindWithClass> = {
  local: {
    hasQueue: false,
    isLoopbackOnly: true,
    usesAllocation: false,
    define: defineLocalCluster,
    create: (options) => new LocalCluster(options),
  },
  allocation: {
    hasQueue: false,
    isLoopbackOnly: false,
    usesAllocation: true,
    define: defineAllocationCluster,
    create: (options) => new AllocationCluster(options),
  },
  slurm: batchKind(SLURM, SLURMCluster),
  sge: batchKind(SGE, SGECluster),
  htcondor: batchKind(HTCONDOR, HTCondorCluster),
  pbs: batchKind(PBS, PBSCluster),
  torque: batchKind(PBS, PBSCluster, { variant: "torque" }),
  moab: batchKind(PBS, PBSCluster, { variant: "moab" }),
  lsf: batchKind(LSF, LSFCluster),
};

function batchKind(
  descriptor: SystemDescriptor,
  Class: new (options: object) => Cluster,
  defaults = {},
): KindWithClass {
  return {
    hasQueue: true,
    isLoopbackOnly: false,
    usesAllocation: false,
    define: (options) => defineBatchCluster(descriptor, { ...defaults, ...options }),
    create: (options) => new Class({ ...defaults, ...options }),
  };
}

/** Nothing for a name that this version does not know, such as one in a file that a later version wrote. */
export function findClusterKind(system: string): ClusterKind | undefined {
  return Object.hasOwn(KINDS, system) ? KINDS[system] : undefined;
}

export function clusterKind(system: string): KindWithClass {
  if (Object.hasOwn(KINDS, system)) return KINDS[system]!;
  throw invalidOption("system", system, `Use one of: ${Object.keys(KINDS).join(", ")}.`);
}

/**
 * The cluster of a system that is known only by name. Its constructor checks the options.
 * `config` is the path of dask-jobqueue's YAML, which can also say what the system is.
 */
export function createCluster(system: string | undefined, options: object): Cluster {
  return configure(system, options, (system, options) => clusterKind(system).create(options));
}

/** Like `createCluster`, for a program that makes a `ClusterRuntime` itself. */
export function defineCluster(system: string | undefined, options: object): ClusterDefinition {
  return configure(system, options, (system, options) => clusterKind(system).define(options));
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
  if (system !== undefined) clusterKind(system);
  if (config === undefined) return use(system ?? "slurm", options);
  if (typeof config !== "string") throw invalidOption("config", config, "Give the path of a jobqueue.yaml.");
  const site = readConfig(config, system);
  return withConfig(site, options, (merged) => use(site.system, merged));
}
