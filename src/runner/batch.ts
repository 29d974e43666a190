import { LIST_BYTES } from "../values/limits.js";
import { encodeValue, type ValueWriter } from "../values/codec.js";
import { encodeFailure } from "../values/failure.js";
import type { Outcome } from "../values/types.js";
import { appendToJournal, isStopRequested } from "../protocol/pipe/journal.js";
import { hostClock, JOURNAL_DESCRIPTOR, type Done, type Run } from "../protocol/pipe/messages.js";
import type { Call } from "./definitions.js";
import { returnHome } from "./directory.js";
import { nextTurn, runQueuedWork } from "./event-loop.js";

/** How often to look whether the batch has been recalled, which takes a system call. */
const LOOK_MS = 2;

/** Runs a batch's tasks in order. One that waits for nothing costs neither a promise nor a turn of the event loop. */
export class TaskLoop {
  private readonly startedAt = hostClock();
  private readonly outcomes: Outcome[] = [];
  private lookedAt = this.startedAt;
  private journalBytes = 0;
  /** Of the present task. `awaited`: it is running, and its end must resume the batch. */
  private phase: "due" | "running" | "awaited" | "ended" = "due";

  constructor(
    private readonly run: Run,
    private readonly call: Call,
    private readonly store: ValueWriter,
    private readonly onDone: (done: Done) => void,
  ) {}

  /** Call it straight from the event loop: inside a microtask, no other microtask can run. */
  proceed(): void {
    do {
      if (this.phase === "due") this.begin();
      try {
        // A rejection that the task left unhandled ends the runner here, while the blame is still this task's.
        runQueuedWork();
      } catch (error) {
        // Uncaught, as it would be without us. The user may have a handler that lets the process live.
        nextTurn(() => this.proceed());
        throw error;
      }
      if (this.phase === "running") return void (this.phase = "awaited");
    } while (this.moveOn());
    this.onDone({ type: "done", outcomes: this.outcomes, busyMs: hostClock() - this.startedAt });
  }

  private begin(): void {
    this.phase = "running";
    try {
      const result = this.call(this.run.items[this.outcomes.length]);
      if (typeof result !== "object" || !isThenable(result)) return this.succeed(result);
      void Promise.resolve(result)
        .then((value) => this.succeed(value))
        .catch((thrown) => this.fail(thrown));
    } catch (thrown) {
      this.fail(thrown);
    }
  }

  private succeed(result: unknown): void {
    this.end(encodeValue(result, "the result", this.store));
  }

  private fail(thrown: unknown): void {
    this.end(encodeFailure(thrown, this.store));
  }

  private end(outcome: Outcome): void {
    this.outcomes.push(outcome);
    if (this.phase === "awaited") nextTurn(() => this.proceed());
    this.phase = "ended";
  }

  /** Whether another task is to start. */
  private moveOn(): boolean {
    const { outcomes, run } = this;
    returnHome();
    if (outcomes.length === run.items.length || this.journalBytes >= LIST_BYTES) return false;
    const written = appendToJournal(JOURNAL_DESCRIPTOR, outcomes[outcomes.length - 1]);
    this.journalBytes += written;
    this.phase = "due";
    // In this order: a worker that reads the journal after the deadline then knows that nothing later will start.
    return written > 0 && this.mayStart(hostClock());
  }

  private mayStart(now: number): boolean {
    if (now >= this.run.deadline) return false;
    if (now - this.lookedAt < LOOK_MS) return true;
    this.lookedAt = now;
    return !isStopRequested(JOURNAL_DESCRIPTOR);
  }
}

function isThenable(value: object | null): boolean {
  return typeof (value as Partial<PromiseLike<unknown>> | null)?.then === "function";
}
