import { readFileSync, realpathSync, statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { join, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { packagePath } from "../../common/package.js";
import { candidatesFor, viteUrl } from "../file-names.js";
import type { Loading, ModuleReference } from "../payload.js";

// Which files a module would load. They are read from disk, as a runner will read them, and may be TypeScript,
// so imports are found by their look. One too many only makes a function travel by source.

interface Imports {
  files: string[];
  /** It has an import() of something other than a plain string. */
  hasComputed: boolean;
}

interface VitestState {
  filepath?: string;
  config: { root: string };
}

const STRING = String.raw`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
const IMPORT = new RegExp(
  [
    // In a template, neither `https://` nor `${directory}/*.csv` starts a comment.
    String.raw`(?<!:)//.*|(?<![^\s(,;={])/\*[^]*?\*/|${STRING}`,
    String.raw`\b(?:import|export)\s+type\s[\w\s{},*$]*?\bfrom\s*(?:${STRING})`,
    String.raw`\b(?:from|import|import\s*\(|require\s*\(|new\s+URL\s*\((?=[^,()]*\.wasm.,))\s*(?<quoted>${STRING}|\`[^\`$]*\`)(?!\s*\+)`,
    String.raw`(?<computed>\bimport\s*\()`,
  ].join("|"),
  "g",
);
const CODE_FILE = /\.[cm]?[jt]sx?$/;

const scanned = new Map<string, Imports>();
const verdicts = new Map<string, boolean>();
let mainFile: string[] | undefined;

const vitest = (): VitestState | undefined => Reflect.get(globalThis, "__vitest_worker__") as VitestState | undefined;

export function driverFiles(): string[] {
  const testFile = vitest()?.filepath;
  if (testFile) return [testFile];
  // After `node -e`, argv[1] is only an argument.
  const script = process.execArgv.some((flag) => /^(-[ep]|-pe|--eval|--print)\b/.test(flag)) ? "" : process.argv[1];
  mainFile ??= [script && resolveFile({ by: "require", specifier: script, from: import.meta.url })].flatMap(
    (file) => file || [],
  );
  return mainFile;
}

/** Whether loading a file would run the driver's script, or another of the project's that may start a cluster. */
export function isPartOfDriver(file: string): boolean {
  let verdict = verdicts.get(file);
  if (verdict === undefined) {
    const entries = [packagePath("dist", "index.js"), packagePath("src", "index.ts")];
    const drives = (other: string): boolean =>
      driverFiles().includes(other) ||
      (isProjectFile(other) && importsOf(other).files.some((imported) => entries.includes(imported)));
    verdict = reachedFrom([file]).some(drives);
    verdicts.set(file, verdict);
  }
  return verdict;
}

/** The user's own, as opposed to an installed package's. */
export function isProjectFile(file: string): boolean {
  const isOurs = ["dist", "src"].some((folder) => file.startsWith(packagePath(folder) + sep));
  return !isOurs && !file.split(sep).includes("node_modules");
}

/** These files and all that they import. It goes no further into a package than its entry. */
export function reachedFrom(files: string[]): string[] {
  const reached = new Set(files);
  for (const file of reached) {
    if (isProjectFile(file)) for (const imported of importsOf(file).files) reached.add(imported);
  }
  return [...reached];
}

/** How a runner is to load these files. `importsFreely` is for shipped code that calls import() itself. */
export function loadingFor(files: string[], importsFreely: boolean): Loading {
  const own = reachedFrom(files).filter((file) => isProjectFile(file) || driverFiles().includes(file));
  const watchImports = importsFreely || own.some((file) => driverFiles().includes(file) || importsOf(file).hasComputed);
  const root = vitest()?.config.root;
  if (root === undefined || !(watchImports || own.length > 0)) return { driverFiles: driverFiles(), watchImports };
  // vite is a dependency of vitest, which is the program that is running.
  const entry = pathToFileURL(createRequire(process.argv[1]!).resolve("vite")).href;
  return { driverFiles: driverFiles(), watchImports: true, vite: { root, entry } };
}

function importsOf(file: string): Imports {
  let imports = scanned.get(file);
  if (!imports) {
    imports = importsIn(
      CODE_FILE.test(file) && isFile(file) ? readFileSync(file, "utf8") : "",
      pathToFileURL(file).href,
    );
    scanned.set(file, imports);
  }
  return imports;
}

function importsIn(text: string, from: string): Imports {
  const imports: Imports = { files: [], hasComputed: false };
  for (const { groups = {} } of text.matchAll(IMPORT)) {
    if (groups.computed) imports.hasComputed = true;
    const file = groups.quoted && resolveFile({ by: "import", specifier: groups.quoted.slice(1, -1), from });
    if (file) imports.files.push(file);
  }
  return imports;
}

/** Undefined for a builtin, and for a package that only import() can find. */
export function resolveFile({ by, specifier, from }: ModuleReference): string | undefined {
  if (isBuiltin(specifier)) return undefined;
  const target = by === "vite" ? viteUrl(specifier, vitest()?.config.root ?? "/") : specifier;
  try {
    if (by !== "require" && /^(\.\.?(\/|$)|\/|file:)/.test(target)) {
      const file = candidatesFor(fileURLToPath(new URL(target, from))).find(isFile);
      return file && realpathSync(file);
    }
    return createRequire(from).resolve(target);
  } catch {
    // Whatever is wrong with it, Node will say so where it is loaded.
    return target === "batchpool" ? join(packagePath("dist"), "index.js") : undefined;
  }
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}
