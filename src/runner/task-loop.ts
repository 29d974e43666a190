// Runs the tasks of a batch, one after another, and keeps the runner's side of the journal's rules.
import type { GroupDefinition } from "../protocol/messages.js";
import type { MemoryKill } from "../protocol/worker-messages.js";
import { appendToJournal, isStopRequested } from "../protocol/pipe/journal.js";
import {
  hostClock,
  JOURNAL_DESCRIPTOR,
  type KillSign,
  type RunTasks,
  type TasksDone,
} from "../protocol/pipe/messages.js";
import { encodeValue } from "../values/codec.js";
import { encodeFailure } from "../values/failure.js";
import { LIST_BYTES } from "../values/limits.js";
import { fileOfOutcome, totalBytes, type Argument, type Outcome } from "../values/types.js";
import { BatchAbort } from "./abort.js";
import type { TaskCall } from "./arguments.js";
import { isFollowingAsyncWork, runAsPartOf } from "./async-context.js";
import { outOfMemoryError, SHORTEST_KILLED_WORK_MS } from "./out-of-memory.js";
import { askWorker } from "./pipe.js";
import { RunningTask, type TaskSurroundings } from "./running-task.js";
import { whenSigtermIsSettled } from "./sigterm.js";
import { restoreWorkingDirectory } from "./working-directory.js";

/** Looking for a stop request takes a system call, so it is done only this often. A task may start that much after one. */
const STOP_CHECK_INTERVAL_MS = 2;

/** Read at start-up, because a task may install fake timers. */
export const nextTurn: (callback: () => void) => void = setImmediate;
/** Likewise. It is read for every task, and is quicker than `hostClock`. */
const { now: dateNow } = Date;

/**
 * Does what Node does between two callbacks: runs microtasks and ticks, and reports unhandled rejections.
 * `process._tickCallback` is deprecated, but the only other way is a turn of the event loop after each task, with which
 * a long map of trivial tasks runs at 0.6 times the speed. On a Node without it tasks still run, but a rejection that one
 * leaves behind surfaces only after its batch.
 */
const runQueuedWork = withoutWarning((process as { _tickCallback?: () => void })._tickCallback ?? (() => {}));

/**
 * Under `--pending-deprecation`, Node wraps the function in one that warns, and makes the original its prototype.
 * With `--throw-deprecation` too, that warning would crash every task.
 */
function withoutWarning(callback: () => void): () => void {
  const original = Object.getPrototypeOf(callback) as () => void;
  return original === Function.prototype ? callback : original;
}

/** How a task's function has ended. */
type Ending = { result: unknown } | { thrown: unknown };

export interface LoadedBatch {
  batch: RunTasks;
  group: GroupDefinition;
  call: TaskCall;
}

/** A task that waits for nothing costs neither a promise nor a turn of the event loop. */
export class TaskLoop {
  /** The loop of the batch that is running. */
  static present: TaskLoop | undefined;
  readonly group: GroupDefinition;
  readonly abort = new BatchAbort(() => (this.#isInTask ? this.#outcomes.length : -1));
  readonly #batch: RunTasks;
  readonly #call: TaskCall;
  readonly #surroundings: TaskSurroundings;
  readonly #onDone: (done: TasksDone) => void;
  readonly #startedAt = hostClock();
  readonly #outcomes: Outcome[] = [];
  #stopCheckedAt: number;
  /** One reading of the clock serves as a task's end and the next one's start. */
  #taskStartedAt = 0;
  #taskEndedAt = dateNow();
  #journalBytes = 0;
  /** Counted only if the batch has a limit on it. */
  #outcomeBytes = 0;
  /** Of the present task. An `awaited` one is running while the loop has returned, so its end must resume the loop. */
  #phase: "notStarted" | "running" | "awaited" | "ended" = "notStarted";
  /** Whether the present task's function has yet to end. The task itself ends later, if the worker must be asked first. */
  #isInTask = false;
  /** Made only for a task that asks for it. */
  #task: RunningTask | undefined;
  /** Either of these ends the batch. */
  #wasAborted = false;
  #memoryKill: MemoryKill | undefined;

  constructor({ batch, group, call }: LoadedBatch, surroundings: TaskSurroundings, onDone: (done: TasksDone) => void) {
    this.group = group;
    this.#batch = batch;
    this.#call = call;
    this.#surroundings = surroundings;
    this.#onDone = onDone;
    this.#stopCheckedAt = batch.sentAt;
  }

  /** Absent between tasks. */
  get task(): RunningTask | undefined {
    if (!this.#isInTask) return undefined;
    const place = { group: this.group, batch: this.#batch, position: this.#outcomes.length, abort: this.abort };
    this.#task ??= new RunningTask(place, this.#surroundings);
    return this.#task;
  }

  /** Asks whether a program of the present task was killed for memory. If so, the task's outcome must say that. */
  async findMemoryKill(sign: KillSign): Promise<MemoryKill | undefined> {
    if (sign !== "killed" && !this.#wasSlow()) return undefined;
    const answer = await askWorker({ type: "askAboutKill", sign });
    this.#memoryKill = answer?.kill;
    return this.#memoryKill;
  }

  /** Must be called straight from the event loop: inside a microtask, `runQueuedWork` could run no other microtask. */
  start(): void {
    TaskLoop.present = this;
    // An `abort` that came through the pipe before now has found no loop.
    if (this.group.settings.graceMs !== undefined) this.abort.checkJournal();
    // The batch may have been cancelled on its way here, or while its modules loaded.
    if (this.#isAskedToStop(this.#startedAt)) this.#finish();
    else this.#resume();
  }

  #resume(): void {
    for (;;) {
      if (this.#phase === "notStarted") this.#startTask();
      try {
        // A rejection that the task left unhandled ends the runner here, while the blame is still this task's.
        runQueuedWork();
      } catch (error) {
        // The error stays uncaught, as in a local call. If the user's handler lets the process live, the batch goes on.
        nextTurn(() => this.#resume());
        throw error;
      }
      if (this.#phase === "running") {
        this.#phase = "awaited";
        return;
      }
      restoreWorkingDirectory();
      if (this.#outcomes.length === this.#batch.items.length) break;
      if (this.#wasAborted || this.#memoryKill !== undefined) break;

      // The journal comes before the clock: a worker that reads it after the deadline then sees the last task to start.
      const isJournaled = this.#journalLastOutcome();
      if (!isJournaled || !this.#mayStartAnother()) break;
      this.#phase = "notStarted";
    }
    this.#finish();
  }

  #startTask(): void {
    this.#phase = "running";
    this.#isInTask = true;
    this.#task = undefined;
    this.#taskStartedAt = this.#taskEndedAt;
    try {
      const item = this.#batch.items[this.#outcomes.length];
      const result = isFollowingAsyncWork() ? this.#callAsTask(item) : this.#call(item);
      if (!isThenable(result)) return this.#succeed(result);
      Promise.resolve(result)
        .then((value) => this.#succeed(value))
        .catch((thrown) => this.#fail(thrown));
    } catch (thrown) {
      this.#fail(thrown);
    }
  }

  #callAsTask(item: Argument): unknown {
    return runAsPartOf(this.task, () => this.#call(item));
  }

  #succeed(result: unknown): void {
    const isPlain = !this.#wasSlow() && this.#task === undefined && this.group.settings.graceMs === undefined;
    if (!isPlain) return void this.#conclude({ result });
    this.#addOutcome(encodeValue(result, "the result", this.#surroundings.store));
    this.#endTask();
  }

  #fail(thrown: unknown): void {
    void this.#conclude({ thrown });
  }

  /** Ends a task that may have been aborted, have lost a program, or have spoken. It waits only where it has to. */
  async #conclude(ending: Ending): Promise<void> {
    // Before any wait, during which a timer could change the value.
    let outcome = this.#encode(ending);
    // A command has asked for itself.
    if (this.group.kind !== "commands" && this.#wasSlow()) outcome = await this.#unlessKilled(outcome, ending);
    if (this.group.settings.graceMs !== undefined) {
      this.abort.checkJournal();
      await whenSigtermIsSettled();
    }
    const task = this.#task;
    if (task !== undefined) task.hasEnded = true;
    this.#wasAborted = this.abort.spoilsOutcome;
    this.#isInTask = false;
    if (this.#wasAborted) this.#discard(outcome);
    else this.#addOutcome(outcome);
    // The worker may read the journal before the pipe, and must have a task's messages before its outcome.
    const isLast = this.#outcomes.length === this.#batch.items.length;
    if (task?.hasSpoken && !isLast) await askWorker({ type: "catchUp" });
    this.#endTask();
  }

  /** Whether the present task has run for long enough to have lost a program. */
  #wasSlow(): boolean {
    this.#taskEndedAt = dateNow();
    return this.#taskEndedAt - this.#taskStartedAt >= SHORTEST_KILLED_WORK_MS;
  }

  /** A result may be cut short although the task has noticed nothing, as after `execSync("a | b")`. */
  async #unlessKilled(outcome: Outcome, ending: Ending): Promise<Outcome> {
    const cause = "thrown" in ending ? ending.thrown : undefined;
    const kill = await this.findMemoryKill("thrown" in ending ? "failed" : "none");
    if (kill === undefined) return outcome;
    this.#discard(outcome);
    return this.#encode({ thrown: outOfMemoryError("TASK_CRASHED", this.task!.view, kill, { cause }) });
  }

  #discard(outcome: Outcome): void {
    const stored = fileOfOutcome(outcome);
    if (stored !== undefined) this.#surroundings.store.remove(stored.file);
  }

  #encode(ending: Ending): Outcome {
    const { store } = this.#surroundings;
    try {
      return "thrown" in ending ? encodeFailure(ending.thrown, store) : encodeValue(ending.result, "the result", store);
    } catch (error) {
      return encodeFailure(error, store);
    }
  }

  #addOutcome(outcome: Outcome): void {
    this.#outcomes.push(outcome);
    if (this.#batch.maxOutcomeBytes !== undefined) this.#outcomeBytes += totalBytes(outcome);
  }

  #endTask(): void {
    this.#isInTask = false;
    if (this.#phase === "awaited") nextTurn(() => this.#resume());
    this.#phase = "ended";
  }

  /** Gives false if the journal has no room, or if the outcomes so far already fill a message. */
  #journalLastOutcome(): boolean {
    if (this.#journalBytes >= LIST_BYTES) return false;
    const written = appendToJournal(JOURNAL_DESCRIPTOR, this.#outcomes[this.#outcomes.length - 1]);
    this.#journalBytes += written;
    return written > 0;
  }

  #mayStartAnother(): boolean {
    const { deadline, maxOutcomeBytes = Infinity } = this.#batch;
    const now = hostClock();
    return now < deadline && this.#outcomeBytes < maxOutcomeBytes && !this.#isAskedToStop(now);
  }

  #isAskedToStop(now: number): boolean {
    if (now - this.#stopCheckedAt < STOP_CHECK_INTERVAL_MS) return false;
    this.#stopCheckedAt = now;
    return isStopRequested(JOURNAL_DESCRIPTOR);
  }

  #finish(): void {
    TaskLoop.present = undefined;
    const done: TasksDone = { type: "done", outcomes: this.#outcomes, busyMs: hostClock() - this.#startedAt };
    if (this.#wasAborted) done.wasAborted = true;
    else if (this.#memoryKill !== undefined) done.outOfMemory = this.#memoryKill;
    this.#onDone(done);
  }
}

export function isThenable(value: unknown): boolean {
  return typeof value === "object" && typeof (value as Partial<PromiseLike<unknown>> | null)?.then === "function";
}
