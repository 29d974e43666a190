import { LISTING_GRACE_MS } from "../../batch/job-belief.js";
import { FAILURE_LIMIT, pauseAfter } from "../../batch/submit-pacer.js";
import { BatchpoolError } from "../../common/errors.js";
import { formatDuration } from "../../common/units.js";
import type { BadNodes } from "./bad-nodes.js";
import type { PoolJob } from "./job.js";
import type { AddInstruction, JobEnd } from "./types.js";

/** Counts a pool's jobs that end before a worker joins, and slows its submissions down while they do. */
export class StartFailures {
  readonly #instruct: AddInstruction;
  /** Absent if the pool's jobs cannot be kept off a node. */
  readonly #badNodes?: BadNodes;
  /** The jobs for which an `explain` has yet to be answered. */
  readonly #unexplained = new Map<string, PoolJob>();
  /** The failures since a worker last joined. */
  #errors: BatchpoolError[] = [];
  #failedAt = -Infinity;

  constructor(instruct: AddInstruction, badNodes: BadNodes | undefined) {
    this.#instruct = instruct;
    this.#badNodes = badNodes;
  }

  /** Set after too many failures in a row. */
  get failure(): BatchpoolError | undefined {
    return this.#errors.length >= FAILURE_LIMIT ? this.#errors.at(-1) : undefined;
  }

  /** What happened to the latest job that failed, if no worker has joined since. */
  get latestFailure(): string | undefined {
    const [id] = this.#unexplained.keys();
    return id === undefined ? this.#errors.at(-1)?.message : `Job ${id} ended before its worker joined.`;
  }

  allowsSubmitting(now: number): boolean {
    if (this.#unexplained.size > 0 || this.failure) return false;
    return this.#errors.length === 0 || now >= this.#failedAt + pauseAfter(this.#errors.length);
  }

  onEndedEarly(job: PoolJob): void {
    if (this.#unexplained.has(job.id)) return;
    this.#unexplained.set(job.id, job);
    this.#instruct({ type: "explain", pool: job.pool, job: job.toEndedJob() });
  }

  awaitsExplanation(id: string): boolean {
    return this.#unexplained.has(id);
  }

  onExplained(id: string, end: JobEnd, now: number): void {
    const job = this.#unexplained.get(id)!;
    this.#unexplained.delete(id);
    const { result } = end.outcome;
    // Preemption, or the loss of a node, says nothing about the pool.
    if (result === "lost") return;
    // One `scancel` of many pending jobs counts once.
    if (result === "cancelled" && job.submittedAt <= this.#failedAt) return;

    const node = result === "cancelled" ? undefined : (job.belief.node ?? end.outcome.node);
    if (node !== undefined && this.#badNodes) {
      const isNodeToBlame = this.#badNodes.isSuspect(node, now) && !job.avoidedNodes.includes(node);
      this.#badNodes.onFailure(node, now);
      // However many jobs one node fails, it counts once, for as long as avoiding it may help.
      if (isNodeToBlame) return;
    }
    const error = endedEarly(job, end, node);
    const isAlwaysThisNode = node !== undefined && this.#errors.every((earlier) => earlier.node === node);
    if (isAlwaysThisNode && this.#errors.length + 1 >= FAILURE_LIMIT) {
      error.message += `\nEach of these jobs ran on ${node}. If other nodes work, exclude it with \`jobExtraDirectives\`.`;
    }
    this.count(error, now);
  }

  /** The user is told of the first failure in a row. */
  count(error: BatchpoolError, now: number): void {
    this.#errors.push(error);
    this.#failedAt = now;
    if (this.#errors.length === 1) this.#instruct({ type: "notify", message: error.message });
  }

  reset(): void {
    this.#errors = [];
  }
}

function endedEarly(job: PoolJob, { outcome, logPath, logTail }: JobEnd, node: string | undefined): BatchpoolError {
  const { id: jobId, belief } = job;
  const { state, exitCode, signal, reason } = outcome;
  const details = { jobId, state, exitCode, signal, node, logPath, logTail };
  const log = describeLog(logPath, logTail);
  const wasNeverSeen = !belief.wasListed && belief.goneForMs >= LISTING_GRACE_MS && logTail === undefined;
  if (wasNeverSeen) {
    const problem = `Job ${jobId} was accepted, but the queue did not list it for ${formatDuration(LISTING_GRACE_MS)}`;
    const fix = "Check that the status command shows jobs that are sent to this `queue`.";
    return new BatchpoolError("JOB_FAILED", `${problem}, so it was cancelled. ${fix} ${log}`, { details });
  }
  const exit = exitCode !== undefined && `exit code ${exitCode}`;
  const facts = [state, exit, signal && `signal ${signal}`, node && `on ${node}`, reason].filter(Boolean);
  const message = `Job ${jobId} ended before its worker joined (${facts.join(", ")}). ${log}`;
  return new BatchpoolError("JOB_FAILED", message, { details });
}

function describeLog(path: string | undefined, tail: string | undefined): string {
  if (path === undefined) return "Its script names no log.";
  if (tail === undefined) {
    return `It left no log at ${path}. If it started, check that the nodes can see and write to that directory.`;
  }
  return tail.trim() === "" ? `Its log, ${path}, is empty.` : `Its log, ${path}, ends:\n${tail.trimEnd()}`;
}
