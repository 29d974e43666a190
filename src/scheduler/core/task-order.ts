// The order in which one client's waiting tasks go: the highest priority first, and then the oldest.
import { Heap } from "./heap.js";

/** What this file needs to know of a `TaskRange`. */
interface Ordered {
  readonly priority: number;
  readonly order: number;
  readonly state: { readonly phase: string; readonly queue?: { readonly line: unknown } };
}

export function precedes(a: Ordered, b: Ordered): boolean {
  return a.priority === b.priority ? a.order < b.order : a.priority > b.priority;
}

/** Removed elements are cut off the list once there are more than this many, and they make up half of it. */
const MIN_REMOVED_TO_COMPACT = 1024;

/** One queue's waiting tasks. Nearly all arrive in order and go into a plain list. Only the others need the heap. */
export class WaitingLine<Range extends Ordered> {
  #inOrder: (Range | undefined)[] = [];
  /** The elements of `#inOrder` before this position have been removed. */
  #head = 0;
  readonly #outOfOrder = new Heap<Range>(precedes);

  add(range: Range): void {
    const last = this.#inOrder.at(-1);
    if (last === undefined || precedes(last, range)) this.#inOrder.push(range);
    else this.#outOfOrder.push(range);
  }

  /** Tasks that finish or go to another queue are not searched for. They are dropped when they reach the front. */
  first(): Range | undefined {
    for (;;) {
      const listed = this.#inOrder[this.#head];
      const heaped = this.#outOfOrder.peek();
      const first = listed === undefined || (heaped !== undefined && precedes(heaped, listed)) ? heaped : listed;
      if (first === undefined || first.state.queue?.line === this) return first;
      this.removeFirst(first);
    }
  }

  /** `first` must be what `first()` has just returned. */
  removeFirst(first: Range): void {
    if (this.#inOrder[this.#head] !== first) {
      this.#outOfOrder.pop();
      return;
    }
    this.#inOrder[this.#head] = undefined;
    this.#head++;
    if (this.#head > MIN_REMOVED_TO_COMPACT && 2 * this.#head > this.#inOrder.length) {
      this.#inOrder = this.#inOrder.slice(this.#head);
      this.#head = 0;
    }
  }

  clear(): void {
    this.#inOrder = [];
    this.#head = 0;
    this.#outOfOrder.clear();
  }
}

/** What this file needs to know of a `TaskQueue`. */
interface HasWaitingLine<Queue> {
  readonly line: { first(): Ordered | undefined };
  /** Its one valid entry. The heap may still hold older ones, which are ignored. */
  heapEntry: QueueHeapEntry<Queue> | undefined;
}

export interface QueueHeapEntry<Queue> {
  queue: Queue;
  /** The queue's first tasks when the entry was made. They may have left the queue since. */
  first: Ordered;
}

/**
 * One client's queues, in the order of their first waiting tasks. An entry is not updated when those tasks leave its
 * queue. That can only place the queue too early, so `first` corrects the entry when it reaches the top.
 */
export class QueueHeap<Queue extends HasWaitingLine<Queue>> {
  readonly #entries = new Heap<QueueHeapEntry<Queue>>((a, b) => precedes(a.first, b.first));

  get size(): number {
    return this.#entries.size;
  }

  /** `range` has been added to the queue's line. */
  onWaiting(queue: Queue, range: Ordered): void {
    if (queue.heapEntry !== undefined && !precedes(range, queue.heapEntry.first)) return;
    queue.heapEntry = { queue, first: range };
    this.#entries.push(queue.heapEntry);
  }

  first(): Queue | undefined {
    for (let entry = this.#entries.peek(); entry !== undefined; entry = this.#entries.peek()) {
      const { queue } = entry;
      const isValid = queue.heapEntry === entry;
      if (isValid && queue.line.first() === entry.first) return queue;
      this.#entries.pop();
      if (isValid) this.reinsert(queue);
    }
    return undefined;
  }

  /** Leaves out the queue that `first()` has just returned, until it is reinserted. */
  setFirstAside(): void {
    this.#entries.pop();
  }

  reinsert(queue: Queue): void {
    queue.heapEntry = undefined;
    const first = queue.line.first();
    if (first !== undefined) this.onWaiting(queue, first);
  }

  /** Entries of ended queues may never reach the top, so the heap is rebuilt once they make up half of it. */
  onQueueEnded(ended: Queue, remaining: ReadonlyMap<string, Queue>): void {
    ended.heapEntry = undefined;
    if (this.#entries.size <= 2 * remaining.size) return;
    this.#entries.clear();
    for (const queue of remaining.values()) this.reinsert(queue);
  }
}
