import { types } from "node:util";
import { describeObject, whyItStays } from "../../values/check.js";
import { entriesOf } from "../entries.js";
import { inheritedPartOf, isInheritedBox } from "../inheritance.js";
import type { ObjectPart, PackedValue, Part, Property } from "../payload.js";
import { sourceOf } from "../source.js";
import { isBuiltinFunction } from "./closure-cache.js";
import type { AnyFunction } from "./inspector.js";
import { asGlobalObject, asLoadedModule, isNamespaceLike } from "./known-values.js";
import { bareView, namedKeysOf } from "./own-keys.js";
import { isObject, type Packer } from "./packer.js";
import { cannotTravel, type ValuePath } from "./path.js";
import { isSharedView, LEAF_CLASSES } from "./plain-data.js";
import { syntaxOf } from "./syntax.js";

/** Node's classes whose instances are wholly described by their constructor's arguments. */
const CONSTRUCTOR_ARGUMENTS = new Map<string, (value: never) => unknown[]>([
  ["URL", (url: URL) => [url.href]],
  ["URLSearchParams", (parameters: URLSearchParams) => [parameters.toString()]],
  ["TextEncoder", () => []],
  [
    "TextDecoder",
    ({ encoding, fatal, ignoreBOM }: InstanceType<typeof TextDecoder>) => [encoding, { fatal, ignoreBOM }],
  ],
]);

/**
 * How compilers write a private member for a target that has none. They keep its values in a WeakMap.
 * This only makes the message clearer: if it is missed, the compiler's helper throws in the task.
 */
const COMPILED_PRIVATE_MEMBER = /(?:classPrivateField\w+|__privateAdd)\(this, ?_(?:[A-Z]\w*?_)?(\w+)/;

/** What an object inherits from. */
interface PrototypeChain {
  /** The name of the nearest class that is the engine's, Node's or an addon's. */
  builtin: string;
  /** Some other prototype comes before that class's. */
  isDerived: boolean;
  /** A private member that one of those other classes gives its instances. */
  privateMember?: string;
}

const chains = new WeakMap<object, PrototypeChain>();

/** Packs an object that is neither a function nor plain data. */
export function packObject(value: object, path: ValuePath, packer: Packer): Part {
  const known = asGlobalObject(value) ?? asModule(value, packer);
  if (known) return known;
  if (types.isProxy(value)) throw cannotTravel(path, "is a Proxy");
  if (isInheritedBox(value)) {
    packer.hasState = true;
    return { kind: "box", value: packer.pack(value.value, path) };
  }
  const owner = classOf(value);
  if (owner) return { kind: "prototype", of: packer.pack(owner, { parent: path, key: "constructor" }) };
  const reason = whyItStays(value);
  if (reason) throw cannotTravel(path, `is ${reason.what}`, reason.wayOut);
  if (types.isGeneratorObject(value)) throw cannotTravel(path, "is a running generator");

  const chain = chainOf(Object.getPrototypeOf(value) as object | null);
  const argumentsOf = CONSTRUCTOR_ARGUMENTS.get(chain.builtin);
  if (argumentsOf && !chain.isDerived)
    return packConstruction(value, chain.builtin, argumentsOf(value as never), path, packer);
  return packCopy(value, chain, path, packer);
}

function packConstruction(value: object, className: string, args: unknown[], path: ValuePath, packer: Packer): Part {
  const packedArgs = args.map((argument) => packer.pack(argument, path));
  const target = packer.addPart(() => ({ kind: "global", path: [className] }));
  const part: Part = { kind: "construct", target, args: packedArgs };
  // Node keeps some of its own state in properties, which a new instance has too.
  const fresh = Reflect.construct(Reflect.get(globalThis, className) as AnyFunction, args) as object;
  const keys = Reflect.ownKeys(value).filter((key) => !Object.hasOwn(fresh, key));
  if (keys.length > 0) part.properties = packProperties(value, keys, path, packer);
  packer.noteLock(value, keys, packer.pack(value, path));
  packer.hasState = true;
  return part;
}

/** For a module that is kept in data, as in `const tools = { fs }`. */
function asModule(value: object, packer: Packer): Part | undefined {
  // vitest puts a Proxy around some modules.
  if (types.isProxy(value) || isNamespaceLike(value)) {
    return inheritedPartOf(value) ?? packer.callersImportsOf(value)[0] ?? asLoadedModule(value);
  }
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype ? asLoadedModule(value) : undefined;
}

function packCopy(value: object, chain: PrototypeChain, path: ValuePath, packer: Packer): ObjectPart {
  const { builtin, isDerived, privateMember } = chain;
  const base = baseOf(value, builtin);
  if (!base) {
    const wayOut = builtin === "Promise" ? "Await it first." : undefined;
    throw cannotTravel(path, `is ${describeObject(value)}`, wayOut);
  }
  if (privateMember) {
    const what = `is ${describeObject(value)}, whose private member ${privateMember} cannot be copied`;
    throw cannotTravel(path, what, "Construct it inside the task, or make the member an ordinary property.");
  }

  packer.hasState = true;
  if (isSharedView(value)) packer.warnOfSharedMemory(path);
  const ownKeys = typeof base === "string" ? Reflect.ownKeys(value) : namedKeysOf(value);
  const keys = ownKeys.filter((key) => !isSuppliedOnRunner(key, builtin, base));
  if (isDerived) noteSymbolKeys(keys, path, packer);
  const entries = packEntries(value, path, packer);
  const part: ObjectPart = { kind: "object", base, entries, properties: packProperties(value, keys, path, packer) };
  const prototype = Object.getPrototypeOf(value) as object | null;
  const hasPrototypeOfBase = !isDerived && builtin === base && prototype !== null;
  if (!hasPrototypeOfBase) part.prototype = packer.pack(prototype, { parent: path, key: "__proto__" });
  const stack: unknown = base === "Error" ? Reflect.get(value, "stack") : undefined;
  if (typeof stack === "string") part.stack = stack;
  const lockableKeys = base === "Array" ? keys.filter((key) => key !== "length") : keys;
  packer.noteLock(value, lockableKeys, packer.pack(value, path));
  return part;
}

/** What a runner starts from when it builds the copy. Undefined if the builtin class cannot be copied. */
function baseOf(value: object, builtin: string): ObjectPart["base"] | undefined {
  if (builtin === "Object" || builtin === "EventEmitter") return "Object";
  if (builtin === "Array" || builtin === "Map" || builtin === "Set") return builtin;
  if (types.isNativeError(value) || builtin === "Error") return "Error";
  if (!LEAF_CLASSES.has(builtin)) return undefined;
  // A clone of a view would not share its buffer with the other views that travel.
  return { data: ArrayBuffer.isView(value) ? bareView(value) : structuredClone(value) };
}

/** Whether the copy has this property anyway, from its base or its prototype. */
function isSuppliedOnRunner(key: string | symbol, builtin: string, base: ObjectPart["base"]): boolean {
  if (typeof key === "string") return key === "stack" && base === "Error";
  return builtin === "EventEmitter" && /^(kCapture|shapeMode)$/.test(key.description ?? "");
}

function noteSymbolKeys(keys: (string | symbol)[], path: ValuePath, packer: Packer): void {
  for (const key of keys) {
    if (typeof key === "symbol" && Symbol.keyFor(key) === undefined && !key.description?.startsWith("Symbol.")) {
      packer.symbolKeys.set(key, { parent: path, key });
    }
  }
}

function packEntries(value: object, parent: ValuePath, packer: Packer): PackedValue[] {
  const entries = entriesOf(value);
  const stepTo = (index: number): PropertyKey => {
    if (types.isSet(value)) return index;
    if (index % 2 === 0) return "keys()";
    const key = entries[index - 1];
    return isObject(key) ? "values()" : String(key);
  };
  return entries.map((entry, index) => packer.pack(entry, { parent, key: stepTo(index) }));
}

export function packProperties(
  owner: object,
  keys: (string | symbol)[],
  parent: ValuePath,
  packer: Packer,
): Property[] {
  // A module's exports may be getters, but they stand for plain values.
  const isNamespace = isNamespaceLike(owner);
  return keys.map((key) => {
    const path = { parent, key };
    const { get, set, value, enumerable } = ownProperty(owner, key);
    const property: Property = { key: packer.packKey(key, path) };
    if (isNamespace) property.value = packer.pack(Reflect.get(owner, key), path);
    else if (get ?? set) property.accessors = [packer.pack(get, path), packer.pack(set, path)];
    else property.value = packer.pack(value, path);
    if (!enumerable) property.hidden = true;
    return property;
  });
}

/** The descriptor of a property. It is empty if there is no such property. */
export function ownProperty(owner: object, key: PropertyKey): Partial<Record<keyof PropertyDescriptor, unknown>> {
  return Object.getOwnPropertyDescriptor(owner, key) ?? {};
}

/** The function whose `prototype` this is. */
export function classOf(prototype: object): AnyFunction | undefined {
  const owner = ownProperty(prototype, "constructor").value;
  return typeof owner === "function" && owner.prototype === prototype ? (owner as AnyFunction) : undefined;
}

function chainOf(prototype: object | null): PrototypeChain {
  if (prototype === null) return { builtin: "Object", isDerived: false };
  let chain = chains.get(prototype);
  if (chain) return chain;
  const owner = classOf(prototype);
  if (owner && isBuiltinFunction(owner)) {
    chain = { builtin: owner.name, isDerived: false };
  } else {
    const inherited = chainOf(Object.getPrototypeOf(prototype) as object | null);
    const privateMember = (owner && privateMemberOf(owner)) ?? inherited.privateMember;
    chain = { builtin: inherited.builtin, isDerived: true, privateMember };
  }
  chains.set(prototype, chain);
  return chain;
}

function privateMemberOf(owner: AnyFunction): string | undefined {
  const source = sourceOf(owner);
  const declared = syntaxOf(source)?.class?.privateMember;
  if (declared) return declared;
  const compiled = COMPILED_PRIVATE_MEMBER.exec(source);
  return compiled ? `#${compiled[1]}` : undefined;
}
