import { readFileSync } from "node:fs";
import { unlink } from "node:fs/promises";
import { stripVTControlCharacters } from "node:util";
import { BatchpoolError, invalidOption, messageOf } from "../common/errors.js";
import { joinShell } from "../common/shell.js";
import {
  beforeEnvironment,
  runBatchCommand,
  withOutput,
  type BatchCommandOptions,
  type BatchCommandResult,
} from "../host/batch-command.js";
import { readAnswer, type AnswerReader, type Question } from "./answer.js";
import type { SystemPrograms } from "./description.js";
import { readDirectives } from "./header.js";
import type {
  BatchSystem,
  JobCancelOptions,
  JobOutcome,
  JobSelection,
  JobStatus,
  ScriptSyntax,
  DirectiveSetting,
  JobSubmission,
  SubmitFailure,
  SubmitResult,
  SystemSettings,
  SystemSpec,
} from "./system.js";
import { cannotLookUp, linkWithTag } from "./tags.js";

/** Keeps a list of ids within the kernel's limit on one argument. */
const IDS_PER_COMMAND = 5000;

export type BatchCommand = Question & Omit<BatchCommandOptions, "timeoutMs">;

/** `jobName` is the name that the job gets, if that is known. */
export type SubmitCommand = BatchCommand & { jobName?: string };

export interface SavedSubmission extends JobSubmission {
  text: string;
  /** The script's directives, without their prefix. */
  directives: string[];
  /** What the directives set. */
  header: DirectiveSetting[];
}

/** How to read the reply of a submit command. */
export interface SubmitReplies {
  /** Each matches a whole line and captures the id. A later pattern counts only if no line matches an earlier one. */
  accepted: readonly RegExp[];
  /** These match the words of a submit command that failed. `SubmitResult` says what each status means. */
  limited: RegExp;
  uncertain: RegExp;
  /** Matches those of the `limited` replies that are about the whole system's load, and not about the user. */
  busy?: RegExp;
}

/** What the adapters that drive a system through its commands have in common. */
export abstract class CommandLineSystem implements BatchSystem {
  abstract readonly name: string;
  abstract readonly syntax: ScriptSyntax;
  protected abstract readonly programs: SystemPrograms;
  protected abstract readonly replies: SubmitReplies;
  readonly needsTag: boolean = false;
  /** Whether the queue shows the path by which a script was submitted. With `jobTag: "none"`, the tag goes there. */
  protected readonly listsScriptPaths: boolean = false;

  constructor(
    protected readonly settings: SystemSettings,
    /** Gives the environment for the system's commands, which a new job inherits. */
    protected readonly cleanEnvironment: () => NodeJS.ProcessEnv,
  ) {}

  protected abstract submitCommand(submission: SavedSubmission): SubmitCommand | Promise<SubmitCommand>;
  /** The id of an array's element, given the id that the submit command printed. */
  protected abstract elementId(id: string, index: number): string;
  abstract query(selection: JobSelection): Promise<JobStatus[]>;
  abstract outcomes(ids: readonly string[]): Promise<Map<string, JobOutcome>>;
  abstract cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void>;

  async submit(submission: JobSubmission): Promise<SubmitResult> {
    const { scriptPath, tag, jobTag, arraySize, cwd } = submission;
    if (!/^[a-z\d-]{1,64}$/i.test(tag)) throw invalidOption("tag", tag, "Use up to 64 letters, digits and dashes.");
    const fail = (
      status: SubmitFailure,
      why: string,
      details?: object,
    ): Exclude<SubmitResult, { status: "accepted" }> => {
      const message = `Could not submit ${scriptPath}: ${why}`;
      return { status, error: new BatchpoolError("SUBMIT_FAILED", message, { details: { scriptPath, ...details } }) };
    };
    let command: SubmitCommand;
    let tagged: { link: string; scriptPath: string } | undefined;
    try {
      const text = readFileSync(scriptPath, "utf8");
      const directives = readDirectives(this.syntax, text);
      const header = directives.flatMap((directive) => this.syntax.parse(directive));
      if (jobTag === "none" && this.listsScriptPaths) tagged = linkWithTag(scriptPath, tag);
      const path = tagged?.scriptPath ?? scriptPath;
      command = await this.submitCommand({ ...submission, scriptPath: path, text, directives, header });
    } catch (error) {
      return fail("refused", messageOf(error));
    }

    const reply = await this.run({ cwd, ...command });
    // A link that stays does no harm, and the reply must not be lost over it.
    if (tagged) await unlink(tagged.link).catch(() => undefined);
    const printed = printedIds(reply.stdout, this.replies.accepted);
    if (!reply.failure && printed.length === 1) {
      const id = printed[0]!;
      this.noteAccepted?.(id, reply);
      const elements = Array.from({ length: arraySize ?? 0 }, (_, index) => this.elementId(id, index + 1));
      return { status: "accepted", ids: arraySize ? elements : [id], name: command.jobName };
    }

    const why = reply.failure ?? withOutput(`${command.words[0]} queued no job`, reply);
    const details = { exitCode: reply.exitCode, stdout: beforeEnvironment(reply.stdout), stderr: reply.stderr };
    const status = this.#classify(reply);
    if (status === "limited" && (arraySize ?? 1) === 1 && !this.replies.busy?.test(why)) {
      return { ...fail(status, why, details), isQueueEmpty: await this.#isQueueEmpty() };
    }
    const isClearRefusal = reply.failure !== undefined && printed.length === 0;
    const mayBeQueued = status === "uncertain" || (status === "refused" && !isClearRefusal);
    if (mayBeQueued && jobTag === "none" && this.needsTag) {
      return { ...fail("uncertain", `${why}\n${cannotLookUp(command.jobName)}`, details), isUntraceable: true };
    }
    if (status !== "refused" || isClearRefusal) return fail(status, why, details);

    // The exit status and the output disagree, as when a site's wrapper garbles the reply. The queue knows better.
    const found = await this.query({ tagPrefixes: [tag] }).catch(() => undefined);
    const jobs = found?.filter((job) => job.tag === tag).sort((a, b) => (a.arrayIndex ?? 0) - (b.arrayIndex ?? 0));
    if (jobs?.length) return { status: "accepted", ids: jobs.map(({ id }) => id), name: command.jobName };
    return jobs ? { ...fail("refused", why, details), isUnconfirmed: true } : fail("uncertain", why, details);
  }

  cancelCommands(ids: readonly string[]): string[] {
    // The user's own `cancelCommand` may be what the site needs, or what has just failed.
    const commands = [this.cancelWords(), [this.programs.cancel]].map((program) => this.spellCancel(program, ids));
    return [...new Set(commands)];
  }

  toJSON(): SystemSpec {
    return { name: this.name, settings: this.settings };
  }

  /** Called for each accepted job, for a system whose reply says more than the id. */
  protected noteAccepted?(id: string, reply: BatchCommandResult): void;

  /** Shell text that cancels these jobs with this program. */
  protected spellCancel(program: readonly string[], ids: readonly string[]): string {
    return joinShell([...program, ...ids]);
  }

  /** Cancels with a command that takes ids and nothing else. Its `harmless` must match the error for a job that has gone. */
  protected async cancelWith(command: BatchCommand, ids: readonly string[], options?: JobCancelOptions): Promise<void> {
    await this.askAbout(await this.toCancel(ids, options), (ids) => ({
      ...command,
      words: [...command.words, ...ids],
    }));
  }

  /** The jobs that a cancellation is meant for, where the cancel command cannot tell by itself. */
  protected async toCancel(ids: readonly string[], { pendingOnly }: JobCancelOptions = {}): Promise<readonly string[]> {
    if (!pendingOnly || ids.length === 0) return ids;
    return (await this.query({ ids })).filter(({ phase }) => phase === "pending").map(({ id }) => id);
  }

  /** The start of the submit command line, as the site wants it. */
  protected submitWords(): string[] {
    return [...(this.settings.submitCommand ?? [this.programs.submit]), ...(this.settings.submitArgs ?? [])];
  }

  protected cancelWords(): readonly string[] {
    return this.settings.cancelCommand ?? [this.programs.cancel];
  }

  protected run({ words, cwd, input, env = this.cleanEnvironment() }: BatchCommand): Promise<BatchCommandResult> {
    return runBatchCommand(words, { cwd, input, env, timeoutMs: this.settings.commandTimeoutMs });
  }

  /** Runs a command and reads its output. Rejects if it failed, or if `read` throws or gives nothing. */
  protected async ask<T>(command: BatchCommand, read: AnswerReader<T>): Promise<T> {
    return readAnswer(command, await this.run(command), read);
  }

  /** Runs one command for all of the ids, or several if there are very many. Runs none if there are none. */
  protected async askAbout<T>(
    ids: readonly string[],
    command: (ids: string[]) => BatchCommand,
    read: AnswerReader<T[]> = () => [],
  ): Promise<T[]> {
    const answers: T[][] = [];
    for (const chunk of inChunks(ids)) answers.push(await this.ask(command(chunk), read));
    return answers.flat();
  }

  /** False if the queue does not answer. */
  async #isQueueEmpty(): Promise<boolean> {
    const jobs = await this.query({ everyJob: true }).catch(() => undefined);
    return jobs?.every(({ phase }) => phase === "ended") ?? false;
  }

  #classify({ started, exitCode, timedOut, stdout, stderr, failure }: BatchCommandResult): SubmitFailure {
    if (!started || !failure) return "refused";
    if (timedOut || exitCode === undefined) return "uncertain";
    // Banners on stdout speak of limits too, so stdout counts only when stderr is empty.
    const words = stderr.trim() || stdout;
    if (this.replies.uncertain.test(words)) return "uncertain";
    return this.replies.limited.test(words) ? "limited" : "refused";
  }
}

/** Cuts a list of ids into lists that each fit one command. */
export function inChunks(ids: readonly string[], size = IDS_PER_COMMAND): string[][] {
  return Array.from({ length: Math.ceil(ids.length / size) }, (_, at) => ids.slice(at * size, (at + 1) * size));
}

/** A test for the jobs that a selection means. */
export function isSelected({ ids = [], tagPrefixes = [], everyJob }: JobSelection): (job: JobStatus) => boolean {
  if (everyJob) return () => true;
  const wanted = new Set(ids);
  return ({ id, tag }) => wanted.has(id) || tagPrefixes.some((prefix) => prefix !== "" && tag?.startsWith(prefix));
}

/** Refuses what is not a job's id: to many cancel commands, a word such as `0` or `all` means all of the user's jobs. */
export function checkIds(ids: readonly string[], form: RegExp): void {
  const bad = ids.find((id) => !form.test(id));
  if (bad !== undefined) throw invalidOption("id", bad, "Use a job id as the batch system gave it.");
}

function printedIds(stdout: string, patterns: readonly RegExp[]): string[] {
  const lines = stripVTControlCharacters(stdout).split("\n");
  const candidates = patterns.map((pattern) => lines.flatMap((line) => pattern.exec(line.trim())?.[1] ?? []));
  return [...new Set(candidates.find((ids) => ids.length > 0))];
}
