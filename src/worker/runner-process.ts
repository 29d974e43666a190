import { spawn, type ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { programPath } from "../common/package.js";
import { forEachReference, isStored } from "../values/types.js";
import { frameReader, toFrame } from "../protocol/pipe/frames.js";
import { RunnerJournal } from "../protocol/pipe/journal.js";
import {
  FROM_RUNNER_DESCRIPTOR,
  JOURNAL_DESCRIPTOR,
  WATCHDOG_DESCRIPTOR,
  TO_RUNNER_DESCRIPTOR,
  type Done,
  type FromRunner,
  type ToRunner,
} from "../protocol/pipe/messages.js";
import { describeRunnerEnd, type RunnerEnd } from "../protocol/runner-end.js";
import { killRunner } from "../host/processes.js";

export interface RunnerLaunch {
  cwd: string;
  nodeFlags: string[];
  env: NodeJS.ProcessEnv;
  valuesDirectory: string;
  peer: number;
  scratchDirectories: string[];
}

/** Whoever has the runner at present. */
export interface RunnerListener {
  onReady(): void;
  onDone(done: Done): void;
  onEnded(end: RunnerEnd): void;
}

// A shell stays behind in the runner's process group and waits on a pipe from the worker. However the worker ends,
// the pipe closes and the shell has the runner killed with all that it started, even if it is stuck in a loop.
const WITH_LIFELINE =
  `killer=$1; shift; (read line <&${WATCHDOG_DESCRIPTOR}; NODE_OPTIONS= "$1" "$killer" $$; kill -s KILL 0) ` +
  `>/dev/null 2>&1 ${TO_RUNNER_DESCRIPTOR}>&- ${FROM_RUNNER_DESCRIPTOR}>&- ${JOURNAL_DESCRIPTOR}>&- & ` +
  `exec "$@" ${WATCHDOG_DESCRIPTOR}<&-`;

const START_LIMIT_MS = 300_000;
const LAST_OUTPUT_MS = 500;
const STDERR_KEPT = 8192;

/** One runner, in a session of its own with all that its tasks start. */
export class RunnerProcess {
  readonly journal: RunnerJournal;
  /** The definitions that it has been sent. */
  readonly groups = new Set<number>();
  readonly shared = new Set<number>();
  listener?: RunnerListener;
  onOutput?: (stream: "stdout" | "stderr", data: Buffer) => void;
  isReady = false;
  isAlive = true;

  private readonly child: ChildProcess;
  private readonly orders: Socket;
  private readonly startLimit: NodeJS.Timeout;
  private readonly valuesDirectory: string;
  /** The last file that it began in this batch. */
  private storing?: string;
  private stderr = "";
  private wasKilled = false;

  constructor({ cwd, nodeFlags, env, valuesDirectory, peer, scratchDirectories }: RunnerLaunch) {
    if (!existsSync(cwd)) throw new Error(`this host cannot see the working directory ${cwd}`);
    this.valuesDirectory = valuesDirectory;
    this.journal = new RunnerJournal(scratchDirectories);
    const command = [process.execPath, ...nodeFlags, programPath("runner.cjs"), valuesDirectory, String(peer)];
    this.child = spawn(
      "/bin/sh",
      ["-c", WITH_LIFELINE, "batchpool-runner", programPath("kill-runner.js"), ...command],
      {
        cwd,
        env,
        detached: true,
        stdio: ["ignore", "pipe", "pipe", "pipe", "pipe", this.journal.descriptor, "pipe"],
      },
    );
    this.child.on("error", (error) => this.end({ cause: "notStarted", problem: error.message }));
    this.child.on("exit", (code, signal) => this.onExit(code, signal));
    this.startLimit = setTimeout(() => this.kill(), START_LIMIT_MS);

    this.orders = this.child.stdio[TO_RUNNER_DESCRIPTOR] as Socket;
    // A broken pipe means that the runner has died, which its exit tells with the cause.
    for (const pipe of this.child.stdio) pipe?.on("error", () => this.kill());
    const read = frameReader<FromRunner>((message) => this.onMessage(message));
    (this.child.stdio[FROM_RUNNER_DESCRIPTOR] as Socket).on("data", read);
    for (const stream of ["stdout", "stderr"] as const)
      this.child[stream]!.on("data", (data: Buffer) => this.log(stream, data));
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  send(messages: ToRunner[]): void {
    if (messages.at(-1)?.type === "run") this.stderr = "";
    if (this.isAlive) this.orders.write(toFrame(messages));
  }

  kill(): void {
    this.isAlive = false;
    if (this.wasKilled || this.child.pid === undefined) return;
    this.wasKilled = true;
    killRunner(this.child.pid);
  }

  private onMessage(message: FromRunner): void {
    this.storing = message.type === "storing" ? message.file : undefined;
    if (message.type === "storing") return;
    if (message.type === "done") return this.listener?.onDone(message);
    clearTimeout(this.startLimit);
    this.isReady = true;
    this.listener?.onReady();
  }

  private log(stream: "stdout" | "stderr", data: Buffer): void {
    process[stream].write(data);
    if (stream === "stderr") this.stderr = (this.stderr + data.toString()).slice(-STDERR_KEPT);
    this.onOutput?.(stream, data);
  }

  private onExit(code: number | null, signal: NodeJS.Signals | null): void {
    const isExpected = this.wasKilled;
    this.kill();
    const end = (): void => {
      clearTimeout(timer);
      this.child.off("close", end);
      const cause = this.describeExit(code, signal);
      if (!isExpected) notify(`Runner ${this.child.pid} ${describeRunnerEnd(cause).split("\n")[0]}`);
      this.end(cause);
    };
    const timer = setTimeout(end, LAST_OUTPUT_MS);
    // At the end of a job the worker's own signal is on its way, and must come before any task is blamed.
    if (isExpected || !["SIGTERM", "SIGKILL", "SIGUSR2"].includes(signal ?? "")) this.child.on("close", end);
  }

  private describeExit(code: number | null, signal: NodeJS.Signals | null): RunnerEnd {
    if (this.stderr.includes("JavaScript heap out of memory")) return { cause: "outOfMemory" };
    const output = this.stderr.trim().split("\n").slice(-25).join("\n");
    if (signal !== null) return { cause: "signal", signal, output, wasReady: this.isReady };
    return { cause: "exit", code: code!, output, wasReady: this.isReady };
  }

  private end(cause: RunnerEnd): void {
    this.isAlive = false;
    clearTimeout(this.startLimit);
    this.listener?.onEnded(cause);
    for (const pipe of this.child.stdio) pipe?.destroy();
    this.deleteOrphan();
    this.journal.close();
  }

  /** Nobody else knows of a large outcome that it was killed while storing. */
  private deleteOrphan(): void {
    const file = this.storing;
    if (file === undefined) return;
    let isKnown = false;
    forEachReference(this.journal.read(), (reference) => (isKnown ||= isStored(reference) && reference.file === file));
    if (isKnown) return;
    rm(join(this.valuesDirectory, file), { force: true }).catch((error) =>
      notify(`Cannot delete a stored value: ${messageOf(error)}`),
    );
  }
}
