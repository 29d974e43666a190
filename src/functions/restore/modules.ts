import * as nodeModule from "node:module";
import { dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { BatchpoolError, codeOf } from "../../common/errors.js";
import { programPath } from "../../common/package.js";
import { viteUrl } from "../file-names.js";
import type { ImportPart, Loading, ModuleReference, Part } from "../payload.js";
import { follow } from "./builder.js";
import { refuseDriver } from "./refusal.js";

type Namespace = Record<string, unknown>;
type Import = (specifier: string, options?: object) => Promise<Namespace>;

const { createRequire, Module } = nodeModule;
const importers = new Map<string, Import>();
let hasHooks = false;

/** The values of the parts that involve modules, by their index. */
export async function loadParts(parts: Part[], loading: Loading): Promise<Map<number, unknown>> {
  guard(loading);
  const values = new Map<number, unknown>();
  for (const [index, part] of parts.entries()) {
    if (part.kind === "require") values.set(index, createRequire(part.from));
    if (part.kind === "importer") values.set(index, importerFor(part.from, loading));
    if (part.kind === "import") values.set(index, select(part, (await load(part.module, loading)).module));
  }
  return values;
}

/** Keeps the driver's script from being loaded in some way that the driver could not foresee. */
function guard(loading: Loading): void {
  const { cache } = createRequire(import.meta.url);
  for (const file of loading.driverFiles) {
    const stub = Object.assign(new Module(file), { filename: file, loaded: true });
    cache[file] ??= Object.defineProperty(stub, "exports", { get: () => refuseDriver(file) });
  }
  // Hooks run on a thread that takes some 50 ms to start.
  if (!loading.watchImports || hasHooks) return;
  hasHooks = true;
  if (loading.vite) process.setSourceMapsEnabled(true);
  nodeModule.register(pathToFileURL(programPath("import-hooks.js")), { data: loading });
}

/** The module is wrapped, in case it exports a `then`. */
async function load({ by, specifier, from, interop }: ModuleReference, loading: Loading): Promise<{ module: unknown }> {
  if (by === "require") return { module: withDefault(createRequire(from)(specifier), interop) };
  return { module: await (by === "vite" ? importAsVite(specifier, from, loading) : importFrom(from, specifier)) };
}

function select({ module: { by, specifier }, path, live }: ImportPart, module: unknown): unknown {
  const [name] = path;
  if (by === "import" && name !== undefined && !(name in (module as object))) {
    const exported = Object.keys(module as object).join(", ") || "nothing";
    throw new BatchpoolError("INVALID_OPTION", `${specifier} has no export \`${name}\`. It exports ${exported}.`);
  }
  if (!live) return follow(module, path);
  return Object.defineProperty({}, "value", { get: () => (module as Namespace)[name!] });
}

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
  let load = importers.get(from);
  if (!load) {
    // The documented way, through node:vm, prints an ExperimentalWarning.
    const module = new Module("") as NodeJS.Module & { _compile(code: string, file: string): void };
    const file = fileURLToPath(from.endsWith("/") ? `${from}[task]` : from);
    module._compile("module.exports = (specifier, options) => import(specifier, options)", file);
    importers.set(from, (load = module.exports as Import));
  }
  // A reference does not record its import attributes, and JSON is the one type that needs them.
  const asJson = { with: { type: "json" } };
  try {
    return await load(specifier, options);
  } catch (error) {
    if (options || !/^ERR_IMPORT_(ASSERTION_TYPE|ATTRIBUTE)_MISSING$/.test(codeOf(error) ?? "")) throw error;
    return load(specifier, asJson);
  }
}

/** Serves as `import`, with its `meta`, and as both of the things that vitest puts in their place. */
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
