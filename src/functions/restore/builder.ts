import {
  BOX_READER,
  type FunctionPart,
  type KnownClasses,
  type ObjectLock,
  type ObjectPart,
  type PackedValue,
  type Part,
  type Property,
  type ValueTable,
} from "../payload.js";
import { compileCode, setName } from "./compile.js";

type Callable = ((...args: unknown[]) => unknown) & (new (...args: unknown[]) => unknown);

/** A variable that functions assign to. */
export class Box {
  value: unknown;

  [BOX_READER](): unknown {
    return this.value;
  }
}

/** Makes the values that parts stand for. Each is created empty and filled in later, so that parts can form cycles. */
export class PartBuilder {
  /** The functions that have been made, and that a task can get hold of. */
  readonly exposed: object[] = [];
  readonly #parts: Part[];
  readonly #locks: ObjectLock[];
  readonly #identities: NonNullable<ValueTable["identities"]>;
  /** The values that have been created, by the index of their part. */
  readonly #values: Map<number, unknown>;
  readonly #given: ReadonlyMap<number, unknown>;
  readonly #replacements: ReadonlyMap<object, unknown>;
  /** For each class: the members that its source declares, by whether they are static and by their name. */
  readonly #declaredMembers = new Map<unknown, Map<string, unknown>>();
  /** A function for each value that is still empty, which fills it in. */
  #unfilled: (() => void)[] = [];
  #needsMembers: boolean | undefined;

  /** `given` has the values of the parts that come from modules, and `replacements` has those of such plain data. */
  constructor(
    { parts, locks = [], identities = [] }: ValueTable,
    given: ReadonlyMap<number, unknown>,
    replacements: ReadonlyMap<object, unknown> = new Map(),
  ) {
    this.#parts = parts;
    this.#locks = locks;
    this.#identities = identities;
    this.#given = given;
    this.#values = new Map(given);
    this.#replacements = replacements;
  }

  /** The value of the first part. */
  build(): unknown {
    const root = this.#complete({ part: 0 });
    for (const lock of this.#locks) this.#lock(lock);
    return root;
  }

  /** The driver's classes and symbols among what `build` has made or was given. */
  classes(): KnownClasses {
    const built = this.#identities.filter(({ part }) => this.#values.has(part));
    return new Map(built.map(({ part, identity }) => [identity, this.#values.get(part)]));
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
    if ("data" in packed) return this.#replacements.get(packed.data) ?? packed.data;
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
      case "member": {
        const owner = this.#value(part.of) as Callable;
        // A class that was given was not made here.
        const members = this.#declaredMembers.get(owner) ?? membersOf(owner);
        return members.get(`${part.isStatic} ${part.name}`);
      }
      case "symbol":
        return part.registered ? Symbol.for(part.description ?? "") : Symbol(part.description);
      case "box": {
        const box = new Box();
        this.#unfilled.push(() => {
          box.value = this.#value(part.value);
        });
        return box;
      }
      case "bind":
      case "call":
      case "construct":
        return this.#createByCall(part);
      default:
        throw new Error(`A part of kind ${part.kind} was not loaded.`);
    }
  }

  #createByCall({ kind, target, args, properties = [] }: Extract<Part, { target: unknown }>): object {
    const fn = this.#value(target) as Callable;
    const values = args.map((packed) => this.#value(packed));
    let result: unknown;
    if (kind === "bind") result = Function.prototype.bind.apply(fn, values as [unknown]);
    else result = kind === "call" ? fn(...values) : new fn(...values);
    if (kind === "bind") this.exposed.push(result as object);
    this.#unfilled.push(() => this.#define(result as object, properties));
    return result as object;
  }

  #createFunction(part: FunctionPart): object {
    const { name, code, variables, parent, self, properties, prototype, deleted = [] } = part;
    const { create, bind } = compileCode(code);
    if (code.early.length > 0) {
      // Defining the class reads these variables, so they must be complete first. The others are bound later.
      bind(variables.map((packed, index) => (code.early.includes(index) ? this.#complete(packed) : undefined)));
    }
    const parentClass = parent === undefined ? null : (this.#value(parent) as object);
    const fn = create.call(this.#value(self), parentClass) as Callable;
    if (typeof fn.name === "string") setName(fn, name);
    if (parentClass) Object.setPrototypeOf(fn, parentClass);
    if (this.#isExposed(part)) this.exposed.push(fn);
    if (this.#hasMemberParts()) this.#declaredMembers.set(fn, membersOf(fn));
    for (const { key, isStatic } of deleted) Reflect.deleteProperty(isStatic ? fn : (fn.prototype as object), key);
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

  /** The task's own function is out of its reach, unless it names itself or another part refers to it. */
  #isExposed(part: FunctionPart): boolean {
    return part !== this.#parts[0] || part.code.usesItself === true || part.variables.some(isPart);
  }

  #hasMemberParts(): boolean {
    this.#needsMembers ??= this.#parts.some(({ kind }) => kind === "member");
    return this.#needsMembers;
  }

  #createObject({ base, prototype, entries, properties, stack, whole }: ObjectPart): object {
    if (whole !== undefined) return this.#value(whole) as object;
    const object = typeof base === "string" ? (new (globalThis[base] as Callable)() as object) : base.data;
    this.#unfilled.push(() => {
      const values = entries.map((packed) => this.#value(packed));
      if (object instanceof Set) {
        for (const value of values) object.add(value);
      } else if (object instanceof Map) {
        for (let index = 0; index < values.length; index += 2) object.set(values[index], values[index + 1]);
      }
      if (stack !== undefined) (object as Error).stack = stack;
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

  /** A module's own value is left as the module made it. */
  #lock({ of, isOfPrototype, level, readOnly, permanent }: ObjectLock): void {
    const isMadeHere = isPart(of)
      ? this.#values.has(of.part) && !this.#given.has(of.part)
      : !this.#replacements.has((of as { data: object }).data);
    if (!isMadeHere) return;
    const value = this.#value(of) as Callable;
    const target = (isOfPrototype ? value.prototype : value) as object;
    for (const key of readOnly) Object.defineProperty(target, this.#value(key) as PropertyKey, { writable: false });
    for (const key of permanent)
      Object.defineProperty(target, this.#value(key) as PropertyKey, { configurable: false });
    if (level === "freeze") Object.freeze(target);
    else if (level === "seal") Object.seal(target);
    else if (level) Object.preventExtensions(target);
  }
}

export function isPart(packed: PackedValue): packed is { part: number } {
  return typeof packed === "object" && packed !== null && "part" in packed;
}

/** The functions among the properties of a class and of its prototype. */
function membersOf(fn: Callable): Map<string, unknown> {
  const members = new Map<string, unknown>();
  for (const owner of [fn, fn.prototype ?? {}] as object[]) {
    for (const key of Reflect.ownKeys(owner).filter((key) => key !== "constructor")) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(owner, key) as Record<string, unknown>;
      for (const member of [value, get, set]) {
        if (typeof member === "function") members.set(`${owner === fn} ${member.name}`, member);
      }
    }
  }
  return members;
}

/** Undefined if one of the properties on the path is missing. */
export function valueAtPath(start: unknown, path: string[]): unknown {
  return path.reduce((owner, key) => (owner as Record<string, unknown> | undefined)?.[key], start);
}
