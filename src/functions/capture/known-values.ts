// Recognises, by identity, the values that a runner has too: globals, Node's modules, and the exports of CommonJS
// modules. Each `as...` function gives the part that refers to such a value, or else undefined.
import { builtinModules, createRequire } from "node:module";
import { promisify, types } from "node:util";
import type { ImportPart, Part } from "../payload.js";
import { sourceOf } from "../source.js";
import { readVariable } from "./inspector.js";
import { isPartOfDriver, isProjectFile } from "./module-graph.js";
import { knownScripts, refreshScripts } from "./scripts.js";

const require = createRequire(import.meta.url);

/** A global that a program adds is enumerable, and Node's own are not, apart from these. */
const ENUMERABLE_GLOBALS = new Set(
  `global clearImmediate setImmediate clearInterval clearTimeout setInterval setTimeout queueMicrotask structuredClone
   atob btoa performance fetch crypto navigator localStorage sessionStorage`.split(/\s+/),
);
/** The variables that Node gives to every CommonJS module. */
export const COMMONJS_NAMES = new Set(["require", "module", "exports", "__dirname", "__filename"]);

/**
 * Whether a runner has this global. The REPL and `node -e` add `require` and the builtin modules to Node's own. If a
 * program hides a global of its own among the standard ones, the task fails with a ReferenceError.
 */
export function isStandardGlobal(name: string): boolean {
  if (ENUMERABLE_GLOBALS.has(name) || name === "process" || name === "console") return true;
  if (COMMONJS_NAMES.has(name) || builtinModules.includes(name)) return false;
  return name in globalThis && !Object.prototype.propertyIsEnumerable.call(globalThis, name);
}

/** The path from `globalThis` to each. */
const GLOBAL_OBJECTS = new Map<unknown, string[]>([
  [globalThis, []],
  [process.env, ["process", "env"]],
  ...["Math", "JSON", "Reflect", "Atomics", "Intl", "WebAssembly", "console", "process"].map(
    (name): [unknown, string[]] => [Reflect.get(globalThis, name), [name]],
  ),
]);

export function asGlobalObject(value: object): Part | undefined {
  const path = GLOBAL_OBJECTS.get(value);
  return path && { kind: "global", path };
}

let membersOfGlobals: Map<unknown, string[]> | undefined;

/** For `parseFloat`, `Math.sqrt` or `Object.prototype.hasOwnProperty`. */
export function asGlobalFunction(fn: { name: string }): Part | undefined {
  if (isStandardGlobal(fn.name) && Reflect.get(globalThis, fn.name) === fn) return { kind: "global", path: [fn.name] };
  membersOfGlobals ??= listMembersOfGlobals();
  const path = membersOfGlobals.get(fn);
  return path && { kind: "global", path };
}

/** The path from `globalThis` to each member of a standard global, and to each member of its `prototype`. */
function listMembersOfGlobals(): Map<unknown, string[]> {
  const paths = new Map<unknown, string[]>();
  const globals = { process, Buffer, performance, console, ...Object.fromEntries(membersOf(globalThis)) };
  for (const [name, owner] of Object.entries(globals)) {
    if (!isStandardGlobal(name) || name.startsWith("global")) continue;
    for (const [key, member] of membersOf(owner)) {
      if (!paths.has(member)) paths.set(member, [name, key]);
      if (key !== "prototype") continue;
      for (const [methodName, method] of membersOf(member)) paths.set(method, [name, key, methodName]);
    }
  }
  return paths;
}

/**
 * For one of Node's modules, or a function that it exports. With `refresh`, which is slow, the search includes the
 * modules that were loaded since the scripts were last listed.
 */
export function asBuiltin(value: object, { refresh = true } = {}): Part | undefined {
  for (const specifier of loadedBuiltins()) {
    const [path] = pathsWithin(require(specifier), value, typeof value === "function" ? 1 : 0);
    if (path) return requirePart(specifier, path);
  }
  if (!refresh) return undefined;
  refreshScripts();
  return asBuiltin(value, { refresh: false });
}

/** Node's modules that are loaded already. To load the others would be slow, and some would print a warning. */
function loadedBuiltins(): string[] {
  const urls = new Set(knownScripts().map(({ url }) => url)).add("node:fs/promises");
  const specifiers = builtinModules.map((name) => name.replace(/^(node:)?/, "node:"));
  return specifiers.filter((specifier) => urls.has(specifier) && !specifier.startsWith("node:_"));
}

let modulesByExports: Map<unknown, Part> | undefined;

/** For the exports of one of Node's modules or of a CommonJS package. It is quick enough to call for every object. */
export function asLoadedModule(value: object): Part | undefined {
  if (!modulesByExports) {
    modulesByExports = loadedModules();
    // Once the driver awaits, it may load more modules.
    queueMicrotask(() => {
      modulesByExports = undefined;
    });
  }
  return modulesByExports.get(value);
}

function loadedModules(): Map<unknown, Part> {
  const packages = Object.keys(require.cache).filter((file) => !isProjectFile(file) && !isPartOfDriver(file));
  return new Map([
    ...packages.map((file): [unknown, Part] => [require.cache[file]?.exports, requirePart(file)]),
    ...loadedBuiltins().map((specifier): [unknown, Part] => [require(specifier), requirePart(specifier)]),
  ]);
}

function requirePart(specifier: string, path: string[] = []): ImportPart {
  return { kind: "import", module: { by: "require", specifier, from: "file:///" }, path };
}

/** The builtin for which `promisify` returns `fn`, among those that have a custom version, such as `execFile`. */
export function promisifiedFrom(fn: object): object | undefined {
  const owners = [require("node:child_process"), require("node:timers")] as object[];
  const members = owners.flatMap((owner) => Object.values(owner) as object[]);
  return members.find((member) => typeof member === "function" && Reflect.get(member, promisify.custom) === fn);
}

/** For the exports of a loaded CommonJS module or addon, or a Proxy among them. */
export function asRequired(value: object): ImportPart | undefined {
  return requiredAs(value)[0];
}

/**
 * Every export that holds `value`, in the first loaded CommonJS module or addon that has one. If `file` is such a
 * module, no other is searched.
 */
export function requiredAs(value: object, file?: string): ImportPart[] {
  const depth = typeof value === "function" ? 2 : 0;
  const candidates = file && file in require.cache ? [file] : Object.keys(require.cache);
  for (const candidate of candidates) {
    const exports: unknown = require.cache[candidate]?.exports;
    const paths = pathsWithin(exports, value, depth, candidate === file);
    if (paths.length > 0 && !isPartOfDriver(candidate)) return paths.map((path) => requirePart(candidate, path));
  }
  return [];
}

/** What a reference gives in the driver, if it is to a CommonJS module that is loaded. */
export function requiredValue({ path }: ImportPart, file: string | undefined): unknown {
  const exports: unknown = file === undefined ? undefined : require.cache[file]?.exports;
  return path.reduce(
    (owner, key) => (Object(owner) === owner ? readVariable(owner as object, key) : undefined),
    exports,
  );
}

/**
 * The module of the project from which the CommonJS module in `file` hands on an export. There are many ways to write
 * that, so it is found by the value.
 */
export function originOfExport(file: string, name: string): string | undefined {
  const module = require.cache[file];
  const exportOf = ({ exports }: NodeJS.Module): unknown => readVariable(Object(exports) as object, name);
  const isOrigin = (child: NodeJS.Module): boolean =>
    isProjectFile(child.filename) && Object.hasOwn(Object(child.exports) as object, name);
  return module?.children.filter(isOrigin).find((child) => Object.is(exportOf(child), exportOf(module)))?.filename;
}

export function isExportsOfModule(value: object): boolean {
  return Object.values(require.cache).some((module) => module?.exports === value);
}

/** Each list of at most `depth` keys that leads from `owner` to `value`. */
function pathsWithin(owner: unknown, value: object, depth: number, readGetters = false): string[][] {
  if (owner === value) return [[]];
  if (depth === 0) return [];
  const members = membersOf(owner, readGetters);
  const paths = members.flatMap(([key, member]) => (member === value ? [[key]] : []));
  if (paths.length > 0) return paths;
  // Only a default export is searched further. Any other object may be a registry that the driver has filled, and
  // which is empty on a runner.
  const [, defaultExport] = members.find(([key]) => key === "default") ?? [];
  return pathsWithin(defaultExport, value, depth - 1).map((path) => ["default", ...path]);
}

/** Whether this is an ES module's namespace, or what a compiler makes in place of one. */
export function isNamespaceLike(value: object): boolean {
  if (typeof value !== "object" || types.isProxy(value)) return false;
  const tag: unknown = Object.getOwnPropertyDescriptor(value, Symbol.toStringTag)?.value;
  return tag === "Module" || Object.hasOwn(value, "__esModule");
}

/** Whether this is a method that may reach other properties of its object. The word in a comment errs on the safe side. */
export function mayUseThis(member: unknown): boolean {
  if (typeof member !== "function") return false;
  const source = sourceOf(member);
  return !/^class\b/.test(source) && /\bthis\b/.test(source);
}

/**
 * An object's own properties. A getter may load code or print a warning, so its value is given as undefined. With
 * `readGetters`, the getters that a compiler has written for a module's exports are called.
 */
function membersOf(owner: unknown, readGetters = false): [string, unknown][] {
  if (Object(owner) !== owner || types.isProxy(owner) || types.isModuleNamespaceObject(owner)) return [];
  if (Array.isArray(owner) || ArrayBuffer.isView(owner)) return [];
  const isCompiled = readGetters && Object.hasOwn(owner as object, "__esModule");
  return Object.entries(Object.getOwnPropertyDescriptors(owner)).map(([key, { value }]) => [
    key,
    isCompiled ? Reflect.get(owner as object, key) : value,
  ]);
}
