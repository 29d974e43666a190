import * as v from "valibot";
import type { ScriptOptions } from "../../../batch/script.js";
import { invalidOption } from "../../../common/errors.js";
import { flag, sizeOrAll, text, texts, wholeNumber } from "../../../common/options.js";
import {
  positiveDuration,
  SHARED_OPTIONS,
  words,
  WORKER_OPTIONS,
  type SettingsOf,
  type SharedOptions,
  type WorkerOptions,
} from "../../options.js";

/** Where a job is queued, and who pays for it. */
export interface QueueOptions {
  queue?: string;
  /** Another name for `queue`. */
  partition?: string;
  account?: string;
  qos?: string;
  constraint?: string;
  jobName?: string;
  /** Nodes in each job. */
  nodes?: number;
}

/** What each pool of a batch cluster can set for itself. */
export interface BatchPoolOptions extends WorkerOptions, QueueOptions, ScriptOptions {
  /** The CPUs to ask for, if not `cores`. */
  jobCpu?: number;
  /** The memory to ask for, if not `memory`. */
  jobMem?: string;
  /** `"srun"`, for which the whole line is written, or shell text to put before the worker's command. */
  launcher?: string;
  /** In place of node and the worker's program: shell text, or a list of words. The worker's arguments follow. */
  workerCommand?: string | readonly string[];
  /** Submit many jobs at once as an array. */
  jobArray?: boolean;
}

export interface BatchClusterOptions extends BatchPoolOptions, SharedOptions {
  /** The network interfaces to offer to workers, best first. By default all. */
  interface?: string | readonly string[];
  /** The name or address to offer to workers. */
  host?: string;
  /** In place of `sbatch` or its like. */
  submitCommand?: string | readonly string[];
  submitArgs?: string | readonly string[];
  cancelCommand?: string | readonly string[];
  /** The time limit of each batch command. By default `"60s"`. */
  commandTimeout?: string;
  /** The shortest pause between status queries. By default `"1s"`; it grows while nothing changes. */
  pollInterval?: string;
}

const command = v.pipe(words, v.nonEmpty("Name a program."));

/** What worker jobs and master jobs both take. */
export const JOB_OPTIONS = {
  queue: v.optional(text),
  partition: v.optional(text),
  account: v.optional(text),
  qos: v.optional(text),
  constraint: v.optional(text),
  jobName: v.optional(text),
  nodes: v.optional(wholeNumber(1)),
  shebang: v.optional(text),
  jobExtraDirectives: v.optional(texts),
  jobDirectivesSkip: v.optional(texts),
  jobScriptPrologue: v.optional(texts),
  jobScriptEpilogue: v.optional(texts),
};

export const BATCH_POOL_OPTIONS = {
  ...WORKER_OPTIONS,
  ...JOB_OPTIONS,
  jobCpu: v.optional(wholeNumber(1)),
  jobMem: v.optional(sizeOrAll("jobMem")),
  launcher: v.optional(text),
  workerCommand: v.optional(
    v.union([text, v.pipe(texts, v.nonEmpty("Name a program."))], "Use a string, or an array of strings."),
  ),
  jobArray: v.optional(flag),
};

export const BATCH_SHARED_OPTIONS = {
  ...SHARED_OPTIONS,
  interface: v.optional(v.pipe(words, v.nonEmpty("Name an interface, or leave it out."))),
  host: v.optional(v.pipe(text, v.regex(/^\w[\w.-]*$/, "Use a host name or an IPv4 address. The port is `port`."))),
  submitCommand: v.optional(command),
  submitArgs: v.optional(words),
  cancelCommand: v.optional(command),
  commandTimeout: v.optional(positiveDuration("commandTimeout")),
  pollInterval: v.optional(positiveDuration("pollInterval"), "1s"),
};

export type PoolSettings = SettingsOf<typeof BATCH_POOL_OPTIONS>;

export function queueOf({ queue, partition }: QueueOptions): string | undefined {
  if (queue === undefined || partition === undefined || queue === partition) return queue ?? partition;
  throw invalidOption("partition", partition, `It is another name for \`queue\`, which is "${queue}". Give only one.`);
}
