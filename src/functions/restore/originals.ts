// A copy of something that a module holds, such as a member of an enum, is not `===` to the module's own. The driver
// says where it found each such value (../capture/reconcile.ts), but cannot know what a runner's module has there. So the
// two are compared here, and the module's is used only if they are equal in every part.
import { isDeepStrictEqual, types } from "node:util";
import { notifyOnce } from "../../common/notify.js";
import { type AnyFunction, hasInspector, internalsOf, lookUp, readVariable } from "../capture/inspector.js";
import { entriesOf } from "../entries.js";
import {
  type FunctionPart,
  isFromModule,
  type ObjectPart,
  type PackedValue,
  type Part,
  type Property,
  type Step,
  type ValueTable,
} from "../payload.js";
import { shortHash, sourceOf } from "../source.js";
import { isPart, valueAtPath } from "./builder.js";

export interface RunnersModules {
  /** The values of the parts that come from modules, by their index. */
  loaded: ReadonlyMap<number, unknown>;
  /** The modules of `Payload.sources`, by their index. */
  modules: ReadonlyMap<number, unknown>;
  /** False under vitest, which rewrites a module's source in the driver. */
  canCompareSource: boolean;
}

/** The modules' own values, by the index of the part or by the plain data that each replaces. */
export interface FoundOriginals {
  parts: Map<number, unknown>;
  data: Map<object, unknown>;
}

/** Also puts the originals in place inside the plain data of `table`. */
export function findOriginals(table: ValueTable, runner: RunnersModules): FoundOriginals {
  const found: FoundOriginals = { parts: new Map(), data: new Map() };
  const unequal: [PackedValue, string][] = [];
  const isFound = (copy: PackedValue): boolean =>
    isPart(copy) ? found.parts.has(copy.part) : found.data.has((copy as { data: object }).data);
  for (const { copy, source, steps, warning } of table.originals ?? []) {
    const original = isFound(copy) ? undefined : steps.reduce(takeStep, runner.modules.get(source));
    // The driver's module has gained the value since it was loaded.
    if (original === undefined || original === null) continue;
    const match = new Match(table.parts, runner, found);
    if (match.isEqual(copy, original)) match.keep();
    else if (warning) unequal.push([copy, warning]);
  }
  // Whatever holds an unequal value is unequal too, so one warning is enough.
  const [, warning] = unequal.find(([copy]) => !isFound(copy)) ?? [];
  if (warning) notifyOnce(warning, warning);
  if (found.data.size > 0) replaceInData(table.parts, found.data);
  return found;
}

function takeStep(owner: unknown, step: Step): unknown {
  if (Object(owner) !== owner) return undefined;
  if (typeof step === "string") return readVariable(owner as object, step);
  if ("entry" in step) return entriesOf(owner, step.entry + 1)[step.entry];
  if ("inherited" in step) return Object.getPrototypeOf(owner);
  return lookUp(scopesOf(owner), step.variable)?.value;
}

function scopesOf(fn: unknown): ReturnType<typeof internalsOf>["scopes"] {
  return typeof fn === "function" && hasInspector() ? internalsOf(fn as AnyFunction).scopes : [];
}

/** One comparison of a copy with a module's value. It pairs up everything inside the two. */
class Match {
  readonly #parts: Part[];
  readonly #runner: RunnersModules;
  readonly #found: FoundOriginals;
  readonly #pairs: FoundOriginals = { parts: new Map(), data: new Map() };
  /** A list and not recursion, because a chain of objects may be long. */
  readonly #pending: [PackedValue, unknown][] = [];

  constructor(parts: Part[], runner: RunnersModules, found: FoundOriginals) {
    this.#parts = parts;
    this.#runner = runner;
    this.#found = found;
  }

  isEqual(copy: PackedValue, original: unknown): boolean {
    this.#expect(copy, original);
    for (const [packed, value] of this.#pending) {
      if (!this.#matches(packed, value)) return false;
    }
    return !this.#splitsVariable();
  }

  keep(): void {
    for (const [index, value] of this.#pairs.parts) {
      if (this.#parts[index]?.kind !== "box") this.#found.parts.set(index, value);
    }
    for (const [data, value] of this.#pairs.data) this.#found.data.set(data, value);
  }

  #expect(packed: PackedValue, value: unknown): true {
    this.#pending.push([packed, value]);
    return true;
  }

  /** Whether a function that stays a copy shares a variable with one that would be the module's. */
  #splitsVariable(): boolean {
    const pairs = this.#pairs.parts;
    const isPairedBox = (packed: PackedValue): boolean =>
      isPart(packed) && pairs.has(packed.part) && this.#parts[packed.part]?.kind === "box";
    if (![...pairs.keys()].some((part) => isPairedBox({ part }))) return false;
    return this.#parts.some(
      (part, index) => part.kind === "function" && !pairs.has(index) && part.variables.some(isPairedBox),
    );
  }

  #matches(packed: PackedValue, value: unknown): boolean {
    if (typeof packed !== "object" || packed === null) return Object.is(packed, value);
    if ("data" in packed) {
      const known = this.#found.data.get(packed.data) ?? this.#pairs.data.get(packed.data);
      if (known) return known === value;
      this.#pairs.data.set(packed.data, value);
      return this.#matchesData(packed.data, value);
    }
    const part = this.#parts[packed.part]!;
    if (part.kind === "global") return valueAtPath(globalThis, part.path) === value;
    const known = [this.#runner.loaded, this.#found.parts, this.#pairs.parts].find((map) => map.has(packed.part));
    if (known) return Object.is(known.get(packed.part), value);
    this.#pairs.parts.set(packed.part, value);
    return this.#matchesPart(part, value);
  }

  #matchesPart(part: Part, value: unknown): boolean {
    if (part.kind === "box") return this.#expect(part.value, value);
    if (part.kind === "symbol") return typeof value === "symbol" && value.description === part.description;
    if (Object(value) !== value || types.isProxy(value)) return false;
    switch (part.kind) {
      case "object":
        return typeof value === "object" && this.#matchesObject(part, value as object);
      case "function":
        return typeof value === "function" && this.#matchesFunction(part, value as AnyFunction);
      case "prototype":
        return this.#expect(part.of, (value as object).constructor);
      case "member":
        return typeof value === "function" && value.name === part.name;
      default:
        return false;
    }
  }

  #matchesData(data: object, value: unknown): boolean {
    if (typeof value !== "object" || value === null || types.isProxy(value)) return false;
    if (Object.getPrototypeOf(data) !== Object.getPrototypeOf(value)) return false;
    if (!isContainer(data)) return isDeepStrictEqual(data, value);
    const keys = Object.keys(data);
    if (!isDeepStrictEqual(keys, Object.keys(value))) return false;
    for (const key of keys) this.#expect(asPacked(Reflect.get(data, key)), Reflect.get(value, key));
    return this.#matchesEntries(entriesOf(data).map(asPacked), value);
  }

  #matchesObject({ base, prototype, entries, properties }: ObjectPart, value: object): boolean {
    if (typeof base !== "string") {
      const hasSameContents = ArrayBuffer.isView(base.data) || types.isDate(base.data) || types.isRegExp(base.data);
      if (!hasSameContents || !isDeepStrictEqual(structuredClone(base.data), structuredClone(value))) return false;
    } else if (Object.keys(value).length !== properties.filter(isVisibleByName).length) {
      return false;
    }
    const inherited: unknown = Object.getPrototypeOf(value);
    if (prototype !== undefined) this.#expect(prototype, inherited);
    else if (typeof base === "string" && inherited !== globalThis[base].prototype) return false;
    return this.#matchesEntries(entries, value) && this.#matchesProperties(properties, value);
  }

  #matchesFunction(
    { name, code, variables, parent, self, properties, prototype }: FunctionPart,
    fn: AnyFunction,
  ): boolean {
    const isSameCode = this.#runner.canCompareSource ? shortHash(sourceOf(fn)) === code.id : fn.name === name;
    // The `this` of an arrow function cannot be read here. It is right if it is an object that has been paired.
    const hasKnownThis = self === undefined || (isPart(self) && this.#pairs.parts.has(self.part));
    if (!isSameCode || !hasKnownThis) return false;
    const scopes = variables.length > 0 ? scopesOf(fn) : [];
    for (const [index, packed] of variables.entries()) {
      // What the function imports is the runner's own either way.
      if (isPart(packed) && isFromModule(this.#parts[packed.part]!)) continue;
      const variable = lookUp(scopes, code.names[index]!);
      if (!variable) return false;
      this.#expect(packed, variable.value);
    }
    if (parent !== undefined) this.#expect(parent, Object.getPrototypeOf(fn));
    const hasPrototype = !prototype || this.#matchesProperties(prototype.properties, Object(fn.prototype) as object);
    return hasPrototype && this.#matchesProperties(properties, fn);
  }

  #matchesEntries(entries: PackedValue[], value: object): boolean {
    const own = entriesOf(value);
    return own.length === entries.length && entries.every((entry, index) => this.#expect(entry, own[index]));
  }

  #matchesProperties(properties: Property[], owner: object): boolean {
    const symbols = Object.getOwnPropertySymbols(owner);
    return properties.every(({ key: packedKey, value, accessors }) => {
      const key = typeof packedKey === "string" ? packedKey : symbols.shift();
      const property: Record<string, unknown> | undefined =
        key === undefined ? undefined : { ...Object.getOwnPropertyDescriptor(owner, key) };
      if (!property || !("enumerable" in property)) return false;
      this.#expect(packedKey, key);
      if (!accessors) return "value" in property && this.#expect(value, property.value);
      return this.#expect(accessors[0], property.get) && this.#expect(accessors[1], property.set);
    });
  }
}

function isVisibleByName({ key, hidden }: Property): boolean {
  return typeof key === "string" && !hidden;
}

function asPacked(member: unknown): PackedValue {
  return typeof member === "object" && member !== null ? { data: member } : (member as PackedValue);
}

/** Whether plain data of this class may hold other objects. */
function isContainer(data: object): boolean {
  return (
    Object.getPrototypeOf(data) === Object.prototype || Array.isArray(data) || types.isMap(data) || types.isSet(data)
  );
}

/** The packer limits how deep plain data is nested, so this can recurse. */
function replaceInData(parts: Part[], replacements: Map<object, unknown>): void {
  const seen = new Set<object>();
  const replaced = (member: unknown): unknown => {
    if (typeof member !== "object" || member === null) return member;
    if (replacements.has(member)) return replacements.get(member);
    if (!seen.has(member) && isContainer(member)) replaceWithin(member);
    return member;
  };
  const replaceWithin = (owner: object): void => {
    seen.add(owner);
    for (const [key, member] of Object.entries(owner)) {
      const value = replaced(member);
      if (!Object.is(value, member)) Object.defineProperty(owner, key, { value });
    }
    const entries = entriesOf(owner).map(replaced);
    if (types.isMap(owner) || types.isSet(owner)) owner.clear();
    if (types.isSet(owner)) for (const member of entries) owner.add(member);
    if (types.isMap(owner)) for (let at = 0; at < entries.length; at += 2) owner.set(entries[at], entries[at + 1]);
  };
  for (const packed of parts.flatMap(valuesIn)) {
    if (typeof packed === "object" && packed !== null && "data" in packed) replaced(packed.data);
  }
}

/** All that a part refers to. */
function valuesIn(part: Part): PackedValue[] {
  const inProperties = (properties: Property[] = []): PackedValue[] => properties.map(({ value }) => value);
  switch (part.kind) {
    case "function": {
      const { variables, self, parent, properties, prototype } = part;
      return [
        ...variables,
        self,
        parent,
        prototype?.parent,
        ...inProperties(properties),
        ...inProperties(prototype?.properties),
      ];
    }
    case "object":
      return [part.prototype, part.whole, ...part.entries, ...inProperties(part.properties)];
    case "box":
      return [part.value];
    case "bind":
    case "call":
    case "construct":
      return [...part.args, ...inProperties(part.properties)];
    default:
      return [];
  }
}
