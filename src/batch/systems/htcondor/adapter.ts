import { chmod } from "node:fs/promises";
import { isEmptyAnswer, jsonIn } from "../../answer.js";
import {
  checkIds,
  CommandLineSystem,
  isSelected,
  type BatchCommand,
  type SavedSubmission,
} from "../../command-line-system.js";
import { valueOf } from "../../header.js";
import { outcomeOfExit, outcomesOf } from "../../outcome.js";
import type { JobCancelOptions, JobOutcome, JobPhase, JobSelection, JobStatus } from "../../system.js";
import { nameWithTag } from "../../tags.js";
import { escapeValue, HTCONDOR_SYNTAX, JOB_ID_MACRO } from "./syntax.js";

export const HTCONDOR_PROGRAMS = { submit: "condor_submit", cancel: "condor_rm" };

const JOB_ID = /^\d+\.\d+$/;

interface JobAd {
  ClusterId: number;
  ProcId: number;
  JobStatus: number;
  BatchpoolTag?: string;
  Cmd?: string;
  QDate?: number;
  JobCurrentStartDate?: number;
  /** These two are a slot and its machine, such as `slot1@node7`. */
  RemoteHost?: string;
  LastRemoteHost?: string;
  HoldReason?: string;
  HoldReasonCode?: number;
  RemoveReason?: string;
  ExitCode?: number;
  ExitSignal?: number;
}
const AS_JSON = [
  "-json",
  "-attributes",
  "ClusterId,ProcId,JobStatus,BatchpoolTag,Cmd,QDate,JobCurrentStartDate,RemoteHost,LastRemoteHost," +
    "HoldReason,HoldReasonCode,RemoveReason,ExitCode,ExitSignal",
];

export class HTCondorAdapter extends CommandLineSystem {
  readonly name = "htcondor";
  readonly syntax = HTCONDOR_SYNTAX;
  protected readonly programs = HTCONDOR_PROGRAMS;
  protected readonly replies = {
    accepted: [/^(\d+\.0) - \d+\.\d+$/],
    limited: /MAX_JOBS_(PER_OWNER|SUBMITTED|PER_SUBMISSION)/,
    uncertain: /Failed to connect|Can't find address|CEDAR:|SECMAN:|timed out/i,
  };

  protected async submitCommand({
    scriptPath,
    directives,
    header,
    tag,
    jobTag,
    arraySize = 1,
  }: SavedSubmission): Promise<BatchCommand> {
    await chmod(scriptPath, 0o700);
    // The tag has an attribute of its own, which no site checks, whatever `jobTag` says.
    const name = jobTag === "name" ? [`batch_name = ${nameWithTag(valueOf(header, "batchname"), tag)}`] : [];
    const description = [
      ...directives,
      ...name,
      `executable = ${escapeValue("directory", scriptPath)}`,
      `arguments = ${JOB_ID_MACRO}`,
      `MY.BatchpoolTag = "${tag}"`,
      `queue ${arraySize}`,
    ];
    return { words: [...this.submitWords(), "-terse", "-"], input: `${description.join("\n")}\n` };
  }

  protected elementId(id: string, index: number): string {
    return id.replace(/\d+$/, String(index - 1));
  }

  async query(selection: JobSelection): Promise<JobStatus[]> {
    const constraint = selection.everyJob ? [] : ["-constraint", taggedOrAmong(selection.ids ?? [])];
    const words = ["condor_q", ...this.#schedd(), ...constraint, ...AS_JSON];
    return (await this.ask({ words }, readAds)).filter(isSelected(selection));
  }

  async outcomes(ids: readonly string[]): Promise<Map<string, JobOutcome>> {
    checkIds(ids, JOB_ID);
    const command = (ids: string[]): BatchCommand => ({
      words: ["condor_history", ...this.#schedd(), ...ids, "-limit", String(ids.length), ...AS_JSON],
    });
    return outcomesOf(await this.askAbout(ids, command, readAds));
  }

  async cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void> {
    checkIds(ids, JOB_ID);
    const harmless = /not found|marked for removal|already (completed|removed)/i;
    await this.cancelWith({ words: [...this.cancelWords(), ...this.#schedd()], harmless }, ids, options);
  }

  protected override spellCancel(program: readonly string[], ids: readonly string[]): string {
    return super.spellCancel([...program, ...this.#schedd()], ids);
  }

  /** The arguments among `submitArgs` that choose a schedd. Every other command must be given them too. */
  #schedd(): string[] {
    const args = this.settings.submitArgs ?? [];
    return args.flatMap((arg, at) => (arg === "-name" || arg === "-pool" ? args.slice(at, at + 2) : []));
  }
}

/** A job with one of the ids is listed also without a tag, since that shows that the id has gone to another job. */
function taggedOrAmong(ids: readonly string[]): string {
  const clusters = new Set(ids.filter((id) => JOB_ID.test(id)).map((id) => parseInt(id)));
  const among = clusters.size > 0 ? ` || member(ClusterId, {${[...clusters].join()}})` : "";
  return `BatchpoolTag isnt undefined${among}`;
}

/** The state's name and phase for each value of JobStatus. */
const STATES: Record<number, [string, JobPhase] | undefined> = {
  1: ["Idle", "pending"],
  2: ["Running", "running"],
  3: ["Removed", "ended"],
  4: ["Completed", "ended"],
  5: ["Held", "pending"],
  6: ["TransferringOutput", "ending"],
  7: ["Suspended", "running"],
};
/** The HoldReasonCodes of a job that the user holds, that was submitted on hold, or whose input is being spooled. */
const HOLDS_THAT_CLEAR = [1, 15, 16];
/** HTCondor's own words for a job that it has stopped for its use of memory, and those that sites commonly set. */
const HELD_FOR_MEMORY = /over (cgroup )?memory limit|out-of-memory event|memory usage exceeded/i;

function readAds(stdout: string, stderr: string): JobStatus[] | undefined {
  const ads = isEmptyAnswer(stdout, stderr) ? [] : jsonIn(stdout);
  if (!Array.isArray(ads) || !ads.every(isJobAd)) return undefined;
  return ads.map((ad) => {
    const [state, phase] = STATES[ad.JobStatus] ?? [String(ad.JobStatus), "unknown"];
    const isStuck = state === "Held" && !HOLDS_THAT_CLEAR.includes(ad.HoldReasonCode ?? 0);
    return {
      id: `${ad.ClusterId}.${ad.ProcId}`,
      tag: ad.BatchpoolTag,
      script: ad.Cmd,
      arrayIndex: ad.ProcId + 1,
      phase,
      state,
      reason: state === "Held" ? ad.HoldReason : undefined,
      stuck: isStuck ? "HTCondor holds it, and will until the cause is put right." : undefined,
      ...(isStuck && HELD_FOR_MEMORY.test(ad.HoldReason ?? "") && { isHeldForMemory: true }),
      node: (ad.RemoteHost ?? ad.LastRemoteHost)?.replace(/.*@/, ""),
      submittedAt: ad.QDate ? ad.QDate * 1000 : undefined,
      startedAt: phase !== "pending" && ad.JobCurrentStartDate ? ad.JobCurrentStartDate * 1000 : undefined,
      outcome: phase === "ended" ? readEnd(state, ad) : undefined,
    };
  });
}

function isJobAd(ad: Partial<JobAd> | null): ad is JobAd {
  return [ad?.ClusterId, ad?.ProcId, ad?.JobStatus].every(Number.isInteger);
}

function readEnd(state: string, { RemoveReason: reason, ExitCode, ExitSignal }: JobAd): JobOutcome {
  if (state === "Removed") {
    return { result: reason?.includes("EnteredCurrentStatus") ? "timeout" : "cancelled", state, reason };
  }
  return ExitCode === undefined ? { result: "failed", state, signal: ExitSignal } : outcomeOfExit(state, ExitCode);
}
