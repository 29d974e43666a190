import {
  checkIds,
  CommandLineSystem,
  isSelected,
  type BatchCommand,
  type SavedSubmission,
} from "../../command-line-system.js";
import { cleanEnvironment } from "../../environment.js";
import { valueOf } from "../../header.js";
import { outcomeOfExit, outcomesOf } from "../../outcome.js";
import type { JobCancelOptions, JobOutcome, JobPhase, JobSelection, JobStatus } from "../../system.js";
import { nameWithTag, tagInName } from "../../tags.js";
import { LSF_SYNTAX } from "./syntax.js";

/** To bkill, 0 means every job. */
const JOB_ID = /^[1-9]\d*(\[\d+\])?$/;
const FIELDS = "jobid jobindex stat job_name run_time exit_code exit_reason pend_reason";

export class Lsf extends CommandLineSystem {
  readonly name = "lsf";
  readonly syntax = LSF_SYNTAX;
  protected readonly replies = {
    accepted: [/^Job <(\d+)> is submitted/],
    limited: /job threshold reached/i,
    uncertain: /LSF is down|not responding|Cannot connect to LSF|Failed in an LSF library call|timed? ?out/i,
  };

  // bsub reads directives only from its standard input.
  protected submitCommand({ text, header, tag, arraySize }: SavedSubmission): BatchCommand {
    const name = nameWithTag(valueOf(header, "J"), tag) + (arraySize ? `[1-${arraySize}]` : "");
    return { words: [...this.submitWords("bsub"), "-J", name], input: text, env: environment() };
  }

  protected elementId(id: string, index: number): string {
    return `${id}[${index}]`;
  }

  async query(selection: JobSelection): Promise<JobStatus[]> {
    const words = ["bjobs", "-a", "-json", "-o", FIELDS];
    const jobs = await this.ask({ words, env: environment(), harmless: NO_JOBS }, readBjobs);
    return jobs.filter(isSelected(selection));
  }

  /** bjobs lists ended jobs too, for an hour by default. */
  async outcomes(ids: readonly string[]): Promise<Map<string, JobOutcome>> {
    return outcomesOf(await this.query({ ids }));
  }

  async cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void> {
    checkIds(ids, JOB_ID);
    const harmless = /already finished|No matching job found|is being terminated/;
    await this.cancelWith({ words: this.cancelWords("bkill"), env: environment(), harmless }, ids, options);
  }
}

/** Left to themselves, LSF's commands retry without end during an outage, and bsub does at a limit. */
function environment(): NodeJS.ProcessEnv {
  return { ...cleanEnvironment(), LSB_NTRIES: "1" };
}

const NO_JOBS = /^No (unfinished )?job found/;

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

function readBjobs(output: string): JobStatus[] | undefined {
  if (output.trim() === "" || NO_JOBS.test(output)) return [];
  const reply = JSON.parse(output.slice(output.indexOf("{"))) as { RECORDS?: Record<string, string | undefined>[] };
  return reply.RECORDS?.map(({ JOBID = "", JOBINDEX, STAT: state = "", JOB_NAME, PEND_REASON, RUN_TIME, ...end }) => {
    const arrayIndex = Number(JOBINDEX) || undefined;
    const phase = PHASES.find(([, pattern]) => pattern.test(state))?.[0] ?? "unknown";
    const isStuck = phase === "pending" && /^There are no suitable hosts|can never be/i.test(PEND_REASON ?? "");
    return {
      id: arrayIndex ? `${JOBID}[${arrayIndex}]` : JOBID,
      tag: tagInName(JOB_NAME?.replace(/\[[\d-]+\]$/, "")),
      arrayIndex,
      phase,
      state,
      reason: (phase === "pending" && PEND_REASON?.replace(/;\s*$/, "")) || undefined,
      stuck: isStuck ? "No host can run it. Ask for less, or choose another `queue`." : undefined,
      // The start time itself is printed without seconds or a year.
      startedAt:
        phase === "running" && RUN_TIME?.includes("second") ? Date.now() - parseInt(RUN_TIME) * 1000 : undefined,
      outcome: phase === "ended" ? readEnd(state, Number(end.EXIT_CODE), end.EXIT_REASON || undefined) : undefined,
    };
  });
}

function readEnd(state: string, exitCode: number, reason: string | undefined): JobOutcome {
  if (state === "DONE") return outcomeOfExit(state, 0);
  const result = RESULTS.find(([, pattern]) => pattern.test(reason ?? ""))?.[0] ?? "failed";
  return { result, state, exitCode: exitCode || undefined, reason };
}
