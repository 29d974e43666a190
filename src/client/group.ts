import { locateFrames } from "../functions/stack.js";
import type { GroupDefinition, Settled } from "../protocol/messages.js";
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
import { onAllTasksSettled, onGroupFinished, onTasksSent } from "./progress/progress.js";
import type { TaskCounts } from "./progress/totals.js";
import type { ClientSession, GroupReceiver } from "./session.js";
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
  /** For a large result, `parts` is what its file holds. */
  onValue(index: number, value: unknown, encoded: Outcome, parts?: Uint8Array[]): void;
  /** A stream is given this in place of `onValue` for a large result, and reads it when it has the room. */
  onUnread?(index: number, result: UnreadResult): void;
  onError(index: number, error: unknown): void;
  /** Later outcomes may come from a version of this module that is newer than the group. */
  onEditedModule?(file: string): void;
  /** No more outcomes will come. */
  onAbort(cause: Error): void;
}

export interface GroupListener extends OutcomeListener {
  /** Rebuilds a result that keeps its classes, for `onValue`. Gives undefined if the result is no longer wanted. */
  restore(index: number, kept: KeptValue): Promise<{ value: unknown }> | undefined;
}

/** How a group shows in the progress line. */
export interface GroupProgress {
  progress?: boolean;
  /** For a stream: how many items it has yet to take, or `Infinity` if it cannot know. */
  upcoming?: () => number;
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
  readonly #listener: GroupListener;
  readonly #progress: GroupProgress;
  readonly #onLoss: LossListener;
  /** Other tasks may depend on a future, so the scheduler keeps its outcome until the client acknowledges it. */
  readonly #hasFutures: boolean;
  readonly #isStream: boolean;
  readonly #unacknowledged: number[] = [];
  /** The size of the items in this group's latest `submit` message. */
  #lastMessageBytes = 0;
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
    session.groups.set(this.id, this);
    session.send({ type: "define", group: this.id, ...definition });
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
   * Submits one task, and gives its index. Tasks that are added in a row share a message, which makes a loop of
   * `submit` calls about 1.15 times as fast.
   */
  add(item: Argument, priority: number): number {
    const index = this.#submitted;
    const last = this.session.lastUnsentMessage;
    const canJoinLast = last?.type === "submit" && last.group === this.id && last.priority === priority;
    if (canJoinLast && this.#lastMessageBytes < LIST_BYTES) {
      last.items.push(item);
      this.#lastMessageBytes += inlineBytes(item);
      this.#countSubmitted(1);
    } else {
      this.#sendItems([item], inlineBytes(item), priority);
    }
    return index;
  }

  /** Submits a task for each item, in messages of about `LIST_BYTES` at most. */
  addAll(items: Argument[], priority: number): void {
    if (items.length === 1) {
      this.add(items[0], priority);
      return;
    }
    let start = 0;
    let bytes = 0;
    for (let end = 1; end <= items.length; end++) {
      bytes += inlineBytes(items[end - 1]);
      if (bytes < LIST_BYTES && end < items.length) continue;
      this.#sendItems(items.slice(start, end), bytes, priority);
      start = end;
      bytes = 0;
    }
  }

  onSettled({ indices, outcomes }: Settled): void {
    // The listener may finish the group at any outcome.
    for (let at = 0; at < indices.length && !this.#isFinished; at++) {
      const index = indices[at]!;
      const outcome = outcomes[at];
      const encoded = isFailure(outcome) ? outcome.error : outcome;
      if (this.#isStream && isStored(outcome)) {
        this.#listener.onUnread?.(index, this.#asUnread(index, outcome));
      } else if (isStored(encoded)) {
        void this.#receiveStored(index, encoded, outcome);
      } else {
        this.#receiveInline(index, encoded, outcome);
        if (this.#hasFutures) this.#acknowledgeSoon(index);
      }
    }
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
    if (!this.#isFinished) this.session.send({ type: "cancel", group: this.id, index });
  }

  /** A stream's consumer has taken so many more outcomes. */
  reportConsumed(tasks: number, bytes: number, position: number): void {
    if (!this.#isFinished) this.session.send({ type: "consumed", group: this.id, tasks, bytes, position });
  }

  /** Cancels the tasks that are left, and frees the group at the scheduler and on the workers. */
  finish(): void {
    if (this.#isFinished) return;
    this.#isFinished = true;
    this.session.unsettled -= this.#unsettled;
    this.session.groups.delete(this.id);
    onGroupFinished(this);
    if (this.session.unsettled === 0) onAllTasksSettled();
    this.session.send({ type: "finish", group: this.id });
  }

  onEditedModule(file: string): void {
    this.#listener.onEditedModule?.(file);
  }

  abort(cause: Error): void {
    this.finish();
    this.#listener.onAbort(cause);
  }

  #sendItems(items: Argument[], bytes: number, priority: number): void {
    this.session.send({ type: "submit", group: this.id, firstIndex: this.#submitted, priority, items });
    this.#lastMessageBytes = bytes;
    // A group of futures is used again for later calls of its function, whose progress starts from zero.
    if (this.#progress.progress !== false) onTasksSent(this, { countsEarlierTasks: !this.#hasFutures });
    this.#countSubmitted(items.length);
  }

  #countSubmitted(tasks: number): void {
    this.#submitted += tasks;
    this.#unsettled += tasks;
    this.session.unsettled += tasks;
  }

  #receiveInline(index: number, encoded: Inline, outcome: Outcome): void {
    try {
      void this.#deliver(index, decodeInline(encoded, this.#onLoss), outcome);
    } catch (error) {
      this.#fail(index, error);
    }
  }

  async #receiveStored(index: number, stored: StoredValue, outcome: Outcome): Promise<void> {
    try {
      const parts = await this.#readParts(stored);
      if (!this.#isFinished) await this.#deliver(index, decodeParts(parts, this.#onLoss), outcome, parts);
    } catch (error) {
      if (!this.#isFinished) this.#fail(index, error);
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

  /** Gives a promise only for a result that keeps its classes, whose modules may have to be loaded. */
  #deliver(index: number, decoded: unknown, outcome: Outcome, parts?: Uint8Array[]): Promise<void> | undefined {
    if (decoded instanceof KeptValue) return this.#deliverKept(index, decoded, outcome, parts);
    if (isFailure(outcome)) this.#fail(index, rebuildThrown(decoded, locateFrames));
    else this.#listener.onValue(index, decoded, outcome, parts);
    return undefined;
  }

  async #deliverKept(index: number, kept: KeptValue, outcome: Outcome, parts?: Uint8Array[]): Promise<void> {
    try {
      const restored = await this.#listener.restore(index, kept);
      if (restored && !this.#isFinished) this.#listener.onValue(index, restored.value, outcome, parts);
    } catch (error) {
      if (!this.#isFinished) this.#fail(index, error);
    }
  }

  #fail(index: number, error: unknown): void {
    this.#failed++;
    this.#listener.onError(index, error);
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
