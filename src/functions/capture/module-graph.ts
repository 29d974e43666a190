// Which files a module would load, and whether one of them is the driver's script. This decides how a function travels,
// so each file is judged once, as it is when it is first met. take-snapshot.ts follows later edits.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { packagePath } from "../../common/package.js";
import { viteUrl } from "../file-names.js";
import { inheritance } from "../inheritance.js";
import type { Loading, ModuleReference, Part } from "../payload.js";
import { type ImportRequest, resolveImport } from "../resolution.js";
import { isProjectFile } from "../module-snapshot.js";
import { currentVersionOf, isCodeFile, requestsIn } from "./file-versions.js";
import { importsOfFunctions } from "./function-imports.js";

export { isProjectFile };

interface FileImports {
  files: string[];
  hasUnknownImports: boolean;
}

interface VitestState {
  filepath?: string;
  config: { root: string };
}

const EVAL_FLAG = /^(-[ep]|-pe|--eval|--print)\b/;

const importsByFile = new Map<string, FileImports>();
const isPartOfDriverByFile = new Map<string, boolean>();
const filesByReference = new Map<string, string | undefined>();
let mainScript: string[] | undefined;

/** The driver's script, or under vitest the test file. Empty in the REPL and for `node -e`. */
export function driverFiles(): string[] {
  if (inheritance) return inheritance.loading?.driverFiles ?? [];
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

/** These files and all that they import, directly or not. The imports of an installed package are not followed. */
export function reachedFrom(files: string[], importedBy = (file: string) => importsOf(file).files): string[] {
  const reached = new Set(files);
  for (const file of reached) {
    if (!isProjectFile(file)) continue;
    for (const imported of importedBy(file)) reached.add(imported);
  }
  return [...reached];
}

/** How a runner is to load these files, and those that the functions among `parts` load by themselves. */
export function loadingFor(files: string[], parts: Part[]): Loading {
  const driver = driverFiles();
  const { references, unknown } = importsOfFunctions(parts);
  const importedLater = references.flatMap((reference) =>
    reference.by === "require" ? [] : (firstFileOf(reference) ?? []),
  );
  const projectFiles = reachedFrom([...files, ...importedLater]).filter(
    (file) => isProjectFile(file) || driver.includes(file),
  );
  const mayLoadDriver = (file: string): boolean => driver.includes(file) || importsOf(file).hasUnknownImports;
  const watchImports = unknown.has("import") || projectFiles.some(mayLoadDriver);
  const inheritedVite = inheritance?.loading?.vite;
  if (inheritedVite) return { driverFiles: driver, watchImports: true, vite: inheritedVite };
  const root = vitestState()?.config.root;
  const needsVite = root !== undefined && (projectFiles.length > 0 || parts.some((part) => needsViteRoot(part, root)));
  if (!needsVite) return { driverFiles: driver, watchImports };
  // vite is a dependency of vitest, which is the program that is running.
  const entry = pathToFileURL(createRequire(process.argv[1]!).resolve("vite")).href;
  return { driverFiles: driver, watchImports: true, vite: { root, entry } };
}

/** vitest names a file by its path from the project's root, also one of an installed package. */
function needsViteRoot(part: Part, root: string): boolean {
  if (part.kind !== "import") return part.kind === "importer";
  const { by, specifier } = part.module;
  return by === "vite" && viteUrl(specifier, root) !== viteUrl(specifier, "/");
}

function firstFileOf(reference: ModuleReference): string | undefined {
  const key = `${reference.from} ${reference.specifier}`;
  if (!filesByReference.has(key)) filesByReference.set(key, resolveFile(reference));
  return filesByReference.get(key);
}

function importsOf(file: string): FileImports {
  let imports = importsByFile.get(file);
  if (!imports) {
    const scan = isCodeFile(file) ? currentVersionOf(file)?.scan : undefined;
    // A type counts too. It loads nothing, but the fingerprints of stored checkpoints depend on what was decided here.
    const files = requestsIn(scan?.imports ?? [], file).flatMap((request) => resolveImport(request) ?? []);
    imports = { files, hasUnknownImports: scan?.hasUnknownImports ?? false };
    importsByFile.set(file, imports);
  }
  return imports;
}

/** Undefined for a builtin, and for a file that cannot be found. */
export function resolveFile(reference: ModuleReference): string | undefined {
  return resolveImport(requestFor(reference));
}

/** What a runner asks Node for, when it loads the module. */
export function requestFor({ by, specifier, from }: ModuleReference): ImportRequest {
  if (by !== "vite") return { by, specifier, from };
  return {
    by: "import",
    specifier: viteUrl(specifier, vitestState()?.config.root ?? inheritance?.loading?.vite?.root ?? "/"),
    from,
  };
}
