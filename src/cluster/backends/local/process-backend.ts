import { basename, join } from "node:path";
import { workingDirectory } from "../../../common/paths.js";
import { logTail } from "../../../host/log-tail.js";
import type { JobOutcome, JobStatus, SubmitResult } from "../../../batch/system.js";
import { BatchpoolError, messageOf } from "../../../common/errors.js";
import { joinShell } from "../../../common/shell.js";
import type { Backend, BackendHost, PoolBackend } from "../backend.js";
import type { PoolConfig } from "../../policy/types.js";
import { ProcessJob, type ProcessLaunch } from "./process-job.js";

/** A job's end is reported this late, so that the scheduler first gets its worker's last messages, or sees it vanish. */
const REPORT_DELAY_MS = 50;

/** A pool whose jobs are child processes. */
export interface ProcessPool {
  config: PoolConfig;
  maximumJobs: number;
  command: readonly string[];
  logPath: (id: string) => string;
  /** For a pool whose jobs differ: what is particular to the one with this id. If it throws, the job is refused. */
  nextLaunch?: (id: string) => Partial<ProcessLaunch>;
}

/** Where a job's log goes: in the cluster's own `directory`, or in `logDirectory` if there is one. */
export function processLogPath(directory: string, logDirectory: string | undefined, id: string): string {
  if (logDirectory === undefined) return join(directory, `worker-${id}.log`);
  // Ids start at 1 in every cluster, so logs that share a directory need more than the id.
  return join(logDirectory, `worker-${basename(directory)}-${id}.log`);
}

/** Runs jobs as children of this process, and reports on them as a queue would. */
export class ProcessBackend implements Backend {
  readonly #host: BackendHost;
  readonly #describePool: (name: string, options: object) => ProcessPool;
  readonly #jobs = new Map<string, ProcessJob>();
  readonly #cwd = workingDirectory();
  #lastId = 0;

  constructor(host: BackendHost, describePool: (name: string, options: object) => ProcessPool) {
    this.#host = host;
    this.#describePool = describePool;
  }

  definePool(name: string, options: object): PoolBackend {
    const pool = this.#describePool(name, options);
    return {
      config: pool.config,
      maximumJobs: pool.maximumJobs,
      logPath: pool.logPath,
      script: `#!/bin/sh\nexec ${joinShell(pool.command)}\n`,
      submit: (tag) => Promise.resolve(this.#launch(pool, tag)),
      explain: async ({ id, status }) => ({
        outcome: status?.outcome ?? { result: "unknown", state: "unknown" },
        logPath: pool.logPath(id),
        logTail: await logTail(pool.logPath(id)),
      }),
    };
  }

  async cancel(ids: readonly string[]): Promise<void> {
    const jobs = ids.flatMap((id) => this.#jobs.get(id) ?? []);
    await Promise.all(jobs.map((job) => job.stop()));
  }

  /** There is nothing to poll: every start and end is reported as it happens. */
  pollSoon(): void {}

  async close(): Promise<boolean> {
    await this.cancel([...this.#jobs.keys()]);
    return true;
  }

  #launch({ command, logPath, nextLaunch }: ProcessPool, tag: string): SubmitResult {
    this.#lastId++;
    const id = String(this.#lastId);
    const identity = { BATCHPOOL_JOB_ID: id, BATCHPOOL_JOB_START: String(Date.now() / 1000) };
    try {
      const launch = { command, cwd: this.#cwd, env: process.env, logPath: logPath(id), ...nextLaunch?.(id) };
      const env = { ...launch.env, ...identity, BATCHPOOL_MASTER: undefined };
      const job = new ProcessJob(id, tag, { ...launch, env });
      this.#jobs.set(id, job);
      setImmediate(() => this.#report());
      void job.ended.then((outcome) => setTimeout(() => this.#reportEnd(job, outcome), REPORT_DELAY_MS).unref());
      return { status: "accepted", ids: [id] };
    } catch (cause) {
      const error = new BatchpoolError("SUBMIT_FAILED", `Could not start a worker: ${messageOf(cause)}`, { cause });
      return { status: "refused", error };
    }
  }

  #reportEnd({ id, tag }: ProcessJob, outcome: JobOutcome): void {
    this.#jobs.delete(id);
    this.#report({ id, tag, phase: "ended", state: outcome.state, outcome });
  }

  /** Lists the running jobs, and the one that has just ended, if any. */
  #report(ended?: JobStatus): void {
    const jobs = new Map<string, JobStatus>();
    for (const { id, tag, startedAt } of this.#jobs.values()) {
      jobs.set(id, { id, tag, phase: "running", state: "RUNNING", startedAt });
    }
    if (ended) jobs.set(ended.id, ended);
    this.#host.onAnswer({ jobs, askedAt: Date.now() });
  }
}
