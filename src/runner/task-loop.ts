// Runs the tasks of a batch, one after another, and keeps the runner's side of the journal's rules.
import { nextTurn } from "../common/timer.js";
import type { StreamName } from "../protocol/command.js";
import type { GroupDefinition } from "../protocol/messages.js";
import { appendToJournal, isStopRequested } from "../protocol/pipe/journal.js";
import { hostClock, JOURNAL_DESCRIPTOR, type RunTasks, type TasksDone } from "../protocol/pipe/messages.js";
import { holdsCommands, NOTABLE_TASK_MS } from "../protocol/task-history.js";
import { encodeValue } from "../values/codec.js";
import { encodeFailure } from "../values/failure.js";
import { LIST_BYTES } from "../values/limits.js";
import { totalBytes, type Outcome } from "../values/types.js";
import { BatchAbort } from "./abort.js";
import type { TaskCall } from "./arguments.js";
import { isFollowingAsyncWork, runAsPartOf } from "./async-context.js";
import { mayStartPrograms } from "./may-start-programs.js";
import type { TaskSurroundings } from "./running-task.js";
import { WatchedCall, type Conclusion, type Ending } from "./watched-call.js";
import { restoreWorkingDirectory } from "./working-directory.js";

/** Looking for a stop request takes a system call, so it is done only this often. A task may start that much after one. */
const STOP_CHECK_INTERVAL_MS = 2;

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

export interface LoadedBatch {
  batch: RunTasks;
  group: GroupDefinition;
  call: TaskCall;
}

/** A task that waits for nothing costs neither a promise nor a turn of the event loop. */
export class TaskLoop {
  /** The loop of the batch that is running. */
  static present: TaskLoop | undefined;
  readonly abort = new BatchAbort(() => this.#presentPosition);
  readonly #group: GroupDefinition;
  readonly #batch: RunTasks;
  readonly #call: TaskCall;
  readonly #surroundings: TaskSurroundings;
  readonly #onDone: (done: TasksDone) => void;
  readonly #startedAt = hostClock();
  readonly #outcomes: Outcome[] = [];
  #taskStartedAt = this.#startedAt;
  #stopCheckedAt: number;
  #journalBytes = 0;
  /** Counted only if the batch has a limit on it. */
  #outcomeBytes = 0;
  /** Of the present task. An `awaited` one is running while the loop has returned, so its end must resume the loop. */
  #phase: "notStarted" | "running" | "awaited" | "ended" = "notStarted";
  /** Whether every task is watched from its start. Otherwise one is only once it has asked for `currentTask()`. */
  #watchesAll: boolean;
  #watched: WatchedCall | undefined;
  /** Set if the last task has ended the batch early. */
  #lastWords: Pick<TasksDone, "wasAborted" | "timeoutFailure" | "outOfMemory"> | undefined;

  constructor({ batch, group, call }: LoadedBatch, surroundings: TaskSurroundings, onDone: (done: TasksDone) => void) {
    this.#group = group;
    this.#batch = batch;
    this.#call = call;
    this.#surroundings = surroundings;
    this.#onDone = onDone;
    this.#stopCheckedAt = batch.sentAt;
    // A task that has its batch to itself may be the first to load what the others are watched for.
    const isAlone = batch.items.length === 1;
    this.#watchesAll = isAlone || group.settings.graceMs !== undefined || isFollowingAsyncWork() || mayStartPrograms();
  }

  /** The task that is running, which is watched from now on. Absent between tasks. */
  watch(): WatchedCall | undefined {
    const position = this.#presentPosition;
    if (position === undefined) return undefined;
    if (this.#watched?.place.position !== position) {
      const place = { group: this.#group, batch: this.#batch, position, abort: this.abort };
      this.#watched = new WatchedCall(place, this.#surroundings, this.#taskStartedAt);
      this.#watchesAll = true;
    }
    return this.#watched;
  }

  /** For a command that is to print into the runner's own stream. */
  claimOutput(stream: StreamName): void {
    this.#surroundings.marker.claim(stream);
  }

  get #presentPosition(): number | undefined {
    const position = this.#outcomes.length;
    const hasEnded = this.#watched?.place.position === position && this.#watched.task.hasEnded;
    return hasEnded || this.#phase === "notStarted" || this.#phase === "ended" ? undefined : position;
  }

  /** Must be called straight from the event loop: inside a microtask, `runQueuedWork` could run no other microtask. */
  start(): void {
    TaskLoop.present = this;
    this.#surroundings.marker.onBatchStart(this.#batch, holdsCommands(this.#group));
    // An `abort` that came through the pipe before now has found no loop.
    if (this.#group.settings.graceMs !== undefined) this.abort.checkJournal();
    // The batch may have been cancelled on its way here, or while its modules loaded.
    if (this.#isAskedToStop(this.#startedAt)) this.#finish();
    else this.#resume();
  }

  #resume(): void {
    // The loop also resumes in the middle of a task that has survived an uncaught error.
    if (this.#phase !== "running") this.#surroundings.marker.onTurn();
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
      if (this.#outcomes.length === this.#batch.items.length || this.#lastWords !== undefined) break;

      // The journal comes before the clock: a worker that reads it after the deadline then sees the last task to start.
      const isJournaled = this.#journalLastOutcome();
      if (!isJournaled || !this.#mayStartAnother()) break;
      this.#phase = "notStarted";
    }
    this.#finish();
  }

  #startTask(): void {
    this.#phase = "running";
    try {
      this.#surroundings.marker.onTaskStart(this.#outcomes.length, this.#taskStartedAt - this.#startedAt);
      const result = this.#watchesAll ? this.#callWatched() : this.#call(this.#batch.items[this.#outcomes.length]);
      if (!isThenable(result)) return this.#succeed(result);
      Promise.resolve(result)
        .then((value) => this.#succeed(value))
        .catch((thrown) => this.#fail(thrown));
    } catch (thrown) {
      this.#fail(thrown);
    }
  }

  #callWatched(): unknown {
    return runAsPartOf(this.watch()?.task, () => this.#call(this.#batch.items[this.#outcomes.length]));
  }

  #succeed(result: unknown): void {
    if (this.#mustConclude) this.#conclude({ result });
    else this.#endTask(encodeValue(result, "the result", this.#surroundings.store));
  }

  #fail(thrown: unknown): void {
    if (this.#mustConclude) this.#conclude({ thrown });
    else this.#endTask(encodeFailure(thrown, this.#surroundings.store));
  }

  /** The task that is ending may have been the first to start a program, in the middle of a batch. */
  get #mustConclude(): boolean {
    return this.#watchesAll || mayStartPrograms();
  }

  #conclude(ending: Ending): void {
    // The task is still running, since only this ends it.
    void this.watch()!.conclude(ending, (conclusion) => this.#onConcluded(conclusion));
  }

  #onConcluded(conclusion: Conclusion): void {
    if (conclusion.wasAborted) {
      this.#lastWords = conclusion;
      return this.#goOn();
    }
    const { outcome, outOfMemory } = conclusion;
    if (outOfMemory !== undefined) this.#lastWords = { outOfMemory };
    this.#endTask(outcome);
  }

  #endTask(outcome: Outcome): void {
    this.#outcomes.push(outcome);
    if (this.#batch.maxOutcomeBytes !== undefined) this.#outcomeBytes += totalBytes(outcome);
    this.#goOn();
  }

  #goOn(): void {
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
    // The run's record has each slow task by itself, and only a batch's last task is timed.
    if (now - this.#taskStartedAt >= NOTABLE_TASK_MS) return false;
    if (now >= deadline || this.#outcomeBytes >= maxOutcomeBytes || this.#isAskedToStop(now)) return false;
    this.#taskStartedAt = now;
    return true;
  }

  #isAskedToStop(now: number): boolean {
    if (now - this.#stopCheckedAt < STOP_CHECK_INTERVAL_MS) return false;
    this.#stopCheckedAt = now;
    return isStopRequested(JOURNAL_DESCRIPTOR);
  }

  #finish(): void {
    TaskLoop.present = undefined;
    const now = hostClock();
    const times = { busyMs: now - this.#startedAt, lastMs: now - this.#taskStartedAt };
    this.#surroundings.marker.onBatchEnd(times.busyMs);
    this.#onDone({ type: "done", outcomes: this.#outcomes, ...times, ...this.#lastWords });
  }
}

export function isThenable(value: unknown): boolean {
  return typeof value === "object" && typeof (value as Partial<PromiseLike<unknown>> | null)?.then === "function";
}
