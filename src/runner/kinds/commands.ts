// The tasks of `exec`: each item is a program, its arguments and its options.
import { open, type FileHandle } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa, type Options, type Result } from "execa";
import { BatchpoolError, invalidOption } from "../../common/errors.js";
import type { CommandFailure, CommandOptions, CommandOutput, CommandResult } from "../../protocol/command.js";
import type { MemoryKill } from "../../protocol/worker-messages.js";
import type { KillSign } from "../../protocol/pipe/messages.js";
import type { ArgumentDecoder, TaskCall } from "../arguments.js";
import { plainCaller } from "../caller.js";
import type { CurrentTask } from "../current-task.js";
import { outOfMemoryError } from "../out-of-memory.js";
import { TaskLoop } from "../task-loop.js";
import { endWithGrace } from "./command-grace.js";

/** How long a command that was killed waits to see whether its whole job is ending. */
const END_OF_JOB_MS = 1000;
const STDERR_CHARACTERS_IN_MESSAGE = 2000;
/** How a shell exits when SIGKILL has ended its command. */
const KILLED_EXIT_CODE = 137;

type CommandItem = [file: string, args: unknown[], options: CommandOptions];

export function loadCommands(decoder: ArgumentDecoder): TaskCall {
  const callWith = plainCaller(decoder);
  const call = (decoded: unknown): unknown => runProgram(decoded as CommandItem);
  return (item) => callWith(item, call, () => new Map());
}

async function runProgram([file, args, options]: CommandItem): Promise<CommandResult> {
  // This is called only from within a task.
  const watched = TaskLoop.present!.watch()!;
  const { group, abort } = watched.place;
  const hasGrace = group.settings.graceMs !== undefined;
  const task = watched.task.view;
  const words = args.map(asWord);
  const { reject = true, stdout, stderr, inputFile, ...passedOn } = options;
  const inCwd = (path: string): string => resolve(options.cwd ?? "", path);
  const outputFiles = new Map<string, FileHandle>();

  // The program gets the file's descriptor, so that its output neither passes through memory nor counts for `maxBuffer`.
  async function openOutput(output: CommandOutput = "pipe"): Promise<string | number> {
    if (typeof output === "string") return output;
    const path = inCwd(output.file);
    const handle = outputFiles.get(path) ?? (await open(path, output.append ? "a" : "w"));
    outputFiles.set(path, handle);
    return handle.fd;
  }

  try {
    const settings: Record<string, unknown> = { ...passedOn, reject: false };
    settings.env = { ...variablesOf(task), ...options.env };
    settings.stdout = await openOutput(stdout);
    settings.stderr = await openOutput(stderr);
    if (inputFile !== undefined) settings.inputFile = inCwd(inputFile);
    else if (options.input === undefined) settings.stdin = "ignore";

    if (hasGrace) task.signal.throwIfAborted();
    const program = execa(file, words, settings as Options);
    if (hasGrace) await endWithGrace(program, task.signal);
    const ended = await program;

    const kill = await watched.findMemoryKill(killSignOf(ended));
    if (kill !== undefined) return resultAfterKill(ended, reject, task, kill);
    // At the end of a job all its processes get a signal. The runner's must come before this counts as a failure.
    const wasSignalled = ended.signal === "SIGTERM" || ended.signal === "SIGKILL";
    if (wasSignalled && !abort.spoilsOutcome) await sleep(END_OF_JOB_MS);
    return resultOf(ended, reject, task.name === group.name ? undefined : task.name);
  } finally {
    for (const handle of outputFiles.values()) await handle.close();
  }
}

/** What is unknown is unset, also if the worker has inherited it. */
function variablesOf(task: CurrentTask): Record<string, string | undefined> {
  return {
    BATCHPOOL_TASK_NAME: task.name,
    BATCHPOOL_TASK_ATTEMPT: String(task.attempt),
    BATCHPOOL_TASK_HOST: task.host,
    BATCHPOOL_TASK_JOB_ID: task.jobId,
    BATCHPOOL_TASK_CORES: String(task.cores),
    BATCHPOOL_TASK_MEMORY_BYTES: String(task.memoryBytes),
    BATCHPOOL_TASK_GPUS: String(task.gpus),
    BATCHPOOL_TASK_ENDS_AT: task.endsAt < Infinity ? String(task.endsAt) : undefined,
  };
}

function killSignOf({ signal, exitCode, failed }: Result): KillSign {
  if (signal === "SIGKILL" || exitCode === KILLED_EXIT_CODE) return "killed";
  return failed ? "failed" : "none";
}

/** A shell's pipeline succeeds although an earlier program in it was killed, and that is not passed off as success. */
function resultAfterKill(ended: Result, reject: boolean, task: CurrentTask, kill: MemoryKill): CommandResult {
  const result = plainResultOf(ended);
  if (!reject && !ended.isMaxBuffer) return { ...result, outOfMemory: true };
  const more = ended.failed ? describeFailure(ended, result) : undefined;
  throw outOfMemoryError("COMMAND_FAILED", task, kill, { more, details: { ...result } });
}

function plainResultOf(ended: Result): CommandResult {
  const text = (output: unknown): string => (typeof output === "string" ? output : "");
  const result: CommandResult = { exitCode: ended.exitCode, stdout: text(ended.stdout), stderr: text(ended.stderr) };
  if (ended.signal !== undefined) result.signal = ended.signal;
  return result;
}

function summaryOf(ended: Result): string {
  return ended.shortMessage ?? "Command failed";
}

function describeFailure(ended: Result, { stderr }: CommandResult): string {
  return `${summaryOf(ended)}\n${stderr.slice(-STDERR_CHARACTERS_IN_MESSAGE)}`.trimEnd();
}

/** `name` is the task's, if it was given one. */
function resultOf(ended: Result, reject: boolean, name: string | undefined): CommandResult {
  const result = plainResultOf(ended);
  if (!ended.failed) return result;

  const neverStarted = result.exitCode === undefined && result.signal === undefined;
  // Output that was cut short is never passed off as a result, even with `reject: false`.
  if (reject || ended.isMaxBuffer) {
    const failure: CommandFailure = { ...result };
    if (ended.isMaxBuffer) failure.isMaxBuffer = true;
    if (neverStarted && ended.code !== undefined) failure.startErrorCode = ended.code;
    const subject = name === undefined ? "" : `\`${name}\`: `;
    throw new BatchpoolError("COMMAND_FAILED", subject + describeFailure(ended, result), { details: { ...failure } });
  }
  return neverStarted ? { ...result, stderr: summaryOf(ended) } : result;
}

/** The arguments are checked here and not in the driver, because some may be the values of futures. */
function asWord(argument: unknown, at: number): string {
  if (["string", "number", "bigint", "boolean"].includes(typeof argument)) return String(argument);
  throw invalidOption(`args[${at}]`, argument, "Each argument of a command is a string or a number.");
}
