import { groupBy } from "../../../common/group.js";
import { joinShell } from "../../../common/shell.js";
import { checkIds, CommandLineSystem, type SavedSubmission, type SubmitCommand } from "../../command-line-system.js";
import { valueOf } from "../../header.js";
import { outcomesOf } from "../../outcome.js";
import type {
  DirectiveSetting,
  JobCancelOptions,
  JobOutcome,
  JobSelection,
  JobStatus,
  JobSubmission,
  ScriptSyntax,
  SubmitResult,
  SystemSettings,
  SystemSpec,
} from "../../system.js";
import { chooseName } from "../../tags.js";
import { JOB_ID, wholeJobOf } from "./ids.js";
import type { PbsName } from "./outcomes.js";
import { deleteOneByOne, OUTAGE } from "./qdel.js";
import { PbsQueue } from "./queue.js";
import { DEFAULT_SERVER, StatusCommands } from "./status-commands.js";
import { PBS_SYNTAX, TORQUE_SYNTAX } from "./syntax.js";

export const PBS_PROGRAMS = { submit: "qsub", cancel: "qdel" };

/** For more elements of an array than this, it pays to ask the queue whether one qdel can take them all. */
const FEW_ELEMENTS = 10;

/** PBS Pro and OpenPBS (`pbs`), or Torque. */
export class PbsAdapter extends CommandLineSystem {
  readonly syntax: ScriptSyntax;
  protected readonly programs = PBS_PROGRAMS;
  protected readonly replies = {
    accepted: [/^(\d+(?:\[\])?\.[a-z][\w.-]*)$/i, /^(\d+(?:\[\])?)$/],
    limited: /Maximum number of jobs|would exceed .*limit/,
    uncertain: OUTAGE,
  };
  protected override readonly listsScriptPaths = true;
  readonly #commands: StatusCommands;
  readonly #queue: PbsQueue;

  constructor(
    readonly name: PbsName,
    settings: SystemSettings,
    cleanEnvironment: () => NodeJS.ProcessEnv,
  ) {
    super(settings, cleanEnvironment);
    this.syntax = name === "pbs" ? PBS_SYNTAX : TORQUE_SYNTAX;
    const servers = (settings.servers as string[] | undefined) ?? [];
    this.#commands = new StatusCommands(name, servers, (words) => this.run({ words }));
    this.#queue = new PbsQueue(this.#commands);
  }

  override async submit(submission: JobSubmission): Promise<SubmitResult> {
    const { tag, arraySize } = submission;
    const result = await super.submit(submission);
    if (result.status === "accepted") this.#queue.noteAccepted(tag, result.ids, arraySize !== undefined);
    if (result.status === "uncertain") this.#queue.noteUncertain(tag);
    return result;
  }

  protected submitCommand(submission: SavedSubmission): SubmitCommand {
    const { scriptPath, header, arraySize } = submission;
    this.#commands.servers.add(this.#serverFor(header));
    const { jobName, nameArguments } = chooseName("-N", valueOf(header, "N"), submission);
    const array = arraySize ? this.#arrayArguments(arraySize) : [];
    return { words: [...this.submitWords(), ...nameArguments, ...array, scriptPath], jobName };
  }

  /** A queue may be given as `queue@server`, in the script or on qsub's command line. */
  #serverFor(header: readonly DirectiveSetting[]): string {
    const queue = /.* -q ?(\S+)/.exec(this.submitWords().join(" "))?.[1] ?? valueOf(header, "q");
    return queue?.split("@")[1] ?? DEFAULT_SERVER;
  }

  #arrayArguments(size: number): string[] {
    if (this.name === "torque") return ["-t", `1-${size}`];
    // PBS Pro wants a range's end above its start, so an array of one job has a step that passes the end.
    return ["-J", size === 1 ? "1-2:2" : `1-${size}`];
  }

  protected elementId(id: string, index: number): string {
    return id.replace("[]", `[${index}]`);
  }

  query(selection: JobSelection): Promise<JobStatus[]> {
    // qstat would take any other word for an option, or for a queue.
    return this.#queue.query({ ...selection, ids: selection.ids?.filter((id) => JOB_ID.test(id)) });
  }

  async outcomes(ids: readonly string[]): Promise<Map<string, JobOutcome>> {
    // Torque's only record of an ended job is its row in the queue.
    if (this.name === "torque") return outcomesOf(await this.query({ ids }));
    checkIds(ids, JOB_ID);
    const rows = await this.#commands.describeTogether(ids, { withHistory: true });
    if (this.#commands.canGroup) return outcomesOf(rows);
    return outcomesOf(await this.#commands.describeSingly(ids, { withHistory: true }));
  }

  async cancel(ids: readonly string[], options: JobCancelOptions = {}): Promise<void> {
    checkIds(ids, JOB_ID);
    const targets = await this.#withWholeArrays(await this.toCancel(ids, options));
    await deleteOneByOne(targets, this.cancelWords(), (words) => this.run({ words }), options.onProgress);
  }

  /** One qdel for each job, as in `deleteOneByOne`. */
  protected override spellCancel(program: readonly string[], ids: readonly string[]): string {
    return ids.map((id) => joinShell([...program, id])).join("; ");
  }

  /** Names an array in place of its elements, if those are all that is left of it. */
  async #withWholeArrays(ids: readonly string[]): Promise<string[]> {
    const groups = [...groupBy(new Set(ids), wholeJobOf)];
    const unknown = groups.filter(([job, ofJob]) => ofJob.length > FEW_ELEMENTS && !this.#queue.liveElements(job));
    // Without an answer, the elements are cancelled one by one.
    if (unknown.length > 0) await this.query({ ids: unknown.map(([job]) => job) }).catch(() => undefined);
    return groups.flatMap(([job, ofJob]) => {
      const wanted = new Set(ofJob);
      const isWhole = ofJob.length > 1 && this.#queue.liveElements(job)?.every((id) => wanted.has(id));
      return isWhole ? [job] : ofJob;
    });
  }

  override toJSON(): SystemSpec {
    const servers = [...this.#commands.servers];
    const isOnlyDefault = servers.every((server) => server === DEFAULT_SERVER);
    return isOnlyDefault ? super.toJSON() : { name: this.name, settings: { ...this.settings, servers } };
  }
}
