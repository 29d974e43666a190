import * as v from "valibot";
import type {
  EpilogueOptions,
  QueueOptions,
  ScriptOptions,
  TagOptions,
  WorkerOptions,
} from "../batch/options/interfaces.js";
import { rowsFor, type OptionTable, type SettingsOf } from "../batch/options/row.js";
import { ALL_OPTIONS, type SystemJobOptions } from "../batch/registry.js";
import { flag, text, texts, wholeNumber } from "../common/options.js";

/** The queue, account, QOS, prologue and the like are the cluster's unless they are given here. */
export interface MasterOptions
  extends
    QueueOptions,
    ScriptOptions,
    TagOptions,
    EpilogueOptions,
    SystemJobOptions,
    Pick<WorkerOptions, "memory" | "gpus" | "nodePath" | "logDirectory"> {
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

export const MASTER_OPTIONS = {
  ...rowsFor(ALL_OPTIONS, "master"),
  // On the command line these two are arguments, and not flags.
  script: { schema: v.optional(v.union([text, v.instance(URL)], "Use a path or a file URL.")), appliesTo: ["master"] },
  args: { schema: v.optional(texts), appliesTo: ["master"] },
  requeue: {
    schema: v.optional(flag),
    appliesTo: ["master"],
    flag: { kind: "switch", help: "queue it again when it is preempted or reaches its walltime" },
  },
  maxRequeues: {
    schema: v.optional(wholeNumber(0), 10),
    appliesTo: ["master"],
    flag: { kind: "count", help: "how often (default: 10)" },
  },
} satisfies OptionTable;

export type MasterSettings = SettingsOf<typeof MASTER_OPTIONS>;
