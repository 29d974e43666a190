import type { ImportPart, ObjectLock, ObjectPart, PackedValue, Part, Primitive, ValueTable } from "../payload.js";
import { Boxes } from "./boxes.js";
import { callersImports } from "./callers.js";
import type { CapturedVariable, Closure } from "./closure.js";
import type { AnyFunction } from "./inspector.js";
import { lockOf, namedKeysOf } from "./own-keys.js";
import { mayDiffer, type ValuePath, type Warning } from "./path.js";
import { PlainData } from "./plain-data.js";

/** Make the part for one value. They call the packer back for the values inside it. */
export interface PartMakers {
  packFunction(fn: AnyFunction, path: ValuePath, packer: Packer): Part;
  packObject(value: object, path: ValuePath, packer: Packer): Part;
  /** Whether the receiver has the code that uses this symbol, and the symbol with it. */
  isKnownSymbol?(symbol: symbol): boolean;
}

/**
 * A way to send what is otherwise refused. It is taken only after a capture without it has failed.
 * - `methods`: send the members of an arrow function's `this` that it uses, and not the object with its class.
 * - `exports`: refer to an export although the driver may have assigned to it, and warn.
 */
export type Fallback = "methods" | "exports";

type Reference = Exclude<PackedValue, Primitive>;

/** Stands for an object of which only the properties that the task uses travel. */
interface PartialCopy {
  packed: PackedValue;
  keys: Set<string>;
  /** Its properties grow as more uses are found. */
  part: ObjectPart;
}

/** A variable of a function that travels by source. */
export interface PackedVariableUse {
  closure: Closure;
  variable: CapturedVariable;
  path: ValuePath;
  /** The import from which a runner gets it, if it is not copied. */
  reference?: ImportPart;
}

const COPIED_KINDS = new Set<Part["kind"]>(["function", "object", "symbol", "construct"]);

/** Turns a function, and all that it reaches, into the parts of a payload. Each capture needs a new packer. */
export class Packer {
  /** The closures that have been read. Their snapshots of variables are dropped when the capture ends. */
  readonly closures: Closure[] = [];
  /** Those among them that travel by source, and their variables. */
  readonly shipped: Closure[] = [];
  readonly variables: PackedVariableUse[] = [];
  readonly boxes = new Boxes();
  /**
   * Unregistered symbols that are keys of an instance. The code that reads such a property finds it only if that code
   * gets the symbol from the payload too, or the runner gets it from the code's module.
   */
  readonly symbolKeys = new Map<symbol, ValuePath>();
  /** To be given if the capture succeeds. */
  readonly warnings: Warning[] = [];
  /** The fallbacks that were not allowed, and that would have changed the payload. */
  readonly untriedFallbacks = new Set<Fallback>();
  /** Whether a task could change data or a variable that travels. A runner sees for itself if a function is changed. */
  hasState = false;

  readonly #makers: PartMakers;
  readonly #fallbacks: ReadonlySet<Fallback>;
  /** One function for each part, at the part's index. */
  readonly #partsToMake: (() => Part)[] = [];
  readonly #packedByValue = new Map<unknown, Reference>();
  readonly #pathsByValue = new Map<unknown, ValuePath>();
  readonly #partialCopies = new Map<object, PartialCopy>();
  readonly #symbolValues = new Set<symbol>();
  readonly #locks: ObjectLock[] = [];
  readonly #plainData = new PlainData();
  #callersImports: Map<unknown, ImportPart[]> | undefined;

  constructor(makers: PartMakers, fallbacks: ReadonlySet<Fallback> = new Set()) {
    this.#makers = makers;
    this.#fallbacks = fallbacks;
  }

  get packedValues(): ReadonlyMap<unknown, Reference> {
    return this.#packedByValue;
  }

  /** The values of the payload. The first part is `root`. */
  packRoot(root: object | symbol, path: ValuePath): ValueTable {
    const parts: Part[] = [];
    try {
      this.#packedByValue.set(root, this.#addPartFor(root, path));
      // Making a part may add more to the end of the list.
      for (const make of this.#partsToMake) parts.push(make());
    } finally {
      for (const closure of this.closures) closure.forgetScopes();
    }
    for (const [owner, { packed, keys, part }] of this.#partialCopies) {
      const whole = this.#copyOf(owner, parts);
      if (whole) part.whole = whole;
      else this.noteLock(owner, [...keys], packed);
    }
    for (const data of this.#plainData.locked) {
      if (this.#plainData.has(data)) this.noteLock(data, namedKeysOf(data), { data });
    }
    return this.#locks.length > 0 ? { parts, locks: this.#locks } : { parts };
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
  addPart(make: () => Part): Reference {
    this.#partsToMake.push(make);
    return { part: this.#partsToMake.length - 1 };
  }

  /** The plain object that stands for `owner`. The caller adds the properties that it needs. */
  partialCopyOf(owner: object): PartialCopy {
    let copy = this.#partialCopies.get(owner);
    if (!copy) {
      const part: ObjectPart = { kind: "object", base: "Object", entries: [], properties: [] };
      copy = { packed: this.addPart(() => part), keys: new Set(), part };
      this.#partialCopies.set(owner, copy);
      this.hasState = true;
    }
    return copy;
  }

  /** Records whether `value` is frozen or the like, and whether its properties with these keys are. */
  noteLock(value: object, keys: (string | symbol)[], of: PackedValue, { isOfPrototype = false } = {}): void {
    const found = lockOf(value, keys);
    if (!found) return;
    const packKey = (key: string | symbol): PackedValue =>
      typeof key === "string" ? key : this.#packedByValue.get(key);
    const lock: ObjectLock = {
      of,
      level: found.level,
      readOnly: found.readOnly.map(packKey),
      permanent: found.permanent.map(packKey),
    };
    if (isOfPrototype) lock.isOfPrototype = true;
    this.#locks.push(lock);
  }

  /** `what` can follow "which". */
  warn(path: ValuePath, what: string, wayOut: string): void {
    this.warnings.push(mayDiffer(path, what, wayOut));
  }

  warnOfSharedMemory(path: ValuePath): void {
    const what = "holds a view of a SharedArrayBuffer, and a task gets a copy that shares nothing";
    this.warn(path, what, "Return what the task computes, and use an ArrayBuffer for what it only reads.");
  }

  /** Whether to take a fallback. */
  fallsBackOn(fallback: Fallback): boolean {
    if (this.#fallbacks.has(fallback)) return true;
    this.untriedFallbacks.add(fallback);
    return false;
  }

  /** The references by which the code that is submitting the task has imported `value`. */
  callersImportsOf(value: object): ImportPart[] {
    this.#callersImports ??= callersImports();
    return this.#callersImports.get(value) ?? [];
  }

  /** Whether the symbol travels as a value, and not only as a key. */
  hasPackedSymbol(symbol: symbol): boolean {
    return this.#symbolValues.has(symbol) || this.isKnownSymbol(symbol);
  }

  isKnownSymbol(symbol: symbol): boolean {
    return this.#makers.isKnownSymbol?.(symbol) === true;
  }

  /** Undefined for an object inside plain data. */
  pathOf(value: unknown): ValuePath | undefined {
    return this.#pathsByValue.get(value);
  }

  /** Every object, function and symbol of which a runner makes a new one from `parts`. */
  *copies(parts: Part[]): Generator<[value: object | symbol, packed: PackedValue]> {
    for (const [value, packed] of this.#packedByValue) {
      if ("part" in packed && this.#copyOf(value, parts)) yield [value as object | symbol, packed];
    }
    for (const data of this.#plainData.seen()) {
      const packed = this.#copyOf(data, parts);
      if (packed && "data" in packed) yield [data, packed];
    }
  }

  #copyOf(value: unknown, parts: Part[]): Reference | undefined {
    const packed = this.#packedByValue.get(value);
    if (packed && "part" in packed && COPIED_KINDS.has(parts[packed.part]!.kind)) return packed;
    // An import may also lie inside plain data, where it is copied.
    return isObject(value) && this.#plainData.has(value) ? { data: value } : undefined;
  }

  #packOnce(value: object | symbol, path: ValuePath): PackedValue {
    let packed = this.#packedByValue.get(value);
    if (packed === undefined) {
      packed = this.#asPlainData(value, path) ?? this.#addPartFor(value, path);
      this.#packedByValue.set(value, packed);
      this.#pathsByValue.set(value, path);
    }
    return packed;
  }

  #asPlainData(value: object | symbol, path: ValuePath): Reference | undefined {
    if (typeof value !== "object") return undefined;
    const { sharedViewCount } = this.#plainData;
    const isData = this.#plainData.includes(value);
    if (this.#plainData.sharedViewCount > sharedViewCount) this.warnOfSharedMemory(path);
    if (!isData) return undefined;
    this.hasState = true;
    return { data: value };
  }

  #addPartFor(value: object | symbol, path: ValuePath): Reference {
    return this.addPart(() => {
      if (typeof value === "symbol") return packSymbol(value);
      if (typeof value === "function") return this.#makers.packFunction(value as AnyFunction, path, this);
      return this.#makers.packObject(value, path, this);
    });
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
