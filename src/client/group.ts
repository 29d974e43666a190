import { locateFrames } from "../functions/stack.js";
import { LIST_BYTES } from "../values/limits.js";
import type { GroupDefinition, Settled } from "../protocol/messages.js";
import { deserialize } from "../values/binary.js";
import { decodeInline } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import { inlineBytes, isFailure, isStored, type Argument, type Outcome, type StoredValue } from "../values/types.js";
import { onAllSettled, onWorkFinished, onWorkSent } from "./progress/progress.js";
import type { Counts } from "./progress/totals.js";
import type { Session } from "./session.js";

/** Takes the outcomes of a group's tasks. */
export interface Sink {
  onValue(index: number, value: unknown, encoded: Outcome): void;
  onError(index: number, error: unknown): void;
  /** No more outcomes will come. */
  onAbort(cause: Error): void;
}

export interface ProgressOptions {
  progress?: boolean;
  /** For a stream: how many items it has yet to take, or `Infinity` if it cannot know. */
  upcoming?: () => number;
}

/** Small outcomes of futures are acknowledged together after this long, so that a lone task costs one message less. */
const ACKNOWLEDGE_MS = 50;

/** The client's end of a group of tasks. */
export class TaskGroup {
  readonly id: number;
  readonly name: string;
  nextIndex = 0;
  unsettled = 0;
  private readonly isFutures: boolean;
  private isFinished = false;
  private readonly received: number[] = [];
  private unsentBytes = 0;
  private failed = 0;
  private cancelled = 0;

  constructor(
    readonly session: Session,
    definition: Omit<GroupDefinition, "group">,
    private readonly sink: Sink,
    private readonly options: ProgressOptions = {},
  ) {
    this.id = session.nextId();
    this.name = definition.name;
    this.isFutures = definition.kind !== "map";
    session.groups.set(this.id, this);
    session.send({ type: "define", group: this.id, ...definition });
  }

  get counts(): Counts {
    const { nextIndex, unsettled, cancelled, failed } = this;
    return { done: nextIndex - unsettled - cancelled, failed, unsettled, upcoming: this.options.upcoming?.() ?? 0 };
  }

  /** Gives the task's index. */
  add(item: Argument, priority: number): number {
    const last = this.session.unsent;
    const isAlike = last?.type === "submit" && last.group === this.id && last.priority === priority;
    if (isAlike && this.unsentBytes < LIST_BYTES) last.items.push(item);
    else this.startList([item], priority);
    this.unsentBytes += inlineBytes(item);
    this.countIn(1);
    return this.nextIndex - 1;
  }

  addAll(items: Argument[], priority: number): void {
    if (items.length === 1) return void this.add(items[0], priority);
    for (let start = 0, end; start < items.length; start = end) {
      end = endOfList(items, start);
      this.startList(items.slice(start, end), priority);
      this.countIn(end - start);
    }
    this.unsentBytes = LIST_BYTES;
  }

  private startList(items: Argument[], priority: number): void {
    this.session.send({ type: "submit", group: this.id, firstIndex: this.nextIndex, priority, items });
    this.unsentBytes = 0;
    if (this.options.progress !== false) onWorkSent(this, !this.isFutures);
  }

  private countIn(tasks: number): void {
    this.unsettled += tasks;
    this.session.unsettled += tasks;
    this.nextIndex += tasks;
  }

  /** Each task is counted out once, by whoever takes its outcome or gives it up. */
  countOut(): void {
    if (this.isFinished) return;
    this.unsettled--;
    // A stream runs dry whenever its reader falls behind.
    if (--this.session.unsettled === 0 && !this.options.upcoming) onAllSettled();
  }

  cancel(index: number): void {
    this.cancelled++;
    if (!this.isFinished) this.session.send({ type: "cancel", group: this.id, index });
  }

  /** Cancels what is left, and frees the group everywhere. */
  finish(): void {
    if (this.isFinished) return;
    this.isFinished = true;
    this.session.unsettled -= this.unsettled;
    this.session.groups.delete(this.id);
    onWorkFinished(this);
    if (this.session.unsettled === 0) onAllSettled();
    this.session.send({ type: "finish", group: this.id });
  }

  abort(cause: Error): void {
    this.finish();
    this.sink.onAbort(cause);
  }

  onSettled({ indices, outcomes }: Settled): void {
    for (let at = 0; at < indices.length && !this.isFinished; at++) {
      const index = indices[at]!;
      const outcome = outcomes[at];
      if (typeof outcome === "number") {
        if (this.isFutures) this.acknowledgeSoon(index);
        this.sink.onValue(index, outcome, outcome);
        continue;
      }
      const encoded = isFailure(outcome) ? outcome.error : outcome;
      if (isStored(encoded)) {
        void this.readStored(index, encoded, outcome);
        continue;
      }
      if (this.isFutures) this.acknowledgeSoon(index);
      try {
        this.deliver(index, decodeInline(encoded), outcome);
      } catch (error) {
        this.fail(index, error);
      }
    }
  }

  private async readStored(index: number, stored: StoredValue, outcome: Outcome): Promise<void> {
    try {
      const value = deserialize(await this.session.store.read(stored));
      if (!this.isFinished) this.deliver(index, value, outcome);
    } catch (error) {
      if (!this.isFinished) this.fail(index, error);
    }
    this.acknowledge([index]);
  }

  private deliver(index: number, decoded: unknown, outcome: Outcome): void {
    if (isFailure(outcome)) this.fail(index, rebuildThrown(decoded, locateFrames));
    else this.sink.onValue(index, decoded, outcome);
  }

  private fail(index: number, error: unknown): void {
    this.failed++;
    this.sink.onError(index, error);
  }

  private acknowledgeSoon(index: number): void {
    if (this.received.push(index) > 1) return;
    setTimeout(() => this.acknowledge(this.received.splice(0)), ACKNOWLEDGE_MS).unref();
  }

  private acknowledge(indices: number[]): void {
    if (!this.isFinished) this.session.send({ type: "received", group: this.id, indices });
  }
}

function endOfList(items: Argument[], start: number): number {
  let end = start;
  for (let bytes = 0; end < items.length && bytes < LIST_BYTES; end++) bytes += inlineBytes(items[end]);
  return end;
}
