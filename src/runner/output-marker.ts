// Tells the worker which task of a batch has printed what, by the marks of protocol/pipe/output-marks.ts.
//
// A mark is a system call, which a trivial task cannot afford. So a task is marked when it first prints through
// `process.stdout` or `process.stderr`. Native code and child programs print without the runner's knowing. For their sake
// a task is marked at its start too, where that costs little: if tasks are slow, or if the last batch has printed.
import { AsyncResource, executionAsyncId } from "node:async_hooks";
import type { StreamName } from "../protocol/command.js";
import { MARK_DESCRIPTORS, type RunTasks } from "../protocol/pipe/messages.js";
import { encodeMark, firstOwner, NO_TASK, type OutputOwner } from "../protocol/pipe/output-marks.js";
import { writeWhole } from "./blocking-output.js";

/** Tasks that take this long on average are all marked. To start a program takes about as long. */
const MARKED_TASK_MS = 2;
const STREAMS = ["stdout", "stderr"] as const;

/** Node numbers its timers, sockets and so on as they are made. Those that are made from now on get higher ids. */
function nextAsyncId(): number {
  return new AsyncResource("batchpool").asyncId();
}

export class OutputMarker {
  readonly #prefix: Buffer;
  /** Those below it are the runner's own, such as its pipe, through which a task's `signal` is aborted. */
  readonly #firstUsersAsyncId = nextAsyncId();
  readonly #owners: Record<StreamName, OutputOwner> = { stdout: NO_TASK.runner, stderr: NO_TASK.runner };
  /** Whose output is while no task is marked. */
  #usualOwner: OutputOwner = NO_TASK.runner;
  #markedStreams: readonly StreamName[] = [];
  /** Whether every task of this batch would find nothing to mark at its start, unless the tasks are slow. */
  #isQuiet = true;
  #wereTasksSlow = false;
  /** Of the task that started last. Absent between batches. */
  #position: number | undefined;
  /** The callback in which the present task was called, and the lowest id that the task's own can have. */
  #asyncIds = { caller: 0, firstOwn: 0 };

  /** Make it when the runner listens to its pipe, and has loaded no user's code. */
  constructor(prefix: Buffer) {
    this.#prefix = prefix;
  }

  onBatchStart({ items, markedStreams = [] }: RunTasks, holdsCommands: boolean): void {
    this.#usualOwner = firstOwner({ size: items.length, holdsCommands });
    this.#owners.stdout = this.#usualOwner;
    this.#owners.stderr = this.#usualOwner;
    this.#markedStreams = markedStreams;
    this.#isQuiet = markedStreams.length === 0;
  }

  /** Call this in each callback that goes on to start tasks. */
  onTurn(): void {
    this.#asyncIds = { caller: executionAsyncId(), firstOwn: nextAsyncId() };
  }

  /** `elapsedMs` is the time that the batch's earlier tasks have taken. */
  onTaskStart(position: number, elapsedMs: number): void {
    this.#position = position;
    const areTasksSlow = position === 0 ? this.#wereTasksSlow : elapsedMs >= position * MARKED_TASK_MS;
    if (this.#isQuiet && !areTasksSlow) return;
    for (const stream of STREAMS) {
      const isMarked = this.#runsFunctions && (areTasksSlow || this.#markedStreams.includes(stream));
      this.#mark(stream, isMarked ? position : this.#usualOwner);
    }
    this.#isQuiet = !areTasksSlow && this.#markedStreams.length === 0;
  }

  onBatchEnd(busyMs: number): void {
    if (this.#position !== undefined) this.#wereTasksSlow = busyMs >= (this.#position + 1) * MARKED_TASK_MS;
    this.#position = undefined;
  }

  /** Says that all which goes into the stream is the running task's, until that ends. */
  claim(stream: StreamName): void {
    if (this.#position !== undefined) this.#mark(stream, this.#position);
  }

  /** `write` puts into the stream what JavaScript has printed. */
  aroundWrite(stream: StreamName, write: () => void): void {
    if (this.#position === undefined || !this.#runsFunctions) return write();
    if (!this.#isInOlderCallback()) {
      this.claim(stream);
      return write();
    }
    const owner = this.#owners[stream];
    this.#mark(stream, NO_TASK.leftover);
    write();
    this.#mark(stream, owner);
  }

  /** Node is about to print an error that ends the runner, and for which the running task will be blamed. */
  onUncaughtError(): void {
    if (this.#runsFunctions) this.claim("stderr");
  }

  get #runsFunctions(): boolean {
    return this.#usualOwner !== NO_TASK.runner;
  }

  /** Whether this code runs for a timer, a socket or the like that was there before the present task. */
  #isInOlderCallback(): boolean {
    const id = executionAsyncId();
    return id > this.#firstUsersAsyncId && id < this.#asyncIds.firstOwn && id !== this.#asyncIds.caller;
  }

  #mark(stream: StreamName, owner: OutputOwner): void {
    if (this.#owners[stream] === owner) return;
    this.#owners[stream] = owner;
    this.#isQuiet = false;
    writeWhole(stream, encodeMark(this.#prefix, owner), MARK_DESCRIPTORS[stream]);
  }
}
