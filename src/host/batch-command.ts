import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { existsSync, realpathSync } from "node:fs";
import { userInfo } from "node:os";
import type { Readable } from "node:stream";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import { joinShell } from "../common/shell.js";
import { after } from "../common/timer.js";
import { formatDuration, MiB } from "../common/units.js";

const DEFAULT_TIMEOUT_MS = 60_000;
const MAX_OUTPUT_BYTES = 400 * MiB;
const MAX_QUOTED_CHARACTERS = 4000;
const RUN_ON_A_SUBMIT_HOST = "Run this on a host that can submit jobs, with the batch system's commands on PATH";
/** What a batch system calls a job's environment, or else what may be a variable: `NAME=` or `"NAME":`. */
const HEADING_OR_VARIABLE = /\b(?:(Variable_List|env_list|Environment"? ?[=:]|EnvVariables)|(\w+)(?:=|":))/g;

export interface BatchCommandOptions {
  timeoutMs?: number;
  cwd?: string;
  input?: string | Uint8Array;
  /** The whole environment. By default this process's. */
  env?: NodeJS.ProcessEnv;
}

export interface BatchCommandResult {
  /** Absent if it could not start, or was killed. */
  exitCode?: number;
  stdout: string;
  stderr: string;
  started: boolean;
  timedOut: boolean;
  /** Set unless it exited with 0: what went wrong, with the command's own words. */
  failure?: string;
}

/**
 * Runs a batch command without a shell and within a time limit. Never rejects.
 * It uses only what Node has built in, because jobs must be cancelled also with node_modules or the working directory gone.
 */
export async function runBatchCommand(
  words: readonly string[],
  options: BatchCommandOptions = {},
): Promise<BatchCommandResult> {
  const { timeoutMs = DEFAULT_TIMEOUT_MS, cwd = rootIfWorkingDirectoryIsGone(), input = "", env } = options;
  const [program = "", ...args] = words;
  const failed = (what: string, result: BatchCommandResult): BatchCommandResult => {
    return { ...result, failure: withOutput(`${joinShell([program])} ${what}`, result) };
  };
  let child: ChildProcessWithoutNullStreams;
  try {
    // In its own process group, Ctrl-C cannot cut a cancellation short, and a wrapper's children can be stopped too.
    child = spawn(program, args, { cwd, env, detached: true });
    await once(child, "spawn");
  } catch (error) {
    return failed(whyNotStarted(error, cwd), { stdout: "", stderr: "", started: false, timedOut: false });
  }

  let whyStopped: string | undefined;
  let stopWaiting: () => void;
  const ended = new Promise<void>((resolve) => {
    stopWaiting = resolve;
    child.once("close", () => resolve());
  });
  const stop = (why: string): void => {
    whyStopped ??= why;
    killGroup(child.pid);
    child.stdout.destroy();
    child.stderr.destroy();
    // It may outlast the signal: under another user's id, or stuck on a file server.
    child.unref();
    stopWaiting();
  };
  let timedOut = false;
  const stopTimer = after(timeoutMs, () => {
    timedOut = true;
    stop(`gave no answer within ${formatDuration(timeoutMs)}`);
  });
  const onFlood = (): void => stop(`printed more than ${MAX_OUTPUT_BYTES / MiB} MiB`);
  const stdout = collect(child.stdout, onFlood);
  const stderr = collect(child.stderr, onFlood);
  // A command need not read its input.
  child.stdin.on("error", () => {}).end(input);
  await ended;
  stopTimer();

  const { exitCode, signalCode: signal } = child;
  const result = { exitCode: exitCode ?? undefined, stdout: stdout(), stderr: stderr(), started: true, timedOut };
  if (whyStopped) return failed(whyStopped, result);
  if (signal) return failed(`was killed by ${signal}`, result);
  return exitCode === 0 ? result : failed(`exited with ${exitCode}`, result);
}

/** In a deleted directory, a site's wrapper scripts complain or fail. */
function rootIfWorkingDirectoryIsGone(): string | undefined {
  try {
    realpathSync.native(".");
    return undefined;
  } catch {
    return "/";
  }
}

function whyNotStarted(error: unknown, cwd: string | undefined): string {
  if (codeOf(error) !== "ENOENT") return `could not run (${messageOf(error)})`;
  // A missing working directory gives the same code as a missing program.
  if (cwd !== undefined && !existsSync(cwd)) return `could not run in ${cwd}, which does not exist`;
  return `was not found. ${RUN_ON_A_SUBMIT_HOST}`;
}

/** Gives a function for the text that has come so far, less its last newline. */
function collect(stream: Readable, onFlood: () => void): () => string {
  const chunks: Buffer[] = [];
  let bytes = 0;
  stream.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes > MAX_OUTPUT_BYTES) onFlood();
    else chunks.push(chunk);
  });
  return () =>
    Buffer.concat(chunks)
      .toString()
      .replace(/\r?\n$/, "");
}

/** The standard output of a command that succeeded. */
export async function commandOutput(words: readonly string[], options?: BatchCommandOptions): Promise<string> {
  const result = await runBatchCommand(words, options);
  if (result.failure) throw commandFailed(words, result);
  return result.stdout;
}

export function commandFailed(words: readonly string[], result: BatchCommandResult): BatchpoolError {
  const { failure = withOutput(`${words[0]} gave a reply that cannot be read`, result), ...rest } = result;
  const details = { command: words, ...rest, stdout: beforeEnvironment(result.stdout) };
  return new BatchpoolError("COMMAND_FAILED", failure, { details });
}

/** Ends a sentence with what a command printed. Long output keeps its end, since banners come first. */
export function withOutput(
  sentence: string,
  { stdout, stderr }: Pick<BatchCommandResult, "stdout" | "stderr">,
): string {
  const output = [beforeEnvironment(stdout), stderr]
    .map((text) => text.trim().slice(-MAX_QUOTED_CHARACTERS))
    .filter(Boolean);
  return output.length > 0 ? `${sentence}:\n${output.join("\n")}` : `${sentence}.`;
}

/**
 * The part of a command's output that may be quoted. Descriptions of jobs list the user's environment, with any secrets
 * in it. Its values can span lines, so nothing tells where such a list ends, and all from its start is left out.
 */
export function beforeEnvironment(stdout: string): string {
  for (const { 1: heading, 2: name = "", index } of stdout.matchAll(HEADING_OR_VARIABLE)) {
    if (heading === undefined && !Object.hasOwn(process.env, name)) continue;
    const lineStart = stdout.lastIndexOf("\n", index) + 1;
    return `${stdout.slice(0, lineStart)}[The rest is left out, because it shows environment variables.]`;
  }
  return stdout;
}

/** The name by which the batch system knows this user. */
export function userName(): string {
  try {
    return userInfo().username;
  } catch (error) {
    // In a container, the user may have no entry in the password database.
    if (process.env.USER) return process.env.USER;
    throw error;
  }
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
  } catch (error) {
    // The command has just ended, or is a set-uid wrapper that we may not signal. Either way we stop waiting for it.
    if (codeOf(error) !== "ESRCH" && codeOf(error) !== "EPERM") throw error;
  }
}
