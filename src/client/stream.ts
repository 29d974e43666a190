import { codeOf, invalidOption } from "../common/errors.js";
import type { CapturedFunction } from "../functions/capture/capture.js";
import { totalBytes, type Outcome } from "../values/types.js";
import type { CommandMap } from "./command-map.js";
import type { UnreadResult } from "./group.js";
import { Lookahead, type LookaheadRule } from "./lookahead.js";
import { MapSubmission, type MapListener } from "./map-submission.js";
import type { ParsedStreamOptions } from "./options.js";
import type { ClientSession } from "./session.js";
import { StreamBuffer, type Arrival } from "./stream-buffer.js";
import type { ItemSource, SettledItem } from "./types.js";

type Source = { isAsync: false; iterator: Iterator<unknown> } | { isAsync: true; iterator: AsyncIterator<unknown> };

/** A stream of commands adds these to the options that users have. */
interface ResultStreamOptions extends ParsedStreamOptions {
  /** How many items the source has, where the source itself cannot tell. */
  size?: number;
  lookaheadRule?: LookaheadRule;
  /** No task starts until the consumer has seen all outcomes so far, and has had its chance to call `windDown`. */
  isInLockstep?: boolean;
  /** With `false`, each large result stays in its file until the consumer reaches it. */
  readsAhead?: boolean;
}

/**
 * With many items in flight, more are taken only after every so many results. That makes a stream of trivial tasks
 * about 1.8 times as fast.
 */
const REFILL_EVERY = 64;
const MANY_IN_FLIGHT = 4 * REFILL_EVERY;
/** While no result comes, more items are taken this often, because workers may have joined. */
const REFILL_MS = 250;
/** The size of smaller items is not tracked, since the limit on their count bounds their memory well enough. */
const MIN_TRACKED_BYTES = 1024;

/** What `stream` and `streamSettled` give: the results of a function over a source of any length, in bounded memory. */
export class ResultStream implements AsyncIterableIterator<unknown>, MapListener {
  readonly #session: ClientSession;
  readonly #source: Source;
  readonly #submission: MapSubmission;
  readonly #lookahead: Lookahead;
  readonly #results: StreamBuffer;
  /** Only `streamSettled` has this: the items that it has yet to yield, by index. */
  readonly #keptItems?: Map<number, unknown>;
  /** The sizes of the items that are kept, or have no outcome yet, by index. */
  readonly #itemBytes = new Map<number, number>();
  #totalItemBytes = 0;
  /** A call of `next` has had to wait since the consumer last got a result. */
  #isConsumerWaiting = false;
  #isReadingSource = false;
  /** Set when the source has ended. Its error, if it threw, is thrown after the results of the items before it. */
  #sourceEnd?: { error?: unknown };
  /** Set by `windDown`. */
  #takesNoMore = false;
  #abortedBy?: Error;
  /** Of the first item that would run. It is thrown at the end, so that all items are listed. */
  #dryRunError?: unknown;
  #isClosed = false;
  /** The calls of `next` that wait for something to happen. */
  #waiters: (() => void)[] = [];
  #refillTimer?: NodeJS.Timeout;

  constructor(
    method: "stream" | "streamSettled",
    session: ClientSession,
    fn: CapturedFunction | CommandMap,
    items: ItemSource<unknown>,
    options: ResultStreamOptions,
  ) {
    const endsAtFailure = method === "stream";
    if (!endsAtFailure) this.#keptItems = new Map();
    this.#session = session;
    this.#source = openSource(items);
    this.#lookahead = new Lookahead(options.lookaheadRule ?? ((usualLimit) => options.lookahead ?? usualLimit));
    const isOrdered = options.ordered ?? true;
    this.#results = new StreamBuffer({ isOrdered, readsAhead: options.readsAhead ?? true }, () => this.#wake());
    const size = options.size ?? sizeOf(items);
    const upcoming = (): number => (this.#sourceEnd ? 0 : Math.max(0, size - this.#submission.itemCount));
    const submissionOptions = {
      ...options,
      upcoming,
      endsAtFailure,
      stream: { isOrdered, isInLockstep: options.isInLockstep },
    };
    this.#submission = new MapSubmission(session, fn, submissionOptions, this);
    session.parkedTaskCounts.add(this.#countParkedTasks);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<unknown, undefined>> {
    this.#refillTimer ??= setInterval(() => void this.#refill(), REFILL_MS).unref();
    while (!this.#isClosed) {
      if (this.#abortedBy) return this.#fail(this.#abortedBy);
      if (this.#isRefillDue) void this.#refill();
      const arrival = this.#results.take();
      if (arrival) {
        this.#isConsumerWaiting = false;
        this.#lookahead.onConsumed();
        if (this.#results.isReportDue) this.#reportConsumed();
        if (this.#keptItems) return { done: false, value: this.#takeSettledItem(arrival, this.#keptItems) };
        if (arrival.state === "failed" && codeOf(arrival.error) === "DRY_RUN") this.#dryRunError ??= arrival.error;
        if (this.#dryRunError && (arrival.state === "ready" || codeOf(arrival.error) === "DRY_RUN")) continue;
        return arrival.state === "ready" ? { done: false, value: arrival.value } : this.#fail(arrival.error);
      }
      if (this.#takesNoMore && this.#inFlight === 0) return this.return();
      if (this.#sourceEnd && this.#inFlight === 0) {
        if ("error" in this.#sourceEnd) return this.#fail(this.#sourceEnd.error);
        return this.#dryRunError ? this.#fail(this.#dryRunError) : this.return();
      }
      // The scheduler may be holding back the very task that this call waits for.
      if (!this.#isConsumerWaiting) this.#reportConsumed();
      this.#isConsumerWaiting = true;
      await new Promise<void>((resolve) => this.#waiters.push(resolve));
    }
    return { done: true, value: undefined };
  }

  /** Takes no more items, and fails those that have not started with `CANCELLED`. The stream ends after the others. */
  windDown(): void {
    this.#takesNoMore = true;
    this.#submission.group?.cancelWaiting();
    this.#wake();
  }

  /** Cancels the remaining tasks. `for await` calls this when the loop is left. */
  async return(): Promise<IteratorResult<unknown, undefined>> {
    if (this.#isClosed) return { done: true, value: undefined };
    this.#isClosed = true;
    clearInterval(this.#refillTimer);
    const wasAborted = this.#abortedBy !== undefined;
    this.#submission.finish();
    this.#session.parkedTaskCounts.delete(this.#countParkedTasks);
    this.#results.clear();
    this.#keptItems?.clear();
    this.#wake();
    // A read of the source may never end, so this does not wait for one. `#refill` closes the source after it.
    if (!this.#sourceEnd && !this.#isReadingSource) await this.#source.iterator.return?.();
    // `finish` aborts the stream if it cannot close the checkpoint.
    if (this.#abortedBy && !wasAborted) throw this.#abortedBy;
    return { done: true, value: undefined };
  }

  onValue(index: number, value: unknown, outcome: Outcome): void {
    this.#onTaskSettled(index);
    this.#results.addValue(index, value, totalBytes(outcome), { isFromTask: true });
  }

  onSaved(index: number, value: unknown, encoded: Outcome): void {
    this.#results.addValue(index, value, totalBytes(encoded), { isFromTask: false });
  }

  onUnread(index: number, result: UnreadResult): void {
    this.#onTaskSettled(index);
    this.#results.addUnread(index, result);
  }

  onError(index: number, error: unknown, outcomeBytes: number | undefined): void {
    this.#onTaskSettled(index);
    this.#results.addError(index, error, outcomeBytes);
  }

  onAbort(cause: Error): void {
    this.#abortedBy = cause;
    this.#session.parkedTaskCounts.delete(this.#countParkedTasks);
    clearInterval(this.#refillTimer);
    this.#wake();
  }

  /** How many items have been taken from the source, and their results not yet consumed. */
  get #inFlight(): number {
    return this.#submission.itemCount - this.#results.consumedCount;
  }

  get #isRefillDue(): boolean {
    if (this.#inFlight <= MANY_IN_FLIGHT || this.#results.consumedCount % REFILL_EVERY === 0) return true;
    return !this.#results.hasNext;
  }

  /** The tasks of a full stream wait for its consumer. If that has stopped asking, they must not keep the process alive. */
  readonly #countParkedTasks = (): number => {
    if (this.#isConsumerWaiting || !this.#results.isFull) return 0;
    return this.#submission.group?.counts.unsettled ?? 0;
  };

  #reportConsumed(): void {
    const { tasks, bytes } = this.#results.takeUnreported();
    this.#submission.group?.reportConsumed(tasks, bytes, this.#results.consumedCount);
  }

  #takeSettledItem(arrival: Arrival, keptItems: Map<number, unknown>): SettledItem<unknown, unknown> {
    const { index } = arrival;
    const item = keptItems.get(index);
    keptItems.delete(index);
    this.#forgetItem(index);
    if (arrival.state === "ready") return { index, item, status: "fulfilled", value: arrival.value };
    return { index, item, status: "rejected", reason: arrival.error };
  }

  #onTaskSettled(index: number): void {
    if (this.#keptItems === undefined) this.#forgetItem(index);
  }

  #forgetItem(index: number): void {
    this.#totalItemBytes -= this.#itemBytes.get(index) ?? 0;
    this.#itemBytes.delete(index);
  }

  #wake(): void {
    if (this.#waiters.length === 0) return;
    for (const resolve of this.#waiters) resolve();
    this.#waiters = [];
  }

  async #fail(error: unknown): Promise<never> {
    await this.return();
    throw error;
  }

  /** Submits as many items as the lookahead allows. With a source that is not async, it does so before it returns. */
  async #refill(): Promise<void> {
    if (this.#isReadingSource || this.#sourceEnd || this.#takesNoMore || this.#abortedBy || this.#isClosed) return;
    this.#isReadingSource = true;
    const source = this.#source;
    const { slots } = this.#session.status;
    const countBefore = this.#submission.itemCount;
    try {
      const room = this.#lookahead.room(this.#inFlight, slots);
      for (let taken = 0; taken < room; taken++) {
        if (this.#lookahead.holdsTooManyBytes(this.#totalItemBytes + this.#results.bytes, this.#inFlight, slots)) break;
        // The next item may be long in coming, and the record must be right meanwhile.
        if (source.isAsync) this.#submission.countItems();
        const step = source.isAsync ? await source.iterator.next() : source.iterator.next();
        if (step.done) {
          this.#sourceEnd = {};
          break;
        }
        if (this.#isClosed) {
          await source.iterator.return?.();
          break;
        }
        if (this.#takesNoMore || this.#abortedBy) break;
        this.#submit(step.value);
      }
    } catch (error) {
      this.#sourceEnd = { error };
    } finally {
      this.#isReadingSource = false;
    }
    if (this.#sourceEnd || this.#submission.itemCount > countBefore) this.#submission.countItems();
    // Results that were consumed during the reading have made room, which only a call of `next` would use.
    if (this.#sourceEnd || (source.isAsync && this.#submission.itemCount > countBefore)) this.#wake();
  }

  #submit(item: unknown): void {
    const index = this.#submission.itemCount;
    try {
      this.#submission.add([item], (bytes) => {
        if (bytes < MIN_TRACKED_BYTES) return;
        this.#itemBytes.set(index, bytes);
        this.#totalItemBytes += bytes;
      });
      this.#keptItems?.set(index, item);
    } catch (error) {
      // As in `for await`, the item's error wins over an error from closing the source.
      Promise.resolve()
        .then(() => this.#source.iterator.return?.())
        .catch(() => {});
      throw error;
    }
  }
}

function openSource(items: ItemSource<unknown>): Source {
  const iterable = Object(items) as Partial<Iterable<unknown> & AsyncIterable<unknown>>;
  const openAsync = iterable[Symbol.asyncIterator];
  if (openAsync) return { isAsync: true, iterator: openAsync.call(items) };
  const open = iterable[Symbol.iterator];
  if (open) return { isAsync: false, iterator: open.call(items) };
  throw invalidOption("items", items, "Pass an iterable or an async iterable.");
}

/** `Infinity` if the size cannot be known without reading the source. */
function sizeOf(items: ItemSource<unknown>): number {
  if (Array.isArray(items)) return items.length;
  return items instanceof Set ? items.size : Infinity;
}
