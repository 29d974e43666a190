// The options of table.ts as users' editors show them. Sizes and durations are strings with their unit.

/** Where a job is queued, and who pays for it. These reach a `JobRequest` as they are. */
export interface JobPlacement {
  queue?: string;
  account?: string;
  qos?: string;
  constraint?: string;
}

/** What a pool's jobs, a master job and a stage's jobs can all ask for. */
export interface QueueOptions extends JobPlacement {
  /** Another name for `queue`. */
  partition?: string;
  /** The name in the queue. */
  jobName?: string;
  /** Nodes in each job. */
  nodes?: number;
}

/** What a job asks for, where that is not what is used. */
export interface RequestOverrides {
  /** The CPUs to ask for, if not `cores`. */
  jobCpu?: number;
  /** The memory to ask for, if not `memory`. */
  jobMem?: string;
}

export type StuckJobs = "fail" | "wait";

export interface StuckJobOptions {
  /** What to do with a job that seems unable to start: `"fail"`, the default, or report it and `"wait"`. */
  stuckJobs?: StuckJobs;
}

export type JobTag = "auto" | "name" | "none";

export interface TagOptions {
  /** Where the tag that marks a job as batchpool's goes. Use `"name"` or `"none"` if the site checks comments or names. */
  jobTag?: JobTag;
}

/** How any job's script starts. */
export interface ScriptOptions {
  /** By default `"#!/usr/bin/env bash"`. */
  shebang?: string;
  /** Directives to add, such as `--exclusive`. One replaces the generated directives that it contradicts. */
  jobExtraDirectives?: readonly string[];
  /** Options, short or long, whose generated directives are left out. */
  jobDirectivesSkip?: readonly string[];
  /** Shell lines that run first. One that fails ends the job. */
  jobScriptPrologue?: readonly string[];
}

export interface EpilogueOptions {
  /** Shell lines that run last, however the command ended. */
  jobScriptEpilogue?: readonly string[];
}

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
  /** Shell text that starts the ranks of an MPI task in place of `srun` or `mpiexec`, such as `"mpirun -np {ranks}"`. */
  mpiLauncher?: string;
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
export interface ClusterWideOptions {
  /** For keys, scripts, logs and large values. Workers must see it. By default `.batchpool`. */
  directory?: string;
  /** A name for the run, by which `batchpool tasks`, `logs` and the like find its record. */
  runName?: string;
  /** How long a silent worker is taken to be alive. By default `"30s"`. */
  heartbeatTimeout?: string;
  /** The scheduler's port, or a range such as `[9000, 9100]` or `"9000-9100"`. */
  port?: number | string | readonly [number, number];
}

/** How workers on other nodes reach the scheduler. */
export interface NetworkOptions {
  /** The network interfaces to offer to workers, best first. By default all. */
  interface?: string | readonly string[];
  /** The name or address to offer to workers. */
  host?: string;
}

/** How a batch cluster or a stage calls the batch system. */
export interface BatchCommandsOptions {
  /** In place of `sbatch` or its like. */
  submitCommand?: string | readonly string[];
  /** More arguments for the submit command. */
  submitArgs?: string | readonly string[];
  /** In place of `scancel` or its like. */
  cancelCommand?: string | readonly string[];
  /** The time limit of each batch command. By default `"60s"`. */
  commandTimeout?: string;
  /** The shortest pause between status queries, which grows while nothing changes. By default `"1s"`. */
  pollInterval?: string;
}

/** What each pool of a batch cluster can set for itself. */
export interface BatchPoolOptions
  extends TagOptions, WorkerOptions, QueueOptions, RequestOverrides, ScriptOptions, EpilogueOptions, StuckJobOptions {
  /** `"srun"`, for which the whole line is written, or shell text to put before the worker's command. */
  launcher?: string;
  /** In place of node and the worker's program: shell text, or a list of words. The worker's arguments follow. */
  workerCommand?: string | readonly string[];
  /** Submit many jobs at once as an array. */
  jobArray?: boolean;
}

export interface BatchClusterOptions
  extends BatchPoolOptions, ClusterWideOptions, NetworkOptions, BatchCommandsOptions {}

export interface LocalClusterOptions extends WorkerOptions, ClusterWideOptions {}

/** `cores`, `memory`, `gpus` and `processes` are the most to use on a node. By default it is all that the job has there. */
export interface AllocationClusterOptions
  extends Omit<WorkerOptions, "walltime" | "maxPendingJobs">, ClusterWideOptions, NetworkOptions {
  /** More arguments for each srun. */
  srunArgs?: string | readonly string[];
}
