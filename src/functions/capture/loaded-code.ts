// What a task can reach through its imports. That code and those values are not sent, because a runner loads them.
// They are explored here to find where the runner's would be at odds with what is sent, or with the driver's.
import { isBuiltin } from "node:module";
import { types } from "node:util";
import type { ImportPart, Step } from "../payload.js";
import { entriesOf } from "../entries.js";
import { isNativeSource, sourceOf } from "../source.js";
import { closureOf } from "./closure-cache.js";
import type { CapturedVariable, Closure } from "./closure.js";
import { standingOf } from "./exports.js";
import { fileOf, withoutDefault } from "./import-changes.js";
import { type AnyFunction, lookUp, readVariable } from "./inspector.js";
import { asGlobalObject, isNamespaceLike, mayUseThis } from "./known-values.js";
import { isPartOfDriver, isProjectFile } from "./module-graph.js";
import { namedKeysOf } from "./own-keys.js";
import { isNodeScript } from "./scripts.js";
import { syntaxOf, type VariableUse } from "./syntax.js";

/** An import, and what it gives in the driver. */
export interface ImportedValue {
  reference: ImportPart;
  value: unknown;
  /** What the code calls it. */
  name: string;
  use?: VariableUse;
}

/** Where a runner finds a value. */
export interface Place {
  reference: ImportPart;
  /** From the value of the reference. */
  steps: Step[];
  /** What the code nearest to it calls it. */
  label: string;
  /** The last step cannot lead to another value, because it is a constant or a property of a frozen object. */
  isFixed: boolean;
  /** The task reaches it through a module of the project. */
  isUsed: boolean;
}

export interface UsedVariable {
  closure: Closure;
  variable: CapturedVariable;
}

interface Visit {
  value: unknown;
  /** Absent if a runner cannot be told the way to it. */
  place: Place | undefined;
  /** How many more functions of packages may be entered on the way from here. Negative if no function may be. */
  packageDepth: number;
}

// The search is made once for each task's code. These bound its time, which is 0.4 ms for a function.
const MOST_VALUES = 10_000;
const MOST_STEPS = 16;
const MOST_FUNCTIONS = 500;
const MOST_PACKAGE_FUNCTIONS = 30;
const PACKAGE_DEPTH = 2;

export class LoadedCode {
  readonly places = new Map<unknown, Place>();
  /** The project's functions that the task may run, and the variables that they use. */
  readonly closures: Closure[] = [];
  readonly variables: UsedVariable[] = [];
  /** The imports of the task and of those functions. */
  readonly imports: ImportedValue[] = [];
  /** The WeakMaps and WeakSets that are reached, each with the name of its variable. */
  readonly weakCollections = new Map<Pick<WeakSet<object>, "has">, string>();

  readonly #searchesPackages: boolean;
  readonly #seen = new Set<unknown>();
  #queue: Visit[] = [];
  #functionCount = 0;
  #packageFunctionCount = 0;

  /** `used` are the task's imports. Of the `nearby` ones, which it does not use, only the data is searched. */
  constructor(used: ImportedValue[], nearby: ImportedValue[], { searchesPackages }: { searchesPackages: boolean }) {
    this.#searchesPackages = searchesPackages;
    for (const imported of used) this.#addImport(imported);
    this.#search();
    for (const { reference, value, name } of nearby) {
      if (!searchesPackages && !isInProject(reference)) continue;
      this.#add(value, { reference, steps: [], label: name, isFixed: true, isUsed: false }, -1);
    }
    this.#search();
  }

  /** Breadth first, so that a value is found by its shortest way. */
  #search(): void {
    for (const visit of this.#queue) {
      if (typeof visit.value === "function") this.#enter(visit.value as AnyFunction, visit);
      this.#addMembers(visit.value as object, visit);
    }
    this.#queue = [];
  }

  #addImport(imported: ImportedValue): void {
    const { reference, value, name } = imported;
    if (isBuiltin(reference.module.specifier)) return;
    this.imports.push(imported);
    const isUsed = isInProject(reference);
    if (!isUsed && !this.#searchesPackages) return;
    const isFixed = !isUsed || standingOf(reference, value) === "constant";
    const place: Place = { reference, steps: [], label: name, isFixed, isUsed };
    const members = usedExports(imported);
    if (!members) return this.#add(value, place, PACKAGE_DEPTH);
    for (const key of members) {
      const member = readVariable(value as object, key);
      const isConstant = !isUsed || standingOf({ ...reference, path: [...reference.path, key] }, member) === "constant";
      this.#add(member, stepFrom(place, key, isConstant), PACKAGE_DEPTH);
    }
  }

  #add(value: unknown, place: Place | undefined, packageDepth: number): void {
    if (typeof value !== "symbol" && Object(value) !== value) return;
    // The driver may have pointed a property that is not fixed at this value, and a runner has another there.
    const known = this.places.get(value);
    if (place && (!known || (place.isFixed && !known.isFixed))) {
      this.places.set(value, { ...place, isUsed: place.isUsed || known?.isUsed === true });
    }
    if (typeof value === "symbol" || this.#seen.has(value)) return;
    this.#seen.add(value);
    const isOpaque = types.isProxy(value) || asGlobalObject(value as object) !== undefined;
    if (!isOpaque) this.#queue.push({ value, place, packageDepth });
  }

  #addMembers(owner: object, { place, packageDepth }: Visit): void {
    const isNamespace = isNamespaceLike(owner);
    const isFixed = isNamespace || (!Object.isExtensible(owner) && Object.isFrozen(owner));
    const room = Math.max(0, MOST_VALUES - this.#seen.size);
    const add = (value: unknown, step?: Step): void =>
      this.#add(value, step === undefined ? undefined : stepFrom(place, step, isFixed), packageDepth);
    if (room === 0) return;

    for (const key of keysToSearch(owner).slice(0, room)) {
      if (isNamespace && typeof key === "string") {
        add(readVariable(owner, key), key);
        continue;
      }
      const { value, get, set } = Object.getOwnPropertyDescriptor(owner, key) as Record<string, unknown>;
      add(value, typeof key === "string" ? key : undefined);
      add(get ?? set);
    }
    if (Array.isArray(owner)) {
      const count = Math.min(owner.length, room);
      for (let index = 0; index < count; index++) add(owner[index], String(index));
    }
    entriesOf(owner, room).forEach((value, entry) => add(value, { entry }));
    const inherited: unknown = Object.getPrototypeOf(owner);
    if (!isStandardPrototype(inherited)) add(inherited, { inherited: true });
  }

  #enter(fn: AnyFunction, { place, packageDepth }: Visit): void {
    const syntax = packageDepth < 0 ? undefined : syntaxOf(sourceOf(fn));
    const isInPackage = place !== undefined && !place.isUsed;
    if (!syntax || this.#functionCount >= MOST_FUNCTIONS) return;
    if (isInPackage && (packageDepth === 0 || this.#packageFunctionCount >= MOST_PACKAGE_FUNCTIONS)) return;
    this.#functionCount++;
    if (isInPackage) this.#packageFunctionCount++;
    const closure = closureOf(fn, syntax);
    const { script } = closure;
    if (script.file && isProjectFile(script.file)) {
      // A function of the driver's that it has handed to a module is not there on a runner.
      if (!isPartOfDriver(script.file)) this.#enterProjectFunction(closure, place);
    } else if (!isNodeScript(script) && packageDepth > 0) {
      // A package is not parsed, so nothing is known of its variables but their values.
      for (const name of syntax.free.keys()) {
        const value = lookUp(closure.scopes(), name)?.value;
        const step = stepFrom(place, { variable: name }, false);
        // A package may wrap a function of the project's, as `memoize` does.
        this.#addVariable(name, value, step, packageDepth - 1);
      }
    }
    closure.forgetScopes();
  }

  #enterProjectFunction(closure: Closure, place: Place | undefined): void {
    this.closures.push(closure);
    for (const variable of closure.variables()) {
      const { name, value, use, declaration } = variable;
      this.variables.push({ closure, variable });
      if (declaration.reference) {
        this.#addImport({ reference: declaration.reference, value, name, use });
      } else if (name !== "module" && name !== "require") {
        this.#addVariable(name, value, stepFrom(place, { variable: name }, !declaration.isShared), PACKAGE_DEPTH);
      }
    }
  }

  #addVariable(name: string, value: unknown, place: Place | undefined, packageDepth: number): void {
    if (types.isWeakMap(value) || types.isWeakSet(value)) this.weakCollections.set(value, name);
    this.#add(value, place, packageDepth);
  }
}

export function isInProject({ module }: Pick<ImportPart, "module">): boolean {
  const file = fileOf(module);
  return file !== undefined && isProjectFile(file);
}

/** The exports that are used, if the import is a whole module and nothing else of it can be reached through them. */
export function usedExports({ reference, value, use }: ImportedValue): string[] | undefined {
  if (!use?.members || Object(value) !== value) return undefined;
  const members = [...use.members];
  if (reference.path.length === 0 && (types.isProxy(value) || isNamespaceLike(value as object))) return members;
  const isWhole = withoutDefault(reference.path).length === 0 && Object.getPrototypeOf(value) === Object.prototype;
  return isWhole && !members.some((key) => mayUseThis(readVariable(value as object, key))) ? members : undefined;
}

function stepFrom(place: Place | undefined, step: Step, isFixed: boolean): Place | undefined {
  if (!place || place.steps.length >= MOST_STEPS) return undefined;
  let { label } = place;
  if (typeof step === "string") label += `.${step}`;
  else if ("variable" in step) label = step.variable;
  return { ...place, steps: [...place.steps, step], label, isFixed };
}

function keysToSearch(owner: object): (string | symbol)[] {
  if (typeof owner === "function")
    return Reflect.ownKeys(owner).filter((key) => key !== "caller" && key !== "arguments");
  return ArrayBuffer.isView(owner) ? [] : namedKeysOf(owner);
}

/** Whether this is the end of a chain, or the prototype of a native class. */
function isStandardPrototype(prototype: unknown): boolean {
  if (prototype === null || types.isProxy(prototype)) return true;
  const owner: unknown = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  return typeof owner === "function" && isNativeSource(sourceOf(owner));
}
