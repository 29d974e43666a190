// Which file an import names. Node tells that for `require`. For `import` it tells only the importing module itself, so
// its rules are followed here. The driver and the runners both use this, and so can compare what they find.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { exports as matchExports, imports as matchImports, type Package } from "resolve.exports";
import { packagePath } from "../common/package.js";
import { candidatesFor, isFile, typeScriptTwinOf } from "./file-names.js";
import { loaderConditions, usesTsx } from "./loader.js";

export interface ImportRequest {
  by: "import" | "require";
  specifier: string;
  /** The URL that the specifier is relative to. */
  from: string;
}

interface PackageFolder {
  directory: string;
  manifest: Package & { type?: string };
}

const PATH_OR_FILE_URL = /^(\.\.?(\/|$)|\/|file:)/;
const PACKAGE_NAME = /^(@[^/]+\/)?[^/]+/;
const TYPESCRIPT_FILE = /\.[cm]?tsx?$/;

/** The real path of the file. Undefined for a builtin, and for a file that cannot be found. */
export function resolveImport({ by, specifier, from }: ImportRequest): string | undefined {
  if (isBuiltin(specifier)) return undefined;
  try {
    const file = by === "import" ? findForImport(specifier, from) : undefined;
    // Under tsx, `require` also knows the `paths` of tsconfig.json, which apply to imports too.
    return file === undefined ? createRequire(from).resolve(specifier) : realpathSync.native(file);
  } catch {
    // Node reports what is wrong with the specifier when a runner loads it.
    return specifier === "batchpool" ? packagePath("dist", "index.js") : undefined;
  }
}

/** The path that a specifier spells out, whether or not a file is there. Undefined for the name of a package. */
export function literalPathOf({ specifier, from }: ImportRequest): string | undefined {
  if (!PATH_OR_FILE_URL.test(specifier)) return undefined;
  try {
    return fileURLToPath(new URL(specifier, from));
  } catch {
    // Such as a file URL that names a host.
    return undefined;
  }
}

/** Whether the nearest package.json, or else the extension, makes this file an ES module. */
export function isDeclaredModule(file: string): boolean {
  if (/\.[cm][jt]s$/.test(file)) return /\.m[jt]s$/.test(file);
  return packageAround(dirname(file))?.manifest.type === "module";
}

/** The directory that a specifier is resolved from. */
export function directoryOf(from: string): string {
  return fileURLToPath(new URL(".", from));
}

/** Undefined where `import` has no rule of its own, as for a package without `exports`. */
function findForImport(specifier: string, from: string): string | undefined {
  const path = literalPathOf({ by: "import", specifier, from });
  if (path === undefined) return findInPackage(specifier, from);
  // In TypeScript, tsx takes `./model.js` for model.ts even if model.js exists.
  const preferred = usesTsx() && TYPESCRIPT_FILE.test(from) ? [typeScriptTwinOf(path)] : [];
  return [...preferred, ...candidatesFor(path)].find(isFile);
}

function findInPackage(specifier: string, from: string): string | undefined {
  const isPrivate = specifier.startsWith("#");
  const folder = isPrivate ? packageAround(directoryOf(from)) : packageNamedBy(specifier, from);
  if (folder === undefined) return undefined;
  const options = { conditions: loaderConditions() };
  // A package may be installed under another name than its own, so it is asked for the part after the name.
  const entry = isPrivate ? specifier : specifier.replace(PACKAGE_NAME, ".");
  const [target] = (isPrivate ? matchImports : matchExports)(folder.manifest, entry, options) ?? [];
  if (target === undefined || target.startsWith("#")) return undefined;
  const manifestUrl = pathToFileURL(join(folder.directory, "package.json")).href;
  return resolveImport({ by: "import", specifier: target, from: manifestUrl });
}

/** A package with `exports` may import itself by name. Any other is in a node_modules folder, perhaps as a link. */
function packageNamedBy(specifier: string, from: string): PackageFolder | undefined {
  const name = PACKAGE_NAME.exec(specifier)?.[0] ?? specifier;
  const own = packageAround(directoryOf(from));
  if (own?.manifest.name === name && own.manifest.exports !== undefined) return own;
  const places = createRequire(from).resolve.paths(specifier) ?? [];
  const directory = places.map((place) => join(place, name)).find(existsSync);
  return directory === undefined ? undefined : packageIn(directory);
}

function packageAround(directory: string): PackageFolder | undefined {
  const parent = dirname(directory);
  return packageIn(directory) ?? (parent === directory ? undefined : packageAround(parent));
}

function packageIn(directory: string): PackageFolder | undefined {
  const file = join(directory, "package.json");
  if (!existsSync(file)) return undefined;
  // Unlike `toString`, the decoder drops a byte order mark, as Node does here.
  const text = new TextDecoder().decode(readFileSync(file));
  return { directory, manifest: JSON.parse(text) as PackageFolder["manifest"] };
}
