import { BatchpoolError } from "../common/errors.js";
import type { Inline } from "../values/types.js";
import type { ClassKeeper } from "./class-keeper.js";
import type { ClientGroup } from "./group.js";
import type { LargeResult } from "./large-result.js";
import { cancelledError, subscribeToAbort } from "./signal.js";
import type { Future } from "./types.js";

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

/** The client's side of a future. The user's side, `future`, is a plain promise with a `cancel` method. */
export class FutureState {
  readonly future: Future<unknown>;
  /** Present if the task has the option `keepClasses`. */
  keeper?: ClassKeeper;
  /** Present if its result has kept its classes: those that the result only names, which a dependent task needs too. */
  resultClasses?: object[];
  #phase: FuturePhase = { name: "unsent" };
  #isHandled = false;
  #unsubscribeFromSignal?: () => void;
  #resolvePromise!: (value: unknown) => void;
  #rejectPromise!: (error: unknown) => void;

  constructor() {
    this.future = new Promise((resolve, reject) => {
      this.#resolvePromise = resolve;
      this.#rejectPromise = reject;
    }) as Future<unknown>;
    this.future.cancel = () => this.cancel();
    statesByFuture.set(this.future, this);
  }

  get phase(): FuturePhase {
    return this.#phase;
  }

  get isSettled(): boolean {
    return this.#phase.name === "fulfilled" || this.#phase.name === "rejected";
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
    this.#settle({ name: "rejected", error });
    // A user who cancels a task or closes the client has asked for this rejection, and need not await it.
    const isAskedFor = error instanceof BatchpoolError && (error.code === "CANCELLED" || error.code === "CLOSED");
    if (this.#isHandled || isAskedFor) this.markHandled();
    this.#rejectPromise(error);
  }

  cancel(reason?: unknown): void {
    if (this.isSettled) return;
    if (this.#phase.name === "sent") this.#phase.owner.group.cancel(this.#phase.index);
    this.reject(cancelledError(reason));
  }

  #settle(phase: SettledPhase): void {
    const before = this.#phase;
    this.#phase = phase;
    this.#unsubscribeFromSignal?.();
    this.#unsubscribeFromSignal = undefined;
    if (before.name === "sent") before.owner.release(before.index);
  }
}
