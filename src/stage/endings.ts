// Works out how jobs ended, from the batch system's word and the exit code that each script leaves behind.
import { join } from "node:path";
import { explainEnds } from "../batch/outcome.js";
import { logTail } from "../host/log-tail.js";
import type { JobOutcome, JobStatus } from "../batch/system.js";
import { readFresh } from "./files.js";
import type { End, StageJobRecord } from "./journal.js";
import { arrayDirectory, jobFiles } from "./manifest.js";
import type { PreparedStage } from "./prepare.js";

const SIGNALLED = 128;
const LAST_SIGNAL = 64;
/** What Slurm writes to the log of a job that it stops. Where it keeps no accounts, that is all that remains. */
const STOPPED_BY_SLURM = /\*\*\* JOB \S+ ON \S+ CANCELLED AT \S+( DUE TO [A-Z ]+?)? \*\*\*/;

export interface Gone {
  job: StageJobRecord & { id: string };
  /** Absent if the queue no longer lists it. */
  status?: JobStatus;
  /** Whether we have waited long enough for its files and its records. */
  isOverdue: boolean;
}

/** The ends of the jobs for which there is enough to go on. */
export async function findEnds(stage: PreparedStage, gone: Gone[]): Promise<(End & { job: number })[]> {
  const recorded = new Map<string, number | undefined>();
  for (const { job } of gone) {
    const text = (await readFresh(jobFiles(stage.directory, job.name).exitCode))?.toString().trim();
    recorded.set(job.id, text && /^\d+$/.test(text) ? Number(text) : undefined);
  }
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

export function endOf(outcome: JobOutcome, recorded: number | undefined, wasCancelled = false): End {
  const { result } = outcome;
  const code = recorded ?? (outcome.signal ? SIGNALLED + outcome.signal : outcome.exitCode);
  const hasCompleted = (result === "completed" && !code) || (result === "unknown" && code === 0);
  if (hasCompleted)
    return {
      status: "completed",
      state: result === "unknown" ? "COMPLETED" : outcome.state,
      exitCode: 0,
      signal: null,
    };

  const signal = code !== undefined && code > SIGNALLED && code <= SIGNALLED + LAST_SIGNAL ? code - SIGNALLED : null;
  // Some systems report a job that we cancelled as one that a signal killed.
  const endedByItself = result === "timeout" || (code !== undefined && signal === null);
  const status = result === "cancelled" || (wasCancelled && !endedByItself) ? "cancelled" : "failed";
  const isExplained = result === "unknown" && (code !== undefined || status === "cancelled");
  const state = isExplained ? status.toUpperCase() : outcome.state;
  return { status, state, exitCode: code || null, signal, reason: isExplained ? undefined : outcome.reason };
}

async function outcomeInLogs({ directory }: PreparedStage, job: Gone["job"]): Promise<JobOutcome | undefined> {
  const logs = [jobFiles(directory, job.name).stderr, join(arrayDirectory(directory), `${job.id}.log`)];
  const match = STOPPED_BY_SLURM.exec((await Promise.all(logs.map((path) => logTail(path, 200)))).join("\n"));
  if (!match) return undefined;
  const cause = match[1]?.trim();
  if (!cause) return { result: "cancelled", state: "CANCELLED" };
  if (cause === "DUE TO TIME LIMIT") return { result: "timeout", state: "TIMEOUT" };
  return { result: "lost", state: "FAILED", reason: `Slurm stopped it ${cause.toLowerCase()}.` };
}
