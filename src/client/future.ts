import { BatchpoolError } from "../common/errors.js";
import type { TaskStatus } from "../protocol/messages.js";
import type { TaskRun } from "../protocol/views.js";
import { decodeInline, decodeParts } from "../values/codec.js";
import type { Inline } from "../values/types.js";
import type { ClassKeeper } from "./class-keeper.js";
import type { ClientGroup } from "./group.js";
import type { HeldStep } from "./held-task.js";
import { LargeResult } from "./large-result.js";
import type { MessageHandler } from "./options.js";
import { cancelledError, subscribeToAbort } from "./signal.js";
import type { Future, TaskInfo } from "./types.js";

/** Holds a future from when its task is sent until it settles. */
export interface FutureOwner {
  readonly group: ClientGroup;
  /** The future of this task has settled. */
  release(index: number): void;
}

/** A result as its task returned it, whatever the driver has since done to the decoded value. */
type OriginalResult = Inline | LargeResult;

export interface Fulfilment {
  name: "fulfilled";
  value: unknown;
  original: OriginalResult;
}

type SettledPhase = Fulfilment | { name: "rejected"; error: unknown };

/** A task stays `unsent` while it waits in the driver for a dependency that the scheduler does not know. */
export type FuturePhase = { name: "unsent" } | { name: "sent"; owner: FutureOwner; index: number } | SettledPhase;

const statesByFuture = new WeakMap<object, FutureState>();

/** Gives `undefined` for anything but a future. */
export function stateOfFuture(value: unknown): FutureState | undefined {
  return value instanceof Promise ? statesByFuture.get(value) : undefined;
}

/** The client's side of a future. The user's side, `future`, is a plain promise with two more methods. */
export class FutureState {
  readonly future: Future<unknown>;
  name: string;
  onMessage?: MessageHandler;
  /** Present if the task has the option `keepClasses`. */
  keeper?: ClassKeeper;
  /** Present if its result has kept its classes: those that the result only names, which a dependent task needs too. */
  resultClasses?: object[];
  /** Present if the task is a step of a pipeline. */
  step?: HeldStep;
  #phase: FuturePhase = { name: "unsent" };
  /** The latest run that the client has heard of. */
  #run?: TaskRun;
  /** Whether `#run` is the one that gave the task's outcome. */
  #hasLastRun = false;
  /** Present from when the task is stopped until the scheduler has said where it ran: the calls of `info` that wait. */
  #awaitingLastRun?: (() => void)[];
  #isHandled = false;
  #unsubscribeFromSignal?: () => void;
  #resolvePromise!: (value: unknown) => void;
  #rejectPromise!: (error: unknown) => void;

  constructor(name: string) {
    this.name = name;
    this.future = new Promise((resolve, reject) => {
      this.#resolvePromise = resolve;
      this.#rejectPromise = reject;
    }) as Future<unknown>;
    this.future.cancel = () => this.cancel();
    this.future.info = () => this.#info();
    statesByFuture.set(this.future, this);
  }

  get phase(): FuturePhase {
    return this.#phase;
  }

  get isSettled(): boolean {
    return this.#phase.name === "fulfilled" || this.#phase.name === "rejected";
  }

  get hasLastRun(): boolean {
    return this.#hasLastRun;
  }

  /** The result as its task returned it, and as `decodeInline` gives it. Undefined while there is none. */
  readBack(): unknown {
    const phase = this.#phase;
    if (phase.name !== "fulfilled") return decodeInline(this.step?.storedResult?.value);
    if (!(phase.original instanceof LargeResult)) return decodeInline(phase.original);
    const parts = phase.original.readParts();
    return parts ? decodeParts(parts) : phase.value;
  }

  cancelOnAbort(signal: AbortSignal): void {
    this.#unsubscribeFromSignal = subscribeToAbort(signal, (reason) => this.cancel(reason));
  }

  /** `index` is the task's index in the owner's group. */
  markSent(owner: FutureOwner, index: number): void {
    this.#phase = { name: "sent", owner, index };
  }

  /** Keeps a rejection, past or future, from being reported as unhandled. */
  markHandled(): void {
    this.#isHandled = true;
    if (this.#phase.name === "rejected") this.future.catch(() => {});
  }

  resolve(value: unknown, original: OriginalResult): void {
    if (this.isSettled) return;
    this.#settle({ name: "fulfilled", value, original });
    this.#resolvePromise(value);
  }

  reject(error: unknown): void {
    if (this.isSettled) return;
    this.step?.stop(error);
    this.#settle({ name: "rejected", error });
    // A user who cancels a task, closes the client or wants a dry run has asked for this rejection, and need not await it.
    if (this.#isHandled || wasAskedFor(error)) this.markHandled();
    this.#rejectPromise(error);
  }

  cancel(reason?: unknown): void {
    if (this.isSettled) return;
    if (this.#phase.name === "sent") this.#phase.owner.group.cancel(this.#phase.index);
    this.reject(cancelledError(reason));
  }

  setLastRun(run: TaskRun): void {
    this.#run = run;
    this.#hasLastRun = true;
  }

  /** The task is being stopped. `info` waits for `onStatusAtStop`. */
  expectLastRun(): void {
    this.#awaitingLastRun = [];
  }

  onStatusAtStop(status: TaskStatus | undefined): void {
    this.#onStatus(status);
    const run = this.#run;
    // The start is by the scheduler's clock, which may be ahead of this one.
    if (run && status?.isRunning) this.#run = { ...run, endedAt: Math.max(run.startedAt, Date.now()) };
    this.#awaitingLastRun?.forEach((resume) => resume());
    this.#awaitingLastRun = undefined;
  }

  #onStatus(status: TaskStatus | undefined): void {
    if (status?.run && !this.#hasLastRun) this.#run = status.run;
  }

  async #info(): Promise<TaskInfo> {
    const isRunning = await this.#askWhetherRunning();
    const waiters = this.#awaitingLastRun;
    if (waiters) await new Promise<void>((resume) => waiters.push(resume));
    const run = this.#run;
    return {
      name: this.name,
      // An outcome that has come may wait for its file or for `onMessage`. Until then the task has not ended for the user.
      state: stateOf(this.#phase, { isRunning: isRunning || this.#hasLastRun, isFromCache: this.step?.isFromCache }),
      attempts: run?.attempt ?? 0,
      host: run?.host,
      jobId: run?.jobId,
      startedAt: run?.startedAt,
      endedAt: run?.endedAt,
      peakMemoryBytes: run?.peakBytes,
    };
  }

  /** Also brings `#run` up to date. The group of a future that is `sent` has not been finished. */
  #askWhetherRunning(): Promise<boolean> {
    const phase = this.#phase;
    if (phase.name !== "sent" || this.#hasLastRun) return Promise.resolve(false);
    const { session, id } = phase.owner.group;
    return new Promise((resolve) => {
      session.questions.askAboutTask(id, phase.index, (status) => {
        this.#onStatus(status);
        resolve(status?.isRunning ?? false);
      });
    });
  }

  #settle(phase: SettledPhase): void {
    const before = this.#phase;
    this.#phase = phase;
    this.#unsubscribeFromSignal?.();
    this.#unsubscribeFromSignal = undefined;
    if (before.name === "sent") before.owner.release(before.index);
  }
}

function stateOf(phase: FuturePhase, { isRunning = false, isFromCache = false }): TaskInfo["state"] {
  if (phase.name === "fulfilled") return isFromCache ? "cached" : "done";
  if (phase.name === "rejected") return wasAskedFor(phase.error) ? "cancelled" : "failed";
  return isRunning ? "running" : "waiting";
}

function wasAskedFor(error: unknown): boolean {
  return error instanceof BatchpoolError && ["CANCELLED", "CLOSED", "DRY_RUN"].includes(error.code);
}
