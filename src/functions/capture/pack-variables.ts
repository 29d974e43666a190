import { Module } from "node:module";
import { types } from "node:util";
import type { Code, ImportPart, PackedValue, Part, Property } from "../payload.js";
import { surroundingThis } from "./callers.js";
import type { CapturedVariable, Closure } from "./closure.js";
import { codeOfFunction, isSloppyFunction, type ShippedVariable } from "./code.js";
import { asBuiltin, asRequired, isExportsOfModule, isStandardGlobal } from "./known-values.js";
import { isNamespaceLike, ownProperty } from "./pack-object.js";
import type { Packer } from "./packer.js";
import { cannotTravel, type ValuePath } from "./path.js";
import { isNativeSource, sourceOf, type VariableUse } from "./syntax.js";

interface PackedVariable extends ShippedVariable {
  packed: PackedValue;
}

/** What vitest writes in place of `import()` and `import.meta`. */
const VITE_IMPORTERS = new Set(["__vite_ssr_dynamic_import__", "__vite_ssr_import_meta__"]);

/** For each object that a variable has held: the module whose exports it is, if any. "driver" must not be loaded. */
const modulesByExports = new WeakMap<object, Part | "driver" | undefined>();

/** Packs a function's free variables, and gives its code as rewritten for them. */
export function packVariables(
  closure: Closure,
  parent: ValuePath,
  packer: Packer,
): { code: Code; variables: PackedValue[] } {
  const { fn, syntax } = closure;
  const variables = [...closure.variables()];
  let hasUndeclared = false;
  for (const [name, use] of syntax.free) {
    if (variables.some((variable) => variable.name === name) || isStandardGlobal(name)) continue;
    // A name that is declared nowhere is left so. As on the driver, `typeof` gives "undefined" and reading it throws.
    if (name in globalThis) variables.push(globalVariable(name, use));
    else hasUndeclared = true;
  }
  const packedVariables = variables.map((variable) => {
    const path = { parent, key: variable.name, isVariable: true };
    return packVariable(variable, closure, path, packer);
  });
  const values = packedVariables.map(({ packed }) => packed);
  if (syntax.usesImport) values.push(packImporter(closure, packer));
  // Only the script says for certain which mode a function is in, but it is slow to fetch for that alone.
  const needsScript = hasUndeclared || variables.length > 0;
  const isStrict = needsScript ? (closure.site.scope?.isStrict ?? true) : !isSloppyFunction(fn, syntax);
  return { code: codeOfFunction(syntax, packedVariables, isStrict), variables: values };
}

/** A global that the driver's program has added. It travels like any variable that may be assigned to. */
function globalVariable(name: string, use: VariableUse): CapturedVariable {
  const declaration = { identity: name, isConstant: false, isShared: true, isPerClosure: false };
  return { name, use, value: Reflect.get(globalThis, name), declaration };
}

function packImporter(closure: Closure, packer: Packer): PackedValue {
  return packer.addPart(() => ({ kind: "importer", from: closure.script.baseUrl }));
}

function packVariable(variable: CapturedVariable, closure: Closure, path: ValuePath, packer: Packer): PackedVariable {
  const { name, use, value, declaration } = variable;
  const plain = (packed: PackedValue): PackedVariable => ({ name, use, packed, isBoxed: false });
  const boxed = (packed: PackedValue): PackedVariable => ({ name, use, packed, isBoxed: true });

  if (VITE_IMPORTERS.has(name)) return plain(packImporter(closure, packer));

  const reference = referenceFor(variable);
  if (reference) {
    const currentValue: ImportPart = { kind: "import", module: reference.module, path: reference.path };
    if (typeof value === "function" || !reference.live) return plain(packer.packAs(value, currentValue));
    // The variable follows the export. Where other data holds the same object, that is imported too, and not copied.
    if (typeof value === "object") packer.packAs(value, currentValue);
    return boxed(packer.addPart(() => reference));
  }

  const packValue = (): PackedValue => packHeldValue(value, use.members, path, packer);
  if (!declaration.isShared || name === "require") return plain(packValue());
  packer.hasState = true;
  return boxed(packer.boxFor(variable, closure, packValue));
}

/** The import from which a runner gets the variable's value, if there is one and the function only reads it. */
function referenceFor({ use, value, declaration }: CapturedVariable): ImportPart | undefined {
  if (use.isWritten) return undefined;
  if (declaration.reference) return declaration.reference;
  const isNative = typeof value === "function" && isNativeSource(sourceOf(value));
  return isNative ? declaration.alias : undefined;
}

/**
 * Packs the value of a variable, which may be a module although its declaration does not show that, as after
 * `require(path)`. `usedKeys` is given if the function uses nothing of the value but those properties.
 */
function packHeldValue(
  value: unknown,
  usedKeys: Set<string> | undefined,
  path: ValuePath,
  packer: Packer,
): PackedValue {
  if (typeof value !== "object" || value === null) return packer.pack(value, path);
  const module = moduleWithExports(value);
  if (typeof module === "object") return packer.packAs(value, module);

  // What the driver exports may well include its client, which cannot travel. So only what is used is sent.
  if (value instanceof Module) return packPartialCopy(value, usedKeys ?? new Set(), path, packer);
  if (!usedKeys) return packer.pack(value, path);
  const usesThis = (key: string): boolean => mayUseThis(Reflect.get(value, key));
  const canBePartial = isNamespaceLike(value) || (module === "driver" && ![...usedKeys].some(usesThis));
  return canBePartial ? packPartialCopy(value, usedKeys, path, packer) : packer.pack(value, path);
}

function moduleWithExports(value: object): Part | "driver" | undefined {
  if (modulesByExports.has(value)) return modulesByExports.get(value);
  // `asRequired` finds the exports of every CommonJS module except those that are part of the driver.
  const module = asRequired(value) ?? (isExportsOfModule(value) ? "driver" : asBuiltin(value, { refresh: false }));
  modulesByExports.set(value, module);
  return module;
}

/** Whether this is a method that may reach other properties of its object. */
function mayUseThis(member: unknown): boolean {
  if (typeof member !== "function") return false;
  const source = sourceOf(member);
  return !/^class\b/.test(source) && /\bthis\b/.test(source);
}

/** Packs a plain object with only these properties of `owner`. A later call for the same owner adds to that object. */
function packPartialCopy(owner: object, keys: Set<string>, parent: ValuePath, packer: Packer): PackedValue {
  let copy = packer.partialCopies.get(owner);
  if (!copy) {
    const properties: Property[] = [];
    const packed = packer.addPart(() => ({ kind: "object", base: "Object", entries: [], properties }));
    copy = { packed, keys: new Set(), properties };
    packer.partialCopies.set(owner, copy);
    packer.hasState = true;
  }
  for (const key of keys) {
    if (copy.keys.has(key) || !(key in owner)) continue;
    copy.keys.add(key);
    const value = packHeldValue(Reflect.get(owner, key), undefined, { parent, key }, packer);
    copy.properties.push({ key, value });
  }
  return copy.packed;
}

/** Packs the `this` of an arrow function, which the inspector does not show among its scopes. */
export function packThis(closure: Closure, { members }: VariableUse, parent: ValuePath, packer: Packer): PackedValue {
  const path = { parent, key: "this", isVariable: true };
  const holder = packer.holders.get(closure.fn);
  if (holder && isWrittenInClassOf(holder, closure.syntax.source)) return packer.pack(holder, path);
  const found = surroundingThis(closure.site);
  if (!found) {
    const wayOut = "Copy what it needs into a variable first, as in `const { size } = this`.";
    throw cannotTravel(path, "belongs to a call that has returned", wayOut);
  }
  const { value } = found;
  // An object that submits tasks usually holds the client too. So if only its fields are used, only those are sent.
  if (typeof value === "object" && value !== null && members && [...members].every((key) => isField(value, key))) {
    return packPartialCopy(value, members, path, packer);
  }
  return packer.pack(value, path);
}

function isField(owner: object, key: string): boolean {
  const property = ownProperty(owner, key);
  return "value" in property && typeof property.value !== "function";
}

/** Whether `source` is part of the holder's class, or of a class that it extends. */
function isWrittenInClassOf(holder: object | null, source: string): boolean {
  if (holder === null || types.isProxy(holder)) return false;
  const owner: unknown = typeof holder === "function" ? holder : holder.constructor;
  if (typeof owner === "function" && sourceOf(owner).includes(source)) return true;
  return isWrittenInClassOf(Object.getPrototypeOf(holder) as object | null, source);
}
