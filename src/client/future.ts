import { BatchpoolError, codeOf } from "../common/errors.js";
import type { ValueWriter } from "../values/codec.js";
import { encodeFailure } from "../values/failure.js";
import { isStored, type Argument, type Outcome } from "../values/types.js";
import type { TaskGroup } from "./group.js";
import type { Session } from "./session.js";
import type { Future } from "./types.js";

const tickets = new WeakMap<object, FutureState>();

export function stateOfFuture(value: unknown): FutureState | undefined {
  return value instanceof Promise ? tickets.get(value) : undefined;
}

export function cancelled(reason?: unknown): BatchpoolError {
  return new BatchpoolError("CANCELLED", "The task was cancelled.", { cause: reason });
}

const ignore = (): void => {};

/** Where a ticket waits for its outcome, once the scheduler has been told of its task. */
export interface FutureOwner {
  readonly group: TaskGroup;
  release(index: number): void;
}

/** What stands behind a future. */
export class FutureState {
  readonly future: Future<unknown>;
  isSettled = false;
  holder?: FutureOwner = undefined;
  /** In its holder's group. */
  index = 0;
  /** From its signal. */
  unsubscribe?: () => void = undefined;
  private isHandled = false;
  private hasFailed = false;
  /** Its value or its error. */
  private result: unknown = undefined;
  private encoded: Outcome = undefined;
  private resolvePromise!: (value: unknown) => void;
  private rejectPromise!: (error: unknown) => void;

  constructor() {
    this.future = new Promise((resolve, reject) => {
      this.resolvePromise = resolve;
      this.rejectPromise = reject;
    }) as Future<unknown>;
    this.future.cancel = () => this.cancel();
    tickets.set(this.future, this);
  }

  resolve(value: unknown, encoded: Outcome): void {
    if (!this.settle(value)) return;
    this.encoded = encoded;
    this.resolvePromise(value);
  }

  reject(error: unknown): void {
    if (!this.settle(error)) return;
    this.hasFailed = true;
    // Whoever cancels or closes has asked for this, and need not await it.
    const isAskedFor = error instanceof BatchpoolError && ["CANCELLED", "CLOSED"].includes(codeOf(error)!);
    if (this.isHandled || isAskedFor) this.markHandled();
    this.rejectPromise(error);
  }

  cancel(reason?: unknown): void {
    if (this.isSettled) return;
    this.holder?.group.cancel(this.index);
    this.reject(cancelled(reason));
  }

  markHandled(): void {
    this.isHandled = true;
    if (this.hasFailed) this.future.catch(ignore);
  }

  isKnownTo(session: Session): boolean {
    return this.holder?.group.session === session;
  }

  /** Its outcome if it has one, else its name at the scheduler. */
  asArgument(session: Session, store: ValueWriter): Argument {
    if (!this.isSettled) return { group: this.holder!.group.id, index: this.index };
    if (this.hasFailed) return encodeFailure(this.result, store);
    try {
      // The file of a large result is gone once it has been read.
      return isStored(this.encoded) ? session.loans.lend(this, this.result) : this.encoded;
    } catch (error) {
      return encodeFailure(error);
    }
  }

  private settle(result: unknown): boolean {
    if (this.isSettled) return false;
    this.isSettled = true;
    this.result = result;
    this.unsubscribe?.();
    this.holder?.release(this.index);
    this.holder = this.unsubscribe = undefined;
    return true;
  }
}
