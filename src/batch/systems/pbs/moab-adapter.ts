import {
  checkIds,
  CommandLineSystem,
  isSelected,
  type SavedSubmission,
  type SubmitCommand,
} from "../../command-line-system.js";
import { userName } from "../../../host/batch-command.js";
import { valueOf } from "../../header.js";
import { outcomeOfExit, outcomesOf } from "../../outcome.js";
import type { JobCancelOptions, JobOutcome, JobPhase, JobSelection, JobStatus } from "../../system.js";
import { chooseName, tagInName } from "../../tags.js";
import { MOAB_SYNTAX } from "./syntax.js";

export const MOAB_PROGRAMS = { submit: "msub", cancel: "canceljob" };

const JOB_ID = /^((?:[a-z][\w-]*\.)?[1-9]\d*)$/i;

const PHASES: [JobPhase, RegExp][] = [
  ["pending", /^(Idle|Deferred|NotQueued|Staging|Migrated|Blocked|\w*Hold)$/],
  ["running", /^(Starting|Running|Suspended)$/],
  ["ending", /^Cancell?ing$/],
  ["ended", /^(Completed|Removed|Vacated)$/],
];

/** Torque behind Moab's own commands, whose job ids may differ from Torque's. */
export class MoabAdapter extends CommandLineSystem {
  readonly name = "moab";
  readonly syntax = MOAB_SYNTAX;
  override readonly needsTag = true;
  protected readonly programs = MOAB_PROGRAMS;
  protected readonly replies = {
    accepted: [JOB_ID],
    limited: /Maximum number of jobs|MAXI?JOB/i,
    uncertain: /cannot (connect|send request) to|communication error|timed out|lost connection/i,
  };

  protected submitCommand(submission: SavedSubmission): SubmitCommand {
    const { jobName, nameArguments } = chooseName("-N", valueOf(submission.header, "N"), submission);
    // -E gives the job MOAB_JOBID.
    return { words: [...this.submitWords(), "-E", ...nameArguments, submission.scriptPath], jobName };
  }

  protected elementId(id: string, index: number): string {
    return `${id}[${index}]`;
  }

  async query(selection: JobSelection): Promise<JobStatus[]> {
    return (await this.#showq([])).filter(isSelected(selection));
  }

  async outcomes(ids: readonly string[]): Promise<Map<string, JobOutcome>> {
    return outcomesOf((await this.#showq(["-c"])).filter(isSelected({ ids })));
  }

  async cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void> {
    checkIds(ids, JOB_ID);
    const harmless = /invalid job specified|cannot locate job|cancelled$/i;
    await this.cancelWith({ words: this.cancelWords(), harmless }, ids, options);
  }

  // Without --blocking, showq answers from a cache that may lack a job that was just submitted.
  #showq(options: string[]): Promise<JobStatus[]> {
    return this.ask({ words: ["showq", "--blocking", "--xml", ...options, "-w", `user=${userName()}`] }, readShowq);
  }
}

function readShowq(xml: string): JobStatus[] | undefined {
  if (!xml.includes("</Data>") || /<Error\b/i.test(xml)) return undefined;
  const jobs = [...xml.matchAll(/<job\s([^>]*)>/g)].map(([, attributes = ""]): JobStatus => {
    const pairs = [...attributes.matchAll(/(\w+)="([^"]*)"/g)].map(([, key = "", value]) => [key, value] as const);
    const { JobID: id = "", JobName, State: state = "", StartTime, CompletionCode = "" } = Object.fromEntries(pairs);
    const phase = PHASES.find(([, pattern]) => pattern.test(state))?.[0] ?? "unknown";
    const job = {
      id,
      name: JobName,
      tag: tagInName(JobName),
      phase,
      state,
      startedAt: Number(StartTime) * 1000 || undefined,
    };
    if (state === "BatchHold") return { ...job, stuck: `Moab cannot run it. \`checkjob ${id}\` says why.` };
    if (phase !== "ended") return job;
    const hasExited = state === "Completed" && /^-?\d+$/.test(CompletionCode);
    const result = state === "Vacated" ? "lost" : "cancelled";
    return { ...job, outcome: hasExited ? outcomeOfExit(state, Number(CompletionCode)) : { result, state } };
  });
  return jobs.every(({ id, state }) => id && state) ? jobs : undefined;
}
