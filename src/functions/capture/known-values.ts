import { builtinModules, createRequire } from "node:module";
import { promisify, types } from "node:util";
import type { ImportPart, Part } from "../payload.js";
import { isPartOfDriver, isProjectFile } from "./module-graph.js";
import { knownScripts, refreshScripts } from "./scripts.js";

// Values that a runner has too, found by their identity.

const require = createRequire(import.meta.url);

/** Node's globals are not enumerable, apart from these. What a program adds is. */
const ENUMERABLE_GLOBALS = new Set(
  `global clearImmediate setImmediate clearInterval clearTimeout setInterval setTimeout queueMicrotask structuredClone
   atob btoa performance fetch crypto navigator localStorage sessionStorage`.split(/\s+/),
);
const COMMONJS_NAMES = new Set(["require", "module", "exports", "__dirname", "__filename"]);

/** Whether a runner has this global. The REPL and `node -e` add `require` and the builtin modules to Node's own. */
export function isStandardGlobal(name: string): boolean {
  if (ENUMERABLE_GLOBALS.has(name) || name === "process" || name === "console") return true;
  if (COMMONJS_NAMES.has(name) || builtinModules.includes(name)) return false;
  return name in globalThis && !Object.prototype.propertyIsEnumerable.call(globalThis, name);
}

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

let globalFunctions: Map<unknown, string[]> | undefined;

/** For `parseFloat`, `Math.sqrt` or `Object.prototype.hasOwnProperty`. */
export function asGlobalFunction(fn: { name: string }): Part | undefined {
  if (isStandardGlobal(fn.name) && Reflect.get(globalThis, fn.name) === fn) return { kind: "global", path: [fn.name] };
  if (!globalFunctions) {
    globalFunctions = new Map();
    const owners = Object.entries({
      process,
      Buffer,
      performance,
      console,
      ...Object.fromEntries(membersOf(globalThis)),
    });
    for (const [name, owner] of owners.filter(([name]) => isStandardGlobal(name) && !/^global/.test(name))) {
      for (const [key, member] of membersOf(owner)) {
        if (!globalFunctions.has(member)) globalFunctions.set(member, [name, key]);
        if (key !== "prototype") continue;
        for (const [inner, method] of membersOf(member)) globalFunctions.set(method, [name, key, inner]);
      }
    }
  }
  const path = globalFunctions.get(fn);
  return path && { kind: "global", path };
}

/** For one of Node's modules, or a function that it exports. */
export function asBuiltin(value: object, lookAgain = true): Part | undefined {
  for (const specifier of loadedBuiltins()) {
    const path = pathWithin(require(specifier), value, typeof value === "function" ? 1 : 0);
    if (path) return required(specifier, path);
  }
  if (!lookAgain) return undefined;
  refreshScripts();
  return asBuiltin(value, false);
}

/** To load the others would be slow, and some print a warning. */
function loadedBuiltins(): string[] {
  const urls = new Set(knownScripts().map(({ url }) => url)).add("node:fs/promises");
  const specifiers = builtinModules.map((name) => name.replace(/^(node:)?/, "node:"));
  return specifiers.filter((specifier) => urls.has(specifier) && !specifier.startsWith("node:_"));
}

let modulesByExports: Map<unknown, Part> | undefined;

/** For the exports of one of Node's modules or of a CommonJS package. Quick enough to ask of every object. */
export function asLoadedModule(value: object): Part | undefined {
  if (!modulesByExports) {
    modulesByExports = loadedModules();
    queueMicrotask(() => (modulesByExports = undefined));
  }
  return modulesByExports.get(value);
}

function loadedModules(): Map<unknown, Part> {
  const packages = Object.keys(require.cache).filter((file) => !isProjectFile(file) && !isPartOfDriver(file));
  return new Map([
    ...packages.map((file): [unknown, Part] => [require.cache[file]?.exports, required(file)]),
    ...loadedBuiltins().map((specifier): [unknown, Part] => [require(specifier), required(specifier)]),
  ]);
}

function required(specifier: string, path: string[] = []): ImportPart {
  return { kind: "import", module: { by: "require", specifier, from: "file:///" }, path };
}

/** The builtin that gives this function to `promisify`, as `execFile` does. */
export function promisifiedFrom(fn: object): object | undefined {
  const owners = [require("node:child_process"), require("node:timers")] as object[];
  const members = owners.flatMap((owner) => Object.values(owner) as object[]);
  return members.find((member) => typeof member === "function" && Reflect.get(member, promisify.custom) === fn);
}

/** For the exports of a loaded CommonJS module or addon, or a function among them. `file` is tried first. */
export function asRequired(value: object, file?: string): ImportPart | undefined {
  const isFunction = typeof value === "function";
  for (const name of file && file in require.cache ? [file] : Object.keys(require.cache)) {
    const exports: unknown = require.cache[name]?.exports;
    const path = pathWithin(exports, value, isFunction ? 2 : 0, name === file);
    if (path && !isPartOfDriver(name)) return required(name, path);
  }
  return undefined;
}

export function isExportsOfModule(value: object): boolean {
  return Object.values(require.cache).some((module) => module?.exports === value);
}

function pathWithin(owner: unknown, value: object, depth: number, readGetters = false): string[] | undefined {
  if (owner === value) return [];
  if (depth === 0) return undefined;
  const members = membersOf(owner, readGetters);
  const [key] = members.find(([, member]) => member === value) ?? [];
  if (key !== undefined) return [key];
  // Deeper down only in a default export: an exported registry may have been filled by the driver.
  const inner = members.find(([name]) => name === "default");
  const path = inner && pathWithin(inner[1], value, depth - 1);
  return path && ["default", ...path];
}

/** Getters are left alone, since they may load or warn, except for those that compilers write for exports. */
function membersOf(owner: unknown, readGetters = false): [string, unknown][] {
  if (Object(owner) !== owner || types.isProxy(owner) || types.isModuleNamespaceObject(owner)) return [];
  if (Array.isArray(owner) || ArrayBuffer.isView(owner)) return [];
  const isCompiled = readGetters && Object.hasOwn(owner as object, "__esModule");
  return Object.entries(Object.getOwnPropertyDescriptors(owner)).map(([key, { value }]) => [
    key,
    isCompiled ? Reflect.get(owner as object, key) : value,
  ]);
}
