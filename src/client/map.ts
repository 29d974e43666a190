// One task's way from `client.map` to its result:
//
// 1. `runMap` gives the items to a `MapSubmission`, which encodes the function, the `args` and the items.
// 2. Its `ClientGroup` (group.ts) sends the scheduler one `define` message, and then the items in `submit` messages.
// 3. The scheduler answers with `settled` messages. `ClientGroup.onSettled` decodes their outcomes.
// 4. Each outcome comes back through `MapSubmission.onValue` or `onError` to `runMap`, which puts it in its place.
//
// `client.stream` uses a `MapSubmission` too, and adds its items one at a time.
import { BatchpoolError, invalidOption } from "../common/errors.js";
import type { CapturedFunction } from "../functions/capture/capture.js";
import { takeModuleSnapshot, type TakenSnapshot } from "../functions/capture/take-snapshot.js";
import { decodeInline, decodeParts, type KeptValue } from "../values/codec.js";
import type { Loss } from "../values/losses.js";
import type { Outcome } from "../values/types.js";
import { ArgumentEncoder, pendingBytes } from "./arguments.js";
import { MapCheckpoint } from "./checkpoint/map-checkpoint.js";
import { ClassKeeper } from "./class-keeper.js";
import {
  ClientGroup,
  type GroupListener,
  type GroupProgress,
  type NewGroup,
  type OutcomeListener,
  type UnreadResult,
} from "./group.js";
import { taskSettingsOf, type ParsedMapOptions } from "./options.js";
import type { ClientSession } from "./session.js";
import { cancelledError, subscribeToAbort } from "./signal.js";
import { warnOfLoss } from "./warnings.js";

/** A map holds all its items and results in memory at once. */
const MAX_ITEMS = 10_000_000;

/** A `map` is cancelled by its first failure. A `mapSettled` runs every item, and gives what `Promise.allSettled` would. */
export function runMap(
  method: "map" | "mapSettled",
  session: ClientSession,
  fn: CapturedFunction,
  iterable: Iterable<unknown>,
  options: ParsedMapOptions,
): Promise<unknown[]> {
  return new Promise((resolve, reject: (error: Error) => void) => {
    const items = toArray(iterable);
    const results = new Array<unknown>(items.length);
    let missing = items.length;
    if (missing === 0) return resolve(results);

    function setResult(index: number, result: unknown): void {
      results[index] = result;
      missing--;
      if (missing > 0) return;
      submission.finish();
      resolve(results);
    }

    function fail(error: unknown): void {
      submission.finish();
      reject(error as Error);
    }

    const failOnFirstError: OutcomeListener = {
      onValue: setResult,
      onError: (index, error) => fail(withItemIndex(error, index)),
      onAbort: reject,
    };
    const keepEveryOutcome: OutcomeListener = {
      onValue: (index, value) => setResult(index, { status: "fulfilled", value }),
      onError: (index, reason) => setResult(index, { status: "rejected", reason }),
      onAbort: reject,
    };
    const submission = new MapSubmission(session, fn, options, method === "map" ? failOnFirstError : keepEveryOutcome);
    try {
      submission.add(items);
      submission.announceSavedResults();
    } catch (error) {
      fail(error);
    }
  });
}

function toArray(iterable: Iterable<unknown>): readonly unknown[] {
  if (typeof iterable?.[Symbol.iterator] !== "function") {
    throw invalidOption("items", iterable, "Pass an array or another iterable. `stream` also takes async iterables.");
  }
  if (Array.isArray(iterable)) {
    checkItemCount(iterable.length);
    return iterable;
  }
  const items: unknown[] = [];
  for (const item of iterable) {
    items.push(item);
    checkItemCount(items.length);
  }
  return items;
}

function checkItemCount(count: number): void {
  if (count <= MAX_ITEMS) return;
  const message = `A map takes at most ${MAX_ITEMS} items. Use \`stream\`, which takes any number.`;
  throw new BatchpoolError("TOO_LARGE", message);
}

/** Adds to an error which item it came from, and leaves its message as the task wrote it. */
export function withItemIndex(error: unknown, index: number): unknown {
  if (!(error instanceof Error)) return error;
  const stack = `${error.stack ?? String(error)}\n    at item ${index}`;
  return Object.assign(error, { itemIndex: index, stack });
}

function warnOfSavedLoss(loss: Loss): void {
  warnOfLoss(loss, "a result from the checkpoint");
}

type SubmissionOptions = ParsedMapOptions & GroupProgress & Pick<NewGroup, "stream">;

export interface MapListener extends OutcomeListener {
  /** If present, this is given the results from the checkpoint, for which no task ran, in place of `onValue`. */
  onSaved?(index: number, value: unknown, encoded: Outcome): void;
}

/**
 * Applies one function to items that may be added bit by bit. Its listener is told each outcome by the item's index.
 *
 * Items and tasks are both numbered from 0. The numbers differ only with a checkpoint, because an item whose result is
 * in the checkpoint gets no task.
 */
export class MapSubmission implements GroupListener {
  /** How many items have been added. */
  itemCount = 0;
  readonly #session: ClientSession;
  readonly #listener: MapListener;
  readonly #priority: number;
  readonly #keeper?: ClassKeeper;
  readonly #checkpoint?: MapCheckpoint;
  readonly #unsubscribeFromSignal?: () => void;
  /** Absent while the `args` wait for a future. */
  #group?: ClientGroup;
  #taskCount = 0;
  /** The last message that waits for a future. Later messages queue behind it, so that tasks keep their numbers. */
  #delayedSend?: Promise<void>;
  #isFinished = false;

  constructor(session: ClientSession, fn: CapturedFunction, options: SubmissionOptions, listener: MapListener) {
    const { checkpoint, signal, args = [], priority = 0 } = options;
    this.#session = session;
    this.#listener = listener;
    this.#priority = priority;
    if (options.keepClasses) this.#keeper = new ClassKeeper(session, fn.payload);
    const taken = takeModuleSnapshot(fn.payload, options);
    if (checkpoint) {
      const call = { payload: fn.payload, snapshot: taken?.ofFunction, args, keeper: this.#keeper };
      this.#checkpoint = new MapCheckpoint(checkpoint, call, (error) => this.#fail(error));
    }
    try {
      session.open();
      if (signal?.aborted) throw cancelledError(signal.reason);
      this.#defineGroup(fn, taken, args, options);
    } catch (error) {
      this.#checkpoint?.close();
      throw error;
    }
    if (signal) {
      this.#unsubscribeFromSignal = subscribeToAbort(signal, (reason) => this.onAbort(cancelledError(reason)));
    }
  }

  /**
   * Adds all of `items` or, if one of them cannot be sent, throws and adds none. `onSize` is told the size of
   * the items that get a task. Results that are in the checkpoint reach the listener before this returns, unless they keep
   * their classes.
   */
  add(items: readonly unknown[], onSize?: (bytes: number) => void): void {
    const { missing, saved } = this.#checkpoint?.lookUp(items, this.itemCount) ?? { missing: items, saved: [] };
    if (missing.length > 0) this.#submitTasks(missing, onSize);
    this.itemCount += items.length;
    for (const { index, encoded, kept } of saved) {
      if (kept) void this.#passOnSavedKept(index, kept, encoded);
      else this.#passOnSaved(index, decodeInline(encoded, warnOfSavedLoss), encoded);
    }
  }

  /** Absent while the `args` wait for a future. */
  get group(): ClientGroup | undefined {
    return this.#group;
  }

  /** Otherwise `finish` does this, since more items may be added until then. */
  announceSavedResults(): void {
    this.#checkpoint?.announce();
  }

  /** Cancels the tasks that are left, and closes the checkpoint. */
  finish(): void {
    this.#isFinished = true;
    this.#unsubscribeFromSignal?.();
    this.#group?.finish();
    this.#keeper?.release();
    this.#checkpoint?.close();
  }

  restore(_task: number, kept: KeptValue): Promise<{ value: unknown }> | undefined {
    return this.#keeper?.restore(kept);
  }

  onValue(task: number, value: unknown, encoded: Outcome, parts?: Uint8Array[]): void {
    this.#group?.countSettled();
    // A checkpoint stores a result that keeps its classes as it came, and not as it was rebuilt.
    this.#checkpoint?.record(task, this.#keeper && parts ? decodeParts(parts) : value, encoded);
    this.#listener.onValue(this.#takeItemIndex(task), value, encoded);
  }

  onUnread(task: number, result: UnreadResult): void {
    if (this.#checkpoint === undefined) return this.#passOnUnread(task, result);
    // The checkpoint must not wait for the consumer, so the result is read for it now, and again when there is room.
    result
      .readParts()
      .then((parts) => {
        if (this.#isFinished) return;
        this.#checkpoint?.record(task, decodeParts(parts), result.encoded);
        this.#passOnUnread(task, result);
      })
      .catch((error: unknown) => {
        if (!this.#isFinished) this.onError(task, error);
      });
  }

  #passOnSaved(index: number, value: unknown, encoded: Outcome): void {
    if (this.#listener.onSaved) this.#listener.onSaved(index, value, encoded);
    else this.#listener.onValue(index, value, encoded);
  }

  async #passOnSavedKept(index: number, kept: KeptValue, encoded: Outcome): Promise<void> {
    try {
      const restored = await this.#keeper?.restore(kept);
      if (restored && !this.#isFinished) this.#passOnSaved(index, restored.value, encoded);
    } catch (error) {
      this.onAbort(error as Error);
    }
  }

  #passOnUnread(task: number, result: UnreadResult): void {
    this.#group?.countSettled();
    this.#listener.onUnread?.(this.#takeItemIndex(task), result);
  }

  onError(task: number, error: unknown): void {
    this.#group?.countSettled();
    this.#listener.onError(this.#takeItemIndex(task), error);
  }

  onEditedModule(file: string): void {
    this.#checkpoint?.onEditedModule(file);
  }

  onAbort(cause: Error): void {
    if (!this.#isFinished) this.#fail(cause);
  }

  /** Unlike `onAbort`, this also reports after `finish`, because closing the checkpoint can fail. */
  #fail(cause: Error): void {
    this.finish();
    this.#listener.onAbort(cause);
  }

  #takeItemIndex(task: number): number {
    return this.#checkpoint ? this.#checkpoint.takeItemIndex(task) : task;
  }

  #defineGroup(
    fn: CapturedFunction,
    taken: TakenSnapshot | undefined,
    args: readonly unknown[],
    options: SubmissionOptions,
  ): void {
    const { name, key, payload } = fn;
    const encoder = new ArgumentEncoder(this.#session, this.#keeper);
    const encodedFn = encoder.encodeValue(payload, name);
    const pendingArgs = encoder.encodeGroupArguments(args);
    const modules = encoder.encodeModules(taken);
    this.#sendInOrder(encoder, () => {
      const settings = taskSettingsOf(options);
      const definition = {
        kind: "map" as const,
        name,
        key,
        fn: encodedFn,
        args: encoder.resolve(pendingArgs),
        stream: options.stream,
        settings,
        modules,
      };
      this.#group = new ClientGroup(this.#session, definition, this, options);
    });
  }

  #submitTasks(items: readonly unknown[], onSize?: (bytes: number) => void): void {
    const encoder = new ArgumentEncoder(this.#session, this.#keeper);
    const pendingItems = encoder.encodeItems(items, this.#taskCount);
    onSize?.(pendingBytes(pendingItems));
    this.#taskCount += items.length;
    // The group exists by then, because its definition is the first message in the queue.
    this.#sendInOrder(encoder, () => this.#group!.addAll(encoder.resolve(pendingItems), this.#priority));
  }

  /** Calls `send` at once, unless it has to wait for a future among the encoder's values or for an earlier message. */
  #sendInOrder(encoder: ArgumentEncoder, send: () => void): void {
    const delayed = encoder.whenReady(this.#delayedSend, () => {
      if (this.#session.closedBy) this.onAbort(this.#session.closedBy);
      if (this.#isFinished) encoder.discard();
      else send();
    });
    this.#delayedSend = delayed;
    void delayed?.then(() => {
      if (this.#delayedSend === delayed) this.#delayedSend = undefined;
    });
  }
}
