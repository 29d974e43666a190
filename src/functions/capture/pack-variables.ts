import { Module } from "node:module";
import { types } from "node:util";
import type { Code, ImportPart, Part, Property, PackedValue } from "../payload.js";
import { surroundingThis } from "./callers.js";
import type { Closure, Variable } from "./closure.js";
import { type Bound, codeOfFunction } from "./code.js";
import { asBuiltin, asRequired, isExportsOfModule, isStandardGlobal } from "./known-values.js";
import { isSloppyFunction } from "./pack-function.js";
import { isNamespaceLike } from "./pack-object.js";
import type { Packer } from "./packer.js";
import { cannotTravel, type Path } from "./path.js";
import { isNativeSource, sourceOf, type Use } from "./syntax.js";

type Packed = Bound & { slot: PackedValue };

const modules = new WeakMap<object, Part | "driver" | undefined>();

export function packVariables(
  closure: Closure,
  parent: Path,
  packer: Packer,
): { code: Code; variables: PackedValue[] } {
  const { fn, syntax } = closure;
  const variables = [...closure.variables()];
  let hasUndeclared = false;
  for (const [name, use] of syntax.free) {
    if (variables.some((variable) => variable.name === name) || isStandardGlobal(name)) continue;
    if (name in globalThis) variables.push(globalVariable(name, use));
    else hasUndeclared = true; // As on the driver, `typeof` it is "undefined", and to read it is an error.
  }
  const packed = variables.map((variable) =>
    packVariable(variable, closure, { parent, key: variable.name, isVariable: true }, packer),
  );
  const slots = packed.map(({ slot }) => slot);
  if (syntax.imports) slots.push(packer.add(() => ({ kind: "importer", from: closure.script.base })));
  const needsScript = hasUndeclared || variables.length > 0;
  const isStrict = needsScript ? (closure.site.scope?.isStrict ?? true) : !isSloppyFunction(fn, syntax);
  return { code: codeOfFunction(syntax, packed, isStrict), variables: slots };
}

function globalVariable(name: string, use: Use): Variable {
  const declaration = { identity: name, isConstant: false, isShared: true, isPerClosure: false };
  return { name, use, value: Reflect.get(globalThis, name), declaration };
}

function packVariable(variable: Variable, closure: Closure, path: Path, packer: Packer): Packed {
  const { name, use, value, declaration } = variable;
  const plain = (slot: PackedValue): Packed => ({ name, use, slot, isBoxed: false });
  const boxed = (slot: PackedValue): Packed => ({ name, use, slot, isBoxed: true });

  if (name === "__vite_ssr_dynamic_import__" || name === "__vite_ssr_import_meta__") {
    return plain(packer.add(() => ({ kind: "importer", from: closure.script.base })));
  }
  const isFunction = typeof value === "function";
  const reference = declaration.reference ?? (isFunction && isNativeSource(sourceOf(value)) && declaration.alias);
  if (reference && !use.isWritten) {
    const fixed: ImportPart = { kind: "import", module: reference.module, path: reference.path };
    if (isFunction || !reference.live) return plain(packer.as(value, fixed));
    if (typeof value === "object") packer.as(value, fixed);
    return boxed(packer.add(() => reference));
  }
  const pack = (): PackedValue => packValue(value, use, path, packer);
  if (!declaration.isShared || name === "require") return plain(pack());
  packer.hasState = true;
  const makeBox = (): PackedValue => packer.add(() => ({ kind: "box", value: pack() }));
  return boxed(packer.sharedVariables.boxFor(variable, declaration.isPerClosure && closure.site, makeBox));
}

/** A variable may hold a module that its declaration does not show, as after `require(path)`. */
function packValue(value: unknown, use: Use | undefined, path: Path, packer: Packer): PackedValue {
  if (typeof value !== "object" || value === null) return packer.slot(value, path);
  if (!modules.has(value)) {
    modules.set(value, asRequired(value) ?? (isExportsOfModule(value) ? "driver" : asBuiltin(value, false)));
  }
  const module = modules.get(value);
  if (typeof module === "object") return packer.as(value, module);
  // The driver's own exports may well include its client, so only those that are used travel.
  if (value instanceof Module) return packExcerpt(value, use?.members ?? new Set(), path, packer);
  const keys = use?.members;
  const usesThis = (key: string): boolean => {
    const member: unknown = Reflect.get(value, key);
    return typeof member === "function" && /^(?!class\b)[^]*\bthis\b/.test(sourceOf(member));
  };
  const isExcerpt = keys && (isNamespaceLike(value) || (module === "driver" && ![...keys].some(usesThis)));
  return isExcerpt ? packExcerpt(value, keys, path, packer) : packer.slot(value, path);
}

function packExcerpt(owner: object, keys: Set<string>, parent: Path, packer: Packer): PackedValue {
  let excerpt = packer.excerpts.get(owner);
  if (!excerpt) {
    const properties: Property[] = [];
    const slot = packer.add(() => ({ kind: "object", base: "Object", entries: [], properties }));
    excerpt = { slot, keys: new Set(), add: (key, value) => properties.push({ key, value }) };
    packer.excerpts.set(owner, excerpt);
    packer.hasState = true;
  }
  for (const key of keys) {
    if (excerpt.keys.has(key) || !(key in owner)) continue;
    excerpt.keys.add(key);
    excerpt.add(key, packValue(Reflect.get(owner, key), undefined, { parent, key }, packer));
  }
  return excerpt.slot;
}

/** The `this` of an arrow function, which is not among its scopes. */
export function packSelf(closure: Closure, parent: Path, packer: Packer): PackedValue {
  const path = { parent, key: "this", isVariable: true };
  const holder = packer.holders.get(closure.fn);
  if (holder && wasMadeBy(holder, closure.syntax.source)) return packer.slot(holder, path);
  const found = surroundingThis(closure.site);
  if (!found) {
    const wayOut = "Copy what it needs into a variable first, as in `const { size } = this`.";
    throw cannotTravel(path, "belongs to a call that has returned", wayOut);
  }
  // An object that submits tasks usually holds the client too, so its fields travel alone if they are all that is used.
  const { value } = found;
  const { members } = closure.syntax.self!;
  const isField = (key: string): boolean => {
    const property = Object.getOwnPropertyDescriptor(value, key);
    return property !== undefined && "value" in property && typeof property.value !== "function";
  };
  const usesOnlyFields = typeof value === "object" && value !== null && members && [...members].every(isField);
  return usesOnlyFields ? packExcerpt(value, members, path, packer) : packer.slot(value, path);
}

/** Whether this source is part of the holder's class, or of one that it extends. */
function wasMadeBy(holder: object | null, source: string): boolean {
  if (holder === null || types.isProxy(holder)) return false;
  const maker: unknown = typeof holder === "function" ? holder : holder.constructor;
  if (typeof maker === "function" && sourceOf(maker).includes(source)) return true;
  return wasMadeBy(Object.getPrototypeOf(holder) as object | null, source);
}
