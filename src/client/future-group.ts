import { KiB } from "../common/units.js";
import type { KeptContents } from "../functions/payload.js";
import type { TaskRun } from "../protocol/views.js";
import type { KeptValue } from "../values/codec.js";
import {
  inlineBytes,
  isSameValue,
  isStored,
  type Argument,
  type Inline,
  type Outcome,
  type Value,
} from "../values/types.js";
import { namedClasses } from "./class-keeper.js";
import type { FutureOwner, FutureState } from "./future.js";
import { ClientGroup, type GroupProgress, type NewGroup, type GroupListener, type TaskTraits } from "./group.js";
import { LargeResult } from "./large-result.js";
import type { MessageHandler } from "./options.js";
import type { ClientSession } from "./session.js";

/**
 * When closures in a row have repeated the same bindings for this many bytes, those bindings move into the definition
 * of a group of their own, and so reach each worker once. For closures over a table of 20,000 numbers, that is about
 * 1.4 times as fast.
 */
const REPEATED_BYTES = 16 * KiB;

/** The futures of one function, or of all closures with one template. It settles them as their outcomes arrive. */
export class FutureGroup implements GroupListener, FutureOwner {
  readonly group: ClientGroup;
  readonly definition: NewGroup;
  readonly #progress: GroupProgress;
  /** By the index of their task. */
  readonly #unsettled = new Map<number, FutureState>();
  /** The futures whose tasks were stopped, until the scheduler has said where they ran. Their outcomes may still come. */
  readonly #stopped = new Map<number, FutureState>();
  #isOpen = true;
  /** The bindings of the latest closure, and how many bytes have gone to repeating them. */
  #latest?: { bindings: Value; repeatedBytes: number; ownGroup?: FutureGroup };

  constructor(session: ClientSession, definition: NewGroup, progress: GroupProgress) {
    this.definition = definition;
    this.#progress = progress;
    this.group = new ClientGroup(session, definition, this, progress);
  }

  add(state: FutureState, args: Argument[], traits: TaskTraits): void {
    const index = this.group.nextIndex;
    this.group.add(index, args, traits, state.step);
    state.markSent(this, index);
    this.#unsettled.set(index, state);
  }

  /** `bindings` are the values of the closure's variables. */
  addClosure(state: FutureState, bindings: Value, args: Argument[], traits: TaskTraits): void {
    const ownGroup = this.#groupForRepeated(bindings);
    if (ownGroup) ownGroup.add(state, args, traits);
    else this.add(state, [bindings, ...args], traits);
  }

  /** The group gets no more tasks, and finishes when its futures have settled. */
  close(): void {
    this.#isOpen = false;
    this.#latest?.ownGroup?.close();
    this.#finishIfDone();
  }

  release(index: number): void {
    this.#unsettled.delete(index);
    this.group.countSettled();
    this.#finishIfDone();
  }

  onValue(index: number, value: unknown, encoded: Outcome, parts?: Uint8Array[]): void {
    const state = this.#unsettled.get(index);
    if (state === undefined) return;
    const isLarge = isStored(encoded) && parts !== undefined;
    state.resolve(value, isLarge ? new LargeResult(this.group.session, encoded, parts) : (encoded as Inline));
  }

  restore(index: number, kept: KeptValue): Promise<{ value: unknown }> | undefined {
    const state = this.#unsettled.get(index);
    if (!state?.keeper) return undefined;
    state.resultClasses = namedClasses((kept.contents as KeptContents).payload, state.keeper.classes);
    return state.keeper.restore(kept);
  }

  handlerOf(index: number): MessageHandler | undefined {
    return this.#unsettled.get(index)?.onMessage;
  }

  onRunEnded(indices: number[], run: TaskRun): void {
    for (const index of indices) (this.#unsettled.get(index) ?? this.#stopped.get(index))?.setLastRun(run);
  }

  onStopping(index: number): void {
    const state = this.#unsettled.get(index);
    if (state === undefined || state.hasLastRun) return;
    this.#stopped.set(index, state);
    state.expectLastRun();
    this.group.session.questions.askAboutTask(this.group.id, index, (status) => {
      state.onStatusAtStop(status);
      this.#stopped.delete(index);
      this.#finishIfDone();
    });
  }

  onError(index: number, error: unknown): void {
    this.#unsettled.get(index)?.reject(error);
  }

  onAbort(cause: Error): void {
    for (const state of this.#unsettled.values()) state.reject(cause);
  }

  #groupForRepeated(bindings: Value): FutureGroup | undefined {
    const latest = this.#latest;
    if (latest === undefined || !isSameValue(latest.bindings, bindings)) {
      latest?.ownGroup?.close();
      this.#latest = { bindings, repeatedBytes: 0 };
      return undefined;
    }
    latest.repeatedBytes += inlineBytes(bindings);
    if (latest.repeatedBytes < REPEATED_BYTES) return undefined;
    latest.ownGroup ??= new FutureGroup(this.group.session, { ...this.definition, args: [bindings] }, this.#progress);
    return latest.ownGroup;
  }

  #finishIfDone(): void {
    if (!this.#isOpen && this.#unsettled.size === 0 && this.#stopped.size === 0) this.group.finish();
  }
}
