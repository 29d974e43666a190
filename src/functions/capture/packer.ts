import type { Part, Primitive, PackedValue } from "../payload.js";
import { callersImports } from "./callers.js";
import type { Closure } from "./closure.js";
import type { AnyFunction } from "./inspector.js";
import { packFunction } from "./pack-function.js";
import { packObject } from "./pack-object.js";
import { cannotTravel, type Path } from "./path.js";
import { PlainData } from "./plain-data.js";
import { SharedVariables } from "./shared-variables.js";

/** Turns a function, and all that it reaches, into the parts of a payload. Good for one capture. */
export class Packer {
  readonly parts: Part[] = [];
  readonly closures: Closure[] = [];
  readonly sharedVariables = new SharedVariables();
  /** Objects of which only some properties travel. */
  readonly excerpts = new Map<
    object,
    { slot: PackedValue; keys: Set<string>; add(key: string, value: PackedValue): void }
  >();
  /** Instances, by the arrow functions that they hold. */
  readonly holders = new Map<unknown, object>();
  /** Symbols that are keys of an instance. Each must also be a variable, or the code that reads it would miss. */
  readonly symbolKeys = new Map<symbol, Path>();
  readonly symbolValues = new Set<symbol>();
  /** Whether a task could change something that travels. */
  hasState = false;

  readonly #slots = new Map<unknown, PackedValue>();
  readonly #pending: (() => void)[] = [];
  readonly #plainData = new PlainData();
  #callersImports: Map<unknown, Part> | undefined;

  static pack(fn: AnyFunction): Packer {
    const packer = new Packer();
    try {
      packer.slot(fn, { key: typeof fn.name === "string" ? fn.name : "" });
      for (const finish of packer.#pending) finish();
    } finally {
      for (const closure of packer.closures) closure.forgetScopes();
    }
    for (const [symbol, path] of packer.symbolKeys) {
      if (!packer.symbolValues.has(symbol)) throw cannotTravel(path, "is kept under a symbol private to its module");
    }
    return packer;
  }

  slot(value: unknown, path: Path): PackedValue {
    if (typeof value !== "symbol" && Object(value) !== value) return value as Primitive;
    if (typeof value === "symbol") this.symbolValues.add(value);
    return this.#slots.get(value) ?? this.#newSlot(value as object | symbol, path);
  }

  key(key: string | symbol, path: Path): PackedValue {
    return typeof key === "string" ? key : (this.#slots.get(key) ?? this.#newSlot(key, path));
  }

  /** Makes a value travel as this part, unless it was met before. */
  as(value: unknown, part: Part): PackedValue {
    const slot = this.add(() => part);
    if (Object(value) === value && !this.#slots.has(value)) this.#slots.set(value, slot);
    return slot;
  }

  asCallersImport(value: object): Part | undefined {
    return (this.#callersImports ??= callersImports()).get(value);
  }

  /** Parts are made in turn rather than by recursion, so that neither cycles nor depth matter. */
  add(make: () => Part): PackedValue {
    const part = this.#pending.length;
    this.#pending.push(() => (this.parts[part] = make()));
    return { part };
  }

  #newSlot(value: object | symbol, path: Path): PackedValue {
    let slot: PackedValue;
    if (typeof value === "symbol") {
      slot = this.add(() => packSymbol(value));
    } else if (typeof value === "function") {
      slot = this.add(() => packFunction(value as AnyFunction, path, this));
    } else if (this.#plainData.includes(value)) {
      this.hasState = true;
      slot = { data: value };
    } else {
      slot = this.add(() => packObject(value, path, this));
    }
    this.#slots.set(value, slot);
    return slot;
  }
}

function packSymbol(symbol: symbol): Part {
  const { description } = symbol;
  const name = description?.replace(/^Symbol\./, "") ?? "";
  if (Reflect.get(Symbol, name) === symbol) return { kind: "global", path: ["Symbol", name] };
  return { kind: "symbol", description, registered: Symbol.keyFor(symbol) !== undefined };
}
