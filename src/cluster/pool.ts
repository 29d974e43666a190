// A pool as users see it, and how the options of `scale` and `adapt` become a goal for the scaling policy.
import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { duration, parseOptions, size, wholeNumber } from "../common/options.js";
import type { AdaptGoal, Goal, PoolConfig } from "./policy/types.js";

/** The jobs of one shape. */
export interface Pool {
  readonly name: string;
  /** The exact text that is submitted. */
  jobScript(): string;
  /** Sets the number of jobs. Resolves once the batch system has accepted or deferred the change. */
  scale(options: ScaleOptions): Promise<void>;
  /** Lets the backlog set the number of jobs. Of `scale` and `adapt`, the last call wins. */
  adapt(options?: AdaptOptions): Promise<void>;
}

/** `cores` and `memory` are totals, rounded up to whole jobs. Of several, the largest counts. */
export interface ScaleOptions {
  jobs?: number;
  cores?: number;
  memory?: string;
}

export interface AdaptOptions {
  /** By default 0. */
  minimumJobs?: number;
  /** By default 100, and for a `LocalCluster` as many as the machine has cores for. */
  maximumJobs?: number;
  /** How long jobs are kept once they are not needed. By default a typical wait in the queue, from 1 to 10 minutes. */
  idleTimeout?: string;
}

const SCALE_OPTIONS = {
  jobs: v.optional(wholeNumber(0)),
  cores: v.optional(wholeNumber(0)),
  memory: v.optional(size("memory")),
};

const ADAPT_OPTIONS = {
  minimumJobs: v.optional(wholeNumber(0), 0),
  maximumJobs: v.optional(v.union([wholeNumber(0), v.literal(Infinity)], "Use a whole number, 0 or more.")),
  idleTimeout: v.optional(duration("idleTimeout")),
};

/** `nodeCount` is that of the `ClusterDefinition`, here and below. */
export function scaleGoal(options: ScaleOptions, { worker, nodes }: PoolConfig, nodeCount: number | undefined): Goal {
  if (typeof options === "number") {
    throw invalidOption("scale", options, `Say of what, as in scale({ jobs: ${Number(options)} }).`);
  }
  const { jobs, cores, memory } = parseOptions(SCALE_OPTIONS, options);
  if (jobs === undefined && cores === undefined && memory === undefined) {
    throw invalidOption("scale", options, "Give `jobs`, `cores` or `memory`.");
  }

  const jobsForTotal = (option: "cores" | "memory", total: number | undefined, perWorker: number): number => {
    if (total === undefined) return 0;
    if (nodeCount !== undefined) throw invalidOption(option, options[option], "Nodes may differ. Give `jobs`.");
    if (total > 0 && perWorker === Infinity) {
      const fix = `The pool has no \`${option}\` option to divide it by. Give \`jobs\`.`;
      throw invalidOption(option, options[option], fix);
    }
    return Math.ceil(total / (perWorker * nodes));
  };
  const jobsForCores = jobsForTotal("cores", cores, worker.cores);
  const jobsForMemory = jobsForTotal("memory", memory, worker.memoryBytes);
  checkNodeCount("jobs", jobs ?? 0, nodeCount);
  return { mode: "scale", jobs: Math.max(jobs ?? 0, jobsForCores, jobsForMemory) };
}

export function adaptGoal(options: AdaptOptions, defaultMaximum: number, nodeCount: number | undefined): AdaptGoal {
  const settings = parseOptions(ADAPT_OPTIONS, options);
  const { minimumJobs, idleTimeout: idleTimeoutMs } = settings;
  checkNodeCount("minimumJobs", minimumJobs, nodeCount);
  const maximumJobs = settings.maximumJobs ?? Math.max(minimumJobs, defaultMaximum);
  if (minimumJobs > maximumJobs) {
    throw invalidOption("minimumJobs", minimumJobs, `It is above \`maximumJobs\` (${maximumJobs}). Lower it.`);
  }
  return { mode: "adapt", minimumJobs, maximumJobs: Math.min(maximumJobs, nodeCount ?? Infinity), idleTimeoutMs };
}

/** Refuses a number of jobs or workers that a fixed set of nodes can never give. */
export function checkNodeCount(option: string, count: number, nodeCount: number | undefined): void {
  if (nodeCount !== undefined && count > nodeCount) {
    throw invalidOption(option, count, `Each node has one worker, and the allocation has ${nodeCount}.`);
  }
}
