// What a command that has ended gives or throws.
import { BatchpoolError } from "../../common/errors.js";
import { joinShell } from "../../common/shell.js";
import { formatSize } from "../../common/units.js";
import type { CommandFailure, CommandResult, StreamName } from "../../protocol/command.js";
import type { KillSign } from "../../protocol/pipe/messages.js";
import { describeTimeout } from "../../protocol/runner-end.js";
import type { MemoryKill } from "../../protocol/worker-messages.js";
import type { CurrentTask } from "../current-task.js";
import { explainWrongGuess } from "../mpi/wrong-guess.js";
import { outOfMemoryError } from "../out-of-memory.js";
import { STDERR_TAIL_LENGTH } from "./command-output.js";
import type { ProgramEnd } from "./command-program.js";

/** How a shell exits when SIGKILL has ended its command. */
const KILLED_EXIT_CODE = 137;

export interface EndedCommand extends ProgramEnd, Record<StreamName, string> {
  /** The program and its arguments. */
  words: string[];
  /** Set if it was stopped for printing more than `maxBuffer`. */
  overflow: { stream: StreamName; limit: number } | undefined;
}

export function killSignOf(ended: EndedCommand): KillSign {
  // The runner has killed it.
  if (ended.overflow !== undefined) return "failed";
  if (ended.signal === "SIGKILL" || ended.exitCode === KILLED_EXIT_CODE) return "killed";
  return hasFailed(ended) ? "failed" : "none";
}

/** `name` is the task's, if it was given one. */
export function resultOf(ended: EndedCommand, reject: boolean, name: string | undefined): CommandResult {
  const result = plainResultOf(ended);
  if (!hasFailed(ended)) return result;

  // Output that was cut short is never passed off as a result, even with `reject: false`.
  if (reject || ended.overflow !== undefined) {
    const subject = name === undefined ? "" : `\`${name}\`: `;
    const explanation = explainWrongGuess([ended.stdout, ended.stderr]);
    const summary = explanation === undefined ? summaryOf(ended) : `${summaryOf(ended)}\n${explanation}`;
    throw new BatchpoolError("COMMAND_FAILED", subject + withStderr(summary, ended), { details: detailsOf(ended) });
  }
  return ended.startError === undefined ? result : { ...result, stderr: summaryOf(ended) };
}

/** A shell's pipeline succeeds although an earlier program in it was killed, and that is not passed off as success. */
export function resultAfterKill(
  ended: EndedCommand,
  reject: boolean,
  task: CurrentTask,
  kill: MemoryKill,
): CommandResult {
  if (!reject && ended.overflow === undefined) return { ...plainResultOf(ended), outOfMemory: true };
  const more = withStderr(hasFailed(ended) ? summaryOf(ended) : "", ended) || undefined;
  throw outOfMemoryError("COMMAND_FAILED", task, kill, { more, details: detailsOf(ended) });
}

/** `limitBytes` is the step's own on each node, or 0 if it had all of the job's memory. */
export function resultOfStepOutOfMemory(
  ended: EndedCommand,
  reject: boolean,
  { name, jobId }: CurrentTask,
  { host, limitBytes }: { host: string; limitBytes: number },
): CommandResult {
  if (!reject && ended.overflow === undefined) return { ...plainResultOf(ended), outOfMemory: true };
  const cause =
    limitBytes > 0
      ? `its ranks there outgrew their ${formatSize(limitBytes)}. Raise the task's \`memory\`.`
      : "the job had none left there. State the task's `memory`, or raise the cluster's.";
  const message = `\`${name}\` ran out of memory on ${host}: ${cause}\n${withStderr(summaryOf(ended), ended)}`;
  const details = { ...detailsOf(ended), outOfMemory: true, limitBytes: limitBytes || undefined, host, jobId };
  throw new BatchpoolError("COMMAND_FAILED", message, { details });
}

export function timeoutErrorOf(ended: EndedCommand, name: string, timeoutMs: number): BatchpoolError {
  const { stdout, stderr } = ended;
  const message = withStderr(describeTimeout(name, timeoutMs), ended);
  return new BatchpoolError("TIMEOUT", message, { details: { timeoutMs, stdout, stderr } });
}

function hasFailed({ exitCode, overflow }: EndedCommand): boolean {
  return exitCode !== 0 || overflow !== undefined;
}

function plainResultOf({ exitCode, signal, stdout, stderr }: EndedCommand): CommandResult {
  const result: CommandResult = { exitCode, stdout, stderr };
  if (signal !== undefined) result.signal = signal;
  return result;
}

function detailsOf(ended: EndedCommand): Record<string, unknown> {
  const failure: CommandFailure = plainResultOf(ended);
  if (ended.overflow !== undefined) failure.isMaxBuffer = true;
  if (ended.startError?.code !== undefined) failure.startErrorCode = ended.startError.code;
  else if (ended.startError !== undefined) failure.startErrorMessage = ended.startError.message;
  return { ...failure };
}

function summaryOf({ words, exitCode, signal, startError, overflow }: EndedCommand): string {
  const command = joinShell(words);
  if (overflow !== undefined) {
    const { stream, limit } = overflow;
    return (
      `Command's ${stream} was larger than ${limit} characters, the limit of \`maxBuffer\`: ${command}\n` +
      `Raise \`maxBuffer\`, or send the output to a file with \`${stream}: { file }\`.`
    );
  }
  if (startError !== undefined)
    return `Command failed with ${startError.code ?? "an error"}: ${command}\n${startError.message}`;
  if (signal !== undefined) return `Command was killed with ${signal}: ${command}`;
  return `Command failed with exit code ${exitCode}: ${command}`;
}

function withStderr(summary: string, { stderr }: EndedCommand): string {
  return `${summary}\n${stderr.slice(-STDERR_TAIL_LENGTH)}`.trim();
}
