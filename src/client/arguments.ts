// Encodes users' arguments and items, in two steps. Values are encoded at once, so that later changes to them do not
// reach the task. Futures and scattered values are resolved when the message is sent, since a future may settle first.
import { invalidOption } from "../common/errors.js";
import type { TakenSnapshot } from "../functions/capture/take-snapshot.js";
import type { GroupModules } from "../protocol/messages.js";
import { encodeValue, needsKeeping, type ValueWriter } from "../values/codec.js";
import { encodeFailure } from "../values/failure.js";
import { MAX_INLINE_BYTES } from "../values/limits.js";
import {
  totalBytes,
  type Argument,
  type Inline,
  type KeptArgument,
  type StoredValue,
  type Value,
} from "../values/types.js";
import { encodeClass, encodeWithClasses, type ClassKeeper } from "./class-keeper.js";
import { FutureState, stateOfFuture, type Fulfilment } from "./future.js";
import { LargeResult } from "./large-result.js";
import type { ClientSession } from "./session.js";
import { shareSnapshot } from "./shared-snapshots.js";
import { SharedValue } from "./shared-value.js";
import { warnOfLoss } from "./warnings.js";

/** An argument after the first step. */
export type PendingArgument = Value | KeptArgument | FutureState | SharedValue | PendingArgument[];

export type IndexAt = (position: number) => number;

const samePosition: IndexAt = (position) => position;

/** Encodes the values of one message. If one of them cannot be sent, it deletes the files of the others, and throws. */
export class ArgumentEncoder implements ValueWriter {
  readonly #session: ClientSession;
  readonly #keeper?: ClassKeeper;
  /** The futures that the scheduler cannot be left to wait for. */
  readonly #awaited: Promise<unknown>[] = [];
  readonly #futures: FutureState[] = [];
  readonly #sharedValues: SharedValue[] = [];
  readonly #files: string[] = [];
  /** The scheduler waits for the futures among one task's arguments, but not for those that a whole group is given. */
  #isForGroup = false;
  #isForItems = false;

  /** With a `keeper`, instances keep their classes. */
  constructor(session: ClientSession, keeper?: ClassKeeper) {
    this.#session = session;
    this.#keeper = keeper;
  }

  /** For a function's payload, of which capture has already given any warnings. `path` names it in errors. */
  encodeValue(value: unknown, path: string): Value {
    try {
      return encodeValue(value, path, this);
    } catch (error) {
      this.discard();
      throw error;
    }
  }

  /** What a group's definition says of its function's modules. */
  encodeModules(taken: TakenSnapshot | undefined): GroupModules | undefined {
    if (taken === undefined) return undefined;
    const shared = shareSnapshot(this.#session, taken);
    this.#sharedValues.push(shared);
    return { versions: taken.versions, snapshot: { shared: shared.id }, submittedAt: Date.now() };
  }

  /** The arguments of a single task. */
  encodeArguments(args: readonly unknown[]): PendingArgument[] {
    return this.#encodeList(args, "args", samePosition);
  }

  /** The `args` that every task of a map is given. */
  encodeGroupArguments(args: readonly unknown[]): PendingArgument[] {
    this.#isForGroup = true;
    return this.encodeArguments(args);
  }

  /** Items of a map. `indexAt` gives the index by which errors name the item at a position. */
  encodeItems(items: readonly unknown[], indexAt: IndexAt): PendingArgument[] {
    this.#isForItems = true;
    return this.#encodeList(items, "items", indexAt);
  }

  /**
   * Calls `send` once `previous` has settled, and with it every future that the scheduler cannot wait for. Usually
   * there is nothing to wait for: then `send` is called at once, and no promise is returned.
   */
  whenReady(previous: Promise<void> | undefined, send: () => void): Promise<void> | undefined {
    // A dependency's failure is reported through the tasks that depend on it.
    this.#futures.forEach((state) => state.markHandled());
    if (previous === undefined && this.#awaited.length === 0) {
      send();
      return undefined;
    }
    for (const shared of this.#sharedValues) shared.pin();
    return Promise.allSettled([previous, ...this.#awaited]).then(() => {
      send();
      for (const shared of this.#sharedValues) shared.unpin();
    });
  }

  /** The second step, for the `send` of `whenReady`. */
  resolve(pending: PendingArgument[]): Argument[] {
    if (this.#futures.length === 0 && this.#sharedValues.length === 0) return pending as Argument[];
    return pending.map((argument) => {
      if (Array.isArray(argument)) return this.resolve(argument);
      if (argument instanceof SharedValue) {
        const reference = { shared: argument.id };
        return argument.classes ? { kept: [reference] } : reference;
      }
      return argument instanceof FutureState ? this.#resolveFuture(argument) : argument;
    });
  }

  /** Deletes the files of a message that will not be sent. */
  discard(): void {
    if (this.#session.closedBy) return;
    for (const file of this.#files.splice(0)) this.#session.store.remove(file);
  }

  /** Stores a large value, and remembers its file for `discard`. */
  write(parts: Uint8Array[]): StoredValue {
    const stored = this.#session.store.write(parts);
    this.#files.push(stored.file);
    return stored;
  }

  #encodeList(values: readonly unknown[], name: string, indexAt: IndexAt): PendingArgument[] {
    const pending = new Array<PendingArgument>(values.length);
    try {
      for (let at = 0; at < values.length; at++) {
        const value = values[at];
        // A number other than -0 is its own encoding, so it needs no path for errors.
        // Not building that path saves about a twentieth of the time of a large map over numbers.
        if (typeof value === "number" && value !== 0) pending[at] = value;
        else pending[at] = this.#encodeArgument(value, `${name}[${indexAt(at)}]`);
      }
    } catch (error) {
      this.discard();
      throw error;
    }
    return pending;
  }

  /** A future or a scattered value may be the argument itself, or an element of it. */
  #encodeArgument(argument: unknown, path: string): PendingArgument {
    if (!Array.isArray(argument) || !argument.some(isReference)) return this.#encodeElement(argument, path);
    return Array.from(argument, (element, at) => this.#encodeElement(element, `${path}[${at}]`));
  }

  #encodeElement(value: unknown, path: string): PendingArgument {
    const state = stateOfFuture(value);
    if (state) {
      this.#futures.push(state);
      if (this.#mustAwait(state)) this.#awaited.push(state.future);
      return state;
    }
    if (value instanceof SharedValue) {
      this.#checkSharedValue(value, path);
      this.#sharedValues.push(value);
      if (value.classes) this.#keeper?.add(value.classes);
      return value;
    }
    const keeper = this.#keeper;
    if (keeper && needsKeeping(value)) {
      return this.#isForItems ? keeper.encodeItem(value, path, this) : keeper.encodeArgument(value, path, this);
    }
    return encodeValue(value, path, this, (loss) => warnOfLoss(loss, `\`${path}\``));
  }

  #checkSharedValue({ isReleased, session }: SharedValue, path: string): void {
    if (!isReleased && session === this.#session) return;
    const problem = isReleased ? "It has been released" : "Another client scattered it";
    throw invalidOption(path, "Shared", `${problem}. Call \`scatter\` again, on this client.`);
  }

  /** The scheduler can wait only for a task that this client has already sent to it. */
  #mustAwait({ isSettled, phase, keeper, onMessage, step }: FutureState): boolean {
    if (isSettled) return false;
    // Only the driver can add the classes that such a task's result names.
    if (keeper) return true;
    // Such a task may yet fail in the driver, after it has succeeded at the scheduler.
    if (onMessage || step) return true;
    return this.#isForGroup || phase.name !== "sent" || phase.owner.group.session !== this.#session;
  }

  /** The future's outcome if it has one, or else a reference to its task. */
  #resolveFuture(state: FutureState): Argument {
    const { phase } = state;
    switch (phase.name) {
      case "unsent":
        throw new Error("A task was sent before a future that it depends on.");
      case "sent":
        return { group: phase.owner.group.id, index: phase.index };
      case "rejected":
        return encodeFailure(phase.error, this);
      case "fulfilled":
        try {
          return this.#resolveResult(state, phase);
        } catch (error) {
          return encodeFailure(error);
        }
    }
  }

  #resolveResult({ keeper, resultClasses }: FutureState, { original, value }: Fulfilment): Argument {
    const encodeDriversCopy = (): Value => {
      const { store } = this.#session;
      const path = "a future's value";
      return resultClasses ? encodeWithClasses(value as object, path, store).encoded : encodeValue(value, path, store);
    };
    const encoded =
      original instanceof LargeResult
        ? original.asArgument(this.#session, encodeDriversCopy)
        : this.#storeIfLarge(original);
    if (!keeper || !resultClasses) return encoded;
    this.#keeper?.add(keeper.classes);
    return { kept: [...resultClasses.map((type) => encodeClass(type, this)), encoded] };
  }

  /** A step's result is inline whatever its size. */
  #storeIfLarge(result: Inline): Value {
    if (!(result instanceof Uint8Array) || result.length <= MAX_INLINE_BYTES) return result;
    return this.#session.resultUploads.upload(result, () => this.#session.store.write([result]));
  }
}

export function isReference(value: unknown): boolean {
  return value instanceof SharedValue || stateOfFuture(value) !== undefined;
}

/** The size of the encoded values, with their files. Futures and scattered values count as nothing. */
export function pendingBytes(pending: PendingArgument): number {
  if (Array.isArray(pending)) return pending.reduce<number>((sum, element) => sum + pendingBytes(element), 0);
  return pending instanceof FutureState || pending instanceof SharedValue ? 0 : totalBytes(pending);
}
