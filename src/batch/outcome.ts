import { BatchpoolError, messageOf } from "../common/errors.js";
import { formatDuration } from "../common/units.js";
import { SAME_JOB_WITHIN_MS } from "./job-belief.js";
import type { StuckJobs } from "./options/interfaces.js";
import type { BatchSystem, JobOutcome, JobStatus } from "./system.js";

export interface EndedJob {
  id: string;
  /** What the queue last said of it. */
  status?: JobStatus;
  /** When it was submitted, which tells its record from that of an older job with its id. */
  submittedAt?: number;
}

/**
 * How each of these jobs ended: as the queue last said, else from one query of the system's records, else `unknown`.
 * Never rejects, since many sites keep no records.
 */
export async function explainEnds(system: BatchSystem, jobs: readonly EndedJob[]): Promise<Map<string, JobOutcome>> {
  const unexplained = jobs.filter(({ status }) => !status?.outcome).map(({ id }) => id);
  const firstSubmittedAt = jobs.reduce((earliest, { submittedAt = 0 }) => Math.min(earliest, submittedAt), Infinity);
  // Records have whole seconds of the controller's clock, so a job can seem to have ended before it was submitted.
  const options = firstSubmittedAt > 0 ? { endedAfter: firstSubmittedAt - SAME_JOB_WITHIN_MS } : {};
  let recorded: Map<string, JobOutcome> | undefined;
  let reason = "It has left the queue, and the batch system has no record of its end.";
  try {
    if (unexplained.length > 0) recorded = await system.outcomes(unexplained, options);
  } catch (error) {
    reason = `It has left the queue, and the batch system's records could not be read: ${messageOf(error)}`;
  }
  const unknown: JobOutcome = { result: "unknown", state: "unknown", reason };
  return new Map(jobs.map(({ id, status }) => [id, status?.outcome ?? recorded?.get(id) ?? unknown]));
}

/** The outcome of a job that ended by itself. */
export function outcomeOfExit(state: string, exitCode: number): JobOutcome {
  return { result: exitCode === 0 ? "completed" : "failed", state, exitCode };
}

/** The outcomes among these jobs, by id. */
export function outcomesOf(jobs: readonly JobStatus[]): Map<string, JobOutcome> {
  return new Map(jobs.flatMap(({ id, outcome, node }) => (outcome ? [[id, { node, ...outcome }]] : [])));
}

/** What follows the `stuck` of a job that we give up on. */
export const OR_WAIT = 'If your site starts such jobs all the same, set `stuckJobs: "wait"`.';

/** The error for a job whose status is `stuck`. */
export function cannotStart(status: JobStatus): BatchpoolError {
  const { id: jobId, state, reason, stuck } = status;
  const message = `Job ${jobId} cannot start (${stateAndReason(status)}). ${stuck} ${OR_WAIT}`;
  return new BatchpoolError("JOB_FAILED", message, { details: { jobId, state, reason } });
}

/** The notice for a job whose status is `stuck`, and which is left in the queue: for a time, or else for good. */
export function mayNotStart(status: JobStatus, stuckJobs: StuckJobs | undefined): string {
  const { id, stuck, mayClearWithinMs = 0 } = status;
  const wait =
    stuckJobs === "wait"
      ? "It stays in the queue, as `stuckJobs` asks."
      : `Some sites start such jobs all the same, so it gets ${formatDuration(mayClearWithinMs)}.`;
  return `Job ${id} may be unable to start (${stateAndReason(status)}). ${stuck} ${wait}`;
}

function stateAndReason({ state, reason }: JobStatus): string {
  return [state, reason].filter(Boolean).join(", ");
}
