// The tasks of `exec`: each item is a program, its arguments and its options.
import { open, type FileHandle } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa, type Options, type Result } from "execa";
import { BatchpoolError, invalidOption } from "../../common/errors.js";
import type { CommandFailure, CommandOptions, CommandOutput, CommandResult } from "../../protocol/command.js";
import type { ArgumentDecoder, TaskCall } from "../arguments.js";
import { plainCaller } from "../caller.js";

/** How long a command that was killed waits to see whether its whole job is ending. */
const END_OF_JOB_MS = 1000;
const STDERR_CHARACTERS_IN_MESSAGE = 2000;

type CommandItem = [file: string, args: unknown[], options: CommandOptions];

export function loadCommands(decoder: ArgumentDecoder): TaskCall {
  const callWith = plainCaller(decoder);
  const call = (decoded: unknown): unknown => runProgram(...(decoded as CommandItem));
  return (item) => callWith(item, call, () => new Map());
}

async function runProgram(file: string, args: unknown[], options: CommandOptions): Promise<CommandResult> {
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
    settings.stdout = await openOutput(stdout);
    settings.stderr = await openOutput(stderr);
    if (inputFile !== undefined) settings.inputFile = inCwd(inputFile);
    else if (options.input === undefined) settings.stdin = "ignore";

    const ended = await execa(file, words, settings as Options);
    // At the end of a job all its processes get a signal. The runner's must come before this counts as a failure.
    if (ended.signal === "SIGTERM" || ended.signal === "SIGKILL") await sleep(END_OF_JOB_MS);
    return resultOf(ended, reject);
  } finally {
    for (const handle of outputFiles.values()) await handle.close();
  }
}

function resultOf(ended: Result, reject: boolean): CommandResult {
  const text = (output: unknown): string => (typeof output === "string" ? output : "");
  const result: CommandResult = { exitCode: ended.exitCode, stdout: text(ended.stdout), stderr: text(ended.stderr) };
  if (ended.signal !== undefined) result.signal = ended.signal;
  if (!ended.failed) return result;

  const summary = ended.shortMessage ?? "Command failed";
  const neverStarted = result.exitCode === undefined && result.signal === undefined;
  // Output that was cut short is never passed off as a result, even with `reject: false`.
  if (reject || ended.isMaxBuffer) {
    const message = `${summary}\n${result.stderr.slice(-STDERR_CHARACTERS_IN_MESSAGE)}`.trimEnd();
    const failure: CommandFailure = { ...result };
    if (ended.isMaxBuffer) failure.isMaxBuffer = true;
    if (neverStarted && ended.code !== undefined) failure.startErrorCode = ended.code;
    throw new BatchpoolError("COMMAND_FAILED", message, { details: { ...failure } });
  }
  return neverStarted ? { ...result, stderr: summary } : result;
}

/** The arguments are checked here and not in the driver, because some may be the values of futures. */
function asWord(argument: unknown, at: number): string {
  if (["string", "number", "bigint", "boolean"].includes(typeof argument)) return String(argument);
  throw invalidOption(`args[${at}]`, argument, "Each argument of a command is a string or a number.");
}
