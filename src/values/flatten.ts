// Takes apart a value that is not plain data (flat.ts has the form). It refuses what cannot be sent, and notes what is
// lost. It works through a queue, so its time is linear and its depth has no limit.
import { types } from "node:util";
import { show } from "../common/errors.js";
import { notSerializable, whyInstanceIsUnsendable } from "./check.js";
import { ERROR_TYPES, type ErrorType, type FlatValue } from "./flat.js";
import { lineageOf } from "./lineage.js";
import * as losses from "./losses.js";
import { namedKeys } from "./named-keys.js";
import { countBytes, type ValueInfo } from "./plain.js";

/** How a member was reached. */
interface Place {
  parent?: Place;
  /** A property's key, an index, or at the root the name of the whole value. */
  key: string | number;
  /** For a member of a Map or a Set: the method that lists it. */
  listedBy?: "keys" | "values";
  /** It is at or below an extra: a hidden property, or one of a built-in object. What cannot be sent there is left out. */
  isExtra: boolean;
  /** How many getters were called on the way here. */
  getters: number;
}

type Kind = "object" | "array" | "error" | "Map" | "Set" | "leaf";

/** Getters can make new objects that have getters in turn, without end. At most this many of those are taken. */
const MOST_OBJECTS_FROM_NESTED_GETTERS = 10_000;

/** `path` names the value in errors. */
export function flatten(value: unknown, path: string): { flat: FlatValue; info: ValueInfo } {
  return new Flattener(false).flatten(value, path);
}

/** Refuses nothing and notes no loss: what cannot be sent is replaced by its description. */
export function flattenThrown(thrown: unknown): { flat: FlatValue; info: ValueInfo } {
  return new Flattener(true).flatten(thrown, "the error");
}

class Flattener {
  readonly #isThrown: boolean;
  readonly #flat: FlatValue = { root: null, properties: [], entries: [], withoutPrototype: [], errors: [], losses: [] };
  readonly #info: ValueInfo = { isJson: false, bytes: 0 };
  readonly #shells = new Map<object, object>();
  readonly #queue: { value: object; kind: Kind; shell: object; place: Place }[] = [];
  #objectsFromNestedGetters = 0;

  constructor(isThrown: boolean) {
    this.#isThrown = isThrown;
  }

  flatten(root: unknown, path: string): { flat: FlatValue; info: ValueInfo } {
    this.#flat.root = this.#standInFor(root, { key: path, isExtra: this.#isThrown, getters: 0 });
    // Filling one shell adds others to the end of the queue.
    for (const { value, kind, shell, place } of this.#queue) this.#fill(value, kind, shell, place);
    return { flat: this.#flat, info: this.#info };
  }

  /** A primitive itself, or an object's shell, which may still be empty. */
  #standInFor(value: unknown, place: Place): unknown {
    if (isSendablePrimitive(value)) return value;
    if (typeof value === "symbol") return this.#refuse(value, place, "it is a symbol. Use a string.");
    if (typeof value === "function") {
      const wayOut = "Refer to it from inside the task instead of passing or returning it, or set `keepClasses`.";
      return this.#refuse(value, place, `it is a function. ${wayOut}`);
    }
    return this.#shells.get(value as object) ?? this.#addShell(value as object, place);
  }

  #addShell(value: object, place: Place): unknown {
    if (place.getters > 1) {
      this.#objectsFromNestedGetters++;
      const isEndless = this.#objectsFromNestedGetters > MOST_OBJECTS_FROM_NESTED_GETTERS;
      if (isEndless) return this.#refuse(value, place, "its getters keep making new objects. Send plain data.");
    }
    const kind = kindOf(value);
    const isInstance = kind === "object" && Object.getPrototypeOf(value) !== Object.prototype;
    const reason = isInstance ? whyInstanceIsUnsendable(value) : undefined;
    if (reason) return this.#refuse(value, place, reason);
    const shell = emptyShell(value, kind);
    this.#shells.set(value, shell);
    this.#queue.push({ value, kind, shell, place });
    return shell;
  }

  #refuse(value: unknown, place: Place, reason: string): unknown {
    if (this.#isThrown) return show(value);
    if (!place.isExtra) throw notSerializable(pathOf(place), reason);
    this.#note("member", () => losses.lossOfMember(pathOf(place), reason));
    return undefined;
  }

  #fill(value: object, kind: Kind, shell: object, place: Place): void {
    this.#noteLosses(value, kind);
    if (kind === "error") return this.#fillError(value as Error, shell, place);
    if (kind === "array") this.#fillArray(value as unknown[], shell as unknown[], place);
    if (kind === "Map" || kind === "Set") this.#fillCollection(value, shell, place);
    if (ArrayBuffer.isView(value) || types.isArrayBuffer(value)) countBytes(value, this.#info);
    if (kind === "object" && Object.getPrototypeOf(value) === null) this.#flat.withoutPrototype.push(shell);
    for (const key of propertyKeysOf(value)) this.#copyProperty(value, key, kind, shell, place);
  }

  #fillArray(array: unknown[], shell: unknown[], place: Place): void {
    for (let index = 0; index < array.length; index++) {
      if (!(index in array)) continue;
      const element = array[index];
      // An array with holes takes V8 more room, so the place of an object is held by null.
      shell[index] = isSendablePrimitive(element) ? element : null;
      if (isSendablePrimitive(element)) continue;
      this.#flat.properties.push([shell, index, this.#standInFor(element, below(place, index)), true]);
    }
    shell.length = array.length;
  }

  /** The iterators of a subclass are not trusted to give the contents. */
  #fillCollection(collection: object, shell: object, place: Place): void {
    const members: unknown[] = [];
    let index = 0;
    const add = (member: unknown, listedBy: Place["listedBy"]): void => {
      members.push(this.#standInFor(member, { ...below(place, index), listedBy }));
    };
    const isMap = types.isMap(collection);
    const entries = isMap ? Map.prototype.entries.call(collection) : Set.prototype.entries.call(collection);
    for (const [key, member] of entries as Iterable<[unknown, unknown]>) {
      if (isMap) add(key, "keys");
      add(member, "values");
      index++;
    }
    this.#flat.entries.push([shell, members]);
  }

  #copyProperty(owner: object, key: string, kind: Kind, shell: object, parent: Place): void {
    const property = Object.getOwnPropertyDescriptor(owner, key);
    if (property === undefined) return;
    const isEnumerable = property.enumerable === true;
    const isAccessor = !("value" in property);
    if (isAccessor && !hasClassLoss(owner)) this.#note("accessor", () => losses.lossOfAccessor(key));
    if (isAccessor && !isEnumerable) return;

    const place = below(parent, key);
    if (!isEnumerable || (kind !== "object" && kind !== "array")) place.isExtra = true;
    if (isAccessor || types.isProxy(owner)) place.getters++;
    const member = this.#standInFor(this.#isThrown ? readSafely(owner, key) : Reflect.get(owner, key), place);
    // A shell holds what it can by itself. It holds the place of the rest, so that the keys keep their order.
    const fitsShell = kind === "object" && isEnumerable;
    if (fitsShell) Reflect.set(shell, key, isSendablePrimitive(member) ? member : null);
    if (!fitsShell || !isSendablePrimitive(member)) this.#flat.properties.push([shell, key, member, isEnumerable]);
  }

  /** Libraries hide an error's fields, or put them behind getters. The copy has them all, as data. */
  #fillError(error: Error, shell: object, parent: Place): void {
    const typeNames = Object.keys(ERROR_TYPES) as ErrorType[];
    const type = typeNames.find((name) => error instanceof ERROR_TYPES[name]) ?? "Error";
    this.#flat.errors.push([shell, type]);
    const { getters } = lineageOf(error);
    const inherited = ["name", "message", "stack", "cause", "errors", "code"].filter((key) => key in error);
    for (const key of new Set([...Object.getOwnPropertyNames(error), ...inherited, ...getters])) {
      const property = Object.getOwnPropertyDescriptor(error, key);
      const isEnumerable = property?.enumerable === true;
      const field = readSafely(error, key);
      const isMethod = typeof field === "function" && !isEnumerable;
      const isInherited = key === "name" && !property && field === ERROR_TYPES[type].prototype.name;
      if (isMethod || isInherited) continue;

      const place = below(parent, key);
      if (key !== "cause") place.isExtra = true;
      if (property ? !("value" in property) : getters.includes(key)) place.getters++;
      this.#flat.properties.push([shell, key, this.#standInFor(field, place), isEnumerable]);
    }
  }

  #noteLosses(value: object, kind: Kind): void {
    const add = (loss: losses.Loss): void => this.#note(loss.key, () => loss);
    if (types.isProxy(value)) add(losses.LOSS_OF_PROXY);
    if (ArrayBuffer.isView(value) && types.isSharedArrayBuffer(value.buffer)) add(losses.LOSS_OF_SHARED_MEMORY);
    const ofClass = losses.lossOfClass(lineageOf(value), kind === "error");
    if (ofClass) return add(ofClass);
    // The symbol keys of an error are its library's bookkeeping.
    const [symbol] = kind === "error" ? [] : Object.getOwnPropertySymbols(value);
    if (symbol) add(losses.lossOfSymbolKey(symbol));
  }

  #note(key: string, describe: () => losses.Loss): void {
    const isNew = !this.#flat.losses.some((loss) => loss.key === key);
    if (isNew && !this.#isThrown) this.#flat.losses.push(describe());
  }
}

function isSendablePrimitive(value: unknown): boolean {
  return value === null || (typeof value !== "object" && typeof value !== "function" && typeof value !== "symbol");
}

/** The warning about an instance's class covers all else that the instance loses. */
function hasClassLoss(value: object): boolean {
  return losses.lossOfClass(lineageOf(value), false) !== undefined;
}

function kindOf(value: object): Kind {
  if (Array.isArray(value)) return "array";
  if (value instanceof Error || types.isNativeError(value)) return "error";
  if (types.isMap(value)) return "Map";
  if (types.isSet(value)) return "Set";
  if (ArrayBuffer.isView(value) || types.isArrayBuffer(value)) return "leaf";
  const isBoxed = types.isBoxedPrimitive(value) && !types.isSymbolObject(value);
  return isBoxed || types.isDate(value) || types.isRegExp(value) ? "leaf" : "object";
}

function emptyShell(value: object, kind: Kind): object {
  switch (kind) {
    case "object":
      // Without a prototype, even `__proto__` is an ordinary key. V8 delivers it with the usual prototype.
      return Object.setPrototypeOf({}, null) as object;
    case "array":
      return [];
    case "Map":
      return new Map();
    case "Set":
      return new Set();
    case "error":
      return Object.assign(new Error(), { stack: undefined });
    case "leaf":
      // V8 sends none of its properties, so it can be its own shell.
      return value;
  }
}

/** The string keys of the object's own properties, without those that stand for its contents. */
function propertyKeysOf(value: object): string[] {
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return namedKeys(value);
  const keys = Object.getOwnPropertyNames(value);
  // A boxed string lists its characters and its `length` first.
  return types.isStringObject(value) ? keys.slice(String.prototype.valueOf.call(value).length + 1) : keys;
}

/** A getter that throws must not take the place of the error that is being reported. */
function readSafely(owner: object, key: string): unknown {
  try {
    return Reflect.get(owner, key);
  } catch (error) {
    return `[its getter threw ${error instanceof Error ? error.name : typeof error}]`;
  }
}

function below(parent: Place, key: string | number): Place {
  return { parent, key, isExtra: parent.isExtra, getters: parent.getters };
}

/** Such as `args[0].rows[3]["a b"]`. */
function pathOf(place: Place): string {
  const steps: string[] = [];
  let step = place;
  while (step.parent) {
    const { key, listedBy } = step;
    if (listedBy) steps.push(`.${listedBy}()[${key}]`);
    else if (/^[A-Za-z_$][\w$]*$/.test(String(key))) steps.push(`.${key}`);
    else steps.push(`[${JSON.stringify(key)}]`);
    step = step.parent;
  }
  return step.key + steps.reverse().join("");
}
