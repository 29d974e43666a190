// The shell around the worker's core. It turns what happens into events, and carries out the core's instructions.
import { BatchpoolError, internalError, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { after } from "../common/timer.js";
import { formatSize } from "../common/units.js";
import { Waiters } from "../common/waiters.js";
import { giveMemoryBack } from "../host/heap.js";
import type { Link } from "../protocol/link.js";
import type { ChunkReply, ChunkRequest } from "../protocol/chunk-messages.js";
import type { ToWorker } from "../protocol/messages.js";
import type { FromWorker, UsageReport } from "../protocol/worker-messages.js";
import { hostClock } from "../protocol/pipe/messages.js";
import { TEAR_DOWN_LIMIT_MS } from "../protocol/tear-down.js";
import { USAGE_INTERVAL_MS } from "../protocol/usage.js";
import { encodeFailure } from "../values/failure.js";
import { DirectoryStore } from "../values/store.js";
import { Transfers } from "../protocol/transfer.js";
import type { Failure, Outcome } from "../values/types.js";
import type { DepartureReason, RunnerEvent, RunnerMemory, WorkerEvent, WorkerInstruction } from "./core/events.js";
import { WorkerCore } from "./core/worker-core.js";
import { KILL_SCORES } from "./core/yielding.js";
import { LocalValueCache } from "./local-value-cache.js";
import { MemoryWatch } from "./memory-watch.js";
import { endStepsOfLostWorker } from "./mpi.js";
import { Outbox } from "./outbox.js";
import { OutputRecorder } from "./output-recorder.js";
import { OutputWindow } from "./output-window.js";
import { RunnerProcess } from "./runner-process.js";
import type { RunnerSettings } from "./spawn-runner.js";

/** A batch system that ends all that a job has on a node does not end the ranks and the worker at the very same moment. */
const STILL_HERE_DELAY_MS = 1000;

export type WorkerLink = Link<ToWorker | ChunkReply>;

/** A worker's time on one connection. To the scheduler, a worker that joins again is a new one. */
export class WorkerSession {
  readonly #link: WorkerLink;
  readonly #settings: RunnerSettings;
  readonly #onDeadline: (leftMs: number) => void;
  readonly #core: WorkerCore;
  readonly #runners = new Map<number, RunnerProcess>();
  readonly #transfers = new Transfers((request) => this.#send(request));
  readonly #cache: LocalValueCache | undefined;
  readonly #outbox: Outbox;
  readonly #memory: MemoryWatch;
  readonly #recorder: OutputRecorder | undefined;
  readonly #runnerEnds = new Waiters();
  /** By client. */
  readonly #outputWindows = new Map<number, OutputWindow>();
  #wakeTimer: { at: number; stop: () => void } | undefined;
  #isOver = false;
  #bug: BatchpoolError | undefined;

  /** `onDeadline` is called when the scheduler says how long the worker has until it must leave. */
  constructor(link: WorkerLink, settings: RunnerSettings, onDeadline: (leftMs: number) => void) {
    const { resources, devices, nodeOptions, env, cachesValues, valuesDirectory } = settings;
    this.#link = link;
    this.#settings = settings;
    this.#onDeadline = onDeadline;
    const nodeFlags = [...nodeOptions, env.NODE_OPTIONS ?? ""];
    this.#core = new WorkerCore({ resources, devices, nodeFlags, memory: settings.memory });
    this.#memory = new MemoryWatch(resources.memoryBytes, (bytes) => this.#onClogged(bytes));
    if (cachesValues) this.#cache = new LocalValueCache(new DirectoryStore(valuesDirectory), this.#transfers);
    if (settings.outputFile !== undefined) this.#recorder = new OutputRecorder(settings.outputFile);
    this.#outbox = new Outbox((messages) => link.send(messages), this.#cache);
  }

  /** Resolves when the worker has left. Rejects with `CONNECTION_FAILED` if the link breaks, or with `INTERNAL`. */
  async serve(): Promise<void> {
    const sampling = setInterval(() => this.#reportUsage(), USAGE_INTERVAL_MS);
    try {
      while (!this.#isOver) {
        for (const message of await this.#link.receive()) this.#onMessage(message);
      }
    } catch (error) {
      // Closing the link makes a pending `receive` throw.
      if (!this.#isOver) {
        this.#cancelTasksWithGrace();
        throw error;
      }
    } finally {
      clearInterval(sampling);
      this.#end();
      const haveAllEnded = (): boolean =>
        [...this.#runners.values()].every(({ pid, hasOutputToCome }) => pid === undefined && !hasOutputToCome);
      await this.#runnerEnds.atMost(TEAR_DOWN_LIMIT_MS, haveAllEnded);
      // Not awaited, since a stalled file server must not keep the worker. Its process lives on while it is writing.
      void this.#recorder?.close();
    }
    if (this.#bug !== undefined) throw this.#bug;
  }

  /** Says how long the worker has until it must leave because of its walltime. */
  setTimeLeft(leftMs: number): void {
    this.#tellCore({ type: "deadline", leftMs });
  }

  /** After a signal, the worker may stay for the `grace` of its tasks. */
  leave(reason: DepartureReason): void {
    if (this.#isOver) return;
    // The batch system may be ending the job for its memory.
    if (reason === "signal") this.#tellCore({ ...this.#takeSample(), isLast: true });
    this.#tellCore(this.#mustLeave(reason));
  }

  // ---- Events ----

  #onMessage(message: ToWorker | ChunkReply): void {
    if (this.#isOver) return;
    switch (message.type) {
      case "chunk":
        return this.#transfers.onReply(message);
      case "discard":
        void this.#cache?.discard(message.file);
        return;
      case "outputTaken":
        return this.#outputWindows.get(message.client)?.onTaken(message.bytes);
      // A runner may have ended since it spoke.
      case "messageTaken":
        return this.#runners.get(message.runner)?.messageWindow.onAnswered(message);
      case "stateKept":
        return this.#runners.get(message.runner)?.onStateKept(message);
      case "areYouThere":
        return this.#answerInAMoment({ type: "stillHere", batch: message.batch });
      case "endSteps":
        return void endStepsOfLostWorker(message.jobId, message.stepName);
      case "deadline":
        return this.#onDeadline(message.leftMs);
      case "leave":
        this.#cancelTasksWithGrace();
        return this.#end();
      case "clientJoined": {
        const { type, client, root, ...context } = message;
        this.#outputWindows.set(client, new OutputWindow());
        const runnersInCwd = [...this.#runners.keys()].filter((id) => this.#runner(id).wasStartedIn(context));
        return this.#tellCore({ type, client, root, context, runnersInCwd });
      }
      case "clientLeft":
        this.#outputWindows.delete(message.client);
        this.#reportUsage();
        return this.#tellCore(message);
      default:
        return this.#tellCore(message);
    }
  }

  #answerInAMoment(answer: FromWorker): void {
    setTimeout(() => this.#link.send([answer]), STILL_HERE_DELAY_MS).unref();
  }

  /** The cluster has closed, or cannot be reached. Nobody waits for a long `grace` then. */
  #cancelTasksWithGrace(): void {
    for (const [id, runner] of this.#runners) {
      const graceMs = this.#core.graceOf(id);
      if (graceMs === undefined) continue;
      runner.abort("cancelled");
      runner.endInGoodOrder(Math.min(graceMs, TEAR_DOWN_LIMIT_MS));
    }
  }

  #onRunnerEvent(event: RunnerEvent): void {
    if (event.type === "runnerEnded") this.#runners.delete(event.runner);
    if (event.type === "runnerExited" || event.type === "runnerEnded") this.#runnerEnds.review();
    if (event.type === "done" && !this.#isOver) {
      this.#flushForwardedOutput(event.runner);
      // The runner's next batch may forward nothing. If it does, its first output pauses the runner again.
      this.#runner(event.runner).output?.resume();
    }
    this.#tellCore(event);
  }

  #onJobEnding(): void {
    notify("Slurm is ending the job: leaving.");
    this.leave("signal");
  }

  /** Every task here would be killed for memory that is not its own. The scheduler sends the worker away when it is idle. */
  #onClogged(bytes: number): void {
    notify(
      `${formatSize(bytes)} of the job's memory belongs to no process, as files in /dev/shm do: taking no more tasks.`,
    );
    this.#send({ type: "ending" });
  }

  #mustLeave(reason: DepartureReason): WorkerEvent {
    const journals = new Map([...this.#runners.keys()].map((id) => [id, this.#readJournal(id)]));
    return { type: "mustLeave", reason, journals };
  }

  #takeSample(): Extract<WorkerEvent, { type: "memorySampled" }> {
    const startedAt = hostClock();
    this.#memory.sample();
    const runners = new Map<number, RunnerMemory>();
    for (const [id, { meter }] of this.#runners) {
      if (meter !== undefined) runners.set(id, meter);
    }
    return { type: "memorySampled", runners, ownBytes: this.#memory.ownBytes, tookMs: hostClock() - startedAt };
  }

  /** What a task has printed must reach its client before its outcome does. */
  #flushForwardedOutput(runner: number): void {
    if (this.#core.forwardsOutputOf(runner)) this.#runner(runner).output?.flush();
  }

  #readJournal(runner: number): Outcome[] {
    const journal = this.#runner(runner).journal.read();
    if (journal.length > 0) this.#flushForwardedOutput(runner);
    return journal;
  }

  /** Every event reaches the core through here. An exception may leave its state half changed, so it ends the worker. */
  #tellCore(event: WorkerEvent): void {
    if (this.#isOver) return;
    try {
      // Some instructions give rise to an event at once. Those events join this list, and are handled in turn.
      const events = [event];
      for (const next of events) {
        for (const instruction of this.#core.handle(next, hostClock())) this.#carryOut(instruction, events);
      }
      this.#setWakeTimer();
    } catch (error) {
      this.#bug = internalError("worker", error);
      this.#end({ type: "failed", problem: this.#bug.message });
    }
  }

  /**
   * Each batch moves `wakeAt` twice. A timer that is due too early is left alone, since an early `wake` does no harm.
   * That takes some 3% off a task's round trip.
   */
  #setWakeTimer(): void {
    const at = this.#core.wakeAt;
    if (this.#isOver || at >= (this.#wakeTimer?.at ?? Infinity)) return;
    this.#wakeTimer?.stop();
    const stop = after(Math.max(0, Math.ceil(at - hostClock())), () => {
      this.#wakeTimer = undefined;
      this.#tellCore({ type: "wake" });
    });
    this.#wakeTimer = { at, stop };
  }

  // ---- Instructions ----

  #carryOut(instruction: WorkerInstruction, events: WorkerEvent[]): void {
    switch (instruction.type) {
      case "report":
        return this.#outbox.addNews(instruction.slot, instruction.report, instruction.delay);
      case "passOn":
        this.#runner(instruction.message.runner).messageWindow.onSent(instruction.message);
        return this.#outbox.addNews(instruction.slot, instruction.message, "turn");
      case "forwardOutput":
        return this.#forwardOutput(instruction);
      case "tellClient":
      case "tellScheduler":
        return this.#send(instruction.message);
      case "fetchFiles":
        void this.#fetchFiles(instruction);
        return;
      case "startRunner":
        return this.#startRunner(instruction, events);
      case "tellRunner":
        return this.#runner(instruction.runner).send(instruction.messages, instruction.batch);
      case "requestStop":
        return this.#runner(instruction.runner).journal.requestStop();
      case "readJournal": {
        const { runner } = instruction;
        const journal = this.#readJournal(runner);
        this.#runner(runner).onStalled(journal.length);
        events.push({ type: "journalRead", runner, journal });
        return;
      }
      case "killRunner":
        if (instruction.hasTimedOutCommand) return this.#runner(instruction.runner).killAfterCommand();
        // There is no process if the runner has just failed to start.
        return this.#runners.get(instruction.runner)?.kill();
      case "abortTask":
        return this.#runner(instruction.runner).abort(instruction.reason);
      case "endRunner":
        return this.#runner(instruction.runner).endInGoodOrder();
      case "markIdle":
        return this.#runners.get(instruction.runner)?.meter?.setKillScore(KILL_SCORES.idle);
      case "markSettled":
        return this.#runners.get(instruction.runner)?.meter?.setKillScore(KILL_SCORES.settled);
      case "sampleMemory":
        events.push(this.#takeSample());
        return;
      case "freeMemory":
        return giveMemoryBack();
      case "askToLeave":
        events.push(this.#mustLeave("signal"));
        return;
      case "leave":
        return this.#end({ type: "leaving", reason: instruction.reason });
    }
  }

  #forwardOutput({ runner, output }: Extract<WorkerInstruction, { type: "forwardOutput" }>): void {
    this.#outbox.addOutput(output);
    // Only a runner that was started can have printed.
    this.#outputWindows.get(output.client)?.onSent(output.data.length, this.#runner(runner).output!);
  }

  async #fetchFiles({ slot, batch, files }: Extract<WorkerInstruction, { type: "fetchFiles" }>): Promise<void> {
    let failure: Failure | undefined;
    try {
      await this.#cache?.fetch(files);
    } catch (error) {
      failure = encodeFailure(error);
    }
    this.#tellCore({ type: "filesFetched", slot, batch, failure });
  }

  #startRunner(instruction: Extract<WorkerInstruction, { type: "startRunner" }>, events: WorkerEvent[]): void {
    const { runner } = instruction;
    try {
      const emit = (event: RunnerEvent): void => this.#onRunnerEvent(event);
      const shared = { memory: this.#memory, recorder: this.#recorder, onJobEnding: () => this.#onJobEnding() };
      this.#runners.set(runner, new RunnerProcess(instruction, this.#settings, shared, emit));
    } catch (error) {
      const end = { cause: "notStarted", problem: messageOf(error) } as const;
      events.push({ type: "runnerEnded", runner, end, journal: [] });
    }
  }

  #runner(id: number): RunnerProcess {
    const runner = this.#runners.get(id);
    if (runner === undefined) throw new Error(`Runner ${id} has no process.`);
    return runner;
  }

  // ---- The link ----

  #send(message: FromWorker | UsageReport | ChunkRequest): void {
    this.#link.send([message]);
  }

  /** Called at intervals, and also before runners are killed, since the record of their peak memory goes with them. */
  #reportUsage(): void {
    this.#send({ type: "usage", usage: this.#memory.sample() });
  }

  #end(farewell?: FromWorker): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#wakeTimer?.stop();
    this.#outbox.flush();
    if (farewell !== undefined) this.#send(farewell);
    this.#reportUsage();
    this.#transfers.end(new BatchpoolError("CLOSED", "The worker has left."));
    // After a bug, the core's state cannot be trusted.
    const withTearDown = this.#bug === undefined ? this.#core.runnersWithTearDown : [];
    for (const [id, runner] of this.#runners) {
      if (withTearDown.includes(id)) runner.endInGoodOrder();
      else if (!runner.isEnding) runner.kill();
    }
    this.#link.close();
  }
}
