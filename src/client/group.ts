import type { GroupDefinition, OwnSettings, Settled, SubmitMessage, TaskMessage } from "../protocol/messages.js";
import type { TaskRun } from "../protocol/views.js";
import type { StepResult } from "../protocol/step.js";
import { decodeInline, decodeParts, KeptValue } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import { LIST_BYTES } from "../values/limits.js";
import type { LossListener } from "../values/losses.js";
import {
  inlineBytes,
  isFailure,
  isStored,
  totalBytes,
  type Argument,
  type Inline,
  type Outcome,
  type StoredValue,
} from "../values/types.js";
import { labelOf } from "./function-label.js";
import type { HeldStep } from "./held-task.js";
import { HeldTasks } from "./held-tasks.js";
import { MessageInbox } from "./message-inbox.js";
import type { MessageHandler } from "./options.js";
import { onAllTasksSettled, onGroupFinished, onTasksSent } from "./progress/progress.js";
import type { TaskCounts } from "./progress/totals.js";
import type { ClientSession, GroupReceiver } from "./session.js";
import { cancelledError } from "./signal.js";
import { warnOfLoss } from "./warnings.js";

/** A large result that is still in its file. */
export interface UnreadResult {
  readonly encoded: StoredValue;
  /** Its `totalBytes`. */
  readonly bytes: number;
  read(): Promise<unknown>;
  /** What its file holds. */
  readParts(): Promise<Uint8Array[]>;
  /** Lets the scheduler delete the file. */
  release(): void;
}

/** Is told the decoded outcomes of tasks. */
export interface OutcomeListener {
  /**
   * For a large result, `parts` is what its file holds. A step's result came within a larger `outcome`, which is what
   * the scheduler has counted.
   */
  onValue(index: number, value: unknown, encoded: Outcome, parts?: Uint8Array[], outcome?: Outcome): void;
  /** A stream is given this in place of `onValue` for a large result, and reads it when it has the room. */
  onUnread?(index: number, result: UnreadResult): void;
  /** `outcomeBytes` is the `totalBytes` of the task's outcome. A task that failed in `onMessage` has none. */
  onError(index: number, error: unknown, outcomeBytes: number | undefined): void;
  /** Later outcomes may come from a version of this module that is newer than the group. */
  onEditedModule?(file: string): void;
  /** No more outcomes will come. */
  onAbort(cause: Error): void;
}

export interface GroupListener extends OutcomeListener {
  /** Rebuilds a result that keeps its classes, for `onValue`. Gives undefined if the result is no longer wanted. */
  restore(index: number, kept: KeptValue): Promise<{ value: unknown }> | undefined;
  /** Is asked only in a group that wants messages. Gives undefined once the task has settled or has been cancelled. */
  handlerOf(index: number): MessageHandler | undefined;
  /** The outcomes of these tasks have arrived, and will be passed on when they have been read. */
  onRunEnded?(indices: number[], run: TaskRun): void;
  /** The scheduler is about to be told to stop this task, and will then know nothing more of it. */
  onStopping?(index: number): void;
}

/** What may differ between the tasks of one group. */
export interface TaskTraits {
  priority?: number;
  name?: string;
  /** Tasks share a message only if they have the same object here. */
  settings?: OwnSettings;
}

/** How a group shows in the progress line. */
export interface GroupProgress {
  progress?: boolean;
  /** For a stream: how many items it has yet to take, or `Infinity` if it cannot know. */
  upcoming?: () => number;
  /** The `name` that the user has given to the whole group. */
  label?: string;
}

/** A group's definition before the group has its number. */
export type NewGroup = Omit<GroupDefinition, "group">;

/**
 * Inline outcomes of futures are acknowledged together after this long. A lone task then costs one message less, which
 * is about 3% of its round trip.
 */
const ACKNOWLEDGE_MS = 50;

/** The client's end of a group of tasks: it sends the tasks to the scheduler, and decodes their outcomes. */
export class ClientGroup implements GroupReceiver {
  readonly id: number;
  readonly session: ClientSession;
  /** The lowest index that a new task may have. */
  nextIndex = 0;
  /** The `name` that the user has given to all its unsettled tasks, if they are known to have the same. */
  label?: string;
  readonly #listener: GroupListener;
  readonly #progress: GroupProgress;
  readonly #onLoss: LossListener;
  /** Other tasks may depend on a future, so the scheduler keeps its outcome until the client acknowledges it. */
  readonly #hasFutures: boolean;
  readonly #isStream: boolean;
  /** Present if the tasks have an `onMessage`. */
  readonly #inbox?: MessageInbox;
  /** Present if the tasks are steps. */
  readonly #held?: HeldTasks;
  readonly #unacknowledged: number[] = [];
  /** The size of the items in this group's latest `submit` message. */
  #lastMessageBytes = 0;
  /** The last `position` that a stream has reported. */
  #streamPosition = 0;
  /** What the scheduler was last told by `countItems`. */
  #toldUpcoming = 0;
  #submitted = 0;
  #unsettled = 0;
  #failed = 0;
  #cancelled = 0;
  #isFinished = false;

  constructor(session: ClientSession, definition: NewGroup, listener: GroupListener, progress: GroupProgress) {
    this.id = session.nextId();
    this.session = session;
    this.#listener = listener;
    this.#progress = progress;
    this.#onLoss = (loss) => warnOfLoss(loss, `a result of \`${definition.name}\``);
    this.#hasFutures = definition.kind !== "map";
    this.#isStream = definition.stream !== undefined;
    if (definition.settings.wantsMessages) this.#inbox = this.#openInbox();
    if (definition.settings.isHeld) this.#held = new HeldTasks(session, this.id, { isMap: !this.#hasFutures });
    session.groups.set(this.id, this);
    session.send({ type: "define", group: this.id, label: labelOf(definition), ...definition });
  }

  get counts(): TaskCounts {
    return {
      done: this.#submitted - this.#unsettled - this.#cancelled,
      failed: this.#failed,
      unsettled: this.#unsettled,
      upcoming: this.#progress.upcoming?.() ?? 0,
    };
  }

  /**
   * Submits one task. Tasks that are added in a row share a message, which makes a loop of `submit` calls about 1.15
   * times as fast.
   */
  add(index: number, given: Argument, traits: TaskTraits, step?: HeldStep): void {
    const item = step ? this.#held!.add(index, given, step) : given;
    const { name } = traits;
    const bytes = inlineBytes(item) + (name?.length ?? 0);
    const open = this.#messageToJoin(index, traits);
    if (open === undefined) return this.#sendItems(index, [item], bytes, traits);
    if (name !== undefined) open.names ??= open.items.map(() => null);
    open.names?.push(name ?? null);
    open.items.push(item);
    this.#lastMessageBytes += bytes;
    this.#countSubmitted(index, 1, name);
  }

  /** Submits a task for each item, in messages of about `LIST_BYTES` at most. They have no names of their own. */
  addAll(firstIndex: number, items: Argument[], traits: Omit<TaskTraits, "name">): void {
    if (items.length === 1) {
      this.add(firstIndex, items[0], traits);
      return;
    }
    let start = 0;
    let bytes = 0;
    for (let end = 1; end <= items.length; end++) {
      bytes += inlineBytes(items[end - 1]);
      if (bytes < LIST_BYTES && end < items.length) continue;
      this.#sendItems(firstIndex + start, items.slice(start, end), bytes, traits);
      start = end;
      bytes = 0;
    }
  }

  onSettled({ indices, outcomes, run }: Settled): void {
    if (run !== undefined) this.#listener.onRunEnded?.(indices, run);
    const inbox = this.#inbox;
    // The listener may finish the group at any outcome.
    for (let at = 0; at < indices.length && !this.#isFinished; at++) {
      if (inbox) inbox.onOutcome(indices[at]!, outcomes[at]);
      else this.#receive(indices[at]!, outcomes[at]);
    }
  }

  onTaskMessage(message: TaskMessage): void {
    if (this.#inbox) this.#inbox.onMessage(message);
    else this.session.takeMessage(message.id);
  }

  /**
   * The listener calls this once for each task, when it takes the outcome or gives the task up. The group cannot count
   * outcomes itself, because one may still arrive for a task that was cancelled.
   */
  countSettled(): void {
    if (this.#isFinished) return;
    this.#unsettled--;
    this.session.unsettled--;
    // A stream has no unsettled task whenever its reader falls behind, which is not the end of its work.
    if (this.session.unsettled === 0 && !this.#isStream) onAllTasksSettled();
  }

  cancel(index: number): void {
    this.#cancelled++;
    this.#held?.take(index)?.stop(cancelledError());
    this.#stop(index);
  }

  /** The tasks that have not started get a `CANCELLED` as their outcome. */
  cancelWaiting(): void {
    if (!this.#isFinished) this.session.send({ type: "cancelWaiting", group: this.id });
  }

  /** A stream's consumer has taken so many more outcomes. */
  reportConsumed(tasks: number, bytes: number, position: number): void {
    this.#streamPosition = position;
    if (!this.#isFinished) this.session.send({ type: "consumed", group: this.id, tasks, bytes, position });
  }

  /** For the run's record. `saved` more items have needed no task. */
  countItems(saved: number): void {
    if (this.#isFinished) return;
    const upcoming = this.#progress.upcoming?.() ?? 0;
    if (saved === 0 && upcoming === this.#toldUpcoming) return;
    this.#toldUpcoming = upcoming;
    this.session.send({ type: "countItems", group: this.id, upcoming: upcoming < Infinity ? upcoming : null, saved });
  }

  /** Gives a command whose result was in the checkpoint a line in the run's record. `countItems` counts it. */
  recordSavedCommand(index: number, item: Inline, name: string | undefined): void {
    if (!this.#isFinished) this.session.send({ type: "savedCommand", group: this.id, index, item, name });
  }

  /** Cancels the tasks that are left, and frees the group at the scheduler and on the workers. */
  finish(): void {
    if (this.#isFinished) return;
    this.#held?.stopAll(this.session.closedBy ?? cancelledError());
    this.#isFinished = true;
    this.session.unsettled -= this.#unsettled;
    this.session.groups.delete(this.id);
    onGroupFinished(this);
    if (this.session.unsettled === 0) onAllTasksSettled();
    this.session.send({ type: "finish", group: this.id });
    if (this.#inbox === undefined) return;
    this.#inbox.dropAll();
    // Messages that are never answered would block their runners, whoever's tasks those run next.
    this.session.readWhatIsUnderway();
  }

  onEditedModule(file: string): void {
    if (this.#held) this.#held.hasEditedCode = true;
    this.#listener.onEditedModule?.(file);
  }

  abort(cause: Error): void {
    this.finish();
    this.#listener.onAbort(cause);
  }

  #openInbox(): MessageInbox {
    return new MessageInbox({
      session: this.session,
      isMap: !this.#hasFutures,
      handlerOf: (index) => (this.#isFinished ? undefined : this.#listener.handlerOf(index)),
      failTask: (index, error) => {
        this.#held?.take(index)?.stop(error);
        this.#stop(index);
        this.#failed++;
        this.#listener.onError(index, error, undefined);
      },
      passOnOutcome: (index, outcome) => {
        if (this.#isFinished) return;
        if (this.#listener.handlerOf(index)) this.#receive(index, outcome);
        // The task was given up, but the scheduler counts its outcome as one that waits for the consumer.
        else if (this.#isStream) this.reportConsumed(1, totalBytes(outcome), this.#streamPosition);
      },
    });
  }

  #stop(index: number): void {
    if (this.#isFinished) return;
    this.#listener.onStopping?.(index);
    this.session.send({ type: "cancel", group: this.id, index });
    this.#inbox?.drop(index);
  }

  /** The latest message, if it has yet to be sent and this task can be added to it. */
  #messageToJoin(index: number, { priority = 0, settings }: TaskTraits): SubmitMessage | undefined {
    const last = this.session.lastUnsentMessage;
    if (last?.type !== "submit" || last.group !== this.id || index !== this.nextIndex) return undefined;
    const isAlike = last.priority === priority && last.settings === settings;
    return isAlike && this.#lastMessageBytes < LIST_BYTES ? last : undefined;
  }

  /** Only a single item may have a name. */
  #sendItems(firstIndex: number, items: Argument[], bytes: number, { priority = 0, settings, name }: TaskTraits): void {
    const names = name === undefined ? undefined : [name];
    this.session.send({ type: "submit", group: this.id, firstIndex, priority, items, settings, names });
    this.#lastMessageBytes = bytes;
    // A group of futures is used again for later calls of its function, whose progress starts from zero.
    if (this.#progress.progress !== false) onTasksSent(this, { countsEarlierTasks: !this.#hasFutures });
    this.#countSubmitted(firstIndex, items.length, name);
  }

  #countSubmitted(firstIndex: number, tasks: number, name: string | undefined): void {
    const label = name ?? this.#progress.label;
    this.label = this.#unsettled === 0 || label === this.label ? label : undefined;
    this.nextIndex = firstIndex + tasks;
    this.#submitted += tasks;
    this.#unsettled += tasks;
    this.session.unsettled += tasks;
  }

  #receive(index: number, outcome: Outcome): void {
    const encoded = isFailure(outcome) ? outcome.error : outcome;
    // A step must be concluded at once, so its result cannot wait in its file for the stream's consumer.
    if (this.#isStream && isStored(outcome) && !this.#held) {
      this.#listener.onUnread?.(index, this.#asUnread(index, outcome));
    } else if (isStored(encoded)) {
      void this.#receiveStored(index, encoded, outcome);
    } else {
      this.#receiveInline(index, encoded, outcome);
      if (this.#hasFutures) this.#acknowledgeSoon(index);
    }
  }

  #receiveInline(index: number, encoded: Inline, outcome: Outcome): void {
    try {
      void this.#deliver(index, decodeInline(encoded, this.#onLoss), outcome);
    } catch (error) {
      this.#fail(index, error, outcome);
    }
  }

  async #receiveStored(index: number, stored: StoredValue, outcome: Outcome): Promise<void> {
    try {
      const parts = await this.#readParts(stored);
      if (!this.#isFinished) await this.#deliver(index, decodeParts(parts, this.#onLoss), outcome, parts);
    } catch (error) {
      if (!this.#isFinished) this.#fail(index, error, outcome);
    }
    // The scheduler keeps the file until it is told that the client has read it.
    this.#acknowledge([index]);
  }

  #asUnread(index: number, encoded: StoredValue): UnreadResult {
    return {
      encoded,
      bytes: totalBytes(encoded),
      read: async () => {
        const decoded = decodeParts(await this.#readParts(encoded), this.#onLoss);
        return decoded instanceof KeptValue ? (await this.#listener.restore(index, decoded))?.value : decoded;
      },
      readParts: () => this.#readParts(encoded),
      release: () => this.#acknowledge([index]),
    };
  }

  #readParts(stored: StoredValue): Promise<Uint8Array[]> {
    return this.session.storedValues.read(this.session.store, stored);
  }

  /** Gives a promise only for a step, and for a result that keeps its classes, whose modules may have to be loaded. */
  #deliver(index: number, decoded: unknown, outcome: Outcome, parts?: Uint8Array[]): Promise<void> | undefined {
    if (this.#held && !isFailure(outcome))
      return this.#deliverOfStep(index, decoded as StepResult, outcome, this.#held);
    if (decoded instanceof KeptValue) return this.#deliverKept(index, decoded, outcome, parts);
    if (isFailure(outcome)) this.#fail(index, rebuildThrown(decoded, this.session.locateStack), outcome);
    else this.#listener.onValue(index, decoded, outcome, parts);
    return undefined;
  }

  async #deliverKept(index: number, kept: KeptValue, outcome: Outcome, parts?: Uint8Array[]): Promise<void> {
    try {
      const restored = await this.#listener.restore(index, kept);
      if (restored && !this.#isFinished) this.#listener.onValue(index, restored.value, outcome, parts);
    } catch (error) {
      if (!this.#isFinished) this.#fail(index, error, outcome);
    }
  }

  async #deliverOfStep(index: number, result: StepResult, outcome: Outcome, held: HeldTasks): Promise<void> {
    const step = held.take(index);
    if (step === undefined) return;
    try {
      const encoded = await step.takeResult(result, held);
      const decoded = decodeInline(encoded, this.#onLoss);
      const own = decoded instanceof KeptValue ? await this.#listener.restore(index, decoded) : { value: decoded };
      if (own && !this.#isFinished) this.#listener.onValue(index, own.value, encoded, undefined, outcome);
    } catch (error) {
      step.onFailed(error);
      if (!this.#isFinished) this.#fail(index, error, outcome);
    }
  }

  #fail(index: number, thrown: unknown, outcome: Outcome): void {
    const step = this.#held?.take(index);
    const error = step ? step.onFailed(thrown) : thrown;
    this.#failed++;
    this.#listener.onError(index, error, totalBytes(outcome));
  }

  #acknowledgeSoon(index: number): void {
    this.#unacknowledged.push(index);
    if (this.#unacknowledged.length > 1) return;
    setTimeout(() => this.#acknowledge(this.#unacknowledged.splice(0)), ACKNOWLEDGE_MS).unref();
  }

  #acknowledge(indices: number[]): void {
    if (!this.#isFinished) this.session.send({ type: "received", group: this.id, indices });
  }
}
