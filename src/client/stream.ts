import { invalidOption } from "../common/errors.js";
import { totalBytes, type Outcome } from "../values/types.js";
import { type AnyFeed, openFeed } from "./checkpoint/checkpointed-submission.js";
import { type FeedOptions, withItemIndex } from "./map-submission.js";
import type { Sink } from "./group.js";
import { Lookahead } from "./lookahead.js";
import type { Session } from "./session.js";
import type { EncodedFunction } from "./submit.js";
import type { ItemSource } from "./types.js";

type Options = FeedOptions & { ordered?: boolean; lookahead?: number };

interface Arrival {
  value: unknown;
  bytes: number;
  isError: boolean;
}

/** Room is looked for again after this many results, and this often while none come: workers may have joined. */
const REFILL_EVERY = 64;
const REFILL_MS = 250;
/** Smaller items are bounded well enough by their count. */
const NOTABLE_BYTES = 1024;

/** The results of a function over a source of any length, in bounded memory. */
export class ResultStream implements AsyncIterableIterator<unknown>, Sink {
  private readonly feed: AnyFeed;
  private readonly lookahead: Lookahead;
  private readonly isAsync: boolean;
  private readonly source: Iterator<unknown> | AsyncIterator<unknown>;
  /** By the position at which they are to be consumed. */
  private readonly arrivals = new Map<number, Arrival>();
  private readonly itemBytes = new Map<number, number>();
  private arrived = 0;
  private consumed = 0;
  private isPulling = false;
  /** Set when the source has ended: with its error, which comes after the results of the items before it. */
  private sourceEnd?: { error?: unknown };
  private abortedBy?: Error;
  private isClosed = false;
  private waiters: (() => void)[] = [];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly session: Session,
    routine: EncodedFunction,
    items: ItemSource<unknown>,
    private readonly options: Options,
  ) {
    const { [Symbol.asyncIterator]: openAsync, [Symbol.iterator]: open } = Object(items) as Partial<
      Iterable<unknown> & AsyncIterable<unknown>
    >;
    if (!openAsync && !open) throw invalidOption("items", items, "Pass an iterable or an async iterable.");
    this.isAsync = openAsync !== undefined;
    this.source = openAsync ? openAsync.call(items) : open!.call(items);
    this.lookahead = new Lookahead(options.lookahead);
    const size = Array.isArray(items) ? items.length : items instanceof Set ? items.size : Infinity;
    const upcoming = (): number => (this.sourceEnd ? 0 : Math.max(0, size - this.feed.count));
    this.feed = openFeed(session, routine, { ...options, upcoming }, this);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<unknown, undefined>> {
    this.timer ??= setInterval(() => void this.refill(), REFILL_MS).unref();
    for (;;) {
      if (this.isClosed) return { done: true, value: undefined };
      if (this.abortedBy) return this.fail(this.abortedBy);
      const arrival = this.arrivals.get(this.consumed);
      if (arrival === undefined || this.consumed % REFILL_EVERY === 0 || this.held <= 4 * REFILL_EVERY)
        void this.refill();
      if (arrival?.isError) return this.fail(arrival.value);
      if (arrival !== undefined) {
        this.arrivals.delete(this.consumed++);
        this.lookahead.bytes -= arrival.bytes;
        this.lookahead.onConsumed();
        return { done: false, value: arrival.value };
      }
      // A checkpoint answers at once.
      if (this.arrivals.has(this.consumed)) continue;
      if (this.sourceEnd && this.held === 0)
        return "error" in this.sourceEnd ? this.fail(this.sourceEnd.error) : this.return();
      await new Promise<void>((resolve) => this.waiters.push(resolve));
    }
  }

  /** Leaving the loop cancels the rest. */
  async return(): Promise<IteratorResult<unknown, undefined>> {
    if (!this.isClosed) {
      this.isClosed = true;
      clearInterval(this.timer);
      const wasAborted = this.abortedBy !== undefined;
      this.feed.finish();
      this.arrivals.clear();
      this.wake();
      // A source that is in the middle of a read is closed when that read ends, which may be never.
      if (!this.sourceEnd && !this.isPulling) await this.source.return?.();
      // Closing a checkpoint can fail.
      if (this.abortedBy && !wasAborted) throw this.abortedBy;
    }
    return { done: true, value: undefined };
  }

  onValue(index: number, value: unknown, encoded: Outcome): void {
    this.arrive(index, { value, bytes: totalBytes(encoded), isError: false });
  }

  onError(index: number, error: unknown): void {
    this.arrive(index, { value: withItemIndex(error, index), bytes: 0, isError: true });
  }

  onAbort(cause: Error): void {
    this.abortedBy = cause;
    clearInterval(this.timer);
    this.wake();
  }

  private get held(): number {
    return this.feed.count - this.consumed;
  }

  private arrive(index: number, arrival: Arrival): void {
    this.lookahead.bytes += arrival.bytes - (this.itemBytes.get(index) ?? 0);
    this.itemBytes.delete(index);
    this.arrivals.set(this.options.ordered === false ? this.arrived++ : index, arrival);
    this.wake();
  }

  private wake(): void {
    if (this.waiters.length > 0) for (const resolve of this.waiters.splice(0)) resolve();
  }

  private async fail(error: unknown): Promise<never> {
    await this.return();
    throw error;
  }

  private async refill(): Promise<void> {
    if (this.isPulling || this.sourceEnd || this.abortedBy || this.isClosed) return;
    this.isPulling = true;
    const { slots } = this.session.status;
    try {
      for (
        let room = this.lookahead.room(this.held, slots);
        room > 0 && !this.lookahead.isHeavy(this.held, slots);
        room--
      ) {
        const step = (this.isAsync ? await this.source.next() : this.source.next()) as IteratorResult<unknown>;
        if (step.done) {
          this.sourceEnd = {};
          break;
        }
        if (this.isClosed) return void (await this.source.return?.());
        this.add(step.value);
      }
    } catch (error) {
      this.sourceEnd = { error };
    } finally {
      this.isPulling = false;
    }
    if (this.sourceEnd) this.wake();
  }

  private add(item: unknown): void {
    const index = this.feed.count;
    try {
      this.feed.add([item], (bytes) => {
        if (bytes < NOTABLE_BYTES) return;
        this.itemBytes.set(index, bytes);
        this.lookahead.bytes += bytes;
      });
    } catch (error) {
      // As in `for await`, the item's error wins over one from closing the source.
      void Promise.allSettled([Promise.resolve().then(() => this.source.return?.())]);
      throw error;
    }
  }
}
