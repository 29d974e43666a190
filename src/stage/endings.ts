// Works out how jobs ended, from the batch system's word and the exit code that each script leaves behind.
import { dirname, join } from "node:path";
import { explainEnds } from "../batch/outcome.js";
import { logTail } from "../host/log-tail.js";
import type { JobOutcome, JobStatus } from "../batch/system.js";
import { readIfPresent } from "../host/files.js";
import type { StageJobEnd, StageJobRecord } from "./journal.js";
import { arrayDirectory, jobFiles } from "./manifest.js";
import type { PreparedStage } from "./prepare.js";

/** A shell reports a command that a signal ended with this plus the signal's number. */
const SIGNALLED = 128;
const LAST_SIGNAL = 64;
const LOG_LINES = 200;

/** A job that has ended, or that the queue no longer lists. */
export interface Gone {
  job: StageJobRecord & { id: string };
  /** Absent if the queue no longer lists it. */
  status?: JobStatus;
  /** Whether we have waited long enough for its files and its records. */
  isOverdue: boolean;
}

/** How these jobs ended. One whose end is not known yet is left out, until it is overdue. */
export async function findEnds(stage: PreparedStage, gone: Gone[]): Promise<(StageJobEnd & { job: number })[]> {
  const recorded = new Map<string, number | undefined>();
  for (const { job } of gone) {
    const text = (await readIfPresent(jobFiles(stage.directory, job.name).exitCode))?.trim();
    recorded.set(job.id, text && /^\d+$/.test(text) ? Number(text) : undefined);
  }
  // A job whose script recorded success needs no look at the records, but the queue's own word still counts.
  const unclear = gone.filter(({ job, status }) => status?.outcome ?? recorded.get(job.id) !== 0);
  const outcomes = await explainEnds(
    stage.system,
    unclear.map(({ job, status }) => ({ id: job.id, status })),
  );

  const ends = [];
  for (const { job, isOverdue } of gone) {
    const exitCode = recorded.get(job.id);
    let outcome = outcomes.get(job.id) ?? { result: "completed", state: "COMPLETED" };
    if (outcome.result === "unknown") outcome = (await outcomeInLogs(stage, job)) ?? outcome;
    const isClear = outcome.result !== "unknown" || exitCode !== undefined || job.isCancelled;
    if (isClear || isOverdue) ends.push({ job: job.index, ...endOf(outcome, exitCode, job.isCancelled) });
  }
  return ends;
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

async function outcomeInLogs(stage: PreparedStage, job: Gone["job"]): Promise<JobOutcome | undefined> {
  const { directory, description } = stage;
  if (!description.outcomeInLog) return undefined;
  const paths = [jobFiles(directory, job.name).stderr, join(arrayDirectory(directory), `${job.id}.log`)];
  const systemLog = description.systemLogName?.(job.id);
  if (systemLog) paths.push(...paths.map((path) => join(dirname(path), systemLog)));
  const tails = await Promise.all(paths.map((path) => logTail(path, LOG_LINES)));
  return description.outcomeInLog(tails.join("\n"));
}
