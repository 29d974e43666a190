import { sep } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify, types } from "node:util";
import { inheritedPartOf } from "../inheritance.js";
import { moduleTaskPart } from "../module-task.js";
import type { FunctionPart, Part } from "../payload.js";
import { isNativeSource, sourceOf } from "../source.js";
import { closureOf, isBuiltinFunction } from "./closure-cache.js";
import type { Closure, ClosureSite } from "./closure.js";
import { codeOfFunction, isSloppyFunction } from "./code.js";
import { chooseExport, type FoundExport, ownExportsOf, UNSURE_EXPORT } from "./exports.js";
import { type AnyFunction, hasInspector, internalsOf } from "./inspector.js";
import {
  asBuiltin,
  asGlobalFunction,
  asRequired,
  isStandardGlobal,
  promisifiedFrom,
  requiredAs,
} from "./known-values.js";
import { addedKeys, deletedMembers } from "./members.js";
import { isPartOfDriver, isProjectFile } from "./module-graph.js";
import { classOf, ownProperty, packProperties } from "./pack-object.js";
import { packThis } from "./pack-this.js";
import { packVariables } from "./pack-variables.js";
import type { Packer } from "./packer.js";
import { cannotTravel, type ValuePath } from "./path.js";
import { isNodeScript } from "./scripts.js";
import { type Syntax, syntaxOf } from "./syntax.js";

/** The properties that the engine gives to functions. */
const STANDARD_KEYS = new Set<string | symbol>(["length", "name", "prototype", "arguments", "caller"]);
/** What each kind of function inherits from, unless that has been changed. */
const STANDARD_PARENTS = new Set<unknown>(
  [function () {}, async function () {}, function* () {}, async function* () {}].map(Object.getPrototypeOf),
);
const WRAP_IT = "Call it from a function of your own, as in `(x) => owner.method(x)`, or import it from a module.";
/** After so many closures of one site were searched for in vain, the rest travel by source, which is right either way. */
const MOST_FAILED_SEARCHES = 10;

const builtins = new WeakMap<AnyFunction, Part | undefined>();
const foundExports = new WeakMap<AnyFunction, FoundExport | undefined>();
const failedSearches = new WeakMap<ClosureSite, number>();

/** Packs a function by reference where a runner can load it, and otherwise by source. */
export function packFunction(fn: AnyFunction, path: ValuePath, packer: Packer): Part {
  const moduleTask = moduleTaskPart(fn);
  if (moduleTask) return moduleTask;
  const inherited = inheritedPartOf(fn);
  // reconcile.ts goes on to look into an import, through the inspector.
  if (inherited && hasInspector()) return inherited;
  if (types.isProxy(fn)) return asRequired(fn) ?? refuse(path, "is a Proxy");
  if (isRequire(fn)) return packRequire(fn);
  const source = sourceOf(fn);
  const syntax = syntaxOf(source);
  if (!syntax && !isNativeSource(source)) refuse(path, "has source that does not parse by itself", WRAP_IT);
  if (!hasInspector()) return packWithoutInspector(fn, syntax, path);
  if (!syntax) return packNative(fn, path, packer);

  const closure = closureOf(fn, syntax);
  packer.closures.push(closure);
  // Looking for a reference needs the function's script, which takes some 40 ms to find. A task that uses only
  // globals does not need one.
  const isTask = path.parent === undefined;
  if (isTask && isBare(fn, syntax) && closure.variables().length === 0) return packSource(closure, path, packer);
  return findReference(closure, path, packer) ?? packSource(closure, path, packer);
}

/** Whether a function is wholly described by its source and its free variables. */
export function isBare(fn: AnyFunction, syntax: Syntax): boolean {
  if (syntax.form === "class" || syntax.thisUse || syntax.usesImport || syntax.obstacle) return false;
  return !syntax.ownName?.use.isWritten && Reflect.ownKeys(fn).every((key) => STANDARD_KEYS.has(key));
}

/**
 * For a bare function whose free variables are all standard globals. Without the inspector, only a plain function shows
 * its mode. Any other is taken to be strict, in which mode most differences are errors.
 */
export function packBareFunction(fn: AnyFunction, syntax: Syntax): FunctionPart {
  const code = codeOfFunction(syntax, [], !syntax.dependsOnMode || !isSloppyFunction(fn, syntax));
  return { kind: "function", name: functionName(fn), code, variables: [], properties: [] };
}

/** A class may have a static method called `name`. */
export function functionName(fn: AnyFunction): string {
  return typeof fn.name === "string" ? fn.name : "";
}

/** Only Node's `require` has both of these. */
function isRequire(fn: AnyFunction): fn is AnyFunction & NodeJS.Require {
  return Object.hasOwn(fn, "cache") && typeof (fn as Partial<NodeJS.Require>).resolve?.paths === "function";
}

function packRequire(require: NodeJS.Require): Part {
  // A relative specifier is looked for in one place: the directory that this `require` was made for.
  const [directory] = require.resolve.paths("./") as [string];
  return { kind: "require", from: pathToFileURL(directory + sep).href };
}

function packWithoutInspector(fn: AnyFunction, syntax: Syntax | undefined, path: ValuePath): Part {
  const what = "can be read only through node:inspector, and this Node has none or does not allow it";
  const wayOut = "Pass what the function needs as arguments, or put it in a module and use moduleTask().";
  if (!syntax) return asGlobalFunction(fn) ?? refuse(path, what, wayOut);
  const variable = [...syntax.free.keys()].find((name) => !isStandardGlobal(name));
  if (variable !== undefined) refuse({ parent: path, key: variable, isVariable: true }, what, wayOut);
  if (!isBare(fn, syntax)) refuse(path, what, wayOut);
  return packBareFunction(fn, syntax);
}

/** For a function without source: the engine's, an addon's, WebAssembly's, or the result of `bind`. */
function packNative(fn: AnyFunction, path: ValuePath, packer: Packer): Part {
  const global = asGlobalFunction(fn);
  if (global) return global;
  const { bound } = internalsOf(fn);
  if (bound && !isBuiltinFunction(unbind(bound.target))) {
    const self = packer.pack(bound.self, { parent: path, key: "this" });
    const args = bound.args.map((argument, key) => packer.pack(argument, { parent: path, key }));
    const part: Part = { kind: "bind", target: packer.pack(bound.target, path), args: [self, ...args] };
    const keys = Reflect.ownKeys(fn).filter((key) => !STANDARD_KEYS.has(key));
    if (keys.length > 0) part.properties = packProperties(fn, keys, path, packer);
    packer.noteLock(fn, keys, packer.pack(fn, path));
    return part;
  }
  const what = bound ? "is a bound native function" : "is a native function, with no source to send";
  const required = chooseExport(requiredAs(fn), fn);
  if (required?.isSure) return required.part;
  const builtin = asBuiltin(fn);
  if (builtin) return builtin;
  const found = chooseExport(packer.callersImportsOf(fn), fn) ?? required ?? refuse(path, what, WRAP_IT);
  if (!found.isSure) packer.warn(path, ...UNSURE_EXPORT);
  return found.part;
}

/** The function under any number of calls of `bind`. */
function unbind(fn: AnyFunction): AnyFunction {
  const { bound } = internalsOf(fn);
  return bound ? unbind(bound.target) : fn;
}

/** How a runner can get the function from Node or from a module. Undefined if it has to travel by source. */
function findReference(closure: Closure, path: ValuePath, packer: Packer): Part | undefined {
  const { fn, script } = closure;
  if (isNodeScript(script)) {
    const known = builtins.get(fn) ?? asGlobalFunction(fn) ?? asBuiltin(fn);
    builtins.set(fn, known);
    return known ?? packPromisified(closure, path, packer) ?? refuse(path, "is one of Node's inner functions", WRAP_IT);
  }
  if (!script.file || isPartOfDriver(script.file)) return undefined;
  if (!foundExports.has(fn)) foundExports.set(fn, findExport(closure, script.file, path, packer));
  const found = foundExports.get(fn);
  if (!found || found.isSure) return found?.part;
  if (!packer.fallsBackOn("exports")) return undefined;
  packer.warn(path, ...UNSURE_EXPORT);
  return found.part;
}

function findExport(closure: Closure, file: string, path: ValuePath, packer: Packer): FoundExport | undefined {
  const { fn, script } = closure;
  const required = script.isModule ? [] : requiredAs(fn, file);
  const ownExport = chooseExport(required.length > 0 ? required : ownExportsOf(closure), fn);
  if (ownExport) return ownExport;
  const isHelperOfProject = path.parent !== undefined && isProjectFile(file);
  if (isHelperOfProject) return undefined;

  // A factory in this file may have made the function for another module to export. That search is slow, and is
  // limited because the factory may just as well make a new closure for every task.
  const failures = failedSearches.get(closure.site) ?? 0;
  if (failures >= MOST_FAILED_SEARCHES) return undefined;
  const imported = chooseExport(packer.callersImportsOf(fn), fn) ?? chooseExport(requiredAs(fn), fn);
  if (!imported) failedSearches.set(closure.site, failures + 1);
  return imported;
}

/** Packs the result of `promisify(original)` as that call. */
function packPromisified(closure: Closure, path: ValuePath, packer: Packer): Part | undefined {
  if (!(promisify.custom in closure.fn)) return undefined;
  // `original` is the name of the parameter in Node's source of `promisify`. If Node renames it, this is refused.
  const original = promisifiedFrom(closure.fn) ?? closure.scopes()[0]?.original;
  if (typeof original !== "function") return undefined;
  return { kind: "call", target: packer.pack(promisify, path), args: [packer.pack(original, path)] };
}

function packSource(closure: Closure, path: ValuePath, packer: Packer): FunctionPart {
  const { fn, syntax } = closure;
  if (syntax.obstacle) refuse(path, syntax.obstacle, "Export it from a module of its own, or avoid that.");
  if (syntax.class?.activeKey) {
    const what = `has a member named by \`${syntax.class.activeKey}\`, and a runner evaluates that again`;
    packer.warn(path, what, "Put the name in a `const` before the class.");
  }
  packer.shipped.push(closure);
  const { code, variables } = packVariables(closure, path, packer);
  const part: FunctionPart = { kind: "function", name: functionName(fn), properties: [], code, variables };
  if (syntax.thisUse) part.self = packThis(closure, syntax.thisUse, path, packer);

  const parent = Object.getPrototypeOf(fn) as unknown;
  if (!STANDARD_PARENTS.has(parent)) part.parent = packer.pack(parent, { parent: path, key: "__proto__" });

  const prototype = fn.prototype as object | undefined;
  const keys = addedKeys(closure, true, packer).filter((key) => !isAsCompiled(fn, key, syntax));
  if (prototype && classOf(prototype) === fn) {
    part.prototype = packPrototype(closure, path, packer);
  } else if (prototype && !types.isGeneratorFunction(fn)) {
    // The prototype was replaced, as in `Child.prototype = Object.create(Parent.prototype)`.
    keys.push("prototype");
  }
  part.properties = packProperties(fn, keys, path, packer);
  if (keys.length > 0) packer.hasState = true;
  const deleted = deletedMembers(closure);
  if (deleted.length > 0) part.deleted = deleted;
  packer.noteLock(fn, keys, packer.pack(fn, path));
  return part;
}

/** Whether this is a property that the engine gives to functions, and a runner's function has it with the same value. */
function isAsCompiled(fn: AnyFunction, key: string | symbol, syntax: Syntax): boolean {
  if (key === "length") return ownProperty(fn, key).value === syntax.length;
  if (key === "name") return typeof ownProperty(fn, key).value === "string";
  return STANDARD_KEYS.has(key);
}

/** Undefined if compiling the source again gives the same prototype. */
function packPrototype(closure: Closure, owner: ValuePath, packer: Packer): FunctionPart["prototype"] {
  const path = { parent: owner, key: "prototype" };
  const prototype = closure.fn.prototype as object;
  const keys = addedKeys(closure, false, packer).filter((key) => key !== "constructor");
  const inherited = Object.getPrototypeOf(prototype) as unknown;
  let packed: FunctionPart["prototype"];
  if (keys.length > 0 || inherited !== Object.prototype) {
    const parent = packer.pack(inherited, { parent: path, key: "__proto__" });
    packed = { parent, properties: packProperties(prototype, keys, path, packer) };
  }
  packer.noteLock(prototype, keys, packer.pack(closure.fn, owner), { isOfPrototype: true });
  return packed;
}

function refuse(path: ValuePath, what: string, wayOut?: string): never {
  throw cannotTravel(path, what, wayOut);
}
