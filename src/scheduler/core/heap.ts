/** A binary heap. `precedes` must not change its mind about the elements inside. */
export class Heap<T> {
  private elements: T[] = [];

  constructor(private readonly precedes: (a: T, b: T) => boolean) {}

  get size(): number {
    return this.elements.length;
  }

  clear(): void {
    this.elements = [];
  }

  peek(): T | undefined {
    return this.elements[0];
  }

  push(element: T): void {
    const { elements } = this;
    let at = elements.length;
    for (let parent = (at - 1) >> 1; at > 0 && this.precedes(element, elements[parent]!); parent = (at - 1) >> 1) {
      elements[at] = elements[parent]!;
      at = parent;
    }
    elements[at] = element;
  }

  pop(): T | undefined {
    const { elements } = this;
    const first = elements[0];
    const last = elements.pop();
    if (elements.length === 0) return first;
    let at = 0;
    for (let child = 1; child < elements.length; child = 2 * at + 1) {
      if (child + 1 < elements.length && this.precedes(elements[child + 1]!, elements[child]!)) child++;
      if (!this.precedes(elements[child]!, last!)) break;
      elements[at] = elements[child]!;
      at = child;
    }
    elements[at] = last!;
    return first;
  }
}
