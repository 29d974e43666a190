// Lists the project's modules that a task may load, as they are at its submission. ../module-snapshot.ts has an overview.
//
// A module that the driver has loaded counts as the driver loaded it, so that a task gives what a local call would.
// The module of a `moduleTask`, and one that has yet to be imported, count as their files are now.
import { isBuiltin } from "node:module";
import { sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { notifyOnce } from "../../common/notify.js";
import { inheritance } from "../inheritance.js";
import { loaderConditions, preloadedModules } from "../loader.js";
import { isOfModuleTask } from "../module-task.js";
import type { Payload } from "../payload.js";
import { type ImportRequest, literalPathOf, resolveImport } from "../resolution.js";
import { isProjectFile, keyOfRequest, type ModuleSnapshot, stampOf } from "../module-snapshot.js";
import { currentVersionOf, driversVersionOf, type FileVersion, requestsIn } from "./file-versions.js";
import { importsOfFunctions } from "./function-imports.js";
import { driverFiles, isPartOfDriver, reachedFrom, requestFor } from "./module-graph.js";

export interface TakenSnapshot {
  /** The same for all snapshots of functions with the same imports. */
  key: string;
  snapshot: ModuleSnapshot;
  /** The part of `snapshot` that the function itself leads to. */
  ofFunction: ModuleSnapshot;
  /** The digest of each module, and the file of each import that does not spell it out. */
  versions: Record<string, string>;
}

interface SnapshotOptions {
  keepClasses?: boolean;
}

/** Whose copy of a module counts: that of the driver, which has `loaded` it or `mayLoad` it, or that on `disk`. */
type Origin = "loaded" | "mayLoad" | "disk";

interface Step extends ImportRequest {
  origin: Origin;
  isLazy: boolean;
}

/** Where a task's imports start. */
interface Roots {
  key: string;
  steps: Step[];
  unknown: Set<"import" | "require">;
}

interface Remembered {
  taken: TakenSnapshot | undefined;
  /** Each tells whether something that the snapshot rests on still holds. */
  checks: (() => boolean)[];
}

/**
 * A script cannot rewrite a file in less time than this. So calls that follow one another more closely, as in a loop of
 * `submit`, do not even look at the files' times.
 */
const SHORTEST_EDIT_SECONDS = 20e-6;
const MOST_REMEMBERED = 1000;

const rootsByPayload = new WeakMap<Payload, Roots>();
const remembered = new Map<string, Remembered>();
let lastCall = { key: "", at: 0 };

/** Undefined if the task loads none of the project's modules. While nothing changes, it gives the same object. */
export function takeModuleSnapshot(
  payload: Payload,
  { keepClasses = false }: SnapshotOptions = {},
): TakenSnapshot | undefined {
  if (payload.loading === undefined && !keepClasses) return undefined;
  const roots = rootsByPayload.get(payload) ?? rootsOf(payload);
  rootsByPayload.set(payload, roots);
  const key = keepClasses ? `${roots.key} with classes` : roots.key;

  let known = remembered.get(key);
  const isTightLoop = lastCall.key === key && process.uptime() - lastCall.at < SHORTEST_EDIT_SECONDS;
  if (known === undefined || !(isTightLoop || known.checks.every((holds) => holds()))) {
    known = new SnapshotBuilder().build({ ...roots, key }, keepClasses ? stepsToClasses() : [], known?.taken);
    if (remembered.size >= MOST_REMEMBERED) remembered.clear();
    remembered.set(key, known);
  }
  lastCall = { key, at: process.uptime() };
  return known.taken;
}

function rootsOf({ parts, sources = [] }: Payload): Roots {
  const imported = [...parts, ...sources].flatMap((part): Step[] => {
    if (part.kind !== "import") return [];
    return [{ ...requestFor(part.module), origin: isOfModuleTask(part.module) ? "disk" : "loaded", isLazy: false }];
  });
  const { references, unknown } = importsOfFunctions(parts);
  const called = references.map((reference): Step => ({ ...requestFor(reference), origin: "mayLoad", isLazy: true }));
  const steps = [...imported, ...called];
  return { key: JSON.stringify([steps, [...unknown]]), steps, unknown };
}

/** An argument's class may come from any module that the driver's script imports. */
function stepsToClasses(): Step[] {
  const files = reachedFrom(driverFiles()).filter((file) => isProjectFile(file) && !isPartOfDriver(file));
  const urls = files.map((file) => pathToFileURL(file).href);
  return urls.map((url) => ({ by: "import", specifier: url, from: url, origin: "mayLoad", isLazy: true }));
}

class SnapshotBuilder {
  readonly #snapshot: ModuleSnapshot = {
    modules: new Map(),
    links: [],
    gaps: [],
    hasImportGap: false,
    irreplaceable: [],
    conditions: loaderConditions(),
  };
  readonly #versions: Record<string, string> = {};
  readonly #checks: Remembered["checks"] = [];
  /** The steps that are still to be taken. A module that is reached in several ways counts by the first list. */
  readonly #steps: Record<Origin, Step[]> = { loaded: [], disk: [], mayLoad: [] };
  /** Each file that has been met, and whether only lazy imports have led to it. */
  readonly #met = new Map<string, { version: FileVersion; isLazy: boolean }>();

  /** `extraSteps` lead to modules that only the task's arguments may need. Keeps `earlier` if nothing has changed. */
  build({ key, steps, unknown }: Roots, extraSteps: Step[], earlier: TakenSnapshot | undefined): Remembered {
    const snapshot = this.#snapshot;
    const versions = this.#versions;
    const checks = this.#checks;
    for (const by of unknown) this.#addGap(by, `what the function loads with a computed ${by}()`);
    this.#takeAll(steps);
    const { modules, links, gaps } = snapshot;
    const ofFunction = { ...snapshot, modules: new Map(modules), links: [...links], gaps: [...gaps] };
    this.#takeAll(extraSteps);

    if (modules.size === 0 && gaps.length === 0) return { taken: undefined, checks };
    snapshot.irreplaceable.push(...preloadedFiles().filter((file) => modules.has(file)));
    const isSame = isDeepStrictEqual([earlier?.versions, earlier?.snapshot.gaps], [versions, gaps]);
    return { taken: isSame ? earlier : { key, snapshot, ofFunction, versions }, checks };
  }

  #takeAll(steps: Step[]): void {
    for (const step of steps) this.#steps[step.origin].push(step);
    // Taking a step adds others to its own list or to a later one.
    for (const list of Object.values(this.#steps)) {
      for (const step of list) this.#take(step);
      list.length = 0;
    }
  }

  #take(step: Step): void {
    const { by, specifier, from, origin, isLazy } = step;
    if (isBuiltin(specifier) || specifier.startsWith("data:")) return;
    const file = inheritedFileOf(step) ?? resolveImport(step);
    const literalPath = literalPathOf(step);
    // The path may be a symbolic link, or a file that is yet to be made.
    if (origin !== "loaded" && literalPath !== undefined && literalPath !== file) this.#watchPath(literalPath);
    if (file !== undefined && (!isProjectFile(file) || driverFiles().includes(file))) return;

    const version = file === undefined ? undefined : this.#versionOf(file, step);
    if (file === undefined || version === undefined) {
      const importer = fileURLToPath(from);
      return this.#addGap(by, `${JSON.stringify(specifier)}, which cannot be found from ${importer}`);
    }
    this.#snapshot.links.push({ by, specifier, from, file, isLazy });
    if (literalPath !== file) this.#versions[keyOfRequest(step)] = file;
    this.#addModule(file, version, step);
  }

  #versionOf(file: string, step: Step): FileVersion | undefined {
    const met = this.#met.get(file)?.version;
    // A query makes a module of its own, but a runner can hold only one version of each file.
    const query = literalPathOf(step) === undefined ? "" : new URL(step.specifier, step.from).search;
    if (met !== undefined && step.origin !== "disk" && query === "") return met;

    const url = pathToFileURL(file).href + query;
    const find = (): FileVersion | undefined =>
      step.origin === "disk" ? currentVersionOf(file) : driversVersionOf(file, url, step.origin === "loaded");
    const version = find();
    if (met === undefined) this.#checks.push(() => find() === version);
    else if (met.digest !== version?.digest) warnOfTwoVersions(file);
    return met ?? version;
  }

  #addModule(file: string, version: FileVersion, { origin, isLazy }: Step): void {
    const met = this.#met.get(file);
    // A module is visited again if it turns out to be needed at once, since its own imports then are too.
    if (met !== undefined && (isLazy || !met.isLazy)) return;
    this.#met.set(file, { version, isLazy });
    const { digest, source, scan } = version;
    this.#snapshot.modules.set(file, { digest, source });
    this.#versions[file] = digest;
    if (file.endsWith(".wasm")) this.#snapshot.irreplaceable.push(file);
    if (scan.hasUnknownImports) this.#addGap("import", `what ${file} loads with a computed import()`);
    if (scan.hasUnknownRequires) this.#addGap("require", `what ${file} loads with a computed require()`);

    for (const { by, specifier, from, kind, isInFunction } of requestsIn(scan.imports, file)) {
      if (kind === "type") continue;
      const isCalledLater = kind === "dynamic" || isInFunction;
      const next = origin === "loaded" && isCalledLater ? "mayLoad" : origin;
      this.#steps[next].push({ by, specifier, from, origin: next, isLazy: isLazy || isCalledLater });
    }
  }

  #watchPath(path: string): void {
    const id = stampOf(path)?.id;
    this.#checks.push(() => stampOf(path)?.id === id);
  }

  #addGap(by: ImportRequest["by"], what: string): void {
    if (!this.#snapshot.gaps.includes(what)) this.#snapshot.gaps.push(what);
    if (by === "import") this.#snapshot.hasImportGap = true;
  }
}

/** In a task that submits tasks: where the import led when that task was submitted. The file may have gone since. */
function inheritedFileOf(request: ImportRequest): string | undefined {
  const snapshot = inheritance?.snapshot;
  if (snapshot === undefined) return undefined;
  const key = keyOfRequest(request);
  const file = snapshot.links.find((link) => keyOfRequest(link) === key)?.file ?? literalPathOf(request);
  return file !== undefined && snapshot.modules.has(file) ? file : undefined;
}

function preloadedFiles(): string[] {
  const from = pathToFileURL(process.cwd() + sep).href;
  return reachedFrom(preloadedModules().flatMap((module) => resolveImport({ ...module, from }) ?? []));
}

function warnOfTwoVersions(file: string): void {
  notifyOnce(
    `two versions of ${file}`,
    `A task uses ${file} both as this script loaded it and as it was edited later, but can have only one version. ` +
      "It gets the one that it imports first. Start the script again to use the edited file everywhere.",
  );
}
