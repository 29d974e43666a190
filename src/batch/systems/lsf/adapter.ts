import { jsonIn } from "../../answer.js";
import {
  checkIds,
  CommandLineSystem,
  isSelected,
  type SavedSubmission,
  type SubmitCommand,
} from "../../command-line-system.js";
import { valueOf } from "../../header.js";
import { outcomeOfExit, outcomesOf } from "../../outcome.js";
import type { JobCancelOptions, JobOutcome, JobPhase, JobSelection, JobStatus } from "../../system.js";
import { chooseName, tagInName } from "../../tags.js";
import { LSF_SYNTAX } from "./syntax.js";

export const LSF_PROGRAMS = { submit: "bsub", cancel: "bkill" };

/** To bkill, 0 means every job. */
const JOB_ID = /^[1-9]\d*(\[\d+\])?$/;
const FIELDS = "jobid jobindex stat job_name run_time exit_code exit_reason pend_reason";

export class LsfAdapter extends CommandLineSystem {
  readonly name = "lsf";
  readonly syntax = LSF_SYNTAX;
  override readonly needsTag = true;
  protected readonly programs = LSF_PROGRAMS;
  protected readonly replies = {
    accepted: [/^Job <(\d+)> is submitted/],
    limited: /job threshold reached/i,
    uncertain: /LSF is down|not responding|Cannot connect to LSF|Failed in an LSF library call|timed? ?out/i,
  };

  // bsub reads directives only from its standard input.
  protected submitCommand(submission: SavedSubmission): SubmitCommand {
    const { text, header, arraySize } = submission;
    const { jobName, nameArguments } = chooseName(
      "-J",
      valueOf(header, "J") ?? (arraySize ? "batchpool" : undefined),
      submission,
    );
    // An array's range is a part of its name.
    const nameOrArray = arraySize ? ["-J", `${jobName}[1-${arraySize}]`] : nameArguments;
    return { words: [...this.submitWords(), ...nameOrArray], input: text, env: this.#environment(), jobName };
  }

  protected elementId(id: string, index: number): string {
    return `${id}[${index}]`;
  }

  async query(selection: JobSelection): Promise<JobStatus[]> {
    const words = ["bjobs", "-a", "-json", "-o", FIELDS];
    const jobs = await this.ask({ words, env: this.#environment(), harmless: NO_JOBS }, readBjobs);
    return jobs.filter(isSelected(selection));
  }

  /** bjobs lists ended jobs too, for an hour by default. */
  async outcomes(ids: readonly string[]): Promise<Map<string, JobOutcome>> {
    return outcomesOf(await this.query({ ids }));
  }

  async cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void> {
    checkIds(ids, JOB_ID);
    const harmless = /already finished|No matching job found|is being terminated/;
    await this.cancelWith({ words: this.cancelWords(), env: this.#environment(), harmless }, ids, options);
  }

  /** Left to themselves, LSF's commands retry without end during an outage, and so does bsub at a limit. */
  #environment(): NodeJS.ProcessEnv {
    return { ...this.cleanEnvironment(), LSB_NTRIES: "1" };
  }
}

const NO_JOBS = /^No (unfinished )?job found/m;

const PHASES: [JobPhase, RegExp][] = [
  ["pending", /^(PEND|PSUSP|WAIT|PROV)$/],
  ["running", /^(RUN|USUSP|SSUSP)$/],
  ["ending", /^ZOMBI$/],
  ["ended", /^(DONE|EXIT)$/],
];

const RESULTS: [JobOutcome["result"], RegExp][] = [
  ["timeout", /RUNLIMIT|CPULIMIT|DEADLINE|run time limit/],
  ["out-of-memory", /MEMLIMIT|TERM_SWAP|memory usage limit/],
  ["cancelled", /OWNER|ADMIN|killed by (owner|root)/],
  ["lost", /PREEMPT|HOST_|ZOMBIE/],
];

type JobRecord = Record<string, string | undefined>;

function readBjobs(stdout: string, stderr: string): JobStatus[] | undefined {
  const { RECORDS: records, JOBS: count } = (jsonIn(stdout) ?? {}) as { RECORDS?: JobRecord[]; JOBS?: number };
  if (!records) return count === 0 || NO_JOBS.test(stdout) || NO_JOBS.test(stderr) ? [] : undefined;
  const isComplete = records.every((record) => JOB_ID.test(record.JOBID ?? "") && record.STAT);
  return isComplete ? records.map(readJob) : undefined;
}

function readJob(record: JobRecord): JobStatus {
  const { JOBID: number = "", STAT: state = "", PEND_REASON: pendingReason = "", RUN_TIME: runTime = "" } = record;
  const arrayIndex = Number(record.JOBINDEX) || undefined;
  const name = record.JOB_NAME?.replace(/\[[\d-]+\]$/, "");
  const job: JobStatus = {
    id: arrayIndex ? `${number}[${arrayIndex}]` : number,
    name,
    tag: tagInName(name),
    arrayIndex,
    phase: PHASES.find(([, pattern]) => pattern.test(state))?.[0] ?? "unknown",
    state,
  };
  if (job.phase === "pending") {
    job.reason = pendingReason.replace(/;\s*$/, "") || undefined;
    if (/^There are no suitable hosts|can never be/i.test(pendingReason)) {
      job.stuck = "No host can run it. Ask for less, or choose another `queue`.";
    }
  } else if (job.phase === "running" && runTime.includes("second")) {
    // bjobs prints the start time itself without seconds or a year.
    job.startedAt = Date.now() - parseInt(runTime) * 1000;
  } else if (job.phase === "ended") {
    job.outcome = readEnd(state, Number(record.EXIT_CODE), record.EXIT_REASON || undefined);
  }
  return job;
}

function readEnd(state: string, exitCode: number, reason: string | undefined): JobOutcome {
  if (state === "DONE") return outcomeOfExit(state, 0);
  const result = RESULTS.find(([, pattern]) => pattern.test(reason ?? ""))?.[0] ?? "failed";
  return { result, state, exitCode: exitCode || undefined, reason };
}
