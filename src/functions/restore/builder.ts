import type { FunctionPart, ObjectPart, Part, Property, PackedValue } from "../payload.js";
import { compileCode, setName } from "./compile.js";

type Callable = ((...args: unknown[]) => unknown) & (new (...args: unknown[]) => unknown);

/** Makes the values that parts stand for. Each is created empty and filled in later, so that parts can form cycles. */
export class PartBuilder {
  readonly #parts: Part[];
  /** The values that have been created, by the index of their part. */
  readonly #values: Map<number, unknown>;
  /** A function for each value that is still empty, which fills it in. */
  #unfilled: (() => void)[] = [];

  /** `loaded` has the values of the parts that come from modules. */
  constructor(parts: Part[], loaded: ReadonlyMap<number, unknown>) {
    this.#parts = parts;
    this.#values = new Map(loaded);
  }

  /** The value of the first part. */
  build(): unknown {
    return this.#complete({ part: 0 });
  }

  /** Creates a value, and fills in all that had to be created for it. */
  #complete(packed: PackedValue): unknown {
    const outer = this.#unfilled;
    this.#unfilled = [];
    const value = this.#value(packed);
    // Filling in one value may add others to the end of the list.
    for (const fill of this.#unfilled) fill();
    this.#unfilled = outer;
    return value;
  }

  /** The value may still be empty. */
  #value(packed: PackedValue): unknown {
    if (typeof packed !== "object" || packed === null) return packed;
    if ("data" in packed) return packed.data;
    if (!this.#values.has(packed.part)) this.#values.set(packed.part, this.#create(this.#parts[packed.part]!));
    return this.#values.get(packed.part);
  }

  #create(part: Part): unknown {
    switch (part.kind) {
      case "function":
        return this.#createFunction(part);
      case "object":
        return this.#createObject(part);
      case "global":
        return valueAtPath(globalThis, part.path);
      case "prototype":
        return (this.#value(part.of) as Callable).prototype;
      case "symbol":
        return part.registered ? Symbol.for(part.description ?? "") : Symbol(part.description);
      case "box": {
        const box: { value: unknown } = { value: undefined };
        this.#unfilled.push(() => {
          box.value = this.#value(part.value);
        });
        return box;
      }
      case "bind":
      case "call":
      case "construct": {
        const target = this.#value(part.target) as Callable;
        const args = part.args.map((packed) => this.#value(packed));
        if (part.kind === "bind") return Function.prototype.bind.apply(target, args as [unknown]);
        return part.kind === "call" ? target(...args) : new target(...args);
      }
      default:
        throw new Error(`A part of kind ${part.kind} was not loaded.`);
    }
  }

  #createFunction({ name, code, variables, parent, self, properties, prototype }: FunctionPart): object {
    const { create, bind } = compileCode(code);
    if (code.early.length > 0) {
      // Defining the class reads these variables, so they must be complete first. The others are bound later.
      bind(variables.map((packed, index) => (code.early.includes(index) ? this.#complete(packed) : undefined)));
    }
    const parentClass = parent === undefined ? null : (this.#value(parent) as object);
    const fn = create.call(this.#value(self), parentClass) as Callable;
    if (typeof fn.name === "string") setName(fn, name);
    if (parentClass) Object.setPrototypeOf(fn, parentClass);
    this.#unfilled.push(() => {
      bind(variables.map((packed) => this.#value(packed)));
      this.#define(fn, properties);
      if (!prototype) return;
      // The prototype is changed in place, because instances may have been given it already.
      Object.setPrototypeOf(fn.prototype, this.#value(prototype.parent) as object | null);
      this.#define(fn.prototype as object, prototype.properties);
    });
    return fn;
  }

  #createObject({ base, prototype, entries, properties }: ObjectPart): object {
    const object = typeof base === "string" ? (new (globalThis[base] as Callable)() as object) : base.data;
    this.#unfilled.push(() => {
      const values = entries.map((packed) => this.#value(packed));
      if (object instanceof Set) {
        for (const value of values) object.add(value);
      } else if (object instanceof Map) {
        for (let index = 0; index < values.length; index += 2) object.set(values[index], values[index + 1]);
      }
      this.#define(object, properties);
      if (prototype !== undefined) Object.setPrototypeOf(object, this.#value(prototype) as object | null);
    });
    return object;
  }

  #define(owner: object, properties: Property[]): void {
    for (const { key: packedKey, value, accessors, hidden } of properties) {
      const key = this.#value(packedKey) as PropertyKey;
      const [get, set] = (accessors ?? []).map((packed) => this.#value(packed) as Callable | undefined);
      const content = accessors ? { get, set } : { value: this.#value(value), writable: true };
      // An array's `length` and a function's `prototype` cannot be made configurable.
      const configurable = Object.getOwnPropertyDescriptor(owner, key)?.configurable ?? true;
      Object.defineProperty(owner, key, { ...content, enumerable: !hidden, configurable });
    }
  }
}

/** Undefined if one of the properties on the path is missing. */
export function valueAtPath(start: unknown, path: string[]): unknown {
  return path.reduce((owner, key) => (owner as Record<string, unknown> | undefined)?.[key], start);
}
