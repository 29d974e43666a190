// Reads what sbatch, squeue and sacct print.
import { stripVTControlCharacters } from "node:util";
import { isEmptyAnswer } from "../../answer.js";
import type { SubmitReplies } from "../../command-line-system.js";
import type { JobOutcome, JobStatus } from "../../system.js";
import { SBATCH_FAILURES } from "../../../slurm-toolkit/commands.js";
import { readState } from "../../../slurm-toolkit/job-states.js";
import { tagInName, tagInPath } from "../../tags.js";
import { whyStuck } from "./pending-reasons.js";

export const SBATCH_REPLIES: SubmitReplies = {
  accepted: [/^Submitted batch job (\d+)(?: on cluster \S+)?$/, /^(\d+)(?:;\S+)?$/],
  ...SBATCH_FAILURES,
  busy: /MaxJobCount|job queue full|temporarily unavailable/i,
};

/** Marks our tag in a job's comment, after whatever the user has there. */
export const TAG_MARK = "batchpool:";
const TAG = new RegExp(`${TAG_MARK}([\\w-]+)`);

const SQUEUE_COLUMNS = [
  "JobArrayID",
  "State",
  "StartTime",
  "EndTime",
  "exit_code",
  "Reason",
  "Partition",
  "SubmitTime",
  "BatchHost",
];
/** Any text can be in the name, the script's path and the comment, so they come last, with a rarer separator. */
const TEXT_SEPARATOR = "|~|";
export const SQUEUE_FORMAT = `${SQUEUE_COLUMNS.join(":|,")}:|,Name:${TEXT_SEPARATOR},Command:${TEXT_SEPARATOR},Comment:`;
/** The heading shows that the format was honoured, also when there is no job to list. */
const SQUEUE_HEADING = /^JOBID\|STATE\|/;
/** The columns up to the reason tell a row from any other line. */
const SQUEUE_ROW = /^\d[^|\s]*\|[A-Z_+]+(\|[^|]*){4}\|/;
const STARTS_LIKE_A_ROW = /^\d\S*\|/;
/** A job, an array's element, or the first component of a heterogeneous job. */
const SINGLE_JOB = /^(\d+(?:_(\d+))?)(?:\+0)?$/;

/** What a job ends with when its node cannot open the log. */
const IO_ERROR = 4021;
const SIGNAL_BITS = 0x7f;
/** Slurm shows its own errors, such as running out of memory, as signals above this. */
const LAST_SIGNAL = 64;
const NO_LOG = "Slurm could not open its log. The log's directory must exist on the node, and be writable there.";

/** Gives nothing for output that may hide a job, such as a site's wrapper prints when it ignores our options. */
export function readSqueue(stdout: string, stderr = ""): JobStatus[] | undefined {
  const lines = stripVTControlCharacters(stdout)
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => !line.startsWith("CLUSTER: "));
  const isInOurFormat = lines.some((line) => SQUEUE_HEADING.test(line) || SQUEUE_ROW.test(line));
  // A wrapper may drop the heading.
  if (!isInOurFormat) return isEmptyAnswer(lines.join(""), stderr) ? [] : undefined;

  const jobs: JobStatus[] = [];
  // Other lines are a site's banners, or the rest of a comment that has line breaks.
  for (const line of lines.filter((line) => STARTS_LIKE_A_ROW.test(line))) {
    if (!SQUEUE_ROW.test(line)) return undefined;
    const job = readSqueueRow(line);
    const isRangeOfOurJobs = job.id.includes("[") && job.tag !== undefined && job.phase !== "ended";
    if (isRangeOfOurJobs) return undefined;
    if (SINGLE_JOB.test(job.id)) jobs.push(job);
  }
  return jobs;
}

function readSqueueRow(line: string): JobStatus {
  const [written = "", state = "", start, end, exit = "", why, partitions = "", submit, host = ""] = line.split("|");
  const [, id = written, index] = SINGLE_JOB.exec(written) ?? [];
  const { phase = "unknown", result } = readState(state) ?? {};
  const job: JobStatus = { id, ...readTexts(line), phase, state, submittedAt: readTime(submit) };
  if (index) job.arrayIndex = Number(index);
  if (phase === "pending") {
    const reason = why === "None" || !why ? undefined : why;
    return { ...job, reason, ...whyStuck(reason ?? "", partitions), expectedStartAt: readTime(start) };
  }
  // A job that never started has "n/a".
  if (/^[\w.-]+$/.test(host)) job.node = host;
  if (!result) return { ...job, startedAt: readTime(start), endsAt: readTime(end) };
  return { ...job, startedAt: readTime(start), outcome: { result, state, ...readSqueueExit(exit, result) } };
}

function readTexts(line: string): Pick<JobStatus, "name" | "script" | "tag"> {
  const tagInComment = TAG.exec(line)?.[1];
  const [name, command] = line.split("|").slice(SQUEUE_COLUMNS.length).join("|").split(TEXT_SEPARATOR);
  if (command === undefined) return { tag: tagInComment };
  // A script that came on sbatch's standard input has no path.
  const script = command === "(null)" ? "" : command;
  return { name, script, tag: tagInPath(script) ?? tagInComment ?? tagInName(name) };
}

/**
 * Since Slurm 23.02, squeue prints `CODE:SIGNAL`. Before, it printed the status as wait(2) gives it: the exit code in the
 * high byte, and the signal in the low bits.
 */
function readSqueueExit(text: string, result: JobOutcome["result"]): Partial<JobOutcome> {
  const [, code, signal] = /^(\d+):(\d+)$/.exec(text) ?? [];
  if (code !== undefined) return readExit(Number(code), Number(signal), result);
  const status = Number(text);
  if (!/^\d+$/.test(text) || status > 0xffff) return {};
  return readExit(status >> 8, status & SIGNAL_BITS, result);
}

/** A job that was stopped shows `0:0`, which says nothing about its script. */
function readExit(exitCode: number, signal: number, result: JobOutcome["result"]): Partial<JobOutcome> {
  if (signal === (IO_ERROR & SIGNAL_BITS)) return { signal, reason: NO_LOG };
  if (signal > 0) return signal <= LAST_SIGNAL ? { signal } : {};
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
      outcomes.set(id, { result, state, ...exit });
    } else if (job?.result === "failed" && result === "out-of-memory") {
      job.result = result;
    } else if (job && step === "batch" && job.exitCode === undefined) {
      Object.assign(job, exit);
    }
  }
  return [...outcomes];
}
