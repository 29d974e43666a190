import {
  checkIds,
  CommandLineSystem,
  isSelected,
  type BatchCommand,
  type SavedSubmission,
  type SubmitCommand,
} from "../../command-line-system.js";
import { userName } from "../../../host/batch-command.js";
import { valueOf } from "../../header.js";
import { outcomeOfExit } from "../../outcome.js";
import type {
  JobCancelOptions,
  JobOutcome,
  JobPhase,
  JobRecordOptions,
  JobSelection,
  JobStatus,
  SystemSpec,
} from "../../system.js";
import { chooseName, nameWithTag, tagInName } from "../../tags.js";
import { LIBRARY_PATH_COPY, SGE_SYNTAX } from "./syntax.js";

export const SGE_PROGRAMS = { submit: "qsub", cancel: "qdel" };

const JOB_ID = /^[1-9]\d*(\.\d+)?$/;

export class SgeAdapter extends CommandLineSystem {
  readonly name = "sge";
  readonly syntax = SGE_SYNTAX;
  /** Twice the default `flush_time`, the interval at which the accounting file is written. */
  readonly recordsLagMs = 30_000;
  override readonly needsTag = true;
  protected readonly programs = SGE_PROGRAMS;
  protected readonly replies = {
    accepted: [/^Your job(?:-array)? (\d+)\b.* has been submitted$/, /^(\d+)(?:\.\d+-\d+:\d+)?$/],
    limited: /jobs are allowed per (user|cluster)/,
    uncertain: /commlib error|unable to (contact|send message to) qmaster|failed receiving gdi/i,
  };
  #hasUntaggedJobs = this.settings.hasUntaggedJobs === true;

  protected submitCommand(submission: SavedSubmission): SubmitCommand {
    const { scriptPath, header, arraySize, jobTag } = submission;
    this.#hasUntaggedJobs ||= jobTag === "none";
    const array = arraySize ? ["-t", `1-${arraySize}`] : [];
    const { jobName, nameArguments } = chooseName("-N", valueOf(header, "N"), submission);
    const env = this.cleanEnvironment();
    return {
      words: [...this.submitWords(), "-terse", ...nameArguments, ...array, scriptPath],
      jobName,
      env: { ...env, [LIBRARY_PATH_COPY]: env.LD_LIBRARY_PATH },
    };
  }

  protected elementId(id: string, index: number): string {
    return `${id}.${index}`;
  }

  async query(selection: JobSelection): Promise<JobStatus[]> {
    const words = ["qstat", "-xml", "-g", "d", "-s", "prs", "-u", userName()];
    const jobs = (await this.ask({ words }, readQstatXml)).filter(isSelected(selection));
    const broken = jobs.filter(({ stuck }) => stuck);
    // Only this second command tells what went wrong.
    const details = (ids: string[]): BatchCommand => ({
      words: ["qstat", "-j", ids.join()],
      harmless: /do not exist|^[\d, ]+$/,
    });
    const reasons = new Map(await this.askAbout([...new Set(broken.map(jobNumber))], details, readErrorReasons));
    for (const job of broken) job.reason = reasons.get(jobNumber(job));
    return jobs;
  }

  async outcomes(ids: readonly string[], { endedAfter }: JobRecordOptions = {}): Promise<Map<string, JobOutcome>> {
    checkIds(ids, JOB_ID);
    // qacct takes one job or a pattern of names, and reads the whole accounting file either way.
    const [first, ...others] = new Set(ids.map((id) => jobNumber({ id })));
    if (first === undefined) return new Map();
    const names = this.#hasUntaggedJobs ? "*" : nameWithTag("*", "*");
    const words = ["qacct", "-o", userName(), "-j", others.length > 0 ? names : first];
    const records = await this.ask({ words, harmless: /not found|no jobs running since|No such file/ }, (output) =>
      readQacct(output, endedAfter),
    );
    const wanted = new Set(ids);
    return new Map(records.filter(([id]) => wanted.has(id)));
  }

  async cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void> {
    checkIds(ids, JOB_ID);
    const harmless = /does not exist|has deleted|has registered|already in deletion/;
    await this.cancelWith({ words: this.cancelWords(), harmless }, ids, options);
  }

  override toJSON(): SystemSpec {
    if (!this.#hasUntaggedJobs) return super.toJSON();
    return { name: this.name, settings: { ...this.settings, hasUntaggedJobs: true } };
  }
}

function jobNumber({ id }: { id: string }): string {
  return id.replace(/\..*/, "");
}

function readQstatXml(xml: string): JobStatus[] | undefined {
  // The root is called job_info, and so is the element in it that holds the pending jobs.
  const opened = xml.match(/<job_info\b[^>]*(?<!\/)>/g)?.length;
  if (!opened || opened !== xml.match(/<\/job_info>/g)?.length) return undefined;
  const [, ...entries] = xml.split("<job_list");
  const jobs = entries.map((entry): JobStatus => {
    const field = (name: string): string | undefined => new RegExp(`<${name}>([^<]*)<`).exec(entry)?.[1];
    const number = field("JB_job_number") ?? "";
    const task = field("tasks");
    const state = field("state") ?? "";
    return {
      id: task ? `${number}.${task}` : number,
      name: field("JB_name"),
      tag: tagInName(field("JB_name")),
      arrayIndex: task ? Number(task) : undefined,
      phase: phaseOf(state),
      state,
      reason: state.includes("h") ? "held" : undefined,
      stuck: state.includes("E") ? "It is in an error state, and stays there until the cause is put right." : undefined,
      node: field("queue_name")?.split("@")[1],
      submittedAt: Date.parse(field("JB_submission_time") ?? "") || undefined,
      startedAt: Date.parse(field("JAT_start_time") ?? "") || undefined,
    };
  });
  return jobs.every(({ id, state }) => /^\d/.test(id) && state) ? jobs : undefined;
}

/** A state is a set of letters, such as `hqw` or `dr`. */
function phaseOf(state: string): JobPhase {
  if (state.includes("d")) return "ending";
  if (/[Eqw]/.test(state)) return "pending";
  return /[rtsST]/.test(state) ? "running" : "unknown";
}

function readErrorReasons(output: string): [string, string | undefined][] {
  return output.split(/^=+$/m).map((record) => {
    const reason = /^error reason\s+\d+:\s+(?:.*?\[\d+:\d+\]: )?(.*)$/m.exec(record)?.[1];
    return [/^job_number:\s+(\d+)/m.exec(record)?.[1] ?? "", reason];
  });
}

/** Grid Engine's descendants differ in their codes for a limit, so those are known by their words. */
const FAILURES: [JobOutcome["result"], RegExp][] = [
  ["lost", /^2[45]\b/],
  ["timeout", /^37\b|enforced h_(rt|cpu)\b/],
  ["out-of-memory", /enforced h_(vmem|rss)\b/],
];
/** The failure "assumedly after job", which means that something killed the job. */
const KILLED = 100;
const SIGNAL_BASE = 128;
const SIGKILL = 9;

function readQacct(output: string, endedAfter = 0): [string, JobOutcome][] {
  const records = output
    .split(/^=+$/m)
    .filter((record) => /^failed +\d/m.test(record) && /^exit_status +\d/m.test(record));
  return records.flatMap((record) => {
    const field = (name: string): string => new RegExp(`^${name} +(.*)$`, "m").exec(record)?.[1]?.trim() ?? "";
    const id = /^\d+$/.test(field("taskid")) ? `${field("jobnumber")}.${field("taskid")}` : field("jobnumber");
    if (Date.parse(field("end_time")) <= endedAfter) return [];
    const outcome = readEnd(field("failed"), parseInt(field("exit_status")));
    return [[id, { ...outcome, node: field("hostname") || undefined }]];
  });
}

/** `failed` is a code and its explanation, such as "37 : qmaster enforced h_rt, h_cpu, or h_vmem limit". */
function readEnd(failed: string, status: number): JobOutcome {
  const failure = parseInt(failed);
  if (failure === 0) return outcomeOfExit(`exit_status ${status}`, status);
  const wasDeleted = failure === KILLED && status === SIGNAL_BASE + SIGKILL;
  const outcome: JobOutcome = {
    result: FAILURES.find(([, pattern]) => pattern.test(failed))?.[0] ?? (wasDeleted ? "cancelled" : "failed"),
    state: `failed ${failed.replaceAll(/\s+/g, " ")}`,
  };
  if (status > SIGNAL_BASE) outcome.signal = status - SIGNAL_BASE;
  else if (status > 0) outcome.exitCode = status;
  return outcome;
}
