// A small bash that stays beside a runner and starts its programs. Forking it costs far less than forking Node.
import { spawn, type ChildProcess } from "node:child_process";
import { constants } from "node:os";
import { killTree } from "../../host/kill.js";
import type { StreamName } from "../../protocol/command.js";
import { tellWorker } from "../pipe.js";
import { LauncherPipe } from "./command-launcher-pipe.js";
import { divideEnvironment, LAUNCHER_SCRIPT, PIPE_DESCRIPTORS, requestText } from "./command-launcher-script.js";
import type { LauncherSetting } from "./command-launcher-script.js";
import { spawnProgram, type Program, type ProgramEnd, type ProgramRequest } from "./command-program.js";

/** A shell's status for a program that a signal has ended is this plus the signal's number. */
const SIGNAL_STATUS = 128;
/** The last line of each of the launcher's replies. */
const STATUS_LINE = /^=(\d+)\n/m;

/** The program that a launcher is running. */
interface Launch {
  request: ProgramRequest;
  hasStderr: boolean;
  /** Set if bash has said that it could not start the program. */
  hasFailedToStart: boolean;
  wasKilled: boolean;
}

export class Launcher {
  /** False once it has ended, or been asked to. */
  isUsable = true;
  /** Set once it has proved to work. Its death is then the runner's, if it is running a program. */
  isTrusted = false;
  /** bash begins each of its error messages with its own name, and no program knows this one. */
  readonly #name = `batchpool-launcher-${Math.random().toString(36).slice(2)}`;
  readonly #shell: ChildProcess;
  readonly #environment = divideEnvironment(process.env);
  readonly #pipes: LauncherPipe[] = [];
  #setting: LauncherSetting | undefined;
  #launch: Launch | undefined;
  #replyText = "";
  #awaitedReply: { resolve(end: ProgramEnd): void; reject(error: Error): void } | undefined;

  constructor() {
    // With -p, bash takes no functions, options or start-up file from the environment.
    const options = { argv0: this.#name, env: this.#environment.inherited };
    this.#shell = spawn("/bin/bash", ["--norc", "-p"], { ...options, stdio: ["pipe", "pipe", "ignore"] });
    this.#shell.on("error", (error) => this.#onGone(error.message));
    this.#shell.on("exit", (code, signal) => this.#onGone(`it ended with ${signal ?? code}`, signal));
    // A broken pipe means that it has ended, and its exit will tell how.
    this.#shell.stdin?.on("error", () => {});
    this.#shell.stdout?.on("data", (data: Buffer) => this.#onReplyText(data.toString("latin1")));
  }

  /** Rejects if this host has no bash, or no /proc through which to share pipes. */
  async start(): Promise<void> {
    const { pid } = this.#shell;
    if (pid !== undefined) tellWorker({ type: "launcherStarted", pid });
    await this.#ask(LAUNCHER_SCRIPT);
    const openPipe = (stream: StreamName): number => {
      const path = `/proc/${pid}/fd/${PIPE_DESCRIPTORS[stream]}`;
      const pipe = new LauncherPipe(path, (data) => this.#onOutput(stream, data));
      this.#pipes.push(pipe);
      return pipe.descriptor;
    };
    this.#setting = { ...this.#environment, pipes: { stdout: openPipe("stdout"), stderr: openPipe("stderr") } };
    this.#shell.stdin!.write("\n");
  }

  /** Gives nothing if the request needs `spawn`. */
  run(request: ProgramRequest): Program | undefined {
    const text = requestText(request, this.#setting!);
    if (text === undefined) return undefined;
    const launch: Launch = { request, hasStderr: false, hasFailedToStart: false, wasKilled: false };
    let spawned: Program | undefined;
    const ended = this.#runToEnd(launch, text).then((end) => {
      if (!launch.hasFailedToStart || launch.wasKilled) return end;
      // bash gives only 126 or 127. Nothing has run, so `spawn` can try too, and gives the system's own reason.
      spawned = spawnProgram(request);
      return spawned.ended;
    });
    return { ended, kill: () => (spawned === undefined ? this.#kill(launch) : spawned.kill()) };
  }

  close(): void {
    this.isUsable = false;
    this.#shell.kill("SIGKILL");
    for (const pipe of this.#pipes) pipe.close();
  }

  async #runToEnd(launch: Launch, text: string): Promise<ProgramEnd> {
    this.#launch = launch;
    for (const pipe of this.#pipes) pipe.listen();
    const end = await this.#ask(text);
    for (const pipe of this.#pipes) {
      const reading = pipe.readToEnd();
      if (reading !== undefined) await reading;
    }
    this.#launch = undefined;
    if (!this.isUsable) this.close();
    return end;
  }

  /** The launcher goes too, since it may not have forked yet, and since its pipes cannot be used again. */
  #kill(launch: Launch): void {
    if (launch !== this.#launch || launch.wasKilled) return;
    launch.wasKilled = true;
    if (this.isUsable) killTree(this.#shell.pid!);
    this.isUsable = false;
    for (const pipe of this.#pipes) pipe.readWaiting();
    this.close();
    this.#takeAwaitedReply()?.resolve({ signal: "SIGKILL" });
  }

  #onOutput(stream: StreamName, data: Buffer): void {
    const launch = this.#launch;
    if (launch === undefined) return;
    if (stream === "stderr" && !launch.hasStderr) {
      launch.hasStderr = true;
      launch.hasFailedToStart = data.toString("latin1", 0, this.#name.length + 1) === `${this.#name}:`;
    }
    if (!launch.hasFailedToStart) launch.request.onOutput(stream, data);
  }

  #ask(text: string): Promise<ProgramEnd> {
    return new Promise((resolve, reject) => {
      this.#awaitedReply = { resolve, reject };
      this.#shell.stdin?.write(text);
    });
  }

  #takeAwaitedReply(): { resolve(end: ProgramEnd): void; reject(error: Error): void } | undefined {
    const awaited = this.#awaitedReply;
    this.#awaitedReply = undefined;
    return awaited;
  }

  #onReplyText(text: string): void {
    const reply = this.#replyText + text;
    const status = STATUS_LINE.exec(reply)?.[1];
    this.#replyText = status === undefined ? reply : "";
    if (status !== undefined) this.#takeAwaitedReply()?.resolve(endOf(Number(status), reply));
  }

  #onGone(reason: string, signal?: NodeJS.Signals | null): void {
    this.isUsable = false;
    const awaited = this.#takeAwaitedReply();
    if (awaited !== undefined && this.isTrusted) {
      // Nobody can learn how the program ends. The worker knows what to do when a runner dies, at a job's end too.
      process.kill(process.pid, signal ?? "SIGKILL");
      process.kill(process.pid, "SIGKILL");
    }
    awaited?.reject(new Error(reason));
    if (this.#launch === undefined) this.close();
  }
}

/** `reply` has the job's line, which says `Exit 137` only if the program has exited so. */
function endOf(status: number, reply: string): ProgramEnd {
  if (status <= SIGNAL_STATUS || reply.includes(` Exit ${status} `)) return { exitCode: status };
  const number = status - SIGNAL_STATUS;
  const name = Object.entries(constants.signals).find((entry) => entry[1] === number)?.[0];
  return { signal: name ?? `signal ${number}` };
}
