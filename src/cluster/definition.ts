import type { RowsFor, SettingsOf } from "../batch/options/row.js";
import type { COMMON_OPTIONS } from "../batch/options/table.js";
import type { BatchSystem } from "../batch/system.js";
import type { MasterJobs } from "../master/master-jobs.js";
import type { Network } from "../protocol/reach.js";
import type { Backend, BackendHost } from "./backends/backend.js";

/** A cluster's options after parsing. Only a batch cluster can have them all. */
export type ClusterSettings = SettingsOf<RowsFor<typeof COMMON_OPTIONS, "batch">>;

/**
 * What a `ClusterRuntime` needs in order to run one cluster. Making a definition checks the options and starts
 * nothing. Make a new one for each runtime: it names a directory and tags that no other cluster may use.
 */
export interface ClusterDefinition {
  settings: ClusterSettings;
  /** The cluster's own subdirectory of `settings.directory`. */
  directory: string;
  /** The tags of all of its jobs start with this. */
  tagPrefix: string;
  /** Called when the cluster starts. */
  chooseNetwork(): Network;
  createBackend(host: BackendHost): Backend;
  /** The adapter that submits its jobs, and so knows which queue they are in. Absent if its jobs are child processes. */
  batchSystem?: BatchSystem;
  /** Set if the batch system copies the connection file to its jobs, which need not see `directory`. */
  transfersFiles?: boolean;
  /** Absent if it has no batch system to submit a master job to. */
  masterJobs?: MasterJobs;
  /** How many jobs to start if it is used before any call of `scale` or `adapt`. */
  defaultJobs?: number;
  /** Set if its jobs run on a fixed set of nodes, one on each. It can never have more, and they may differ in size. */
  nodeCount?: number;
  /** Set if it cannot run in this process. Starting it, or asking for its job script, throws this error. */
  obstacle?: Error;
}

/** What a value of the option `system` stands for. */
export interface ClusterKind {
  /** Its jobs wait in a batch system's queue, and outlive a driver that dies. Other jobs are the driver's children. */
  hasQueue: boolean;
  /** Its workers run on the driver's machine, so its scheduler listens only on loopback. */
  isLoopbackOnly: boolean;
  /** Its workers run inside the allocation that the driver is in. */
  usesAllocation: boolean;
  define(options: object): ClusterDefinition;
}
