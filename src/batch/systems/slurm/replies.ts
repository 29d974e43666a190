// Reads what sbatch, squeue and sacct print.
import type { SubmitReplies } from "../../command-line-system.js";
import type { JobOutcome, JobStatus } from "../../system.js";
import { SBATCH_FAILURES } from "../../../slurm-toolkit/commands.js";
import { readState } from "../../../slurm-toolkit/job-states.js";
import { whyStuck } from "./pending-reasons.js";

export const SBATCH_REPLIES: SubmitReplies = {
  accepted: [/^Submitted batch job (\d+)(?: on cluster \S+)?$/, /^(\d+)(?:;\S+)?$/],
  ...SBATCH_FAILURES,
};

/** Marks our tag in a job's comment, after whatever the user has there. */
export const TAG_MARK = "batchpool:";
const TAG = new RegExp(`${TAG_MARK}([\\w-]+)`);

// The comment comes last, since it may hold the separator.
export const SQUEUE_FORMAT = "JobArrayID:|,State:|,StartTime:|,EndTime:|,exit_code:|,Reason:|,Comment:";
const SQUEUE_ROW = /^(\d+(?:_(\d+))?)(?:\+0)?\|([^|\n]+)\|([^|\n]*)\|([^|\n]*)\|([^|\n]*)\|([^|\n]*)\|(.*)$/gm;
/** What a job ends with when its node cannot open the log. */
const IO_ERROR = 4021;
const SIGNAL_BITS = 0x7f;
const NO_LOG = "Slurm could not open its log. The log's directory must exist on the node, and be writable there.";

export function readSqueue(output: string): JobStatus[] {
  return [...output.matchAll(SQUEUE_ROW)].map(readSqueueRow);
}

function readSqueueRow([, id = "", index, state = "", start, end, exit, why, comment = ""]: string[]): JobStatus {
  const { phase = "unknown", result } = readState(state) ?? {};
  const job: JobStatus = { id, tag: TAG.exec(comment)?.[1], phase, state };
  if (index) job.arrayIndex = Number(index);
  if (phase === "pending") {
    const reason = why === "None" || !why ? undefined : why;
    return { ...job, reason, stuck: whyStuck(reason ?? ""), expectedStartAt: readTime(start) };
  }
  if (!result) return { ...job, startedAt: readTime(start), endsAt: readTime(end) };
  return { ...job, startedAt: readTime(start), outcome: { result, state, ...readWaitStatus(Number(exit), result) } };
}

/** squeue prints the status as wait(2) gives it: the exit code in the high byte, and the signal in the low bits. */
function readWaitStatus(status: number, result: JobOutcome["result"]): Partial<JobOutcome> {
  if (status === IO_ERROR) return { signal: status & SIGNAL_BITS, reason: NO_LOG };
  if (!Number.isInteger(status) || status > 0xffff) return {};
  return readExit(status >> 8, status & SIGNAL_BITS, result);
}

/** A job that was stopped shows `0:0`, which says nothing about its script. */
function readExit(exitCode: number, signal: number, result: JobOutcome["result"]): Partial<JobOutcome> {
  if (signal > 0) return { signal };
  return exitCode > 0 || result === "completed" ? { exitCode } : {};
}

function readTime(epochSeconds = ""): number | undefined {
  return /^[1-9]\d*$/.test(epochSeconds) ? Number(epochSeconds) * 1000 : undefined;
}

export const SACCT_FORMAT = "JobID,State,ExitCode";
const SACCT_ROW = /^(\d+(?:_\d+)?)(?:\.(\w+))?\|([^|\n]+)\|(\d+):(\d+)$/gm;

/** Each job has a row, and then one for each of its steps, which can say more about how the job ended. */
export function readSacct(output: string): [string, JobOutcome][] {
  const outcomes = new Map<string, JobOutcome>();
  for (const [, id = "", step, text = "", exitCode, signal] of output.matchAll(SACCT_ROW)) {
    const { name: state = text, result } = readState(text) ?? {};
    if (!result) continue;
    const exit = readExit(Number(exitCode), Number(signal), result);
    const job = outcomes.get(id);
    if (!step) {
      const outcome: JobOutcome = { result, state, ...exit };
      if (exit.signal === (IO_ERROR & SIGNAL_BITS)) outcome.reason = NO_LOG;
      outcomes.set(id, outcome);
    } else if (job?.result === "failed" && result === "out-of-memory") {
      job.result = result;
    } else if (job && step === "batch" && job.exitCode === undefined) {
      Object.assign(job, exit);
    }
  }
  return [...outcomes];
}
