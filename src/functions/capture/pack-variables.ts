import { Module } from "node:module";
import { inheritedPartOf } from "../inheritance.js";
import type { Code, ImportPart, PackedValue, Part, Primitive } from "../payload.js";
import { isNativeSource, sourceOf } from "../source.js";
import type { CapturedVariable, Closure } from "./closure.js";
import { codeOfFunction, type ShippedVariable } from "./code.js";
import type { Declaration } from "./declarations.js";
import { standingOf, UNSURE_EXPORT } from "./exports.js";
import { checkGlobal } from "./globals.js";
import {
  asBuiltin,
  asRequired,
  isExportsOfModule,
  isNamespaceLike,
  isStandardGlobal,
  mayUseThis,
} from "./known-values.js";
import { isObject, type PackedVariableUse, type Packer } from "./packer.js";
import { type ValuePath, variablePath } from "./path.js";
import { type VariableUse } from "./syntax.js";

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
  const { syntax } = closure;
  const variables = [...closure.variables()];
  let hasUndeclared = false;
  for (const [name, use] of syntax.free) {
    if (variables.some((variable) => variable.name === name)) continue;
    // A name that is declared nowhere is left so. As on the driver, `typeof` gives "undefined" and reading it throws.
    if (isStandardGlobal(name)) checkGlobal(name, use, parent, packer);
    else if (name in globalThis) variables.push(globalVariable(name, use));
    else hasUndeclared = true;
  }
  const packedVariables = variables.map((variable) => {
    const use: PackedVariableUse = { closure, variable, path: variablePath(parent, variable.name) };
    packer.variables.push(use);
    return packVariable(use, packer);
  });
  const values = packedVariables.map(({ packed }) => packed);
  if (syntax.usesImport) values.push(packImporter(closure, packer));
  const isModeNeeded = syntax.dependsOnMode || hasUndeclared || variables.length > 0;
  return { code: codeOfFunction(syntax, packedVariables, isModeNeeded ? closure.isStrict : true), variables: values };
}

/** A global that the driver's program has added. It travels like any variable that may be assigned to. */
function globalVariable(name: string, use: VariableUse): CapturedVariable {
  const declaration = { identity: name, isTopLevel: true, isConstant: false, isShared: true };
  return { name, use, value: Reflect.get(globalThis, name), declaration };
}

function packImporter(closure: Closure, packer: Packer): PackedValue {
  return packer.addPart(() => ({ kind: "importer", from: closure.script.baseUrl }));
}

function packVariable(used: PackedVariableUse, packer: Packer): PackedVariable {
  const { closure, variable, path } = used;
  const { name, use, value, declaration, isUninitialised } = variable;
  const plain = (packed: PackedValue): PackedVariable => ({ name, use, packed, isBoxed: false, isUninitialised });
  const boxed = (packed: PackedValue): PackedVariable => ({ ...plain(packed), isBoxed: true });

  const inherited = declaration.isInherited ? inheritedPartOf(value) : undefined;
  if (inherited) return plain(packer.packAs(value, inherited));
  if (VITE_IMPORTERS.has(name)) return plain(packImporter(closure, packer));
  if (use.isEarly && isAssignedTwice(declaration)) {
    const what = "may have changed since the class took the name of a member from it";
    packer.warn(path, what, "Use a `const` in the computed key.");
  }

  const reference = referenceFor(variable);
  if (reference?.live) {
    used.reference = reference;
    const { packed, isBoxed } = packLiveImport(reference, value, packer);
    return isBoxed ? boxed(packed) : plain(packed);
  }
  const imported = reference && packImportedValue(reference, value, path, packer);
  if (imported) {
    used.reference = reference;
    return plain(imported);
  }

  const packValue = (): PackedValue => packHeldValue(value, use.members, path, packer);
  if (!declaration.isShared || name === "require") return plain(packValue());
  packer.hasState = true;
  const box = packer.boxes.boxFor(variable, closure, () => packer.addPart(() => ({ kind: "box", value: packValue() })));
  if (box.isUncertain) {
    const what = "several functions use, and it could not be found out which of them share one variable";
    packer.warn(path, what, "Create these functions inside the task.");
  }
  return boxed(box.packed);
}

function isAssignedTwice({ variable }: Declaration): boolean {
  const writes = variable?.references.filter((reference) => reference.isWrite()) ?? [];
  return writes.length > 1;
}

/** For a variable that an `import` statement declares, or that its own module exports. It follows the export. */
function packLiveImport(
  reference: ImportPart,
  value: unknown,
  packer: Packer,
): Pick<PackedVariable, "packed" | "isBoxed"> {
  const currentValue: ImportPart = { kind: "import", module: reference.module, path: reference.path };
  const isConstant = isObject(value) && standingOf(reference, value) === "constant";
  if (typeof value === "function" && isConstant) return { packed: packer.packAs(value, currentValue), isBoxed: false };
  // Where other data holds the same object, that is imported too, and not copied. The part is made either way, because
  // fingerprints count it.
  if (typeof value === "object") packer.packAs(isConstant ? value : undefined, currentValue);
  return { packed: packer.addPart(() => reference), isBoxed: true };
}

/**
 * For a variable that took its value from a module once, as in `const { level } = require("./model")`. Undefined if
 * the export may hold something else on a runner, so that the value must travel like any other.
 */
function packImportedValue(reference: ImportPart, value: unknown, path: ValuePath, packer: Packer): PackedValue {
  const part: ImportPart = { kind: "import", module: reference.module, path: reference.path };
  const standing = standingOf(reference, value);
  if (standing === "changed") return undefined;
  if (standing === "constant") return packer.packAs(value, part);
  if (!isObject(value) && typeof value !== "symbol") {
    return packer.addPart(() => ({ ...part, instead: { value: value as Primitive } }));
  }
  if (standing === "initial") return packer.packAs(value, part);
  if (!packer.fallsBackOn("exports")) return undefined;
  packer.warn(path, ...UNSURE_EXPORT);
  return packer.packAs(value, part);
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

/** Packs a plain object with only these properties of `owner`. A later call for the same owner adds to that object. */
export function packPartialCopy(owner: object, keys: Set<string>, parent: ValuePath, packer: Packer): PackedValue {
  const copy = packer.partialCopyOf(owner);
  for (const key of keys) {
    if (copy.keys.has(key) || !(key in owner)) continue;
    copy.keys.add(key);
    const value = packHeldValue(Reflect.get(owner, key), undefined, { parent, key }, packer);
    copy.part.properties.push({ key, value });
  }
  return copy.packed;
}
