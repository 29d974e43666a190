import type { PackedValue } from "../payload.js";
import type { Variable } from "./closure.js";

interface Boxes {
  slots: PackedValue[];
  /** How many closures of each function have been given one. */
  takers: Map<unknown, number>;
}

/**
 * Gives functions that share a variable the same box. The inspector does not say which call of a factory a variable
 * belongs to, so calls are told apart by its value, and then by order: the second `next` goes with the second `reset`.
 */
export class SharedVariables {
  readonly #boxes = new Map<unknown, Map<unknown, Boxes>>();

  boxFor({ declaration, value }: Variable, site: unknown, make: () => PackedValue): PackedValue {
    const byValue = this.#boxes.get(declaration.identity) ?? new Map<unknown, Boxes>();
    const boxes = byValue.get(value) ?? { slots: [], takers: new Map<unknown, number>() };
    this.#boxes.set(declaration.identity, byValue.set(value, boxes));
    const index = declaration.isPerClosure ? (boxes.takers.get(site) ?? 0) : 0;
    boxes.takers.set(site, index + 1);
    return (boxes.slots[index] ??= make());
  }
}
