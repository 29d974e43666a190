// Clusters whose system is known only by its name, as it is on the command line and in a shared scheduler's options.
import { BUILT_IN_SYSTEMS, DEFAULT_SYSTEM } from "../batch/registry.js";
import { invalidOption } from "../common/errors.js";
import { defineAllocationCluster } from "./allocation-cluster.js";
import { defineBatchCluster } from "./batch-cluster.js";
import { readConfig, withConfig } from "./config/config.js";
import type { ClusterKind } from "./definition.js";
import { defineLocalCluster } from "./local-cluster.js";
import { ClusterRuntime } from "./runtime.js";

const KINDS = new Map<string, ClusterKind>([
  ["local", { hasQueue: false, isLoopbackOnly: true, usesAllocation: false, define: defineLocalCluster }],
  ["allocation", { hasQueue: false, isLoopbackOnly: false, usesAllocation: true, define: defineAllocationCluster }],
]);
for (const [name, description] of BUILT_IN_SYSTEMS) {
  const define: ClusterKind["define"] = (options) => defineBatchCluster(description, options);
  KINDS.set(name, { hasQueue: true, isLoopbackOnly: false, usesAllocation: false, define });
}

/** Nothing for a name that this version does not know, such as one in a file that a later version wrote. */
export function findClusterKind(system: string): ClusterKind | undefined {
  return KINDS.get(system);
}

export function clusterKind(system: string): ClusterKind {
  const kind = KINDS.get(system);
  if (kind) return kind;
  throw invalidOption("system", system, `Use one of: ${[...KINDS.keys()].join(", ")}.`);
}

/**
 * Checks the options, and starts nothing. The option `config` is the path of dask-jobqueue's YAML, which can also say
 * what the system is. `ownDirectory` takes the place of a new subdirectory.
 */
export function createRuntime(system: string | undefined, options: object, ownDirectory?: string): ClusterRuntime {
  return configure(system, options, (system, options) => {
    const definition = clusterKind(system).define(options);
    return new ClusterRuntime({ ...definition, directory: ownDirectory ?? definition.directory }, { title: system });
  });
}

/** The system and the options that `createRuntime` would use, with those of `config` among them. */
export function resolveConfig(
  system: string | undefined,
  options: object,
): { system: string; options: Record<string, unknown> } {
  return configure(system, options, (system, options) => ({ system, options: { ...options } }));
}

/** Calls `use` with the system and the merged options. If it throws for an option of the file, the error names the line. */
function configure<Result>(
  system: string | undefined,
  { config, ...options }: { config?: unknown },
  use: (system: string, options: object) => Result,
): Result {
  if (system !== undefined) clusterKind(system);
  if (config === undefined) return use(system ?? DEFAULT_SYSTEM, options);
  if (typeof config !== "string") throw invalidOption("config", config, "Give the path of a jobqueue.yaml.");
  const site = readConfig(config, system, undefined, options);
  return withConfig(site, options, (merged) => use(site.system, merged));
}
