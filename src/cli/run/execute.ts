// `batchpool run`: a stream of commands (client/command-stream.ts), whose outputs are printed as they come.
//
// The stream takes items as there is room for them, finds those that the checkpoint or the cache has, and keeps the run's
// record. The cluster adapts to it. What is left here is to print, to count failures, and to end the run.
import { basename, dirname } from "node:path";
import { Client } from "../../client/client.js";
import type { CommandStream, CommandStreamOptions } from "../../client/command-stream.js";
import { keyOfRanks } from "../../client/options.js";
import { BatchpoolError, codeOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { absolutePath, DEFAULT_DIRECTORY, expandHome } from "../../common/paths.js";
import type { CommandResult } from "../../protocol/command.js";
import { CommandKeys } from "./checkpoint-keys.js";
import { commandsOfLine, type RunCommand } from "./commands.js";
import { describeCommand, doomsAllCommands, FailureList, fitsInNoJob } from "./failures.js";
import type { RunFlags } from "./flags.js";
import type { RunLine } from "./forms/run-line.js";
import { HaltCounter, parseHaltRule } from "./halt.js";
import { MemoryKeeper } from "./memory-keeper.js";
import type { RunPlace } from "./run-place.js";
import { OutputPrinter } from "./printer.js";
import { RUN_COMMAND_OPTIONS, taskOptionsOf, usesCache } from "./settings.js";

const ENDING_SIGNALS = ["SIGINT", "SIGTERM"] as const;
/** A replay is so quick that a stream would take tens of thousands of items ahead, and the next may all have to run. */
const MAX_ITEMS_FOR_PACE = 1024;
/** So many commands are kept ready for each slot, also for those of the jobs that have yet to come. */
const ITEMS_PER_SLOT = 2;

type CommandError = Error & Partial<CommandResult>;

/** Runs the line's items in this process, and sets its exit status. */
export async function executeRun(line: RunLine, flags: RunFlags, place: RunPlace): Promise<void> {
  if (flags.dryRun) await (await import("./dry-run.js")).printCommands(line, flags, place);
  else await new CommandRun(line, flags, place).run();
}

class CommandRun {
  readonly #line: RunLine;
  readonly #flags: RunFlags;
  readonly #place: RunPlace;
  readonly #printer: OutputPrinter;
  readonly #halt?: HaltCounter;
  readonly #failures = new FailureList();
  #checkpointKeys?: CommandKeys;
  #endedCount = 0;
  /** What has ended the run before its time. */
  #abortedBy?: Error;
  #signal?: NodeJS.Signals;

  constructor(line: RunLine, flags: RunFlags, place: RunPlace) {
    this.#line = line;
    this.#flags = flags;
    this.#place = place;
    const rule = parseHaltRule(flags.halt, line.size);
    this.#halt = rule && new HaltCounter(rule);
    this.#printer = new OutputPrinter({
      isUnordered: flags.unordered ?? false,
      spoolDirectory: dirname(place.directory),
      onFailure: this.#abort,
    });
  }

  async run(): Promise<void> {
    for (const signal of ENDING_SIGNALS) process.on(signal, this.#onSignal);
    await this.#runCommands().catch(this.#abort);
    // The jobs do not wait for a slow reader.
    await this.#place.close();
    this.#stopListeningForSignals();
    await this.#printer.finish();
    this.#report();
  }

  async #runCommands(): Promise<void> {
    const client = new Client(await this.#place.open(this.#abort), taskOptionsOf(this.#flags));
    if (this.#abortedBy) return;
    const stream = this.#openStream(client);
    const memory = new MemoryKeeper();
    try {
      // A `for await` would hold on to each output until it has the next.
      for (;;) {
        const outputBytes = await this.#takeNext(stream);
        if (outputBytes === undefined) return;
        await memory.afterCommand(outputBytes);
      }
    } finally {
      await stream.return();
    }
  }

  /** Gives the size of the command's output, or undefined if the run is over. */
  async #takeNext(stream: CommandStream<RunCommand>): Promise<number | undefined> {
    const { done, value: settled } = await stream.next();
    if (done) return undefined;
    const { index, item: command } = settled;
    const error = settled.status === "rejected" ? (settled.reason as CommandError) : undefined;
    const { stdout = "", stderr = "" } = settled.status === "fulfilled" ? settled.value : error!;
    this.#printer.add(index, { stdout, stderr, tag: command.tag });
    const haltsRun = this.#count(index, command, error);
    if (this.#abortedBy || (haltsRun && this.#halt!.rule.when === "now")) return undefined;
    if (haltsRun) stream.windDown();
    return stdout.length + stderr.length;
  }

  #openStream(client: Client): CommandStream<RunCommand> {
    const flags = this.#flags;
    const { template, size } = this.#line;
    const commands = commandsOfLine(this.#line, flags, {
      whenReady: () => this.#printer.whenReaderKeepsUp(),
      onEnd: () => this.#place.onLastItem(),
    });
    return client.streamCommands(commands, {
      program: template.words[0]!,
      commandOptions: RUN_COMMAND_OPTIONS,
      size,
      lookaheadRule: (usualLimit, slots) =>
        Math.max(Math.min(usualLimit, MAX_ITEMS_FOR_PACE), ITEMS_PER_SLOT * Math.max(slots, this.#place.slots)),
      isInLockstep: this.#halt !== undefined,
      usesCache: usesCache(flags),
      checkpoint: this.#describeCheckpoint(),
    });
  }

  #describeCheckpoint(): CommandStreamOptions<RunCommand>["checkpoint"] {
    const { checkpoint, reuse = false } = this.#flags;
    if (!checkpoint) return undefined;
    const request = { path: expandHome(checkpoint), reuse, reuseHint: "add --reuse" };
    this.#checkpointKeys = new CommandKeys(request, this.#line.template, keyOfRanks(taskOptionsOf(this.#flags)));
    return { request, keys: this.#checkpointKeys };
  }

  /** Gives true if this is the command that `--halt` waits for. */
  #count(index: number, command: RunCommand, error: CommandError | undefined): boolean {
    if (this.#halt?.hasHalted && codeOf(error) === "CANCELLED") return false;
    if (doomsAllCommands(error)) {
      this.#abort(error);
      return false;
    }

    this.#endedCount++;
    if (error) this.#failures.add(index, command, error);
    if (!this.#halt?.add(error)) return false;
    const others = this.#halt.rule.when === "now" ? "The running ones are stopped." : "The running ones may finish.";
    const end = `${describeCommand(command)} has ${error ? "failed" : "succeeded"}`;
    notify(`${end}, so with --halt ${this.#flags.halt} no more commands start. ${others}`);
    return true;
  }

  /** Closing the place ends the stream, wherever that is waiting. */
  readonly #abort = (error: unknown): void => {
    if (this.#abortedBy) return;
    this.#abortedBy = error as Error;
    const isReaderGone = codeOf(error) === "EPIPE";
    const cause = isReaderGone
      ? new BatchpoolError("CANCELLED", "The reader of its output has gone.")
      : this.#abortedBy;
    // `run` closes it too, and so gets any error of this.
    this.#place.close(cause).catch(() => undefined);
  };

  /** A second signal ends the process at once, and leaves the jobs to its guardian. */
  readonly #onSignal = (signal: NodeJS.Signals): void => {
    this.#stopListeningForSignals();
    this.#signal = signal;
    this.#printer.stop();
    const cause = new BatchpoolError("CANCELLED", `The run was cancelled by ${signal}.`);
    notify(cause.message);
    this.#abort(cause);
    // A shell stops its script only if the signal itself has ended this process. Nor must a stalled reader keep it alive.
    const endBySignal = (): void => {
      this.#report();
      process.kill(process.pid, signal);
    };
    this.#place.close().then(endBySignal, endBySignal);
  };

  #stopListeningForSignals(): void {
    for (const signal of ENDING_SIGNALS) process.off(signal, this.#onSignal);
  }

  /** Throws the error that has ended the run, unless that has been told already or needs no telling. */
  #report(): void {
    const error = this.#abortedBy;
    // A reader such as `head` has seen enough.
    const isReaderGone = codeOf(error) === "EPIPE";
    this.#checkpointKeys?.warnOfChangedFiles();
    if (this.#failures.count > 0 && !isReaderGone)
      notify(this.#failures.describe(this.#endedCount, this.#runArgument()));
    if (error) process.exitCode = 1;
    else process.exitCode = this.#halt?.exitStatus ?? Math.min(this.#failures.count, 1);
    if (error === undefined || isReaderGone || this.#signal || codeOf(error) === "CANCELLED") return;
    if (this.#place.hint && codeOf(error) === "SUBMIT_FAILED") error.message += `\n${this.#place.hint}`;
    if (fitsInNoJob(error)) error.message += "\nA job's --cores, --memory and --gpus must cover each --task- flag.";
    throw error;
  }

  /** How other commands name this run. */
  #runArgument(): string {
    const { directory } = this.#place;
    const isInDefaultPlace = dirname(directory) === absolutePath(DEFAULT_DIRECTORY);
    return isInDefaultPlace ? basename(directory) : directory;
  }
}
