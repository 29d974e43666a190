import type { FunctionPart, ObjectPart, Part, Property, PackedValue } from "../payload.js";
import { compile, setName } from "./compile.js";

type Callable = ((...args: unknown[]) => unknown) & (new (...args: unknown[]) => unknown);

/** Makes the values that parts stand for. Each is created empty and filled in later, which allows for cycles. */
export class Builder {
  #unfilled: (() => void)[] = [];

  /** `values` starts with the parts that come from modules. */
  constructor(
    private readonly parts: Part[],
    private readonly values: Map<number, unknown>,
  ) {}

  build(): unknown {
    return this.#complete({ part: 0 });
  }

  #complete(slot: PackedValue): unknown {
    const outer = this.#unfilled;
    this.#unfilled = [];
    const value = this.#value(slot);
    for (const fill of this.#unfilled) fill();
    this.#unfilled = outer;
    return value;
  }

  #value(slot: PackedValue): unknown {
    if (typeof slot !== "object" || slot === null) return slot;
    if ("data" in slot) return slot.data;
    if (!this.values.has(slot.part)) this.values.set(slot.part, this.#create(this.parts[slot.part]!));
    return this.values.get(slot.part);
  }

  #create(part: Part): unknown {
    switch (part.kind) {
      case "function":
        return this.#createFunction(part);
      case "object":
        return this.#createObject(part);
      case "global":
        return follow(globalThis, part.path);
      case "prototype":
        return (this.#value(part.of) as Callable).prototype;
      case "symbol":
        return part.registered ? Symbol.for(part.description!) : Symbol(part.description);
      case "box": {
        const box: { value: unknown } = { value: undefined };
        this.#unfilled.push(() => (box.value = this.#value(part.value)));
        return box;
      }
      case "bind":
      case "call":
      case "construct": {
        const target = this.#value(part.target) as Callable;
        const args = part.args.map((slot) => this.#value(slot));
        if (part.kind === "bind") return Function.prototype.bind.apply(target, args as [unknown]);
        return part.kind === "call" ? target(...args) : new target(...args);
      }
      default:
        throw new Error(`A part of kind ${part.kind} was not loaded.`);
    }
  }

  #createFunction({ name, code, variables, parent, self, properties, prototype }: FunctionPart): object {
    const { create, bind } = compile(code);
    if (code.early.length > 0) bind(variables.map((slot, index) => code.early.includes(index) && this.#complete(slot)));
    const above = parent === undefined ? null : (this.#value(parent) as object);
    const fn = create.call(this.#value(self), above) as Callable;
    if (typeof fn.name === "string") setName(fn, name);
    if (above) Object.setPrototypeOf(fn, above);
    // An instance may ask for the prototype before the function is filled in.
    this.#unfilled.push(() => {
      bind(variables.map((slot) => this.#value(slot)));
      this.#define(fn, properties);
      if (!prototype) return;
      Object.setPrototypeOf(fn.prototype, this.#value(prototype.parent) as object | null);
      this.#define(fn.prototype as object, prototype.properties);
    });
    return fn;
  }

  #createObject({ base, prototype, entries, properties }: ObjectPart): object {
    const object = typeof base === "string" ? (new (globalThis[base] as Callable)() as object) : base.data;
    this.#unfilled.push(() => {
      const values = entries.map((slot) => this.#value(slot));
      if (object instanceof Set) for (const value of values) object.add(value);
      if (object instanceof Map) for (let i = 0; i < values.length; i += 2) object.set(values[i], values[i + 1]);
      this.#define(object, properties);
      if (prototype !== undefined) Object.setPrototypeOf(object, this.#value(prototype) as object | null);
    });
    return object;
  }

  #define(owner: object, properties: Property[]): void {
    for (const { key: keySlot, value, accessors, hidden } of properties) {
      const key = this.#value(keySlot) as PropertyKey;
      const [get, set] = (accessors ?? []).map((slot) => this.#value(slot) as Callable | undefined);
      const content = accessors ? { get, set } : { value: this.#value(value), writable: true };
      // An array's `length` and a function's `prototype` cannot be made configurable.
      const configurable = Object.getOwnPropertyDescriptor(owner, key)?.configurable ?? true;
      Object.defineProperty(owner, key, { ...content, enumerable: !hidden, configurable });
    }
  }
}

export function follow(start: unknown, path: string[]): unknown {
  return path.reduce((owner, key) => (owner as Record<string, unknown> | undefined)?.[key], start);
}
