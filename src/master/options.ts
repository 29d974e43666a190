import * as v from "valibot";
import type { ScriptOptions } from "../batch/script.js";
import { flag, text, texts, wholeNumber } from "../common/options.js";
import { JOB_OPTIONS, type QueueOptions } from "../cluster/backends/batch/options.js";
import { WORKER_OPTIONS, type WorkerOptions } from "../cluster/options.js";

/** The queue, account, QOS, prologue and the like are the cluster's unless they are given here. */
export interface MasterOptions
  extends QueueOptions, ScriptOptions, Pick<WorkerOptions, "memory" | "gpus" | "nodePath" | "logDirectory"> {
  /** By default the running script. */
  script?: string | URL;
  /** By default the running script's, less `--submit`; none for another script. */
  args?: readonly string[];
  /** On each node. By default 2. */
  cores?: number;
  /** By default `"24h"`, or on Slurm the partition's limit if that is lower. */
  walltime?: string;
  /** Flags for node, after those that this process loads modules with. */
  nodeOptions?: string | readonly string[];
  /** Queue the job again when it is preempted or reaches its walltime. */
  requeue?: boolean;
  /** How often that may happen. By default 10. */
  maxRequeues?: number;
}

const { cores, memory, gpus, walltime, nodePath, nodeOptions, logDirectory } = WORKER_OPTIONS;

export const MASTER_OPTIONS = {
  ...JOB_OPTIONS,
  ...{ cores, memory, gpus, walltime, nodePath, nodeOptions, logDirectory },
  script: v.optional(v.union([text, v.instance(URL)], "Use a path or a file URL.")),
  args: v.optional(texts),
  requeue: v.optional(flag),
  maxRequeues: v.optional(wholeNumber(0), 10),
};
