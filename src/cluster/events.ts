import type { JobView, LeaveReason, WorkerView } from "../protocol/views.js";

export interface ClusterEvents {
  jobSubmitted: [job: JobView];
  jobStarted: [job: JobView];
  jobEnded: [job: JobView];
  workerJoined: [worker: WorkerView];
  workerLeft: [worker: WorkerView, reason: LeaveReason];
  /** A pool has given up, until `scale` or `adapt` is called again. */
  poolStopped: [pool: string, error: Error];
  /** Something that was also written to stderr. */
  notice: [message: string];
  close: [];
}
