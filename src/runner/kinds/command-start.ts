// Chooses how a program starts: by the runner's launcher where that gives just what `spawn` would, and else by `spawn`.
import { statSync } from "node:fs";
import { getPriority } from "node:os";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { hasOwnProc, readProcFile } from "../../host/processes.js";
import type { RunTasks } from "../../protocol/pipe/messages.js";
import { Launcher } from "./command-launcher.js";
import { spawnProgram, type Program, type ProgramEnd, type ProgramRequest } from "./command-program.js";

/** `launcher` is absent if it has failed its checks. */
let present: { inheritance: string; launcher: Launcher | undefined } | undefined;
let checkedBatch: WeakRef<RunTasks> | undefined;

/** Call this before `startProgram`. Gives a promise if it has to start a launcher. */
export function prepareLauncher(batch: RunTasks): Promise<void> | undefined {
  const hasEnded = present?.launcher?.isUsable === false;
  // Only a function can change what programs inherit, and none runs within a batch of commands.
  if (batch === checkedBatch?.deref() && !hasEnded) return undefined;
  checkedBatch = new WeakRef(batch);
  const inheritance = describeInheritance();
  if (inheritance === present?.inheritance && !hasEnded) return undefined;
  present?.launcher?.close();
  return startLauncher().then((launcher) => {
    present = { inheritance, launcher };
  });
}

export function startProgram(request: ProgramRequest): Program {
  const launcher = present?.launcher;
  const launched = launcher?.isUsable ? launcher.run(request) : undefined;
  return launched ?? spawnProgram(request);
}

/** What a task can change in its runner, and a launcher that has started earlier would not pass on. */
function describeInheritance(): string {
  const settings = readProcFile("self/status")?.match(/^(Umask|Uid|Gid|Groups|Cpus_allowed):.*/gm);
  const limits = readProcFile("self/limits");
  const directory = statSync(".", { throwIfNoEntry: false });
  return JSON.stringify([process.env, settings, limits, directory?.dev, directory?.ino, getPriority()]);
}

async function startLauncher(): Promise<Launcher | undefined> {
  if (!hasOwnProc()) return undefined;
  let launcher: Launcher | undefined;
  try {
    launcher = new Launcher();
    await launcher.start();
    await check(launcher);
    launcher.isTrusted = true;
    return launcher;
  } catch (error) {
    launcher?.close();
    notify(`Commands start a little more slowly here, since /bin/bash cannot launch them: ${messageOf(error)}.`);
    return undefined;
  }
}

/** Versions of bash differ, and so do environments. Throws unless this one hands on and reports all as it is. */
async function check(launcher: Launcher): Promise<void> {
  const { stdout } = await tryOut(launcher, "/bin/cat", ["/proc/self/environ", "/proc/self/status"]);
  const variables = stdout.split("\0");
  const status = variables.pop()!;
  // The last four digits are the signals from 1 to 16, which include all that a launcher touches.
  if (!/^SigIgn:\s*\w*0000$/m.test(status)) throw new Error("its programs ignore signals");

  const wanted = Object.entries(process.env).map(([name, value]) => `${name}=${value}`);
  const changed =
    wanted.find((entry) => !variables.includes(entry)) ?? variables.find((entry) => !wanted.includes(entry));
  if (changed !== undefined) throw new Error(`it changes the variable ${changed.split("=")[0]}`);

  const exited = await tryOut(launcher, "/bin/sh", ["-c", "exit 141"]);
  const killed = await tryOut(launcher, "/bin/sh", ["-c", "kill -s PIPE $$"]);
  if (exited.exitCode !== 141 || killed.signal !== "SIGPIPE") throw new Error("it confuses signals with exit codes");
}

async function tryOut(launcher: Launcher, file: string, args: string[]): Promise<ProgramEnd & { stdout: string }> {
  const chunks: Buffer[] = [];
  const onOutput = (_: unknown, data: Buffer): void => void chunks.push(data);
  const program = launcher.run({
    file,
    args,
    cwd: "/",
    env: {},
    stdin: "ignore",
    stdout: "pipe",
    stderr: "pipe",
    onOutput,
  });
  if (program === undefined) throw new Error("it would take PATH, or another variable, for a setting of its own");
  const end = await program.ended;
  return { ...end, stdout: Buffer.concat(chunks).toString() };
}
