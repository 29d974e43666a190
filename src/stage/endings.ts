// Works out how jobs ended, from the batch system's word and the exit code that each script leaves behind.
import { dirname, join } from "node:path";
import { explainEnds } from "../batch/outcome.js";
import type { JobOutcome } from "../batch/system.js";
import { logTail } from "../host/log-tail.js";
import type { JobWatch } from "./job-watch.js";
import type { LiveStageJob, StageJobEnd } from "./journal.js";
import { arrayDirectory, jobFiles } from "./manifest.js";
import type { PreparedStage } from "./prepare.js";

/** A shell reports a command that a signal ended with this plus the signal's number. */
const SIGNALLED = 128;
const LAST_SIGNAL = 64;
const LOG_LINES = 200;

export const NO_OUTCOME: JobOutcome = { result: "unknown", state: "unknown" };

/** The batch system's word on how these jobs ended: from the queue, from one query of its records, or from their logs. */
export async function findOutcomes(stage: PreparedStage, watches: JobWatch[]): Promise<Map<JobWatch, JobOutcome>> {
  // A job whose script recorded success needs no look at the records, but the queue's own word still counts.
  const unclear = watches.filter(({ belief, exitCode }) => belief.status?.outcome ?? exitCode !== 0);
  const explained = await explainEnds(
    stage.system,
    unclear.map(({ job, belief }) => ({ id: job.id, status: belief.status, submittedAt: job.submittedAt })),
  );

  const outcomes = new Map<JobWatch, JobOutcome>();
  for (const watch of unclear) {
    const { job, belief, exitCode } = watch;
    // The records of an id that has come round again are of the later job.
    let outcome = belief.isIdReused ? NO_OUTCOME : (explained.get(job.id) ?? NO_OUTCOME);
    // Our script cannot complete without recording 0. This is another job's outcome, or that of a whole array.
    if (outcome.result === "completed" && exitCode === undefined) outcome = completedWithoutProof(outcome);
    if (outcome.result === "unknown") outcome = (await outcomeInLogs(stage, job)) ?? outcome;
    outcomes.set(watch, outcome);
  }
  return outcomes;
}

function completedWithoutProof({ state }: JobOutcome): JobOutcome {
  const reason =
    `The batch system says ${state}, but the job left no exit code, so its command may not have run to its end. ` +
    "Check that the nodes can write to the stage's directory, and that the prologue does not exit.";
  return { ...NO_OUTCOME, reason };
}

/** `recorded` is the exit code that the job's script saved, which is trusted over the batch system's. */
export function endOf(outcome: JobOutcome, recorded: number | undefined, wasCancelled = false): StageJobEnd {
  const { result } = outcome;
  const code = recorded ?? (outcome.signal ? SIGNALLED + outcome.signal : outcome.exitCode);
  const hasCompleted = (result === "completed" && !code) || (result === "unknown" && code === 0);
  if (hasCompleted) {
    const state = result === "unknown" ? "COMPLETED" : outcome.state;
    return { status: "completed", state, exitCode: 0, signal: null };
  }

  const signal = code !== undefined && code > SIGNALLED && code <= SIGNALLED + LAST_SIGNAL ? code - SIGNALLED : null;
  // Some systems report a job that we cancelled as one that a signal killed.
  const endedByItself = result === "timeout" || (code !== undefined && signal === null);
  const status = result === "cancelled" || (wasCancelled && !endedByItself) ? "cancelled" : "failed";
  // Where the system has no record, what we know ourselves takes the place of its "unknown".
  const isExplained = result === "unknown" && (code !== undefined || status === "cancelled");
  const state = isExplained ? status.toUpperCase() : outcome.state;
  return { status, state, exitCode: code || null, signal, reason: isExplained ? undefined : outcome.reason };
}

async function outcomeInLogs(stage: PreparedStage, job: LiveStageJob): Promise<JobOutcome | undefined> {
  const { directory, description } = stage;
  if (!description.outcomeInLog) return undefined;
  const paths = [jobFiles(directory, job.name).stderr, join(arrayDirectory(directory), `${job.id}.log`)];
  const systemLog = description.systemLogName?.(job.id);
  if (systemLog) paths.push(...paths.map((path) => join(dirname(path), systemLog)));
  const tails = await Promise.all(paths.map((path) => logTail(path, LOG_LINES)));
  return description.outcomeInLog(tails.join("\n"));
}
