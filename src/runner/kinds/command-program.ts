// What the two ways to start a program share, and the plain one of them. command-launcher.ts has the quick one.
import { spawn, type ChildProcess } from "node:child_process";
import { statSync } from "node:fs";
import { codeOf, messageOf } from "../../common/errors.js";
import { killTree } from "../../host/kill.js";
import { readWaitingBytes } from "../../host/waiting-bytes.js";
import type { StreamName } from "../../protocol/command.js";

/** A number is an open file's descriptor. */
export type Destination = "pipe" | "ignore" | "inherit" | number;

export interface ProgramRequest extends Record<StreamName, Destination> {
  file: string;
  args: string[];
  /** Absolute. */
  cwd?: string;
  /** Changes to the runner's environment. `undefined` unsets a variable. */
  env: Record<string, string | undefined>;
  stdin: "ignore" | number | Uint8Array;
  /** Whether the file that `stdout` names was opened for appending. */
  appendsStdout?: boolean;
  onOutput(stream: StreamName, data: Buffer): void;
}

export interface ProgramEnd {
  exitCode?: number;
  signal?: string;
  /** Why it could not start. */
  startError?: { code: string | undefined; message: string };
}

export interface Program {
  /** Resolves when the program has ended, and all that share its pipes have closed them. */
  readonly ended: Promise<ProgramEnd>;
  /** Kills it and its descendants, passes on what the pipes hold, and closes them. `ended` follows. */
  kill(): void;
}

const STREAMS = ["stdout", "stderr"] as const;

/** `pid` is absent if the program could not start. */
export function spawnProgram(request: ProgramRequest): Program & { pid?: number } {
  const { file, args, cwd, stdin, stdout, stderr } = request;
  let child: ChildProcess;
  try {
    const env = { ...process.env, ...request.env };
    child = spawn(file, args, { cwd, env, stdio: [stdin instanceof Uint8Array ? "pipe" : stdin, stdout, stderr] });
  } catch (error) {
    return { ended: Promise.resolve(failedStart(error, cwd)), kill() {} };
  }
  const ended = new Promise<ProgramEnd>((resolve) => {
    child.on("error", (error) => resolve(failedStart(error, cwd)));
    child.on("close", (exitCode, signal) => resolve(signal === null ? { exitCode: exitCode! } : { signal }));
  });
  const { pid } = child;
  if (pid === undefined) return { ended, kill() {} };

  for (const stream of STREAMS) child[stream]?.on("data", (data: Buffer) => request.onOutput(stream, data));
  // A program need not read all its input.
  child.stdin?.on("error", () => {}).end(stdin);

  const kill = (): void => {
    // The pid of a program that has ended may be another process's by now.
    if (child.exitCode === null && child.signalCode === null) killTree(pid);
    for (const stream of STREAMS) {
      const pipe = child[stream];
      if (pipe === null) continue;
      const rest = readWaitingBytes(pipe);
      pipe.destroy();
      if (rest.length > 0) request.onOutput(stream, rest);
    }
  };
  return { pid, ended, kill };
}

export function failedStart(error: unknown, cwd?: string): ProgramEnd {
  // Node's message blames the program when it is the directory that is missing.
  const message =
    cwd === undefined || isDirectory(cwd)
      ? messageOf(error)
      : `The "cwd" option is invalid: ${cwd} is not a directory.`;
  return { startError: { code: codeOf(error), message } };
}

function isDirectory(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
