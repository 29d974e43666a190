import { isDeepStrictEqual } from "node:util";
import { invalidOption, show } from "../common/errors.js";
import { surroundingAllocation } from "../cluster/backends/allocation/environment.js";
import { resolveConfig } from "../cluster/create-cluster.js";
import type { AdaptOptions } from "../cluster/pool.js";

/** Where a shared scheduler's workers come from. Plain JSON, the same however the options were written. */
export interface Plan {
  system: string;
  jobs?: number;
  adapt?: AdaptOptions;
  options: Record<string, unknown>;
  /** For the system `allocation`: its job's id. */
  allocation?: string;
}

export function planFor(cluster: unknown): Plan {
  const allocation = surroundingAllocation()?.id;
  if (cluster === undefined) return planFor({ system: allocation ? "allocation" : "local" });
  if (typeof cluster !== "object" || Object.getPrototypeOf(cluster ?? []) !== Object.prototype) {
    throw invalidOption("cluster", cluster, 'Pass plain options, such as { system: "slurm", cores: 8, jobs: 2 }.');
  }
  const { system: named, jobs, adapt, ...given } = cluster as Record<string, unknown>;
  if (jobs !== undefined && adapt) throw invalidOption("adapt", adapt, "Give `jobs` or `adapt`, not both.");
  const { system, options } = resolveConfig(named as string | undefined, given);
  const plan = { system, options, jobs, adapt: adapt === true ? {} : adapt || undefined };
  if (!plan.adapt && system !== "allocation") plan.jobs ??= 1;
  return JSON.parse(JSON.stringify({ ...plan, ...(system === "allocation" && { allocation }) }, toJson)) as Plan;
}

/** Phrases such as "`cores` is 2 there and 4 here". */
export function differences(there: Plan, here: Plan): string[] {
  const [a, b] = [flatten(there), flatten(here)];
  const spell = (value: unknown): string => (value === undefined ? "not set" : show(value));
  // The command line makes a list of what a script can give alone.
  const isSame = (name: string): boolean => isDeepStrictEqual([a[name]].flat(), [b[name]].flat());
  return Object.keys({ ...a, ...b })
    .filter((name) => !isSame(name))
    .map((name) => `\`${name}\` is ${spell(a[name])} there and ${spell(b[name])} here`);
}

export function describeSource({ system, allocation }: Plan): string {
  if (system === "allocation") return `the allocation ${allocation}`;
  return system === "local" ? "its own machine" : `${system} jobs`;
}

function flatten({ options, ...rest }: Plan): Record<string, unknown> {
  return { ...options, ...rest };
}

function toJson(name: string, value: unknown): unknown {
  if (name === "maximumJobs" && value === Infinity) return Number.MAX_SAFE_INTEGER;
  const isLost = /function|symbol|bigint/.test(typeof value) || (typeof value === "number" && !Number.isFinite(value));
  if (isLost) throw invalidOption(name, value, "Use a string, a finite number, or a list or an object of those.");
  return value;
}
