import type { ChildProcess } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { killRunner } from "../host/processes.js";
import type { Output, RunnerContext, RunnerEnd } from "../protocol/messages.js";
import { frameReader, toFrame } from "../protocol/pipe/frames.js";
import { RunnerJournal } from "../protocol/pipe/journal.js";
import {
  FROM_RUNNER_DESCRIPTOR,
  TO_RUNNER_DESCRIPTOR,
  type FromRunner,
  type ToRunner,
} from "../protocol/pipe/messages.js";
import { describeRunnerEnd } from "../protocol/runner-end.js";
import { fileOfOutcome, type Outcome } from "../values/types.js";
import type { RunnerEvent, WorkerInstruction } from "./core/events.js";
import { RunnerOutput } from "./runner-output.js";
import { spawnRunner, type RunnerSettings } from "./spawn-runner.js";

/** How long the pipes of a runner that has exited are still read, since a program that it started may hold them open. */
const LAST_OUTPUT_MS = 500;
/** The signals with which batch systems end all processes of a job. */
const END_OF_JOB_SIGNALS = ["SIGTERM", "SIGKILL", "SIGUSR2"];
/** How much of a runner's stderr is kept, and how much of that is shown, to explain a crash. */
const STDERR_KEPT_CHARACTERS = 8192;
const STDERR_SHOWN_LINES = 25;

/** One runner's process, pipes and journal. It turns what they do into events for the core. */
export class RunnerProcess {
  readonly journal: RunnerJournal;
  /** Absent if the process could not be started. */
  output: RunnerOutput | undefined;
  readonly #id: number;
  readonly #emit: (event: RunnerEvent) => void;
  readonly #child: ChildProcess;
  readonly #valuesDirectory: string;
  readonly #cwdInode: number | undefined;
  #batchSize = 0;
  /** The last file that the runner began to write in its present batch. */
  #storing: string | undefined;
  #stderr = "";
  #wasReady = false;
  #wasKilled = false;
  #hasEnded = false;

  /** Throws if no process can be started. */
  constructor(
    { runner, context, profile }: Extract<WorkerInstruction, { type: "startRunner" }>,
    settings: RunnerSettings,
    emit: (event: RunnerEvent) => void,
  ) {
    this.#id = runner;
    this.#emit = emit;
    this.#valuesDirectory = settings.valuesDirectory;
    this.#cwdInode = inodeOf(context.cwd);
    this.journal = new RunnerJournal(settings.journalDirectories);
    try {
      this.#child = spawnRunner(settings, context, profile, this.journal.descriptor);
    } catch (error) {
      this.journal.close();
      throw error;
    }
    this.#listen();
  }

  /** Absent once the runner has been killed or has exited. */
  get pid(): number | undefined {
    return this.#wasKilled ? undefined : this.#child.pid;
  }

  /** Whether `cwd` is still the directory that it was when the runner started. */
  wasStartedIn({ cwd }: RunnerContext): boolean {
    return inodeOf(cwd) === this.#cwdInode;
  }

  send(messages: ToRunner[]): void {
    const last = messages.at(-1);
    if (last?.type === "run") {
      this.#batchSize = last.items.length;
      this.#stderr = "";
    }
    if (this.pid !== undefined) this.#pipe(TO_RUNNER_DESCRIPTOR).write(toFrame(messages));
  }

  /** Kills the runner and all that its tasks have started. */
  kill(): void {
    const { pid } = this;
    this.#wasKilled = true;
    if (pid !== undefined) killRunner(pid);
  }

  #listen(): void {
    const child = this.#child;
    child.on("error", (error) => this.#end({ cause: "notStarted", problem: error.message }));
    // Node has made no pipes if it could not start the process. The error event follows.
    if (child.pid === undefined) return;
    child.on("exit", (code, signal) => this.#onExit(code, signal));
    // A broken pipe means that the runner is dying. Its exit will tell why.
    for (const pipe of child.stdio) pipe?.on("error", () => this.kill());

    const readFrames = frameReader<FromRunner>((message) => this.#onMessage(message));
    const messages = this.#pipe(FROM_RUNNER_DESCRIPTOR).on("data", readFrames);
    const pipes = { stdout: child.stdout!, stderr: child.stderr!, messages };
    this.output = new RunnerOutput(pipes, (stream, data) => this.#onOutput(stream, data));
  }

  #pipe(descriptor: typeof TO_RUNNER_DESCRIPTOR | typeof FROM_RUNNER_DESCRIPTOR): Socket {
    return this.#child.stdio[descriptor] as Socket;
  }

  #onMessage(message: FromRunner): void {
    if (this.#hasEnded) return;
    if (message.type === "storing") {
      this.#storing = message.file;
      return;
    }
    if (message.type === "ready") this.#wasReady = true;
    if (message.type === "done") {
      this.#storing = undefined;
      // The last outcome of a batch never goes into the journal.
      this.journal.reset(this.#batchSize > 1);
    }
    this.#emit({ ...message, runner: this.#id });
  }

  #onOutput(stream: Output["stream"], data: Buffer): void {
    if (this.#hasEnded) return;
    if (stream === "stderr") this.#stderr = (this.#stderr + data.toString()).slice(-STDERR_KEPT_CHARACTERS);
    this.#emit({ type: "runnerOutput", runner: this.#id, stream, data });
  }

  #onExit(code: number | null, signal: NodeJS.Signals | null): void {
    const wasExpected = this.#wasKilled;
    // Programs that its tasks started may still be running.
    this.kill();
    this.output?.onExit();
    this.#emit({ type: "runnerExited", runner: this.#id });

    const finish = (): void => {
      clearTimeout(timer);
      this.#child.off("close", finish);
      const end = this.#describeExit(code, signal);
      if (!wasExpected) notify(`Runner ${this.#child.pid} ${describeRunnerEnd(end).split("\n")[0]}`);
      this.#end(end);
    };
    const timer = setTimeout(finish, LAST_OUTPUT_MS);
    // If the whole job is ending, the worker's own signal is on its way. It must arrive before a task is blamed, so in
    // that case the full time is waited even if the pipes close sooner.
    const mayBeEndOfJob = !wasExpected && signal !== null && END_OF_JOB_SIGNALS.includes(signal);
    if (!mayBeEndOfJob) this.#child.on("close", finish);
  }

  #describeExit(code: number | null, signal: NodeJS.Signals | null): RunnerEnd {
    if (this.#stderr.includes("JavaScript heap out of memory")) return { cause: "outOfMemory" };
    const output = this.#stderr.trim().split("\n").slice(-STDERR_SHOWN_LINES).join("\n");
    const wasReady = this.#wasReady;
    // Node gives either a signal or a code.
    if (signal !== null) return { cause: "signal", signal, output, wasReady };
    return { cause: "exit", code: code!, output, wasReady };
  }

  #end(end: RunnerEnd): void {
    this.#hasEnded = true;
    const journal = this.journal.read();
    this.journal.close();
    for (const pipe of this.#child.stdio ?? []) pipe?.destroy();
    this.#deleteUnreportedFile(journal);
    this.#emit({ type: "runnerEnded", runner: this.#id, end, journal });
  }

  /** If the runner died before the outcome that it was storing reached its journal, nobody else knows of the file. */
  #deleteUnreportedFile(journal: Outcome[]): void {
    const file = this.#storing;
    if (file === undefined || journal.some((outcome) => fileOfOutcome(outcome)?.file === file)) return;
    rm(join(this.#valuesDirectory, file), { force: true }).catch((error) =>
      notify(`Cannot delete a stored value: ${messageOf(error)}`),
    );
  }
}

function inodeOf(path: string): number | undefined {
  return existsSync(path) ? statSync(path).ino : undefined;
}
