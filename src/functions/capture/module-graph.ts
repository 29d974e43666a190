// Which files a module would load, and whether one of them is the driver's script. Files are read from disk, as a
// runner will read them.
import { readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { packagePath } from "../../common/package.js";
import { candidatesFor, isFile, viteUrl } from "../file-names.js";
import type { Loading, ModuleReference } from "../payload.js";
import { type ImportScan, scanImports } from "./import-scan.js";

interface FileImports {
  files: string[];
  hasUnknownImports: boolean;
}

interface VitestState {
  filepath?: string;
  config: { root: string };
}

const CODE_FILE = /\.[cm]?[jt]sx?$/;
const PATH_OR_FILE_URL = /^(\.\.?(\/|$)|\/|file:)/;
const EVAL_FLAG = /^(-[ep]|-pe|--eval|--print)\b/;

const importsByFile = new Map<string, FileImports>();
const isPartOfDriverByFile = new Map<string, boolean>();
let mainScript: string[] | undefined;

/** The driver's script, or under vitest the test file. Empty in the REPL and for `node -e`. */
export function driverFiles(): string[] {
  const testFile = vitestState()?.filepath;
  if (testFile) return [testFile];
  mainScript ??= findMainScript();
  return mainScript;
}

function findMainScript(): string[] {
  const script = process.argv[1];
  // After `node -e`, argv[1] is only an argument.
  if (!script || process.execArgv.some((flag) => EVAL_FLAG.test(flag))) return [];
  const file = resolveFile({ by: "require", specifier: script, from: import.meta.url });
  return file ? [file] : [];
}

function vitestState(): VitestState | undefined {
  return Reflect.get(globalThis, "__vitest_worker__") as VitestState | undefined;
}

/**
 * Whether loading `file` would run the driver's script, or a file of the project that imports batchpool and so may
 * start a cluster. Runners must not load such a file, so its functions travel by source.
 */
export function isPartOfDriver(file: string): boolean {
  if (driverFiles().includes(file)) return true;
  let verdict = isPartOfDriverByFile.get(file);
  if (verdict === undefined) {
    verdict = reachedFrom([file]).some((reached) => driverFiles().includes(reached) || importsBatchpool(reached));
    isPartOfDriverByFile.set(file, verdict);
  }
  return verdict;
}

function importsBatchpool(file: string): boolean {
  const entries = [packagePath("dist", "index.js"), packagePath("src", "index.ts")];
  return isProjectFile(file) && importsOf(file).files.some((imported) => entries.includes(imported));
}

/** Whether a file is the user's own, as opposed to part of an installed package. */
export function isProjectFile(file: string): boolean {
  const isOurs = ["dist", "src"].some((folder) => file.startsWith(packagePath(folder) + sep));
  return !isOurs && !file.split(sep).includes("node_modules");
}

/** These files and all that they import, directly or not. The imports of an installed package are not followed. */
export function reachedFrom(files: string[], importedBy = (file: string) => importsOf(file).files): string[] {
  const reached = new Set(files);
  for (const file of reached) {
    if (!isProjectFile(file)) continue;
    for (const imported of importedBy(file)) reached.add(imported);
  }
  return [...reached];
}

/** How a runner is to load these files. `callsImport` says that the shipped code has an `import()` of its own. */
export function loadingFor(files: string[], callsImport: boolean): Loading {
  const driver = driverFiles();
  const projectFiles = reachedFrom(files).filter((file) => isProjectFile(file) || driver.includes(file));
  const mayLoadDriver = (file: string): boolean => driver.includes(file) || importsOf(file).hasUnknownImports;
  const watchImports = callsImport || projectFiles.some(mayLoadDriver);
  const root = vitestState()?.config.root;
  const needsVite = root !== undefined && (watchImports || projectFiles.length > 0);
  if (!needsVite) return { driverFiles: driver, watchImports };
  // vite is a dependency of vitest, which is the program that is running.
  const entry = pathToFileURL(createRequire(process.argv[1]!).resolve("vite")).href;
  return { driverFiles: driver, watchImports: true, vite: { root, entry } };
}

function importsOf(file: string): FileImports {
  let imports = importsByFile.get(file);
  if (!imports) {
    const { specifiers, hasUnknownImports } = scanFile(file);
    imports = { files: resolveImports(specifiers, file), hasUnknownImports };
    importsByFile.set(file, imports);
  }
  return imports;
}

function scanFile(file: string): ImportScan {
  const text = readCode(file);
  try {
    return scanImports(text, file);
  } catch (error) {
    notify(
      `Cannot tell what ${file} imports, because it does not parse: ${messageOf(error)}. ` +
        "A checkpoint will not notice changes to the modules that it imports.",
    );
    return { specifiers: [], hasUnknownImports: true };
  }
}

/** Empty for a file that is missing, or is neither JavaScript nor TypeScript. */
export function readCode(file: string): string {
  return CODE_FILE.test(file) && isFile(file) ? readFileSync(file, "utf8") : "";
}

/** The files that these specifiers name when `importer` imports them. Those that name no file are left out. */
export function resolveImports(specifiers: string[], importer: string): string[] {
  const from = pathToFileURL(importer).href;
  return specifiers.flatMap((specifier) => resolveFile({ by: "import", specifier, from }) ?? []);
}

/** Undefined for a builtin, for a missing file, and for a package that only `import()` can find. */
export function resolveFile({ by, specifier, from }: ModuleReference): string | undefined {
  if (isBuiltin(specifier)) return undefined;
  const target = by === "vite" ? viteUrl(specifier, vitestState()?.config.root ?? "/") : specifier;
  try {
    if (by === "require" || !PATH_OR_FILE_URL.test(target)) return createRequire(from).resolve(target);
    const file = candidatesFor(fileURLToPath(new URL(target, from))).find(isFile);
    return file && realpathSync(file);
  } catch {
    // Node reports what is wrong with the specifier when a runner loads it.
    return target === "batchpool" ? packagePath("dist", "index.js") : undefined;
  }
}
