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
