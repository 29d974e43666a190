import { types } from "node:util";
import { describeObject, whyItStays } from "../../values/check.js";
import type { ObjectPart, Part, Property } from "../payload.js";
import { closureOf } from "./closure.js";
import type { AnyFunction } from "./inspector.js";
import { asGlobalObject, asLoadedModule } from "./known-values.js";
import type { Packer } from "./packer.js";
import { cannotTravel, type Path } from "./path.js";
import { LEAF_CLASSES } from "./plain-data.js";
import { isNodeScript } from "./scripts.js";
import { sourceOf, type Syntax, syntaxOf } from "./syntax.js";

/** Node's classes whose instances are wholly described by their constructor's arguments. */
const ARGUMENTS_OF: Record<string, (value: never) => unknown[]> = {
  URL: (url: URL) => [url.href],
  URLSearchParams: (parameters: URLSearchParams) => [parameters.toString()],
  TextEncoder: () => [],
  TextDecoder: ({ encoding, fatal, ignoreBOM }: InstanceType<typeof TextDecoder>) => [encoding, { fatal, ignoreBOM }],
};

interface Lineage {
  /** The nearest class that is the engine's, Node's or an addon's. */
  builtin: string;
  /** Whether any other prototype comes before that. */
  isDerived: boolean;
  privateMember?: string;
}

const lineages = new WeakMap<object, Lineage>();

export function packObject(value: object, path: Path, packer: Packer): Part {
  const known = asGlobalObject(value);
  if (known) return known;
  const module = asModule(value, packer);
  if (module) return module;
  if (types.isProxy(value)) throw cannotTravel(path, "is a Proxy");
  const owner = classOf(value);
  if (owner) return { kind: "prototype", of: packer.slot(owner, { parent: path, key: "constructor" }) };
  const reason = whyItStays(value);
  if (reason) throw cannotTravel(path, `is ${reason.what}`, reason.wayOut);
  if (types.isGeneratorObject(value)) throw cannotTravel(path, "is a running generator");

  const prototype = Object.getPrototypeOf(value) as object | null;
  const { builtin, isDerived, privateMember } = lineageOf(prototype);
  if (!isDerived && Object.hasOwn(ARGUMENTS_OF, builtin)) {
    const args = ARGUMENTS_OF[builtin]!(value as never).map((argument) => packer.slot(argument, path));
    return { kind: "construct", target: packer.add(() => ({ kind: "global", path: [builtin] })), args };
  }
  const base = baseOf(value, builtin);
  if (!base)
    throw cannotTravel(path, `is ${describeObject(value)}`, builtin === "Promise" ? "Await it first." : undefined);
  if (privateMember) {
    const what = `is ${describeObject(value)}, whose private member ${privateMember} cannot be copied`;
    throw cannotTravel(path, what, "Construct it inside the task, or make the member an ordinary property.");
  }

  packer.hasState = true;
  const keys = Reflect.ownKeys(value).filter((key) => {
    // An emitter's symbols hold settings that its prototype has too.
    if (typeof key === "symbol") return builtin !== "EventEmitter" || !/^(kCapture|shapeMode)$/.test(key.description!);
    return !(base === "Error" && key === "stack") && !(ArrayBuffer.isView(value) && /^\d+$/.test(key));
  });
  if (isDerived) noteMembers(value, keys, path, packer);
  const entries = types.isMap(value)
    ? [...Map.prototype.entries.call(value)].flat()
    : types.isSet(value)
      ? [...Set.prototype.values.call(value)]
      : [];
  const part: ObjectPart = {
    kind: "object",
    base,
    entries: entries.map((entry, index) =>
      packer.slot(entry, { parent: path, key: base === "Map" ? mapStep(entries, index) : index }),
    ),
    properties: packProperties(value, keys, path, packer),
  };
  if (isDerived || builtin !== base || prototype === null)
    part.prototype = packer.slot(prototype, { parent: path, key: "__proto__" });
  return part;
}

/** A module that is kept in data, as in `const tools = { fs }`. */
function asModule(value: object, packer: Packer): Part | undefined {
  // vitest puts a Proxy around some.
  if (types.isProxy(value) || isNamespaceLike(value)) return packer.asCallersImport(value) ?? asLoadedModule(value);
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype ? asLoadedModule(value) : undefined;
}

function mapStep(entries: unknown[], index: number): string {
  const key = entries[index - 1];
  return index % 2 === 0 ? "keys()" : Object(key) === key ? "values()" : String(key);
}

function noteMembers(instance: object, keys: (string | symbol)[], path: Path, packer: Packer): void {
  for (const key of keys) {
    const member: unknown = Object.getOwnPropertyDescriptor(instance, key)!.value;
    if (typeof member === "function") packer.holders.set(member, instance);
    if (typeof key === "symbol" && Symbol.keyFor(key) === undefined && !key.description?.startsWith("Symbol.")) {
      packer.symbolKeys.set(key, { parent: path, key });
    }
  }
}

export function packProperties(owner: object, keys: (string | symbol)[], parent: Path, packer: Packer): Property[] {
  // A module's exports may be getters, but they stand for plain values.
  const isNamespace = isNamespaceLike(owner);
  return keys.map((key) => {
    const path = { parent, key };
    const { get, set, value, enumerable } = Object.getOwnPropertyDescriptor(owner, key) as Record<string, unknown>;
    const property: Property = { key: packer.key(key, path) };
    if (isNamespace) property.value = packer.slot(Reflect.get(owner, key), path);
    else if (get ?? set) property.accessors = [packer.slot(get, path), packer.slot(set, path)];
    else property.value = packer.slot(value, path);
    if (!enumerable) property.hidden = true;
    return property;
  });
}

export function isNamespaceLike(value: object): boolean {
  if (typeof value !== "object" || types.isProxy(value)) return false;
  return (
    Object.getOwnPropertyDescriptor(value, Symbol.toStringTag)?.value === "Module" || Object.hasOwn(value, "__esModule")
  );
}

/** The function whose `prototype` this is. */
export function classOf(prototype: object): AnyFunction | undefined {
  const owner: unknown = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  return typeof owner === "function" && owner.prototype === prototype ? (owner as AnyFunction) : undefined;
}

function lineageOf(prototype: object | null): Lineage {
  if (prototype === null) return { builtin: "Object", isDerived: false };
  let lineage = lineages.get(prototype);
  if (lineage) return lineage;
  const owner = classOf(prototype);
  const syntax = owner && syntaxOf(sourceOf(owner));
  const closure = syntax && closureOf(owner, syntax);
  closure?.forgetScopes();
  if (owner && (!closure || isNodeScript(closure.script))) {
    lineage = { builtin: owner.name, isDerived: false };
  } else {
    const above = lineageOf(Object.getPrototypeOf(prototype) as object | null);
    lineage = { ...above, isDerived: true, privateMember: privateMemberOf(syntax) ?? above.privateMember };
  }
  lineages.set(prototype, lineage);
  return lineage;
}

function privateMemberOf(syntax: Syntax | undefined): string | undefined {
  // For older targets, compilers keep private members in WeakMaps.
  const lowered = /(?:classPrivateField\w+|__privateAdd)\(this, ?_(?:[A-Z]\w*?_)?(\w+)/.exec(syntax?.source ?? "");
  return syntax?.privateMember ?? (lowered ? `#${lowered[1]}` : undefined);
}

function baseOf(value: object, builtin: string): ObjectPart["base"] | undefined {
  if (builtin === "Object" || builtin === "EventEmitter") return "Object";
  if (builtin === "Array" || builtin === "Map" || builtin === "Set") return builtin;
  if (types.isNativeError(value) || builtin === "Error") return "Error";
  return LEAF_CLASSES.has(builtin) ? { data: structuredClone(value) } : undefined;
}
