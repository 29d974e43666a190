import { isDeepStrictEqual } from "node:util";
import { surroundingAllocation } from "../cluster/backends/allocation/environment.js";
import { clusterKind, findClusterKind, resolveConfig } from "../cluster/create-cluster.js";
import type { AdaptOptions } from "../cluster/pool.js";
import { invalidOption, show } from "../common/errors.js";

/** Where a shared scheduler's workers come from. It is stored as JSON, and is the same however the options were given. */
export interface DaemonPlan {
  system: string;
  options: Record<string, unknown>;
  jobs?: number;
  adapt?: AdaptOptions;
  /** If the workers run inside an allocation: its job's id. */
  allocation?: string;
}

/** `cluster` is the option of `ensureScheduler`. */
export function planFor(cluster: unknown): DaemonPlan {
  const allocation = surroundingAllocation()?.id;
  if (cluster === undefined) return planFor({ system: allocation ? "allocation" : "local" });
  if (typeof cluster !== "object" || cluster === null || Object.getPrototypeOf(cluster) !== Object.prototype) {
    throw invalidOption("cluster", cluster, 'Pass plain options, such as { system: "slurm", cores: 8, jobs: 2 }.');
  }
  const { system: givenSystem, jobs, adapt, ...givenOptions } = cluster as Record<string, unknown>;
  if (jobs !== undefined && adapt) throw invalidOption("adapt", adapt, "Give `jobs` or `adapt`, not both.");
  const { system, options } = resolveConfig(givenSystem as string | undefined, givenOptions);

  // The daemon's `scale` and `adapt` check these two.
  const plan: DaemonPlan = { system, options, jobs: jobs as number | undefined };
  if (adapt) plan.adapt = adapt === true ? {} : adapt;
  // An allocation has a worker on each of its nodes by default.
  if (clusterKind(system).usesAllocation) plan.allocation = allocation;
  else if (!adapt) plan.jobs ??= 1;
  return JSON.parse(JSON.stringify(plan, toJson)) as DaemonPlan;
}

/** How a running scheduler's plan differs from the wanted one, as phrases such as "`cores` is 2 there and 4 here". */
export function planDifferences(running: DaemonPlan, wanted: DaemonPlan): string[] {
  const there = flatten(running);
  const here = flatten(wanted);
  const spell = (value: unknown): string => (value === undefined ? "not set" : show(value));
  // The command line gives a list of one where a script can give the value alone.
  const isSame = (name: string): boolean => isDeepStrictEqual([there[name]].flat(), [here[name]].flat());
  return Object.keys({ ...there, ...here })
    .filter((name) => !isSame(name))
    .map((name) => `\`${name}\` is ${spell(there[name])} there and ${spell(here[name])} here`);
}

/** What follows the words "workers from". */
export function describeWorkerSource({ system, allocation }: DaemonPlan): string {
  if (allocation !== undefined) return `the allocation ${allocation}`;
  return findClusterKind(system)?.isLoopbackOnly ? "its own machine" : `${system} jobs`;
}

function flatten({ options, ...rest }: DaemonPlan): Record<string, unknown> {
  return { ...options, ...rest };
}

/** A replacer for `JSON.stringify` that refuses what JSON would silently drop or change. */
function toJson(name: string, value: unknown): unknown {
  if (name === "maximumJobs" && value === Infinity) return Number.MAX_SAFE_INTEGER;
  const isLost =
    typeof value === "number" ? !Number.isFinite(value) : ["function", "symbol", "bigint"].includes(typeof value);
  if (isLost) throw invalidOption(name, value, "Use a string, a finite number, or a list or an object of those.");
  return value;
}
