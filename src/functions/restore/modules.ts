import * as nodeModule from "node:module";
import { dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { BatchpoolError, codeOf } from "../../common/errors.js";
import { viteUrl } from "../file-names.js";
import type { ImportPart, Loading, ModuleReference, Part } from "../payload.js";
import { valueAtPath } from "./builder.js";
import { tellHooks } from "./hooks-thread.js";
import { refuseDriver } from "./refusal.js";

type Namespace = Record<string, unknown>;
type Import = (specifier: string, options?: object) => Promise<Namespace>;

const { createRequire, Module } = nodeModule;
const importers = new Map<string, Import>();

/** The values of the parts that involve modules, by their index. */
export async function loadParts(parts: Part[], loading: Loading): Promise<Map<number, unknown>> {
  guardDriverScript(loading);
  const values = new Map<number, unknown>();
  for (const [index, part] of parts.entries()) {
    if (part.kind === "require") {
      values.set(index, createRequire(part.from));
    } else if (part.kind === "importer") {
      values.set(index, importerFor(part.from, loading));
    } else if (part.kind === "import") {
      const { module } = await loadModule(part.module, loading);
      values.set(index, selectExport(part, module));
    }
  }
  return values;
}

/** Makes it an error to load the driver's script, which a task may try in ways that the driver could not foresee. */
function guardDriverScript(loading: Loading): void {
  const { cache } = createRequire(import.meta.url);
  // `require` finds a stub in its cache, which throws when its exports are read.
  for (const file of loading.driverFiles) {
    if (file in cache) continue;
    const stub = Object.assign(new Module(file), { filename: file, loaded: true });
    Object.defineProperty(stub, "exports", { get: () => refuseDriver(file) });
    // It is not enumerable, because a capture in this runner reads the exports of every module in the cache.
    Object.defineProperty(cache, file, { value: stub, writable: true, configurable: true });
  }
  // `import` needs hooks.
  if (!loading.watchImports) return;
  if (loading.vite) process.setSourceMapsEnabled(true);
  tellHooks({ type: "loading", loading });
}

/** The module is wrapped in an object, because a promise would call a `then` that it exports. */
async function loadModule(
  { by, specifier, from, interop }: ModuleReference,
  loading: Loading,
): Promise<{ module: unknown }> {
  if (by === "require") return { module: withDefault(createRequire(from)(specifier), interop) };
  if (by === "vite") return { module: await importAsVite(specifier, from, loading) };
  return { module: await importFrom(from, specifier) };
}

function selectExport({ module: { by, specifier }, path, live }: ImportPart, module: unknown): unknown {
  const [name] = path;
  if (by === "import" && name !== undefined && !(name in (module as object))) {
    const exported = Object.keys(module as object).join(", ") || "nothing";
    throw new BatchpoolError("INVALID_OPTION", `${specifier} has no export \`${name}\`. It exports ${exported}.`);
  }
  if (!live) return valueAtPath(module, path);
  return Object.defineProperty({}, "value", { get: () => valueAtPath(module, path) });
}

/** A CommonJS module's exports as compiled code sees them when it imports the module. */
function withDefault(exports: unknown, interop: ModuleReference["interop"]): unknown {
  if (!interop || (interop === "babel" && (exports as Namespace | undefined)?.__esModule)) return exports;
  const namespace: Namespace = { default: exports };
  for (const key of Object.getOwnPropertyNames(Object(exports)).filter((key) => key !== "default")) {
    Object.defineProperty(namespace, key, { enumerable: true, get: () => (exports as Namespace)[key] });
  }
  return namespace;
}

/** vitest lets a program import any property of a CommonJS module by name. */
async function importAsVite(specifier: string, from: string, { vite }: Loading): Promise<unknown> {
  const url = viteUrl(specifier, vite?.root ?? "/");
  const namespace = await importFrom(from, url);
  const exports = namespace.default as Namespace | undefined;
  const isCommonJs = url.startsWith("file:") && createRequire(from).cache[fileURLToPath(url)]?.exports === exports;
  return exports && isCommonJs ? withDefault(exports, "babel") : namespace;
}

/** import() as if it were written in the file at `from`. */
async function importFrom(from: string, specifier: string, options?: object): Promise<Namespace> {
  const load = importers.get(from) ?? compileImport(from);
  importers.set(from, load);
  try {
    return await load(specifier, options);
  } catch (error) {
    if (options || !/^ERR_IMPORT_(ASSERTION_TYPE|ATTRIBUTE)_MISSING$/.test(codeOf(error) ?? "")) throw error;
    // A reference does not record its import attributes, and JSON is the one type that needs them.
    return load(specifier, { with: { type: "json" } });
  }
}

function compileImport(from: string): Import {
  // The documented way, through node:vm, prints an ExperimentalWarning.
  const module = new Module("") as NodeJS.Module & { _compile(code: string, file: string): void };
  const file = fileURLToPath(from.endsWith("/") ? `${from}[task]` : from);
  module._compile("module.exports = (specifier, options) => import(specifier, options)", file);
  return module.exports as Import;
}

/**
 * What shipped code gets in place of the keyword `import`: a function that has a `meta` property. It also has the
 * fields of `meta` itself, so that it can stand for both variables that vitest writes for `import()` and `import.meta`.
 */
function importerFor(from: string, loading: Loading): object {
  const filename = fileURLToPath(from);
  const resolve = (specifier: string): string => {
    if (nodeModule.isBuiltin(specifier)) return specifier.replace(/^(node:)?/, "node:");
    if (/^(\.{0,2}\/|\w+:)/.test(specifier)) return new URL(specifier, from).href;
    return pathToFileURL(createRequire(from).resolve(specifier)).href;
  };
  const meta = { url: from, filename, dirname: dirname(filename), main: false, resolve };
  const load = async (specifier: unknown, options?: object): Promise<unknown> =>
    loading.vite ? importAsVite(String(specifier), from, loading) : importFrom(from, String(specifier), options);
  return Object.assign(load, meta, { meta, env: process.env });
}
