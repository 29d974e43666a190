// How a cluster's jobs are started and stopped: by a batch system, as local processes, or inside an allocation.
import type { EndSign, QueueAnswer } from "../../batch/job-belief.js";
import type { EndedJob } from "../../batch/outcome.js";
import type { OwnJob } from "../../batch/own-job.js";
import type { SubmitResult, SystemSpec } from "../../batch/system.js";
import type { WorkerResources } from "../../protocol/resources.js";
import type { JobEnd, PoolConfig } from "../policy/types.js";

export interface Backend {
  /** Whether to cancel the jobs before their workers are sent away, so that the signal cannot hit an epilogue. */
  readonly cancelsFirst?: boolean;
  /** Checks a pool's options, and does no I/O. It is called first for the default pool, with no options of its own. */
  definePool(name: string, options: object): PoolBackend;
  cancel(ids: readonly string[]): Promise<void>;
  /** Reports the jobs that an earlier process with the same tag prefix left in the queue. Never rejects. */
  adopt?(): Promise<void>;
  /** A change is expected: report on the jobs soon. */
  pollSoon(): void;
  /**
   * Ends these jobs and any that are being submitted. Gives false if some may remain, for the guardian to cancel.
   * `idsInEpilogue` are the jobs whose workers have left as planned, also those that were written off.
   */
  close(ids: readonly string[], idsInEpilogue: readonly string[]): Promise<boolean>;
}

export interface PoolBackend {
  readonly config: PoolConfig;
  readonly script: string;
  /** The default of `maximumJobs`. */
  readonly maximumJobs: number;
  /** Never rejects. */
  submit(tag: string, count: number, avoidedNodes: readonly string[]): Promise<SubmitResult>;
  /** Looks for signs of the end of a job that the queue does not show. Absent if it shows all. Never rejects. */
  inspect?(job: EndedJob, asksRecords: boolean): Promise<EndSign>;
  /** Never rejects. */
  explain(job: EndedJob, awaitsRecord: boolean): Promise<JobEnd>;
  logPath(id: string): string | undefined;
}

/** What a cluster gives its backend. */
export interface BackendHost {
  /** The cluster's own subdirectory. It exists by the first submission. */
  readonly directory: string;
  readonly connectionFile: string;
  readonly tagPrefix: string;
  /** The jobs that are not believed to have ended. */
  jobIds(): string[];
  /** The jobs that were given up without the queue's word, and have yet to be cancelled successfully. */
  writtenOffJobIds(): string[];
  onAnswer(answer: QueueAnswer): void;
  onQueryFailed(askedAt: number): void;
  /** For a pool whose nodes are all known beforehand: what a worker will have on each. */
  onNodesListed(pool: string, nodes: readonly WorkerResources[]): void;
  /** Says how to cancel the jobs, should this process die now. */
  guard(queue: GuardedQueue): void;
  notify(message: string): void;
  /** Closes the cluster, which can have no more workers. */
  fail(cause: Error): void;
}

export interface GuardedQueue {
  system: SystemSpec;
  /** The jobs that were submitted and have not been seen to end, by id. */
  jobs: ReadonlyMap<string, OwnJob>;
  /** Whether a job whose id is not known may be in the queue, or yet appear there. */
  isSubmitting: boolean;
}
