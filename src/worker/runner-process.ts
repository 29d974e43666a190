import type { ChildProcess } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { formatDuration, MiB } from "../common/units.js";
import { killRunner } from "../host/kill.js";
import type { RunnerContext, ToWorker } from "../protocol/messages.js";
import type { MemoryKill, Output, RunnerEnd } from "../protocol/worker-messages.js";
import { frameReader, toFrame } from "../protocol/pipe/frames.js";
import { RunnerJournal } from "../protocol/pipe/journal.js";
import {
  FROM_RUNNER_DESCRIPTOR,
  TO_RUNNER_DESCRIPTOR,
  type AbortReason,
  type FromRunner,
  type RunTasks,
  type TasksDone,
  type ToRunner,
} from "../protocol/pipe/messages.js";
import { describeRunnerEnd } from "../protocol/runner-end.js";
import { TEAR_DOWN_LIMIT_MS } from "../protocol/tear-down.js";
import { fileOfOutcome, type Outcome } from "../values/types.js";
import type { RunnerEvent, RunnerProfile, SentBatch, WorkerInstruction } from "./core/events.js";
import { HEAP_SHARE } from "./core/tuning.js";
import { KILL_SCORES } from "./core/yielding.js";
import type { MemoryWatch } from "./memory-watch.js";
import { MessageWindow } from "./message-window.js";
import type { OutputRecorder } from "./output-recorder.js";
import { OutputSorter } from "./output-sorter.js";
import type { RunnerMeter } from "./runner-meter.js";
import { RunnerOutput } from "./runner-output.js";
import { spawnRunner, usersHeapLimitMiB, type RunnerSettings } from "./spawn-runner.js";

/** How long the pipes of a runner that has exited are still read, since a program that it started may hold them open. */
const LAST_OUTPUT_MS = 500;
/** How long a runner gets to hand over the output of a command that has timed out. It may have to store 200 MB. */
const HAND_OVER_MS = 10_000;
/** The signals with which batch systems end all processes of a job. */
const END_OF_JOB_SIGNALS = ["SIGTERM", "SIGKILL", "SIGUSR2"];
/** How much of a runner's stderr is kept, and how much of that is shown, to explain a crash. */
const STDERR_KEPT_CHARACTERS = 8192;
const STDERR_SHOWN_LINES = 25;

interface SharedByRunners {
  memory: MemoryWatch;
  recorder: OutputRecorder | undefined;
  onJobEnding: () => void;
}

/** One runner's process, pipes and journal. It turns what they do into events for the core. */
export class RunnerProcess {
  readonly journal: RunnerJournal;
  /** Absent if the process could not be started. */
  output: RunnerOutput | undefined;
  meter: RunnerMeter | undefined;
  readonly messageWindow = new MessageWindow((isHeld) => this.output?.holdMessages(isHeld));
  readonly #id: number;
  readonly #emit: (event: RunnerEvent) => void;
  readonly #onJobEnding: () => void;
  readonly #child: ChildProcess;
  readonly #settings: RunnerSettings;
  readonly #profile: RunnerProfile;
  readonly #memory: MemoryWatch;
  readonly #sorter: OutputSorter;
  readonly #cwdInode: number | undefined;
  #batchSize = 0;
  /** The last file that the runner began to write in its present batch. */
  #storing: string | undefined;
  #stderr = "";
  /** The end of the stderr of the latest command in the present batch that had any. */
  #commandStderr: { position: number; text: string } | undefined;
  /** Set from the end of a batch until all its output has been read. */
  #outputEnd: NodeJS.Immediate | undefined;
  #handOverTimer: NodeJS.Timeout | undefined;
  /** Set from its kill until the Slurm steps that its tasks have started are over. */
  #stepsEnding: Promise<void> | undefined;
  #wasReady = false;
  #wasKilled = false;
  #hasEnded = false;
  #tearDownTimer: NodeJS.Timeout | undefined;

  /** Throws if no process can be started. */
  constructor(
    { runner, context, profile }: Extract<WorkerInstruction, { type: "startRunner" }>,
    settings: RunnerSettings,
    { memory, recorder, onJobEnding }: SharedByRunners,
    emit: (event: RunnerEvent) => void,
  ) {
    this.#id = runner;
    this.#emit = emit;
    this.#onJobEnding = onJobEnding;
    this.#settings = settings;
    this.#profile = profile;
    this.#memory = memory;
    this.#sorter = new OutputSorter(recorder);
    this.#cwdInode = inodeOf(context.cwd);
    this.journal = new RunnerJournal(settings.journalDirectories);
    try {
      this.#child = spawnRunner(settings, context, profile, this.journal.descriptor);
    } catch (error) {
      this.journal.close();
      throw error;
    }
    this.#listen();
    const { connection, peer, cachesValues, valuesDirectory, canary } = settings;
    this.send([
      { type: "scheduler", connection, worker: peer, valuesDirectory: cachesValues ? undefined : valuesDirectory },
    ]);
    if (canary !== undefined) this.send([{ type: "canary", pid: canary }]);
  }

  /** Absent once the runner has been killed or has exited. */
  get pid(): number | undefined {
    return this.#wasKilled ? undefined : this.#child.pid;
  }

  /** Whether it has been asked to end in good order. */
  get isEnding(): boolean {
    return this.#tearDownTimer !== undefined;
  }

  /** Whether a task's `log`, or the record, still waits for some of its output. */
  get hasOutputToCome(): boolean {
    return this.#sorter.hasOpenBatch || this.output?.taskLogPath !== undefined;
  }

  /** Whether `cwd` is still the directory that it was when the runner started. */
  wasStartedIn({ cwd }: RunnerContext): boolean {
    return inodeOf(cwd) === this.#cwdInode;
  }

  /** `batch` goes with a `run`. */
  send(messages: ToRunner[], batch?: SentBatch): void {
    // What the runner prints in answer to these is no part of the batch that it has done.
    if (this.#outputEnd !== undefined) this.#endOutputOfBatch();
    const last = messages.at(-1);
    if (last?.type === "run") {
      this.#beginOutputOf(batch!, last);
      this.#batchSize = last.items.length;
      this.#stderr = "";
      this.meter?.onBatchSent(last.sentAt);
    }
    if (this.pid !== undefined) this.#pipe(TO_RUNNER_DESCRIPTOR).write(toFrame(messages));
  }

  /** No task of the batch can follow the one at `position`, so all that the runner prints from now on is that one's. */
  onStalled(position: number): void {
    if (this.#batchSize === 1) return;
    this.output?.flush();
    this.#sorter.onLastTask(position);
  }

  abort(reason: AbortReason): void {
    this.journal.requestAbort(reason);
    this.send([{ type: "abort", reason }]);
  }

  onStateKept(answer: Extract<ToWorker, { type: "stateKept" }>): void {
    this.messageWindow.onAnswered(answer);
    this.send([{ type: "answer", request: answer.request, failure: answer.failure }]);
  }

  /** Asks the runner to tear down and exit, and kills it if that takes too long. */
  endInGoodOrder(limitMs = TEAR_DOWN_LIMIT_MS): void {
    if (this.isEnding || this.pid === undefined) return;
    this.meter?.setKillScore(KILL_SCORES.idle);
    this.send([{ type: "end" }]);
    this.#tearDownTimer = setTimeout(() => {
      notify(`Runner ${this.pid} is killed, since it was still cleaning up after ${formatDuration(limitMs)}.`);
      this.kill();
    }, limitMs);
  }

  /** Kills the runner once it has ended its command, and has said what that had printed. */
  killAfterCommand(): void {
    this.send([{ type: "killCommand" }]);
    this.#handOverTimer = setTimeout(() => {
      notify(`Runner ${this.pid} has not handed over the output of a command that timed out, so that output is lost.`);
      this.kill();
    }, HAND_OVER_MS);
  }

  /** Kills the runner and all that its tasks have started. */
  kill(): void {
    const { pid } = this;
    this.#wasKilled = true;
    clearTimeout(this.#tearDownTimer);
    clearTimeout(this.#handOverTimer);
    if (pid === undefined) return;
    this.#stepsEnding = killRunner(pid)?.then((haveEnded) => {
      if (!haveEnded)
        notify(`An srun of runner ${pid} did not end when it was asked to. Its step may still be running.`);
      this.#stepsEnding = undefined;
    });
  }

  #beginOutputOf(batch: SentBatch, run: RunTasks): void {
    // Before its first batch, the pipes may hold what Node printed as it started.
    const isFirst = this.#batchSize === 0;
    if (isFirst) this.output?.flush();
    this.#sorter.beginBatch(batch);
    const { streamsToMark } = this.#sorter;
    if (streamsToMark.length > 0) run.markedStreams = streamsToMark;
  }

  /**
   * To read two empty pipes would add a fifth to the worker's time for a lone trivial task. So this lets the event loop
   * look at them once, which it does between two immediates. If nothing has come by then, they are empty.
   */
  #endOutputOfBatchSoon(): void {
    const output = this.output!;
    const { arrivedBytes } = output;
    this.#outputEnd = setImmediate(() => {
      this.#outputEnd = setImmediate(() => {
        const arePipesEmpty = output.arrivedBytes === arrivedBytes && !output.hasUnreadOutput;
        this.#endOutputOfBatch({ arePipesEmpty });
      });
    });
  }

  #endOutputOfBatch({ arePipesEmpty = false } = {}): void {
    clearImmediate(this.#outputEnd);
    this.#outputEnd = undefined;
    if (arePipesEmpty) this.output?.releaseHeldBytes();
    else this.output?.flush();
    this.#sorter.endBatch();
  }

  #listen(): void {
    const child = this.#child;
    child.on("error", (error) => this.#end({ cause: "notStarted", problem: error.message }));
    // Node has made no pipes if it could not start the process. The error event follows.
    if (child.pid === undefined) return;
    this.meter = this.#memory.watch(child.pid);
    child.on("exit", (code, signal) => this.#onExit(code, signal));
    // A broken pipe means that the runner is dying. Its exit will tell why.
    for (const pipe of child.stdio) pipe?.on("error", () => this.kill());

    const readFrames = frameReader<FromRunner>((message) => this.#onMessage(message));
    const messages = this.#pipe(FROM_RUNNER_DESCRIPTOR).on("data", readFrames);
    const pipes = { stdout: child.stdout!, stderr: child.stderr!, messages };
    this.output = new RunnerOutput(pipes, this.#sorter, (stream, data) => this.#onOutput(stream, data));
  }

  #pipe(descriptor: typeof TO_RUNNER_DESCRIPTOR | typeof FROM_RUNNER_DESCRIPTOR): Socket {
    return this.#child.stdio[descriptor] as Socket;
  }

  #onMessage(message: FromRunner): void {
    if (this.#hasEnded) return;
    const runner = this.#id;
    // A process that sends messages was started, and so has a meter.
    const meter = this.meter!;
    switch (message.type) {
      case "storing":
        this.#storing = message.file;
        return;
      case "catchUp":
        return this.send([{ type: "answer", request: message.request }]);
      case "askAboutKill":
        return this.send([
          { type: "answer", request: message.request, kill: this.#memory.claimKill(meter, message.sign) },
        ]);
      case "openLog":
        return void this.#answerAboutLog(message.request, this.output!.openTaskLog(message));
      case "closeLog":
        return void this.#answerAboutLog(message.request, this.output!.closeTaskLog());
      case "launcherStarted":
        return meter.onLauncherStarted(message.pid);
      case "commandOutput":
        return this.#onCommandOutput(message);
      case "noCommand":
        return this.kill();
      case "jobIsEnding":
        return this.#onJobEnding();
      case "done":
        return this.#onDone(message, meter);
      case "sent":
      case "saved":
        this.#storing = undefined;
        break;
      case "ready":
        this.#wasReady = true;
        break;
    }
    this.#emit({ ...message, runner });
  }

  #onDone(done: TasksDone, meter: RunnerMeter): void {
    if (this.#handOverTimer !== undefined) this.kill();
    this.#commandStderr = undefined;
    this.#storing = undefined;
    // The last outcome of a batch never goes into the journal.
    this.journal.reset(this.#batchSize > 1);
    // An aborted task may have left programs running, which only a sample shows.
    if (done.wasAborted) this.#memory.sample();
    meter.onBatchDone();
    this.#sorter.onTasksDone(done.outcomes.length);
    this.#endOutputOfBatchSoon();
    this.#emit({ ...done, runner: this.#id, memory: meter, hasLeftPrograms: done.wasAborted && meter.hasPrograms });
  }

  #onCommandOutput({ position, stream, data }: Extract<FromRunner, { type: "commandOutput" }>): void {
    this.#sorter.add(position, stream, data);
    this.output!.writeTaskLog(data);
    if (stream !== "stderr") return;
    const earlier = this.#commandStderr?.position === position ? this.#commandStderr.text : "";
    const text = Buffer.from(data.subarray(-STDERR_KEPT_CHARACTERS)).toString();
    this.#commandStderr = { position, text: (earlier + text).slice(-STDERR_KEPT_CHARACTERS) };
  }

  async #answerAboutLog(request: number, problem: Promise<string | undefined>): Promise<void> {
    this.send([{ type: "answer", request, logProblem: await problem }]);
  }

  #onOutput(stream: Output["stream"], data: Buffer): void {
    if (this.#hasEnded) return;
    if (stream === "stderr") this.#stderr = (this.#stderr + data.toString()).slice(-STDERR_KEPT_CHARACTERS);
    this.#emit({ type: "runnerOutput", runner: this.#id, stream, data });
  }

  #onExit(code: number | null, signal: NodeJS.Signals | null): void {
    const wasExpected = this.#wasKilled || this.isEnding;
    const meter = this.meter!;
    const kernelKill = signal === "SIGKILL" && !this.#wasKilled ? this.#memory.claimKill(meter, "killed") : undefined;
    this.#memory.forget(meter);
    // Programs that its tasks started may still be running.
    this.kill();
    this.output?.onExit();
    this.#emit({ type: "runnerExited", runner: this.#id });

    const finish = (): void => {
      clearTimeout(timer);
      this.#child.off("close", finish);
      const kill = kernelKill ?? this.#findHeapKill(meter, signal);
      const end: RunnerEnd = kill ? { cause: "outOfMemory" } : this.#describeExit(code, signal);
      if (!wasExpected) notify(`Runner ${this.#child.pid} ${describeRunnerEnd(end).split("\n")[0]}`);
      this.#end(end, kill);
    };
    const timer = setTimeout(finish, LAST_OUTPUT_MS);
    // If the whole job is ending, the worker's own signal is on its way. It must arrive before a task is blamed, so in
    // that case the full time is waited even if the pipes close sooner.
    const mayBeEndOfJob = !wasExpected && !kernelKill && signal !== null && END_OF_JOB_SIGNALS.includes(signal);
    if (!mayBeEndOfJob) this.#child.on("close", finish);
  }

  #findHeapKill({ peakBytes }: RunnerMeter, signal: NodeJS.Signals | null): MemoryKill | undefined {
    // A Node that a task has started prints the same words, but only the runner's own V8 aborts it.
    if (signal === null || !this.#stderr.includes("JavaScript heap out of memory")) return undefined;
    const fixedMiB = usersHeapLimitMiB(this.#settings);
    const heapBytes = (fixedMiB ?? this.#profile.heapMiB) * MiB;
    if (fixedMiB !== undefined) return { cause: "fixedHeap", reachedBytes: peakBytes, limitBytes: heapBytes };
    return { cause: "heap", reachedBytes: peakBytes, limitBytes: Math.round(heapBytes / HEAP_SHARE) };
  }

  #describeExit(code: number | null, signal: NodeJS.Signals | null): RunnerEnd {
    const command = this.#commandStderr;
    // The journal has an outcome for each command before the one that was running.
    const ofCommand = command !== undefined && command.position === this.journal.read().length ? command.text : "";
    const output = (ofCommand + this.#stderr).trim().split("\n").slice(-STDERR_SHOWN_LINES).join("\n");
    const wasReady = this.#wasReady;
    // Node gives either a signal or a code.
    if (signal !== null) return { cause: "signal", signal, output, wasReady };
    return { cause: "exit", code: code!, output, wasReady };
  }

  #end(end: RunnerEnd, outOfMemory?: MemoryKill): void {
    // Until then the steps hold CPUs that the slot's next task may need.
    if (this.#stepsEnding !== undefined) return void this.#stepsEnding.then(() => this.#end(end, outOfMemory));
    const logPath = this.output?.taskLogPath;
    // The task's log must be complete before its failure is reported.
    if (logPath !== undefined) {
      return void this.output!.closeTaskLog().then((problem) => {
        if (problem !== undefined) notify(`Cannot write the log ${logPath}: ${problem}.`);
        this.#end(end, outOfMemory);
      });
    }
    this.#endOutputOfBatch();
    this.#hasEnded = true;
    const journal = this.journal.read();
    this.journal.close();
    for (const pipe of this.#child.stdio ?? []) pipe?.destroy();
    this.#deleteUnreportedFile(journal);
    this.#emit({ type: "runnerEnded", runner: this.#id, end, journal, outOfMemory, memory: this.meter });
  }

  /** If the runner died before the outcome that it was storing reached its journal, nobody else knows of the file. */
  #deleteUnreportedFile(journal: Outcome[]): void {
    const file = this.#storing;
    if (file === undefined || journal.some((outcome) => fileOfOutcome(outcome)?.file === file)) return;
    rm(join(this.#settings.valuesDirectory, file), { force: true }).catch((error) =>
      notify(`Cannot delete a stored value: ${messageOf(error)}`),
    );
  }
}

function inodeOf(path: string): number | undefined {
  return existsSync(path) ? statSync(path).ino : undefined;
}
