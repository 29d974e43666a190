import { BatchpoolError, messageOf } from "../common/errors.js";
import type { BatchSystem, JobOutcome, JobStatus } from "./system.js";

/**
 * How each of these jobs ended: as the queue last said, else from one query of the system's records, else `unknown`.
 * Never rejects, since many sites keep no records.
 */
export async function explainEnds(
  system: BatchSystem,
  jobs: readonly { id: string; status?: JobStatus }[],
): Promise<Map<string, JobOutcome>> {
  const unexplained = jobs.filter(({ status }) => !status?.outcome).map(({ id }) => id);
  let recorded: Map<string, JobOutcome> | undefined;
  let reason = "It has left the queue, and the batch system has no record of its end.";
  try {
    if (unexplained.length > 0) recorded = await system.outcomes(unexplained);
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

/** The error for a job whose status is `stuck`. */
export function cannotStart({ id: jobId, state, reason, stuck }: JobStatus): BatchpoolError {
  return new BatchpoolError(
    "JOB_FAILED",
    `Job ${jobId} cannot start (${[state, reason].filter(Boolean).join(", ")}). ${stuck}`,
    { details: { jobId, state, reason } },
  );
}
