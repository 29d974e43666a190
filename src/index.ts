import "./class-names.js";

export { BatchpoolError, type ErrorCode } from "./common/errors.js";
export { Client, connect } from "./client/client.js";
export type {
  ExecOptions,
  MapOptions,
  MessageSender,
  PerItemMapOptions,
  PerItemStreamOptions,
  StreamOptions,
  TaskOptions,
} from "./client/options.js";
export type { Future, SettledItem, Shared, TaskInfo } from "./client/types.js";
export type { CommandResult } from "./protocol/command.js";
export { moduleTask } from "./functions/module-task.js";
export type { BatchClusterOptions, BatchPoolOptions } from "./batch/options/interfaces.js";
export type { Cluster } from "./cluster/cluster.js";
export { AllocationCluster } from "./cluster/allocation-cluster.js";
export { type AllocationClusterOptions } from "./batch/options/interfaces.js";
export { ensureScheduler, type EnsureSchedulerOptions, type SharedClusterOptions } from "./daemon/ensure.js";
export type { ClusterEvents } from "./cluster/events.js";
export { LocalCluster } from "./cluster/local-cluster.js";
export { type LocalClusterOptions } from "./batch/options/interfaces.js";
export { isMasterJob } from "./master/identity.js";
export type { MasterJob } from "./master/master-jobs.js";
export type { MasterOptions } from "./master/options.js";
export type { AdaptOptions, Pool, ScaleOptions } from "./cluster/pool.js";
export { SLURMCluster, type SLURMClusterOptions } from "./cluster/slurm-cluster.js";
export type { WorkerResources } from "./protocol/resources.js";
export type { JobView, LeaveReason, WorkerView } from "./protocol/views.js";
export { CustomCluster } from "./cluster/custom-cluster.js";
export { HTCondorCluster, type HTCondorClusterOptions } from "./cluster/htcondor-cluster.js";
export { LSFCluster, type LSFClusterOptions } from "./cluster/lsf-cluster.js";
export { PBSCluster, type PBSClusterOptions } from "./cluster/pbs-cluster.js";
export { SGECluster, type SGEClusterOptions } from "./cluster/sge-cluster.js";
export type {
  BatchSystem,
  DirectiveSetting,
  JobCancelOptions,
  JobOutcome,
  JobPhase,
  JobRecordOptions,
  JobRequest,
  JobSelection,
  JobStatus,
  JobSubmission,
  LogPath,
  ScriptSyntax,
  ShellWord,
  SubmitResult,
  SystemSettings,
  SystemSpec,
} from "./batch/system.js";
export { createBatchSystem } from "./batch/registry.js";
export type { DashboardOptions } from "./monitor/monitor.js";
export { openStage, runStage, submitStage } from "./stage/api.js";
export type {
  Stage,
  StageJob,
  StageJobResult,
  StageJobStatus,
  StageOptions,
  StageOutput,
  StageRequest,
  StageResults,
  StageStatus,
} from "./stage/types.js";
