import { newTagPrefix } from "../batch/tags.js";

/** Whether this process runs in a job that `submitMaster` submitted. */
export function isMasterJob(): boolean {
  return Boolean(process.env.BATCHPOOL_MASTER);
}

/** In a master job, the directory of its script. Its clusters leave their records there, for the job's last step. */
export function masterDirectory(): string | undefined {
  return process.env.BATCHPOOL_MASTER_DIRECTORY;
}

/** What the tags of all jobs that this master job submits start with. */
export function masterTagPrefix(): string {
  return `m${process.env.BATCHPOOL_MASTER}${process.env.BATCHPOOL_JOB_ID?.match(/\d+/)?.[0] ?? ""}-`;
}

/** A new cluster's tag prefix. In a master job it starts with the master's, so that the job's last step finds its jobs. */
export function clusterTagPrefix(): string {
  return (isMasterJob() ? masterTagPrefix() : "") + newTagPrefix();
}
