// `batchpool run`: runs a command for each item, prints the outputs, and reports the commands that failed.
import { dirname } from "node:path";
import { Checkpoint } from "../../client/checkpoint/checkpoint.js";
import { itemKey } from "../../client/checkpoint/item-key.js";
import { Client } from "../../client/client.js";
import { codeOf, invalidOption, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { expandHome } from "../../common/paths.js";
import { joinShell } from "../../common/shell.js";
import { OPEN_CHANNEL, type Channel } from "../../protocol/channel.js";
import type { CommandFailure } from "../../protocol/command.js";
import { fingerprintOfCommand } from "./fingerprint.js";
import type { RunFlags } from "./flags.js";
import { commandFor, type CommandItems } from "./items.js";
import { placeFor, type RunPlace } from "./place.js";
import { OutputPrinter } from "./printer.js";

const MAX_OUTPUT_MB = 100;
/** Latin-1 keeps every byte, whatever a command prints. */
const EXEC_OPTIONS = { stripFinalNewline: false, encoding: "latin1", maxBuffer: MAX_OUTPUT_MB * 1e6 } as const;
/** Errors that are one command's own. Any other ends the run. */
const COMMAND_ERRORS = ["COMMAND_FAILED", "TIMEOUT", "TASK_CRASHED", "TOO_LARGE"];

/** How one command ended. A checkpoint stores this as JSON. */
interface CommandEnd {
  stdout: string;
  stderr: string;
  /** Why it failed, if it did. */
  failure?: string;
}

/** Runs the line's items in this process. */
export async function executeRun({ template, items }: CommandItems, flags: RunFlags): Promise<void> {
  if (flags.reuse && !flags.checkpoint) throw invalidOption("reuse", true, "It goes with --checkpoint.");
  const place = await placeFor(flags);
  // The cluster starts with the first command that the checkpoint lacks, and there may be none.
  let channel: Channel | undefined;
  const setPaused = (isPaused: boolean): void => channel?.send([{ type: "setPaused", isPaused }]);
  const openChannel = (): Channel => {
    channel = place.runtime[OPEN_CHANNEL]();
    // The checkpoint's outputs may have put the reader behind already.
    queueMicrotask(() => setPaused(printer.isPaused));
    return channel;
  };
  const taskOptions = { timeout: flags.timeout, retries: flags.retries, gpus: flags.taskGpus };
  const client = new Client({ [OPEN_CHANNEL]: openChannel }, taskOptions);

  // A failure of the output, the checkpoint or the pool ends the whole run.
  let abort!: (error: unknown) => void;
  const aborted = new Promise<never>((_, reject) => {
    abort = reject;
  });
  const checkpoint = openCheckpoint(flags, template, abort);
  const jobs = new JobScaler(place, abort);
  const printer = new OutputPrinter({
    isUnordered: flags.unordered ?? false,
    spoolDirectory: dirname(place.runtime.definition.directory),
    setPaused,
    onFailure: abort,
  });
  const failures: { index: number; reason: string }[] = [];

  const run = async (item: string[], index: number): Promise<void> => {
    const key = itemKey(item);
    const saved = checkpoint?.take(key);
    // This awaits nothing first, so that the saved outputs are not all in memory at once.
    if (saved) return printer.add(index, JSON.parse(saved.encoded as string) as CommandEnd);
    await jobs.addCommand();
    const end = await runOneCommand(client, commandFor(template, item));
    if (end.failure) failures.push({ index, reason: end.failure });
    else checkpoint?.record(key, JSON.stringify(end));
    jobs.removeCommand();
    printer.add(index, end);
  };

  try {
    await Promise.race([Promise.all(items.map(run)), aborted]);
    // Closing writes the last records. If that fails, `aborted` has rejected by the next line.
    checkpoint?.close();
    await Promise.race([aborted, Promise.resolve()]);
    // The jobs do not wait for a slow reader.
    await place.runtime.close();
    await Promise.race([aborted, printer.whenPrinted()]);
  } catch (error) {
    if (place.hint && codeOf(error) === "SUBMIT_FAILED") (error as Error).message += `\n${place.hint}`;
    // EPIPE means that a reader such as `head` has seen enough.
    if (codeOf(error) !== "EPIPE") throw error;
    process.exitCode = 1;
  } finally {
    checkpoint?.close();
    await place.runtime.close();
  }

  failures.sort((a, b) => a.index - b.index);
  if (failures.length === 0) return;
  const lines = failures.map(({ index, reason }) => `\n  ${joinShell(commandFor(template, items[index]!))}: ${reason}`);
  notify(`${failures.length} of ${items.length} commands failed:${lines.join("")}`);
  process.exitCode = 1;
}

async function runOneCommand(client: Client, [program = "", ...args]: string[]): Promise<CommandEnd> {
  try {
    const { stdout, stderr } = await client.exec(program, args, EXEC_OPTIONS);
    return { stdout, stderr };
  } catch (error) {
    if (!COMMAND_ERRORS.includes(codeOf(error) ?? "")) throw error;
    const { stdout = "", stderr = "" } = error as Partial<CommandFailure>;
    return { stdout, stderr, failure: reasonFor(error) };
  }
}

function reasonFor(error: unknown): string {
  if (codeOf(error) === "COMMAND_FAILED" && !(error as CommandFailure).outOfMemory) {
    const { isMaxBuffer, exitCode, signal, startErrorCode } = error as CommandFailure;
    if (isMaxBuffer) return `its output exceeded ${MAX_OUTPUT_MB} MB; send it to a file`;
    if (exitCode) return `exit code ${exitCode}`;
    if (signal) return `ended by ${signal}`;
    if (startErrorCode === "ENOENT") return "no such program";
  }
  return messageOf(error).split("\n")[0]!;
}

function openCheckpoint(
  flags: RunFlags,
  template: string[],
  onFailure: (error: Error) => void,
): Checkpoint | undefined {
  if (!flags.checkpoint) return undefined;
  const request = { path: expandHome(flags.checkpoint), reuse: flags.reuse ?? false, reuseHint: "add --reuse" };
  return Checkpoint.open(request, fingerprintOfCommand(template), onFailure);
}

/** Keeps as many jobs as the unfinished commands can use. */
class JobScaler {
  readonly #place: RunPlace;
  readonly #onFailure: (error: unknown) => void;
  #unfinished = 0;
  #jobs = 0;

  constructor(place: RunPlace, onFailure: (error: unknown) => void) {
    this.#place = place;
    this.#onFailure = onFailure;
  }

  /** Await this before submitting the command: a local cluster that has no size yet would choose its own. */
  async addCommand(): Promise<void> {
    this.#unfinished++;
    // Lets all of the other commands be counted first, so that the pool is scaled once.
    await Promise.resolve();
    this.#rescale();
  }

  removeCommand(): void {
    this.#unfinished--;
    this.#rescale();
  }

  #rescale(): void {
    const jobs = this.#place.jobsFor(this.#unfinished);
    if (jobs === this.#jobs || this.#unfinished === 0) return;
    this.#jobs = jobs;
    this.#place.runtime.defaultPool.scale({ jobs }).catch(this.#onFailure);
  }
}
