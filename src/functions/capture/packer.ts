import type { PackedValue, Part, Primitive, Property } from "../payload.js";
import { callersImports } from "./callers.js";
import type { CapturedVariable, Closure, ClosureSite } from "./closure.js";
import type { AnyFunction } from "./inspector.js";
import { cannotTravel, type ValuePath } from "./path.js";
import { PlainData } from "./plain-data.js";

/** Make the part for one value. They call the packer back for the values inside it. */
interface PartMakers {
  packFunction(fn: AnyFunction, path: ValuePath, packer: Packer): Part;
  packObject(value: object, path: ValuePath, packer: Packer): Part;
}

/** Stands for an object of which only the properties that the task uses travel. */
interface PartialCopy {
  packed: PackedValue;
  keys: Set<string>;
  /** The array inside the part. It grows as more uses are found. */
  properties: Property[];
}

/** The boxes of the variables that have one declaration and hold the same value. */
interface Boxes {
  packed: PackedValue[];
  /** How many closures of each site have been given one of them. */
  countBySite: Map<ClosureSite, number>;
}

/** Turns a function, and all that it reaches, into the parts of a payload. Each capture needs a new packer. */
export class Packer {
  /** The closures that have been read. Their snapshots of variables are dropped when the capture ends. */
  readonly closures: Closure[] = [];
  readonly partialCopies = new Map<object, PartialCopy>();
  /** For a function that is a property, the instance or class that has it. An arrow function's `this` may be that. */
  readonly holders = new Map<unknown, object>();
  /**
   * Unregistered symbols that are keys of an instance. A runner gets a new symbol for each, so the code that reads
   * the property finds it only if that code gets the symbol from the payload too.
   */
  readonly symbolKeys = new Map<symbol, ValuePath>();
  /** Whether a task could change something that travels. */
  hasState = false;

  readonly #makers: PartMakers;
  /** One function for each part, at the part's index. */
  readonly #partsToMake: (() => Part)[] = [];
  readonly #packedByValue = new Map<unknown, PackedValue>();
  readonly #symbolValues = new Set<symbol>();
  /** By the identity of the declaration, and then by the variable's value. */
  readonly #boxes = new Map<unknown, Map<unknown, Boxes>>();
  readonly #plainData = new PlainData();
  #callersImports: Map<unknown, Part> | undefined;

  constructor(makers: PartMakers) {
    this.#makers = makers;
  }

  /** The parts of the payload. The first is `fn`. */
  packTask(fn: AnyFunction, name: string): Part[] {
    const parts: Part[] = [];
    try {
      this.pack(fn, { key: name });
      // Making a part may add more to the end of the list.
      for (const make of this.#partsToMake) parts.push(make());
    } finally {
      for (const closure of this.closures) closure.forgetScopes();
    }
    for (const [symbol, path] of this.symbolKeys) {
      if (!this.#symbolValues.has(symbol)) throw cannotTravel(path, "is kept under a symbol private to its module");
    }
    return parts;
  }

  /** What stands for `value` inside a part. A value that is met twice is packed once, and so keeps its identity. */
  pack(value: unknown, path: ValuePath): PackedValue {
    if (typeof value === "symbol") this.#symbolValues.add(value);
    else if (!isObject(value)) return value as Primitive;
    return this.#packOnce(value, path);
  }

  packKey(key: string | symbol, path: ValuePath): PackedValue {
    return typeof key === "string" ? key : this.#packOnce(key, path);
  }

  /** Adds `part`. Later uses of `value` get that part too, unless the value has been packed already. */
  packAs(value: unknown, part: Part): PackedValue {
    const packed = this.addPart(() => part);
    if (isObject(value) && !this.#packedByValue.has(value)) this.#packedByValue.set(value, packed);
    return packed;
  }

  /** Reserves the next index for a part. `make` is called later, so that neither cycles nor depth need recursion. */
  addPart(make: () => Part): PackedValue {
    this.#partsToMake.push(make);
    return { part: this.#partsToMake.length - 1 };
  }

  /**
   * The box for a variable that functions assign to. Functions that share the variable must get the same box.
   *
   * The inspector does not say which call of a factory a variable belongs to. Calls are therefore told apart by the
   * variable's value, and then by order: the second `next` closure is taken to go with the second `reset` closure.
   */
  boxFor({ declaration, value }: CapturedVariable, closure: Closure, packValue: () => PackedValue): PackedValue {
    const byValue = this.#boxes.get(declaration.identity) ?? new Map<unknown, Boxes>();
    this.#boxes.set(declaration.identity, byValue);
    const boxes = byValue.get(value) ?? { packed: [], countBySite: new Map<ClosureSite, number>() };
    byValue.set(value, boxes);

    let index = 0;
    if (declaration.isPerClosure) {
      const { site } = closure;
      index = boxes.countBySite.get(site) ?? 0;
      boxes.countBySite.set(site, index + 1);
    }
    boxes.packed[index] ??= this.addPart(() => ({ kind: "box", value: packValue() }));
    return boxes.packed[index];
  }

  /** A reference to `value`, if the code that is submitting the task has imported it. */
  asCallersImport(value: object): Part | undefined {
    this.#callersImports ??= callersImports();
    return this.#callersImports.get(value);
  }

  #packOnce(value: object | symbol, path: ValuePath): PackedValue {
    let packed = this.#packedByValue.get(value);
    if (packed === undefined) {
      packed = this.#packNew(value, path);
      this.#packedByValue.set(value, packed);
    }
    return packed;
  }

  #packNew(value: object | symbol, path: ValuePath): PackedValue {
    if (typeof value === "symbol") return this.addPart(() => packSymbol(value));
    if (typeof value === "function") {
      return this.addPart(() => this.#makers.packFunction(value as AnyFunction, path, this));
    }
    if (!this.#plainData.includes(value)) return this.addPart(() => this.#makers.packObject(value, path, this));
    this.hasState = true;
    return { data: value };
  }
}

export function isObject(value: unknown): value is object {
  return typeof value === "function" || (typeof value === "object" && value !== null);
}

function packSymbol(symbol: symbol): Part {
  const { description } = symbol;
  const name = description?.replace(/^Symbol\./, "") ?? "";
  if (Reflect.get(Symbol, name) === symbol) return { kind: "global", path: ["Symbol", name] };
  return { kind: "symbol", description, registered: Symbol.keyFor(symbol) !== undefined };
}
