import { MiB } from "../common/units.js";
import { STREAM_BYTES } from "../protocol/back-pressure.js";
import type { UnreadResult } from "./group.js";

/** An outcome that the consumer can have. `index` is the item's. */
export type Arrival = ({ state: "ready"; value: unknown } | { state: "failed"; error: unknown }) & {
  index: number;
  bytes: number;
  /** Whether the scheduler has sent it, and so counts it until it is consumed. */
  isFromTask: boolean;
};
type Entry = Arrival | { state: "unread"; index: number; result: UnreadResult } | { state: "reading" };

/** What the consumer has taken of the tasks' results since the scheduler was last told. */
export interface Consumption {
  tasks: number;
  bytes: number;
}

/** A consumer that never has to wait reports after taking this much. */
const REPORT_BYTES = MiB;

/**
 * The outcomes of a stream that wait for its consumer. A large result that finds no room here stays in its file until
 * the consumer reaches it.
 */
export class StreamBuffer {
  /** How many results the consumer has taken. */
  consumedCount = 0;
  /** The size of the results that wait, in memory or in files. */
  bytes = 0;
  readonly #isOrdered: boolean;
  readonly #readAheadBytes: number;
  readonly #onChange: () => void;
  /** By the position at which they are to be consumed. */
  readonly #entries = new Map<number, Entry>();
  #arrivedCount = 0;
  #bytesInMemory = 0;
  #unreported: Consumption = { tasks: 0, bytes: 0 };

  /** `onChange` is called whenever `take` may have something new to give. */
  constructor({ isOrdered, readsAhead }: { isOrdered: boolean; readsAhead: boolean }, onChange: () => void) {
    this.#isOrdered = isOrdered;
    this.#readAheadBytes = readsAhead ? STREAM_BYTES.results : 0;
    this.#onChange = onChange;
  }

  get hasNext(): boolean {
    return this.#entries.has(this.consumedCount);
  }

  /** Whether the scheduler holds the stream's tasks back, going by what it has been told. */
  get isFull(): boolean {
    return this.bytes + this.#unreported.bytes >= STREAM_BYTES.results;
  }

  get isReportDue(): boolean {
    return this.#unreported.bytes >= REPORT_BYTES;
  }

  /** `index` is the item's. A result is not from a task if it was in the checkpoint. */
  addValue(index: number, value: unknown, bytes: number, { isFromTask }: { isFromTask: boolean }): void {
    this.bytes += bytes;
    this.#bytesInMemory += bytes;
    this.#set(this.#positionFor(index), { state: "ready", value, index, bytes, isFromTask });
  }

  addUnread(index: number, result: UnreadResult): void {
    const position = this.#positionFor(index);
    this.bytes += result.bytes;
    if (this.#bytesInMemory + result.bytes <= this.#readAheadBytes) void this.#read(position, index, result);
    else this.#set(position, { state: "unread", index, result });
  }

  addError(index: number, error: unknown, outcomeBytes: number | undefined): void {
    const bytes = outcomeBytes ?? 0;
    const isFromTask = outcomeBytes !== undefined;
    this.bytes += bytes;
    this.#bytesInMemory += bytes;
    this.#set(this.#positionFor(index), { state: "failed", error, index, bytes, isFromTask });
  }

  /** Gives the next outcome, or nothing if the consumer must wait for it. */
  take(): Arrival | undefined {
    const position = this.consumedCount;
    const entry = this.#entries.get(position);
    if (entry?.state === "unread") void this.#read(position, entry.index, entry.result);
    if (entry?.state !== "ready" && entry?.state !== "failed") return undefined;

    this.#entries.delete(position);
    this.consumedCount++;
    this.bytes -= entry.bytes;
    this.#bytesInMemory -= entry.bytes;
    if (entry.isFromTask) {
      this.#unreported.tasks++;
      this.#unreported.bytes += entry.bytes;
    }
    return entry;
  }

  takeUnreported(): Consumption {
    const unreported = this.#unreported;
    this.#unreported = { tasks: 0, bytes: 0 };
    return unreported;
  }

  clear(): void {
    this.#entries.clear();
  }

  #positionFor(index: number): number {
    const position = this.#isOrdered ? index : this.#arrivedCount;
    this.#arrivedCount++;
    return position;
  }

  #set(position: number, entry: Entry): void {
    this.#entries.set(position, entry);
    this.#onChange();
  }

  async #read(position: number, index: number, result: UnreadResult): Promise<void> {
    const { bytes } = result;
    this.#entries.set(position, { state: "reading" });
    this.#bytesInMemory += bytes;
    let arrival: Arrival;
    try {
      arrival = { state: "ready", value: await result.read(), index, bytes, isFromTask: true };
    } catch (error) {
      arrival = { state: "failed", error, index, bytes, isFromTask: true };
    }
    result.release();
    const wasCleared = !this.#entries.has(position);
    if (!wasCleared) this.#set(position, arrival);
  }
}
