import { fileURLToPath } from "node:url";
import * as v from "valibot";
import { counters, duration, flag, size, text, wholeNumber } from "../common/options.js";
import type { CommandOptions } from "../protocol/command.js";
import type { TaskSettings } from "../protocol/messages.js";
import { either } from "./signal.js";

export interface TaskOptions {
  /** Default: an equal share of the worker's cores. */
  cores?: number;
  /** A reservation such as `"4GB"`, not a limit. */
  memory?: string;
  gpus?: number;
  /** Amounts of the workers' named counters. */
  resources?: Record<string, number>;
  /** How many more times to run a task that throws or times out. */
  retries?: number;
  /** Stops a task that has run this long, such as `"10m"`. */
  timeout?: string;
  /** How long a task is expected to take, so that it is not started too near the end of a job. */
  duration?: string;
  /** Higher goes first, among one client's tasks. Default: 0. */
  priority?: number;
  signal?: AbortSignal;
  /** Shows what tasks print on this process's stdout and stderr, as well as in their job's log. */
  forwardOutput?: boolean;
  /** With `false`, long work shows no progress on stderr. */
  progress?: boolean;
}

export interface MapOptions<Args extends readonly unknown[] = readonly unknown[]> extends TaskOptions {
  /** What follows the item in each call. It travels once to each worker. */
  args?: Args;
  /**
   * A file to which results are added as they arrive, so that a rerun computes only what is missing.
   * With `reuse`, its results are accepted even though the function or its arguments have changed.
   */
  checkpoint?: string | URL | { path: string | URL; reuse?: boolean };
}

export interface StreamOptions<Args extends readonly unknown[] = readonly unknown[]> extends MapOptions<Args> {
  /** With `false`, results come as they finish. Default: in the order of the items. */
  ordered?: boolean;
  /** The most items taken but not yet consumed. Default: enough to keep the workers busy. */
  lookahead?: number;
}

export interface ExecOptions extends TaskOptions, CommandOptions {}

const isAboveZero = v.minValue<number, 0.001, string>(0.001, "It must be above zero.");

export const TASK_OPTIONS = {
  cores: v.optional(wholeNumber(1)),
  memory: v.optional(size("memory")),
  gpus: v.optional(wholeNumber(0)),
  resources: v.optional(counters),
  retries: v.optional(wholeNumber(0)),
  timeout: v.optional(v.pipe(duration("timeout"), isAboveZero)),
  duration: v.optional(duration("duration")),
  priority: v.optional(v.custom<number>(Number.isFinite, "Use a number: higher goes first.")),
  signal: v.optional(v.instance(AbortSignal, "Use the `signal` of an AbortController.")),
  forwardOutput: v.optional(flag),
  progress: v.optional(flag),
};

const path = v.pipe(
  v.union([text, v.instance(URL)], "Use a path."),
  v.transform((value) => (value instanceof URL ? fileURLToPath(value) : value)),
);

const checkpoint = v.pipe(
  v.unknown(),
  v.transform((value) => (typeof value === "string" || value instanceof URL ? { path: value } : value)),
  v.strictObject({ path, reuse: v.optional(flag, false) }, "Use a path, or { path, reuse: true }."),
);

export const MAP_OPTIONS = {
  ...TASK_OPTIONS,
  args: v.optional(v.custom<readonly unknown[]>(Array.isArray, "Use an array of the arguments that follow the item.")),
  checkpoint: v.optional(checkpoint),
};

export const STREAM_OPTIONS = { ...MAP_OPTIONS, ordered: v.optional(flag), lookahead: v.optional(wholeNumber(1)) };

const OUTPUT_FIX = 'Use { file: "out.txt" }, "pipe", "ignore" or "inherit".';
const output = v.optional(
  v.union(
    [v.picklist(["pipe", "ignore", "inherit"]), v.strictObject({ file: text, append: v.optional(flag) })],
    OUTPUT_FIX,
  ),
);

export const COMMAND_OPTIONS = {
  cwd: v.optional(path),
  env: v.optional(v.record(v.string(), v.optional(v.string("Use a string.")), "Use an object of strings.")),
  input: v.optional(v.union([v.string(), v.instance(Uint8Array)], "Use a string or bytes.")),
  inputFile: v.optional(path),
  reject: v.optional(flag),
  maxBuffer: v.optional(wholeNumber(0)),
  stripFinalNewline: v.optional(flag),
  encoding: v.optional(v.picklist(["utf8", "latin1", "base64"], 'Use "utf8", "latin1" or "base64".')),
  stdout: output,
  stderr: output,
};

export type ParsedOptions = v.InferOutput<v.ObjectSchema<typeof TASK_OPTIONS, undefined>>;

/** `base` with those of `overrides` that are set. */
export function overlay<Options extends ParsedOptions>(base: ParsedOptions, overrides: Options): Options {
  const merged: Record<string, unknown> = { ...base };
  for (const [name, value] of Object.entries(overrides)) if (value !== undefined) merged[name] = value;
  if (base.signal && overrides.signal) merged.signal = either(base.signal, overrides.signal);
  return merged as Options;
}

export function settingsOf(options: ParsedOptions): TaskSettings {
  const { cores, memory = 0, gpus = 0, resources = {}, retries = 0, forwardOutput = false } = options;
  const need = { cores, memoryBytes: memory, gpus, resources };
  return { need, retries, timeoutMs: options.timeout, durationMs: options.duration, forwardOutput };
}
