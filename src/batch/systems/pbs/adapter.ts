import {
  checkIds,
  CommandLineSystem,
  isSelected,
  type BatchCommand,
  type SavedSubmission,
} from "../../command-line-system.js";
import { userName } from "../../../host/batch-command.js";
import { valueOf } from "../../header.js";
import { outcomesOf } from "../../outcome.js";
import type {
  JobCancelOptions,
  JobOutcome,
  JobSelection,
  JobStatus,
  ScriptSyntax,
  SystemSettings,
} from "../../system.js";
import { nameWithTag } from "../../tags.js";
import { readQstat, type PbsName } from "./qstat.js";
import { PBS_SYNTAX, TORQUE_SYNTAX } from "./syntax.js";

export const PBS_PROGRAMS = { submit: "qsub", cancel: "qdel" };

const JOB_ID = /^[1-9]\d*(\[\d*\])?(\.[\w.@-]+)?$/;
const GONE = /Unknown Job Id|nonexistent job id|Job has finished|invalid for (state of job|finished)/i;

/** PBS Pro and OpenPBS (`pbs`), or Torque. */
export class PbsAdapter extends CommandLineSystem {
  readonly syntax: ScriptSyntax;
  protected readonly programs = PBS_PROGRAMS;
  protected readonly replies = {
    accepted: [/^(\d+(?:\[\])?\.[a-z][\w.-]*)$/i, /^(\d+(?:\[\])?)$/],
    limited: /Maximum number of jobs|would exceed .*limit/,
    uncertain: /cannot connect to server|Connection (refused|reset|timed out)|End of File|Communication failure/i,
  };

  constructor(
    readonly name: PbsName,
    settings: SystemSettings,
    cleanEnvironment: () => NodeJS.ProcessEnv,
  ) {
    super(settings, cleanEnvironment);
    this.syntax = name === "pbs" ? PBS_SYNTAX : TORQUE_SYNTAX;
  }

  protected submitCommand({ scriptPath, header, tag, arraySize }: SavedSubmission): BatchCommand {
    const name = nameWithTag(valueOf(header, "N"), tag);
    const array = arraySize ? this.#arrayArguments(arraySize) : [];
    return { words: [...this.submitWords(), "-N", name, ...array, scriptPath] };
  }

  #arrayArguments(size: number): string[] {
    if (this.name === "torque") return ["-t", `1-${size}`];
    // PBS Pro wants a range's end above its start, so an array of one job has a step that passes the end.
    return ["-J", size === 1 ? "1-2:2" : `1-${size}`];
  }

  protected elementId(id: string, index: number): string {
    return id.replace("[]", `[${index}]`);
  }

  // Without ids, `qstat -f` would describe every job of every user.
  async query(selection: JobSelection): Promise<JobStatus[]> {
    const ids = await this.ask({ words: ["qselect", "-u", userName()] }, (output) =>
      output.split(/\s+/).filter((word) => JOB_ID.test(word)),
    );
    return (await this.#describe(ids, [])).filter(isSelected(selection));
  }

  async outcomes(ids: readonly string[]): Promise<Map<string, JobOutcome>> {
    checkIds(ids, JOB_ID);
    return outcomesOf(await this.#describe(ids, this.name === "pbs" ? ["-x"] : [])); // to Torque, -x means XML
  }

  async cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void> {
    checkIds(ids, JOB_ID);
    await this.cancelWith({ words: this.cancelWords(), harmless: GONE }, ids, options);
  }

  #describe(ids: readonly string[], options: string[]): Promise<JobStatus[]> {
    const command = (ids: string[]): BatchCommand => ({
      words: ["qstat", "-f", "-t", ...options, ...ids],
      harmless: GONE,
    });
    return this.askAbout(ids, command, (output) => readQstat(this.name, output));
  }
}
