import { Heap } from "./heap.js";
import type { Task } from "./state.js";

export function precedes(a: Task, b: Task): boolean {
  const difference = a.priority - b.priority;
  return difference === 0 ? a.order < b.order : difference > 0;
}

/** Waiting tasks, by priority and then by age. Those that arrive in order, as nearly all do, bypass the heap. */
export class Backlog {
  private inOrder: (Task | undefined)[] = [];
  private head = 0;
  private readonly outOfOrder = new Heap(precedes);

  push(task: Task): void {
    const last = this.inOrder.length === 0 ? undefined : this.inOrder[this.inOrder.length - 1];
    if (last === undefined || precedes(last, task)) this.inOrder.push(task);
    else this.outOfOrder.push(task);
  }

  clear(): void {
    this.inOrder = [];
    this.head = 0;
    this.outOfOrder.clear();
  }

  /** A task that is cancelled stays inside until it reaches the front. */
  peek(): Task | undefined {
    for (;;) {
      const a = this.inOrder[this.head];
      const b = this.outOfOrder.peek();
      const first = a === undefined || (b !== undefined && precedes(b, a)) ? b : a;
      if (first === undefined || first.phase === "waiting") return first;
      this.remove(first);
    }
  }

  /** `first` is what `peek` gave. */
  remove(first: Task): void {
    if (this.inOrder[this.head] !== first) return void this.outOfOrder.pop();
    this.inOrder[this.head++] = undefined;
    if (this.head > 1024 && this.head * 2 > this.inOrder.length) {
      this.inOrder = this.inOrder.slice(this.head);
      this.head = 0;
    }
  }
}
