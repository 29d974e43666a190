// What users of stages pass in and get back.
import type {
  BatchCommandsOptions,
  QueueOptions,
  RequestOverrides,
  ScriptOptions,
  StuckJobOptions,
  TagOptions,
} from "../batch/options/interfaces.js";
import type { SystemJobOptions, SystemName } from "../batch/registry.js";
import type { BatchSystem } from "../batch/system.js";

/** What a job asks of the batch system. Sizes and durations are strings with their unit. */
export interface StageRequest extends QueueOptions, RequestOverrides, SystemJobOptions {
  /** Tasks in the whole job. By default one on each node. */
  ntasks?: number;
  /** For each task. */
  cores?: number;
  /** For each node. */
  memory?: string;
  /** For each node. */
  gpus?: number;
  /** Slurm: generic resources, such as `"gpu:a100:2"`. */
  gres?: string;
  walltime?: string;
  /** The name in the queue. By default `jobNamePrefix`, then the job's own name. */
  jobName?: string;
}

export interface StageOutput {
  /** Within the job's `outputDirectory`. */
  path: string;
  /** By default `json` if the path ends in `.json`, else `text`. */
  format?: "json" | "text";
}

export interface StageJob {
  /** Unique in its stage. It names the job's directory. */
  name: string;
  /** Shell text, which bash runs under `set -euo pipefail`. */
  command: string;
  /** Overrides the stage's `request`, field by field. */
  request?: StageRequest;
  /** Where the command starts. It is created. By default `outputDirectory`. */
  cwd?: string;
  /** Where `outputs` appear. It is created. By default `cwd`, or with neither, the job's own directory. */
  outputDirectory?: string;
  outputs?: readonly StageOutput[];
}

export interface StageOptions extends ScriptOptions, BatchCommandsOptions, StuckJobOptions, TagOptions {
  /** `"slurm"` by default. `"local"` runs the jobs on this machine. */
  system?: SystemName | "local" | BatchSystem;
  /** What each job asks for, unless its own `request` says otherwise. */
  request?: StageRequest;
  /** The stage gets a new directory in this one, which the nodes must see. By default `.batchpool/stages`. */
  directory?: string;
  /** By default the stage's name and a dash. */
  jobNamePrefix?: string;
  /** `false` keeps a log out of the results. It is written all the same. */
  captureStdout?: boolean;
  captureStderr?: boolean;
  /** How long to wait for the files of a job that has ended. By default 10 s. */
  outputTimeout?: string;
  /** The most jobs that may wait in the queue at once. */
  maxPendingJobs?: number;
  /** Submit jobs that have the same request as arrays. */
  jobArray?: boolean;
}

export type Status = "queued" | "running" | "completed" | "failed" | "cancelled" | "unknown";

export interface StageJobStatus {
  name: string;
  /** `null` until it is submitted. */
  id: string | null;
  status: Status;
  /** The batch system's own word, or `UNSUBMITTED`. */
  state: string;
  /** As a shell gives it: 128 + `signal` after a signal. `null` if the job has not ended, or never ran. */
  exitCode: number | null;
  signal: number | null;
  /** Why it waits, or more about its end. */
  reason?: string;
  /** Holds its script and its logs. */
  directory: string;
}

export interface StageStatus {
  status: Status;
  /** Jobs that have ended, in any way. */
  completedJobs: number;
  totalJobs: number;
  /** From 0 to 1. */
  progress: number;
  jobs: StageJobStatus[];
}

export interface StageJobResult extends StageJobStatus {
  /** The end of each log, up to 8 MiB. Empty if it is not captured. */
  stdout: string;
  stderr: string;
  /** The text or parsed JSON of each declared path that could be read. */
  outputs: Record<string, unknown>;
  /** What is wrong with each of the others. */
  outputErrors: { path: string; message: string }[];
}

export interface StageResults {
  /** Every job completed, and every declared output was read. */
  success: boolean;
  status: Status;
  directory: string;
  /** Each job's `outputs`, by its name. */
  artifacts: Record<string, Record<string, unknown>>;
  jobs: StageJobResult[];
}

/** A set of command jobs. Its state is in its directory, so any process can hold one. */
export interface Stage {
  readonly name: string;
  /** What `openStage` takes. */
  readonly directory: string;
  /** Where the jobs stand, from one query of the batch system. */
  status(): Promise<StageStatus>;
  /** Waits until every job has ended. Jobs that fail are results, not rejections. */
  results(): Promise<StageResults>;
  /** Cancels one job, or all that have not ended. */
  cancel(jobName?: string): Promise<void>;
}
