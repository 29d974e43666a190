import type { CapturedFunction } from "../functions/capture/capture.js";
import { takeModuleSnapshot, type TakenSnapshot } from "../functions/capture/take-snapshot.js";
import type { CommandItem } from "../protocol/command.js";
import { decodeInline, decodeParts, encodeValue, type KeptValue } from "../values/codec.js";
import type { Loss } from "../values/losses.js";
import type { Outcome } from "../values/types.js";
import { ArgumentEncoder, pendingBytes, type IndexAt } from "./arguments.js";
import { keysOfCall, MapCheckpoint, type CheckpointKeys } from "./checkpoint/map-checkpoint.js";
import { ClassKeeper } from "./class-keeper.js";
import type { CommandMap, StreamedCommand } from "./command-map.js";
import {
  ClientGroup,
  type GroupListener,
  type GroupProgress,
  type NewGroup,
  type OutcomeListener,
  type TaskTraits,
  type UnreadResult,
} from "./group.js";
import { withItem } from "./item-errors.js";
import type { HeldStep } from "./held-task.js";
import { ItemOptions } from "./item-options.js";
import { isStep, taskSettingsOf, type MessageHandler, type ParsedMapOptions } from "./options.js";
import { pipelineOf } from "./pipeline/of-session.js";
import { CallPlanner } from "./pipeline/call-planner.js";
import { CommandPlanner } from "./pipeline/command-planner.js";
import { ItemSteps, type ItemPlanner, type StepStarter } from "./pipeline/item-steps.js";
import type { ClientSession } from "./session.js";
import { cancelledError, subscribeToAbort } from "./signal.js";
import { warnOfLoss } from "./warnings.js";

function warnOfSavedLoss(loss: Loss): void {
  warnOfLoss(loss, "a result from the checkpoint");
}

interface SubmissionOptions extends ParsedMapOptions, GroupProgress, Pick<NewGroup, "stream"> {
  /** The first error is thrown to the user with nothing around it, so it has to say which item it came from. */
  endsAtFailure: boolean;
}

/** What differs between a map of a function and one of commands. Each is made only if the options call for it. */
interface MapWork {
  taken?: TakenSnapshot;
  planner(): ItemPlanner;
  checkpointKeys(): CheckpointKeys;
}

export interface MapListener extends OutcomeListener {
  /** If present, this is given the results from the checkpoint, for which no task ran, in place of `onValue`. */
  onSaved?(index: number, value: unknown, encoded: Outcome): void;
}

/**
 * Applies one function to items that may be added bit by bit, or runs each item as a command. Its listener is told each
 * outcome by the item's index.
 *
 * A task has the index of its item. An item whose result is in the checkpoint gets no task.
 */
export class MapSubmission implements GroupListener {
  /** How many items have been added. */
  itemCount = 0;
  readonly #session: ClientSession;
  readonly #listener: MapListener;
  readonly #name?: string;
  /** Present if the items are commands. */
  readonly #commands?: CommandMap;
  /** Those of all tasks, unless there are `#itemOptions`. */
  readonly #traits: TaskTraits;
  readonly #itemOptions?: ItemOptions;
  readonly #onMessage?: MessageHandler;
  readonly #endsAtFailure: boolean;
  /** The unsettled tasks by index, each with its own name if it has one. Only names and messages need this. */
  readonly #unsettled?: Map<number, string | undefined>;
  readonly #keeper?: ClassKeeper;
  readonly #checkpoint?: MapCheckpoint;
  /** Present if the tasks are steps of a pipeline. */
  readonly #steps?: ItemSteps;
  readonly #unsubscribeFromSignal?: () => void;
  /** Absent while the `args` wait for a future. */
  #group?: ClientGroup;
  /** The last message that waits for a future. Later messages queue behind it, because indices must rise. */
  #delayedSend?: Promise<void>;
  /** The items from the checkpoint that the scheduler has not been told of. */
  #uncountedSaved = 0;
  #isFinished = false;

  constructor(
    session: ClientSession,
    fn: CapturedFunction | CommandMap,
    options: SubmissionOptions,
    listener: MapListener,
  ) {
    const { checkpoint, signal, args = [], priority, perItem, onMessage } = options;
    this.#session = session;
    this.#listener = listener;
    this.#name = options.name;
    this.#traits = { priority };
    this.#onMessage = onMessage;
    this.#endsAtFailure = options.endsAtFailure;
    if (perItem.length > 0) this.#itemOptions = new ItemOptions(options);
    if (onMessage || perItem.some(([option]) => option === "name")) this.#unsettled = new Map();
    if (fn.payload === null) this.#commands = fn;
    else if (options.keepClasses) this.#keeper = new ClassKeeper(session, fn.payload);
    const work = fn.payload === null ? this.#workOfCommands(fn, options) : this.#workOfFunction(fn, options);
    if (isStep(options)) this.#steps = new ItemSteps(work.planner());
    if (checkpoint) {
      this.#checkpoint = new MapCheckpoint(checkpoint, work.checkpointKeys(), (error) => this.#fail(error));
    }
    try {
      session.open();
      if (signal?.aborted) throw cancelledError(signal.reason);
      this.#defineGroup(fn, work.taken, args, options);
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
    const firstIndex = this.itemCount;
    if (this.#checkpoint === undefined) {
      this.#submitTasks(items, (at) => firstIndex + at, onSize);
      this.itemCount += items.length;
      return;
    }
    const { missing, missingIndices, saved } = this.#checkpoint.lookUp(items, firstIndex);
    if (missing.length > 0) this.#submitTasks(missing, (at) => missingIndices[at]!, onSize);
    this.itemCount += items.length;
    this.#uncountedSaved += saved.length;
    for (const { index, encoded, kept } of saved) {
      if (this.#commands) this.#recordSavedCommand(this.#commands, items[index - firstIndex], index);
      if (kept) void this.#passOnSavedKept(index, kept, encoded);
      else this.#passOnSaved(index, decodeInline(encoded, warnOfSavedLoss), encoded);
    }
  }

  /** Absent while the `args` wait for a future. */
  get group(): ClientGroup | undefined {
    return this.#group;
  }

  /** Tells the run's record of the items that have no task: those still to come, and those from the checkpoint. */
  countItems(): void {
    if (this.#group === undefined) return;
    this.#group.countItems(this.#uncountedSaved);
    this.#uncountedSaved = 0;
  }

  /** Otherwise `finish` does this, since more items may be added until then. */
  announceSavedResults(): void {
    this.#checkpoint?.announce();
  }

  /** Cancels the tasks that are left, and closes the checkpoint. */
  finish(): void {
    this.#isFinished = true;
    this.#unsubscribeFromSignal?.();
    if (this.#uncountedSaved > 0) this.countItems();
    this.#group?.finish();
    this.#steps?.stopUnsent(this.#session.closedBy ?? cancelledError());
    this.#keeper?.release();
    this.#checkpoint?.close();
  }

  restore(_index: number, kept: KeptValue): Promise<{ value: unknown }> | undefined {
    return this.#keeper?.restore(kept);
  }

  handlerOf(index: number): MessageHandler | undefined {
    return this.#unsettled?.has(index) ? this.#onMessage : undefined;
  }

  onValue(index: number, value: unknown, encoded: Outcome, parts?: Uint8Array[], outcome = encoded): void {
    // A checkpoint stores a result that keeps its classes as it came, and not as it was rebuilt.
    this.#checkpoint?.record(index, this.#keeper && parts ? decodeParts(parts) : value, encoded);
    this.#forgetTask(index);
    this.#listener.onValue(index, value, outcome);
  }

  onUnread(index: number, result: UnreadResult): void {
    if (this.#checkpoint === undefined) return this.#passOnUnread(index, result);
    // The checkpoint must not wait for the consumer, so the result is read for it now, and again when there is room.
    result
      .readParts()
      .then((parts) => {
        if (this.#isFinished) return;
        this.#checkpoint?.record(index, decodeParts(parts), result.encoded);
        this.#passOnUnread(index, result);
      })
      .catch((error: unknown) => {
        result.release();
        if (!this.#isFinished) this.onError(index, error, result.bytes);
      });
  }

  #workOfFunction({ name, payload }: CapturedFunction, options: SubmissionOptions): MapWork {
    const taken = takeModuleSnapshot(payload, options);
    const call = { name, payload, snapshot: taken?.ofFunction, args: options.args ?? [], keeper: this.#keeper };
    return {
      taken,
      planner: () => new CallPlanner(pipelineOf(this.#session), call, options),
      checkpointKeys: () => keysOfCall(call),
    };
  }

  #workOfCommands({ commandOptions, checkpointKeys }: CommandMap, options: SubmissionOptions): MapWork {
    return {
      planner: () => new CommandPlanner(pipelineOf(this.#session), commandOptions, options),
      checkpointKeys: () => checkpointKeys!,
    };
  }

  #recordSavedCommand(commands: CommandMap, command: unknown, index: number): void {
    const [file, , , text] = commands.taskOf(command as StreamedCommand);
    const item = encodeValue([file, [], {}, text] satisfies CommandItem, `items[${index}]`);
    this.#group?.recordSavedCommand(index, item, this.#itemOptions?.traitsOf(command, index).name);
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

  #passOnUnread(index: number, result: UnreadResult): void {
    const name = this.#nameOf(index);
    this.#forgetTask(index);
    const read = (): Promise<unknown> =>
      result.read().catch((error: unknown) => {
        throw this.#errorOfItem(error, index, name);
      });
    this.#listener.onUnread?.(index, { ...result, read });
  }

  onError(index: number, error: unknown, outcomeBytes: number | undefined): void {
    const name = this.#nameOf(index);
    this.#forgetTask(index);
    this.#listener.onError(index, this.#errorOfItem(error, index, name), outcomeBytes);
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

  #nameOf(index: number): string | undefined {
    return this.#unsettled?.get(index) ?? this.#name;
  }

  #errorOfItem(error: unknown, index: number, name: string | undefined): unknown {
    return this.#endsAtFailure || name !== undefined ? withItem(error, index, name) : error;
  }

  #forgetTask(index: number): void {
    this.#group?.countSettled();
    this.#checkpoint?.forget(index);
    this.#unsettled?.delete(index);
  }

  #defineGroup(
    fn: CapturedFunction | CommandMap,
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
        name: options.name ?? name,
        key,
        fn: encodedFn,
        args: encoder.resolve(pendingArgs),
        stream: options.stream,
        settings,
        modules,
      };
      const progress = { progress: options.progress, upcoming: options.upcoming, label: options.name };
      this.#group = new ClientGroup(this.#session, definition, this, progress);
    });
  }

  #submitTasks(items: readonly unknown[], indexAt: IndexAt, onSize?: (bytes: number) => void): void {
    const itemOptions = this.#itemOptions;
    const starters: StepStarter[] = [];
    const traitsOf = (item: unknown, at: number): TaskTraits => {
      const traits = itemOptions?.traitsOf(item, indexAt(at)) ?? this.#traits;
      if (this.#steps) starters.push(this.#steps.planner.plan(item, indexAt(at), itemOptions?.latest));
      return traits;
    };
    const ownTraits = itemOptions || this.#steps ? Array.from(items, traitsOf) : undefined;
    const encoder = new ArgumentEncoder(this.#session, this.#keeper);
    const commands = this.#commands;
    // A command's parts are encoded one by one, so that the record can read its text however long its arguments are.
    const pendingItems = commands
      ? items.map((command) => encoder.encodeArguments(commands.taskOf(command as StreamedCommand)))
      : encoder.encodeItems(items, indexAt);
    const steps = this.#startSteps(starters, encoder);
    const count = pendingItems.length;
    onSize?.(pendingBytes(pendingItems));
    if (this.#unsettled) {
      for (let at = 0; at < count; at++) this.#unsettled.set(indexAt(at), ownTraits?.[at]!.name);
    }
    this.#sendInOrder(encoder, () => {
      // The group exists by now, because its definition is the first message in the queue.
      const group = this.#group!;
      const resolved = encoder.resolve(pendingItems);
      const hasGaps = indexAt(count - 1) - indexAt(0) >= count;
      if (!ownTraits && !hasGaps) return group.addAll(indexAt(0), resolved, this.#traits);
      for (let at = 0; at < count; at++) {
        group.add(indexAt(at), resolved[at], ownTraits?.[at] ?? this.#traits, steps[at]);
      }
      this.#steps?.onSent(steps);
    });
  }

  #startSteps(starters: StepStarter[], encoder: ArgumentEncoder): HeldStep[] {
    try {
      return this.#steps?.start(starters) ?? [];
    } catch (error) {
      encoder.discard();
      throw error;
    }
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
