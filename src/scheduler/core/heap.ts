/** A binary heap. The order of two elements must not change while both are inside. */
export class Heap<T> {
  #elements: T[] = [];
  readonly #precedes: (a: T, b: T) => boolean;

  constructor(precedes: (a: T, b: T) => boolean) {
    this.#precedes = precedes;
  }

  get size(): number {
    return this.#elements.length;
  }

  clear(): void {
    this.#elements = [];
  }

  peek(): T | undefined {
    return this.#elements[0];
  }

  push(element: T): void {
    const elements = this.#elements;
    let at = elements.length;
    while (at > 0) {
      const parentAt = (at - 1) >> 1;
      const parent = elements[parentAt]!;
      if (!this.#precedes(element, parent)) break;
      elements[at] = parent;
      at = parentAt;
    }
    elements[at] = element;
  }

  pop(): T | undefined {
    const elements = this.#elements;
    const first = elements[0];
    const last = elements.pop();
    if (last === undefined || elements.length === 0) return first;
    // The last element takes the place of the first, and sinks until none of its children precedes it.
    let at = 0;
    while (2 * at + 1 < elements.length) {
      const left = 2 * at + 1;
      const right = left + 1;
      const childAt = right < elements.length && this.#precedes(elements[right]!, elements[left]!) ? right : left;
      const child = elements[childAt]!;
      if (!this.#precedes(child, last)) break;
      elements[at] = child;
      at = childAt;
    }
    elements[at] = last;
    return first;
  }
}
