import { FAILURE_LIMIT, pauseAfter } from "../../batch/submit-pacer.js";
import { BatchpoolError } from "../../common/errors.js";
import type { PoolJob } from "./job.js";
import type { AddInstruction, JobEnd } from "./types.js";

/** Counts a pool's jobs that end before a worker joins, and slows its submissions down while they do. */
export class StartFailures {
  readonly #instruct: AddInstruction;
  /** The jobs for which an `explain` has yet to be answered. */
  readonly #unexplained = new Map<string, PoolJob>();
  #failuresInARow = 0;
  #failedAt = -Infinity;
  #latestError?: BatchpoolError;

  constructor(instruct: AddInstruction) {
    this.#instruct = instruct;
  }

  /** Set after too many failures in a row. */
  get failure(): BatchpoolError | undefined {
    return this.#failuresInARow >= FAILURE_LIMIT ? this.#latestError : undefined;
  }

  allowsSubmitting(now: number): boolean {
    if (this.#unexplained.size > 0 || this.failure) return false;
    return this.#failuresInARow === 0 || now >= this.#failedAt + pauseAfter(this.#failuresInARow);
  }

  onEndedEarly(job: PoolJob): void {
    if (this.#unexplained.has(job.id)) return;
    this.#unexplained.set(job.id, job);
    this.#instruct({ type: "explain", pool: job.pool, id: job.id, status: job.status });
  }

  onExplained(id: string, end: JobEnd, now: number): void {
    const job = this.#unexplained.get(id)!;
    this.#unexplained.delete(id);
    const { result } = end.outcome;
    // Preemption, or the loss of a node, says nothing about the pool.
    if (result === "lost") return;
    // One `scancel` of many pending jobs counts once.
    if (result === "cancelled" && job.submittedAt <= this.#failedAt) return;
    this.count(endedEarly(id, end), now);
  }

  /** The user is told of the first failure in a row. */
  count(error: BatchpoolError, now: number): void {
    this.#latestError = error;
    this.#failedAt = now;
    this.#failuresInARow++;
    if (this.#failuresInARow === 1) this.#instruct({ type: "notify", message: error.message });
  }

  reset(): void {
    this.#failuresInARow = 0;
  }
}

function endedEarly(jobId: string, { outcome, logPath, logTail }: JobEnd): BatchpoolError {
  const { state, exitCode, signal, reason } = outcome;
  const facts = [state, exitCode !== undefined && `exit code ${exitCode}`, signal && `signal ${signal}`, reason];
  return new BatchpoolError(
    "JOB_FAILED",
    `Job ${jobId} ended before its worker joined (${facts.filter(Boolean).join(", ")}). ${describeLog(logPath, logTail)}`,
    { details: { jobId, state, exitCode, signal, logPath, logTail } },
  );
}

function describeLog(path: string | undefined, tail: string | undefined): string {
  if (path === undefined) return "Its script names no log.";
  if (tail === undefined) {
    return `It left no log at ${path}. If it started, check that the nodes can see and write to that directory.`;
  }
  return tail.trim() === "" ? `Its log, ${path}, is empty.` : `Its log, ${path}, ends:\n${tail.trimEnd()}`;
}
