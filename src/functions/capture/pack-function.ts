import { sep } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify, types } from "node:util";
import { referenceOf } from "../module-task.js";
import type { FunctionPart, Part, PackedValue } from "../payload.js";
import { type Closure, closureOf } from "./closure.js";
import { codeOfFunction } from "./code.js";
import { type AnyFunction, hasInspector, internalsOf } from "./inspector.js";
import { asBuiltin, asGlobalFunction, asRequired, isStandardGlobal, promisifiedFrom } from "./known-values.js";
import { isPartOfDriver, isProjectFile } from "./module-graph.js";
import { classOf, packProperties } from "./pack-object.js";
import { packSelf, packVariables } from "./pack-variables.js";
import type { Packer } from "./packer.js";
import { cannotTravel, type Path } from "./path.js";
import { isNodeScript } from "./scripts.js";
import { isNativeSource, sourceOf, type Syntax, syntaxOf } from "./syntax.js";

const STANDARD_KEYS = new Set<string | symbol>(["length", "name", "prototype", "arguments", "caller"]);
const WRAP_IT = "Call it from a function of your own, as in `(x) => owner.method(x)`, or import it from a module.";

/** By reference where a runner can load it, and otherwise by source. */
export function packFunction(fn: AnyFunction, path: Path, packer: Packer): Part {
  const task = referenceOf(fn);
  if (task) return task;
  if (types.isProxy(fn)) return asRequired(fn) ?? fail(path, "is a Proxy");
  if (isRequire(fn)) return { kind: "require", from: pathToFileURL(fn.resolve.paths("./")![0]! + sep).href };
  const source = sourceOf(fn);
  const syntax = syntaxOf(source);
  if (!syntax && !isNativeSource(source)) throw cannotTravel(path, "has source that does not parse by itself", WRAP_IT);
  if (!hasInspector()) return packBlindly(fn, syntax, path);
  if (!syntax) return packNative(fn, path, packer);

  const closure = closureOf(fn, syntax);
  packer.closures.push(closure);
  // Finding a function's script takes some 40 ms, which a task that uses only globals need not pay.
  const isSelfContained = !path.parent && isBare(fn, syntax) && closure.variables().length === 0;
  return (isSelfContained ? undefined : findReference(closure, path, packer)) ?? packSource(closure, path, packer);
}

/** Whether nothing about it matters but its source and its free variables. */
export function isBare(fn: AnyFunction, syntax: Syntax): boolean {
  if (syntax.form === "class" || syntax.self || syntax.imports || syntax.obstacle) return false;
  return !syntax.ownName?.use.isWritten && Reflect.ownKeys(fn).every((key) => STANDARD_KEYS.has(key));
}

export function bareFunction(fn: AnyFunction, syntax: Syntax): FunctionPart {
  const code = codeOfFunction(syntax, [], !isSloppyFunction(fn, syntax));
  return { kind: "function", name: nameOf(fn), code, variables: [], properties: [] };
}

/** Reading `caller` throws for all but the plain functions of sloppy mode. */
export function isSloppyFunction(fn: AnyFunction, { form }: Syntax): boolean {
  try {
    return form === "function" && fn.caller !== undefined;
  } catch {
    return false;
  }
}

function packBlindly(fn: AnyFunction, syntax: Syntax | undefined, path: Path): Part {
  const name = syntax && [...syntax.free.keys()].find((name) => !isStandardGlobal(name));
  const part = syntax ? name === undefined && isBare(fn, syntax) && bareFunction(fn, syntax) : asGlobalFunction(fn);
  if (part) return part;
  throw cannotTravel(
    name === undefined ? path : { parent: path, key: name, isVariable: true },
    "can be read only through node:inspector, and this Node has none or does not allow it",
    "Pass what the function needs as arguments, or put it in a module and use moduleTask().",
  );
}

function packNative(fn: AnyFunction, path: Path, packer: Packer): Part {
  const known = asGlobalFunction(fn);
  if (known) return known;
  const { bound } = internalsOf(fn);
  if (bound && !isBuiltinCode(bound.target)) {
    const self = packer.slot(bound.self, { parent: path, key: "this" });
    const args = bound.args.map((argument, key) => packer.slot(argument, { parent: path, key }));
    return { kind: "bind", target: packer.slot(bound.target, path), args: [self, ...args] };
  }
  const what = bound ? "is a bound native function" : "is a native function, with no source to send";
  return asRequired(fn) ?? asBuiltin(fn) ?? packer.asCallersImport(fn) ?? fail(path, what, WRAP_IT);
}

function isBuiltinCode(fn: AnyFunction): boolean {
  const { bound } = internalsOf(fn);
  if (bound) return isBuiltinCode(bound.target);
  const syntax = syntaxOf(sourceOf(fn));
  const closure = syntax && closureOf(fn, syntax);
  closure?.forgetScopes();
  return !closure || isNodeScript(closure.script);
}

const references = new WeakMap<AnyFunction, Part | undefined>();
const missesBySite = new WeakMap<object, number>();
const MOST_MISSES = 10;

function findReference(closure: Closure, path: Path, packer: Packer): Part | undefined {
  const { fn, script } = closure;
  if (isNodeScript(script)) {
    const known = references.get(fn) ?? asGlobalFunction(fn) ?? asBuiltin(fn);
    references.set(fn, known);
    return known ?? packPromisified(closure, path, packer) ?? fail(path, "is one of Node's inner functions", WRAP_IT);
  }
  if (!script.file || isPartOfDriver(script.file)) return undefined;
  if (!references.has(fn)) references.set(fn, findImport(closure, script.file, path, packer));
  return references.get(fn);
}

function findImport(closure: Closure, file: string, path: Path, packer: Packer): Part | undefined {
  const { fn, script } = closure;
  const found = (script.isModule ? undefined : asRequired(fn, file)) ?? closure.asExport();
  if (found || (path.parent && isProjectFile(file))) return found;
  // It may be what a factory made for another module to export. Looking is slow, and a factory whose closures are
  // made on the spot would have us look for each.
  const misses = missesBySite.get(closure.site) ?? 0;
  const imported = misses < MOST_MISSES ? (packer.asCallersImport(fn) ?? asRequired(fn)) : undefined;
  if (!imported) missesBySite.set(closure.site, misses + 1);
  return imported;
}

function packPromisified(closure: Closure, path: Path, packer: Packer): Part | undefined {
  if (!(promisify.custom in closure.fn)) return undefined;
  const original = promisifiedFrom(closure.fn) ?? closure.scopes()[0]?.original;
  if (typeof original !== "function") return undefined;
  return { kind: "call", target: packer.slot(promisify, path), args: [packer.slot(original, path)] };
}

function packSource(closure: Closure, path: Path, packer: Packer): FunctionPart {
  const { fn, syntax } = closure;
  if (syntax.obstacle) throw cannotTravel(path, syntax.obstacle, "Export it from a module of its own, or avoid that.");
  const part: FunctionPart = {
    kind: "function",
    name: nameOf(fn),
    properties: [],
    ...packVariables(closure, path, packer),
  };
  if (syntax.self) part.self = packSelf(closure, path, packer);

  const parent = Object.getPrototypeOf(fn) as unknown;
  if (typeof parent === "function" && parent.name !== "")
    part.parent = packer.slot(parent, { parent: path, key: "__proto__" });
  else if (syntax.form === "class" && parent !== Function.prototype) part.parent = packer.slot(parent, path);

  const prototype = fn.prototype as object | undefined;
  const keys = addedKeys(fn, syntax).filter((key) => !STANDARD_KEYS.has(key));
  if (prototype && classOf(prototype) === fn) part.prototype = packPrototype(prototype, syntax, path, packer);
  else if (prototype && !types.isGeneratorFunction(fn)) keys.push("prototype");
  for (const key of keys) packer.holders.set(Object.getOwnPropertyDescriptor(fn, key)!.value, fn);
  part.properties = packProperties(fn, keys, path, packer);
  if (keys.length > 0) packer.hasState = true;
  return part;
}

function packPrototype(prototype: object, syntax: Syntax, owner: Path, packer: Packer): FunctionPart["prototype"] {
  const path = { parent: owner, key: "prototype" };
  const keys = addedKeys(prototype, syntax).filter((key) => key !== "constructor");
  const above = Object.getPrototypeOf(prototype) as unknown;
  if (keys.length === 0 && above === Object.prototype) return undefined;
  const parent: PackedValue = packer.slot(above, { parent: path, key: "__proto__" });
  return { parent, properties: packProperties(prototype, keys, path, packer) };
}

/** The keys of the properties that compiling the source again would not bring back. */
function addedKeys(owner: object, { methods }: Syntax): (string | symbol)[] {
  const isDeclared = (member: unknown): boolean =>
    typeof member === "function" && methods.some((method) => method.endsWith(sourceOf(member)));
  return Reflect.ownKeys(owner).filter((key) => {
    const { value, get, set } = Object.getOwnPropertyDescriptor(owner, key) as Record<string, unknown>;
    return !isDeclared(value ?? get ?? set);
  });
}

function isRequire(fn: AnyFunction): fn is AnyFunction & NodeJS.Require {
  return Object.hasOwn(fn, "cache") && typeof (fn as Partial<NodeJS.Require>).resolve?.paths === "function";
}

export function nameOf(fn: AnyFunction): string {
  return typeof fn.name === "string" ? fn.name : "";
}

function fail(path: Path, what: string, wayOut?: string): never {
  throw cannotTravel(path, what, wayOut);
}
