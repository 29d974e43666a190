// The options that every kind of cluster takes. Sizes and durations are strings with their unit.
import { randomBytes } from "node:crypto";
import { join, resolve } from "node:path";
import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { counters, duration, parseOptions, size, text, texts, walltime, wholeNumber } from "../common/options.js";
import { MiB } from "../common/units.js";
import { portRange } from "./network.js";

/** What each node of a job has, and how its worker starts. */
export interface WorkerOptions {
  /** By default, what the job is given. */
  cores?: number;
  /** Such as `"16GB"`. */
  memory?: string;
  gpus?: number;
  /** Named counters that tasks can ask for, such as `{ licence: 2 }`. */
  resources?: Record<string, number>;
  /** The most tasks at once. By default `cores`. */
  processes?: number;
  /** Such as `"01:30:00"` or `"90m"`. */
  walltime?: string;
  /** By default the node that runs this script. */
  nodePath?: string;
  /** Flags for the node processes that run tasks. */
  nodeOptions?: string | readonly string[];
  /** How long a worker goes on without a scheduler. By default `"60s"`. */
  deathTimeout?: string;
  /** Scratch space on the node. `$VAR` expands there. */
  localDirectory?: string;
  /** By default the cluster's own subdirectory of `directory`. */
  logDirectory?: string;
  /** The most jobs that may wait in the queue at once. */
  maxPendingJobs?: number;
}

/** What all pools of a cluster share. */
export interface SharedOptions {
  /** For keys, scripts, logs and large values. Workers must see it. By default `.batchpool`. */
  directory?: string;
  /** How long a silent worker is taken to be alive. By default `"30s"`. */
  heartbeatTimeout?: string;
  /** The scheduler's port, or a range such as `[9000, 9100]` or `"9000-9100"`. */
  port?: number | string | readonly [number, number];
}

/** A list of words, or one string with spaces between them. */
export const words: v.GenericSchema<string | string[], string[]> = v.pipe(
  v.union([text, texts], "Use a string, or an array of strings."),
  v.transform((value) => (typeof value === "string" ? value.trim().split(/\s+/) : value)),
);

export const positiveDuration = (option: string): v.GenericSchema<string, number> =>
  v.pipe(
    duration(option),
    v.check((ms) => ms > 0, "Use a duration above zero."),
  );

export const WORKER_OPTIONS = {
  cores: v.optional(wholeNumber(1)),
  memory: v.optional(size("memory")),
  gpus: v.optional(wholeNumber(0)),
  resources: v.optional(counters),
  processes: v.optional(wholeNumber(1)),
  walltime: v.optional(walltime("walltime")),
  nodePath: v.optional(text),
  nodeOptions: v.optional(words),
  deathTimeout: v.optional(positiveDuration("deathTimeout")),
  localDirectory: v.optional(text),
  logDirectory: v.optional(text),
  maxPendingJobs: v.optional(wholeNumber(1)),
};

export const SHARED_OPTIONS = {
  directory: v.optional(text, ".batchpool"),
  heartbeatTimeout: v.optional(positiveDuration("heartbeatTimeout"), "30s"),
  port: v.optional(portRange),
};

export type SettingsOf<Entries extends v.ObjectEntries> = v.InferOutput<v.ObjectSchema<Entries, undefined>>;
export type WorkerSettings = SettingsOf<typeof WORKER_OPTIONS>;

/** Like `parseOptions`, and checks the options against each other. */
export function parseWorkerOptions<Entries extends typeof WORKER_OPTIONS & v.ObjectEntries>(
  entries: Entries,
  options: unknown,
): SettingsOf<Entries> {
  const settings = parseOptions(entries, options);
  const { cores = Infinity, processes = 1, memory = Infinity } = settings as WorkerSettings;
  if (processes > cores) {
    throw invalidOption("processes", processes, `It is above \`cores\` (${cores}). Lower it, or raise \`cores\`.`);
  }
  if (memory < MiB) {
    throw invalidOption("memory", (options as WorkerOptions).memory, 'Ask for "1MB" or more, or leave it out.');
  }
  return settings;
}

/** An option that follows from another is not inherited by a pool that sets the other. */
const FOLLOWS_FROM = {
  processes: "cores",
  jobCpu: "cores",
  jobMem: "memory",
  queue: "partition",
  partition: "queue",
} as Record<string, string | undefined>;

/** The options of an added pool: its own, over those of the cluster that a pool can have. */
export function inheritOptions(entries: v.ObjectEntries, cluster: object, pool: object): object {
  const isInherited = (name: string): boolean => name in entries && !((FOLLOWS_FROM[name] ?? "") in pool);
  return { ...Object.fromEntries(Object.entries(cluster).filter(([name]) => isInherited(name))), ...pool };
}

/** A path for a cluster's own subdirectory. Names sort by time. */
export function newSubdirectory(directory: string): string {
  const time = new Date().toISOString().replaceAll(/[-:]|\..*/g, "");
  return join(resolve(directory), `${time}-${randomBytes(3).toString("hex")}`);
}
