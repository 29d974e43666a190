// Reads what a runner prints, no faster than the worker's log, the task's `log` and its client take it. A runner writes
// with blocking calls, so a pipe that is not read stops its task.
import { constants, open, type FileHandle } from "node:fs/promises";
import type { Readable } from "node:stream";
import { PacedOutput } from "../common/paced-output.js";
import { MiB } from "../common/units.js";
import { readWaitingBytes } from "../host/waiting-bytes.js";
import type { StreamName } from "../protocol/command.js";
import type { RunnerQuestion } from "../protocol/pipe/messages.js";
import { BackgroundFile } from "./background-file.js";
import type { OutputSorter } from "./output-sorter.js";
import type { Pausable } from "./output-window.js";

const STREAMS = ["stdout", "stderr"] as const;
/** While more than this waits to be written to a task's `log`, the task has to wait too. */
const BACKED_UP_BYTES = 1 * MiB;

/** Shared by all runners, and made on first use. */
let logs: Record<StreamName, PacedOutput> | undefined;

export interface RunnerPipes extends Record<StreamName, Readable> {
  messages: Readable;
}

export class RunnerOutput implements Pausable {
  /** From both streams, since the runner started. */
  arrivedBytes = 0;
  readonly #pipes: RunnerPipes;
  readonly #sorter: OutputSorter;
  readonly #onData: (stream: StreamName, data: Buffer) => void;
  #waitsForClient = false;
  #areMessagesHeld = false;
  readonly #backedUpLogs = new Set<StreamName>();
  #hasExited = false;
  #taskLog: { path: string; file: BackgroundFile; takesRunnerOutput: boolean } | undefined;

  constructor(pipes: RunnerPipes, sorter: OutputSorter, onData: (stream: StreamName, data: Buffer) => void) {
    this.#pipes = pipes;
    this.#sorter = sorter;
    this.#onData = onData;
    for (const stream of STREAMS) pipes[stream].on("data", (data: Buffer) => this.#receive(stream, data));
  }

  pause(): void {
    this.#waitsForClient = true;
    this.#updatePipes();
  }

  resume(): void {
    if (!this.#waitsForClient) return;
    this.#waitsForClient = false;
    this.#updatePipes();
  }

  /** Stops reading the runner's messages, or goes on. That blocks a task in `send`. */
  holdMessages(isHeld: boolean): void {
    if (isHeld === this.#areMessagesHeld) return;
    this.#areMessagesHeld = isHeld;
    this.#updatePipes();
  }

  /** Passes on all that the runner has printed so far, paused or not. An outcome that is reported next comes after it. */
  flush(): void {
    for (const stream of STREAMS) {
      const pipe = this.#pipes[stream];
      // This emits what the stream has buffered.
      while (pipe.readableLength > 0) pipe.read();
      const rest = readWaitingBytes(pipe);
      if (rest.length > 0) this.#receive(stream, rest);
    }
    this.releaseHeldBytes();
  }

  /** Call this when the pipes are empty. It passes on any last bytes that looked like the start of a mark. */
  releaseHeldBytes(): void {
    for (const stream of STREAMS) {
      const held = this.#sorter.release(stream);
      if (held !== undefined) this.#passOn(stream, held);
    }
  }

  /** Whether a stream that was paused holds output. Its pipe may then hold more. */
  get hasUnreadOutput(): boolean {
    return STREAMS.some((stream) => this.#pipes[stream].readableLength > 0);
  }

  /** The path of the running task's `log`, if it has one. */
  get taskLogPath(): string | undefined {
    return this.#taskLog?.path;
  }

  /** Gives the reason if the file cannot be opened. */
  async openTaskLog(request: Extract<RunnerQuestion, { type: "openLog" }>): Promise<string | undefined> {
    const { path, append, takesRunnerOutput } = request;
    // What the pipes hold now is from earlier tasks.
    if (takesRunnerOutput) this.flush();
    const file = new BackgroundFile(
      () => openLogFile(path, { append }),
      () => this.#updatePipes(),
    );
    this.#taskLog = { path, file, takesRunnerOutput };
    const problem = await file.findProblem();
    if (problem !== undefined) this.#taskLog = undefined;
    return problem;
  }

  writeTaskLog(data: Uint8Array): void {
    this.#taskLog?.file.write(data);
    if (this.#isTaskLogBackedUp) this.#updatePipes();
  }

  /** Gives the reason if the log is incomplete. */
  async closeTaskLog(): Promise<string | undefined> {
    if (this.#taskLog?.takesRunnerOutput) this.flush();
    const file = this.#taskLog?.file;
    this.#taskLog = undefined;
    return file?.close();
  }

  /** What is left in the pipes is read without a pause, since the runner's end is reported only after it. */
  onExit(): void {
    this.#hasExited = true;
    this.#updatePipes();
  }

  get #isTaskLogBackedUp(): boolean {
    return (this.#taskLog?.file.unwrittenBytes ?? 0) > BACKED_UP_BYTES;
  }

  #receive(stream: StreamName, chunk: Buffer): void {
    this.arrivedBytes += chunk.length;
    const data = this.#sorter.sort(stream, chunk);
    if (data.length > 0) this.#passOn(stream, data);
  }

  #passOn(stream: StreamName, data: Buffer): void {
    logs ??= { stdout: new PacedOutput(process.stdout), stderr: new PacedOutput(process.stderr) };
    const log = logs[stream];
    log.write(data);
    if (log.isBackedUp && !this.#backedUpLogs.has(stream)) void this.#waitForLog(stream, log);
    if (this.#taskLog?.takesRunnerOutput) this.writeTaskLog(data);
    this.#onData(stream, data);
  }

  async #waitForLog(stream: StreamName, log: PacedOutput): Promise<void> {
    this.#backedUpLogs.add(stream);
    this.#updatePipes();
    await log.whenCaughtUp();
    this.#backedUpLogs.delete(stream);
    this.#updatePipes();
  }

  #updatePipes(): void {
    const waitsForLog = this.#backedUpLogs.size > 0 || this.#isTaskLogBackedUp;
    for (const stream of STREAMS) this.#setPaused(this.#pipes[stream], waitsForLog || this.#waitsForClient);
    // The end of each batch may `flush` a pipeful into the log, so no batch must end while the log is behind.
    this.#setPaused(this.#pipes.messages, waitsForLog || this.#areMessagesHeld);
  }

  #setPaused(pipe: Readable, isPaused: boolean): void {
    if (isPaused && !this.#hasExited) pipe.pause();
    else pipe.resume();
  }
}

function openLogFile(path: string, { append }: { append: boolean }): Promise<FileHandle> {
  const flags = constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND | (append ? 0 : constants.O_TRUNC);
  // Without O_NONBLOCK, a named pipe that nobody reads would take one of the worker's few threads for ever.
  return open(path, flags | constants.O_NONBLOCK);
}
