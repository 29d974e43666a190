import { precedes } from "./backlog.js";
import { Heap } from "./heap.js";
import type { Queue, Task } from "./state.js";

/** A queue's place, by a task that is no later than its first. */
export interface Rank {
  queue: Queue;
  first: Task;
}

const byFirstTask = (a: Rank, b: Rank): boolean => precedes(a.first, b.first);

/** One client's queues, in the order of their first waiting tasks. A rank that is out of date is mended on top. */
export class QueueHeap {
  private readonly ranks = new Heap(byFirstTask);

  get size(): number {
    return this.ranks.size;
  }

  /** `task` has begun to wait in `queue`, or is its first. */
  note(queue: Queue, task: Task): void {
    if (queue.rank === undefined || precedes(task, queue.rank.first)) {
      this.ranks.push((queue.rank = { queue, first: task }));
    }
  }

  peek(): Queue | undefined {
    for (let rank = this.ranks.peek(); rank !== undefined; rank = this.ranks.peek()) {
      const { queue } = rank;
      if (queue.rank === rank && queue.backlog.peek() === rank.first) return queue;
      this.ranks.pop();
      if (queue.rank === rank) this.restore(queue);
    }
    return undefined;
  }

  /** Leaves out the queue that `peek` gave, until it is restored. */
  skip(): void {
    this.ranks.pop();
  }

  restore(queue: Queue): void {
    queue.rank = undefined;
    const first = queue.backlog.peek();
    if (first !== undefined) this.note(queue, first);
  }

  /** Ranks of queues that have ended may never reach the top. */
  prune(queues: ReadonlyMap<string, Queue>): void {
    if (this.ranks.size <= 2 * queues.size) return;
    this.ranks.clear();
    queues.forEach((queue) => this.restore(queue));
  }
}
