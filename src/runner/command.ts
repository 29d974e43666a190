import { open, type FileHandle } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa, type Options } from "execa";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import type { CommandOptions, CommandOutput, CommandResult } from "../protocol/command.js";

const END_OF_JOB_MS = 1000;
const STDERR_IN_MESSAGE = 2000;

export async function runCommand(file: string, args: unknown[], options: CommandOptions): Promise<CommandResult> {
  const words = args.map(asWord);
  const { reject = true, stdout, stderr, inputFile, ...rest } = options;
  const inCwd = (path: string): string => resolve(options.cwd ?? "", path);
  const handles = new Map<string, FileHandle>();
  // The program writes to a file itself, so that the output neither passes through memory nor counts for `maxBuffer`.
  const target = async (output: CommandOutput = "pipe"): Promise<string | number> => {
    if (typeof output === "string") return output;
    const path = inCwd(output.file);
    if (!handles.has(path)) handles.set(path, await open(path, output.append ? "a" : "w"));
    return handles.get(path)!.fd;
  };

  try {
    const input =
      inputFile !== undefined ? { inputFile: inCwd(inputFile) } : rest.input === undefined && { stdin: "ignore" };
    const settings = { ...rest, ...input, stdout: await target(stdout), stderr: await target(stderr), reject: false };
    const ended = await execa(file, words, settings as Options);
    // At the end of a job all its processes get a signal, and that is no failure of this command.
    if (ended.signal === "SIGTERM" || ended.signal === "SIGKILL") await sleep(END_OF_JOB_MS);

    const text = (output: unknown): string => (typeof output === "string" ? output : "");
    const result: CommandResult = { exitCode: ended.exitCode, stdout: text(ended.stdout), stderr: text(ended.stderr) };
    if (ended.signal !== undefined) result.signal = ended.signal;
    if (!ended.failed) return result;

    const summary = (ended as { shortMessage?: string }).shortMessage ?? "Command failed";
    // Output that was cut short is never passed off as a result.
    if (reject || ended.isMaxBuffer) {
      const message = `${summary}\n${result.stderr.slice(-STDERR_IN_MESSAGE)}`.trimEnd();
      throw new BatchpoolError("COMMAND_FAILED", message, { details: { ...result } });
    }
    return result.exitCode === undefined && result.signal === undefined ? { ...result, stderr: summary } : result;
  } finally {
    for (const handle of handles.values()) await handle.close();
  }
}

/** Checked here, where the values of futures are known. */
function asWord(argument: unknown, at: number): string {
  if (["string", "number", "bigint", "boolean"].includes(typeof argument)) return String(argument);
  throw invalidOption(`args[${at}]`, argument, "Each argument of a command is a string or a number.");
}
