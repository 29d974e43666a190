// A payload holds copies, and a runner loads modules. This finds where the two overlap: a copy of something that a
// module has too must become the module's own again, or else the user is told.
import { isBuiltin } from "node:module";
import { moduleTaskPart } from "../module-task.js";
import type { ImportPart, Original, Part, Payload } from "../payload.js";
import type { CapturedVariable, Closure } from "./closure.js";
import { fileOf, moduleKey } from "./import-changes.js";
import { lookUp } from "./inspector.js";
import { requiredValue } from "./known-values.js";
import { type ImportedValue, LoadedCode, type Place, type UsedVariable } from "./loaded-code.js";
import { isProjectFile, reachedFrom } from "./module-graph.js";
import type { Packer } from "./packer.js";
import { cannotTravel, mayDiffer, type ValuePath, variablePath } from "./path.js";
import { Settings } from "./settings.js";
import { inheritedImportOf } from "./watches.js";

/** What depends only on a task's code and imports, and so is worked out once. */
interface Survey {
  loaded: LoadedCode;
  settings: Settings;
}

const MOST_REMEMBERED = 200;
const surveys = new Map<string, Survey>();

/** `parts` are what the packer has made, and `task` is the path of the first. */
export function reconcile(packer: Packer, parts: Part[], task: ValuePath): Pick<Payload, "originals" | "sources"> {
  const survey = parts.some(loadsUsersModule) ? surveyOf(packer, parts) : undefined;
  for (const [symbol, path] of packer.symbolKeys) {
    const isShared = packer.hasPackedSymbol(symbol) || survey?.loaded.places.has(symbol);
    if (!isShared) throw cannotTravel(path, "is kept under a symbol private to its module");
  }
  if (task.isValue && packer.shipped.length === 0) warnOfNewSymbols(packer, parts, survey?.loaded, task);
  if (!survey) return {};
  for (const { name, what } of survey.settings.changed()) {
    const wayOut = "Make that change inside the task, or read the value into a variable of your script and use that.";
    packer.warn(variablePath(task, name), what, wayOut);
  }
  warnOfSplitVariables(packer, survey.loaded);
  return findOriginals(packer, parts, survey.loaded, task);
}

/** For an argument or a result that brings no code along. A symbol that the receiver cannot match arrives as a new one. */
function warnOfNewSymbols(packer: Packer, parts: Part[], loaded: LoadedCode | undefined, root: ValuePath): void {
  if (!parts.some(({ kind }) => kind === "symbol")) return;
  for (const [value] of packer.copies(parts)) {
    if (typeof value !== "symbol" || Symbol.keyFor(value) !== undefined) continue;
    if (packer.isKnownSymbol(value) || loaded?.places.has(value)) continue;
    const message =
      `In \`${String(root.key)}\`, ${String(value)} arrives as a new symbol, which is not equal to one that a module has. ` +
      "Use a string, or `Symbol.for`.";
    packer.warnings.push({ topic: `new ${String(value)}`, message });
  }
}

function loadsUsersModule(part: Part): boolean {
  return part.kind === "import"
    ? !isBuiltin(part.module.specifier)
    : part.kind === "importer" || part.kind === "require";
}

function surveyOf(packer: Packer, parts: Part[]): Survey | undefined {
  // A module task is all that there is to its payload, and the driver has not loaded its module.
  const used = usedImports(packer, parts);
  if (used.length === 0 && packer.shipped.length === 0) return undefined;
  const code = packer.shipped.map(({ script, syntax }) => `${script.id} ${syntax.id}`);
  const imports = used.map(({ reference: { module, path } }) => `${module.from} ${module.specifier} ${path.join()}`);
  // A package is searched only for the values that travel as copies, and its functions may be among those.
  const hasCopies = packer.hasState || parts.some(({ kind }) => kind === "symbol") || packer.shipped.some(isOfPackage);
  const key = [hasCopies, ...new Set([...code, ...imports])].join("\n");
  let survey = surveys.get(key);
  if (!survey) {
    const loaded = new LoadedCode(used, nearbyImports(packer.shipped, parts), { searchesPackages: hasCopies });
    const imported = packer.variables.filter(({ reference, variable }) => reference ?? inheritedImportOf(variable));
    survey = { loaded, settings: new Settings(loaded, packer.shipped, imported) };
    if (surveys.size >= MOST_REMEMBERED) surveys.clear();
    surveys.set(key, survey);
  }
  return survey;
}

function isOfPackage({ script: { file } }: Closure): boolean {
  return file !== undefined && !isProjectFile(file);
}

function usedImports(packer: Packer, parts: Part[]): ImportedValue[] {
  const named = packer.variables.flatMap(({ variable, reference = inheritedModuleOf(variable) }) => {
    const { name, value, use } = variable;
    return reference ? { reference, value, name, use } : [];
  });
  const values = new Set(named.map(({ value }) => value));
  const others = [...packer.packedValues].flatMap(([value, packed]) => {
    const part = "part" in packed ? parts[packed.part] : undefined;
    if (part?.kind !== "import" || values.has(value) || moduleTaskPart(value as object)) return [];
    const path = part.instead && "path" in part.instead ? part.instead.path : part.path;
    // Only a runner holds the box of a live import, and so packs it as a value.
    const imported = part.live ? (value as { value: unknown }).value : value;
    return { reference: { ...part, path }, value: imported, name: path.at(-1) ?? part.module.specifier };
  });
  return [...named, ...others];
}

/** In a task that submits tasks: the import of a whole module, of which the variable may use only some exports. */
function inheritedModuleOf(variable: CapturedVariable): ImportPart | undefined {
  const part = inheritedImportOf(variable);
  return part?.path.length === 0 && !part.live ? part : undefined;
}

/**
 * What the scripts of the shipped functions have imported from modules that a runner loads too. The task does not name
 * those imports, but code that cannot be searched may use them: that of a package, or of a module that it loads itself.
 */
function nearbyImports(shipped: Closure[], parts: Part[]): ImportedValue[] {
  const imports = parts.filter((part) => part.kind === "import");
  const reached = reachedFrom(imports.flatMap(({ module }) => fileOf(module) ?? []));
  const keys = new Set(imports.map(({ module }) => moduleKey(module)));
  const mayLoadAny = parts.some(({ kind }) => kind === "importer" || kind === "require");
  const isLoaded = ({ module }: ImportPart): boolean =>
    mayLoadAny || keys.has(moduleKey(module)) || reached.includes(fileOf(module) ?? "");

  const ofProject = shipped.filter((closure) => !isOfPackage(closure));
  const closuresByScript = new Map(ofProject.toReversed().map((closure) => [closure.script, closure]));
  return [...closuresByScript.values()].flatMap((closure) => {
    const nearby = closure.site.declarations.imports.flatMap(({ name, reference }) => {
      if (isBuiltin(reference.module.specifier) || !isLoaded(reference)) return [];
      // The engine keeps a `require`'s variable only if some function uses it.
      const required =
        reference.module.by === "require" ? requiredValue(reference, fileOf(reference.module)) : undefined;
      const value = required ?? lookUp(closure.scopes().toReversed(), name)?.value;
      return { reference, value, name };
    });
    closure.forgetScopes();
    return nearby;
  });
}

/** A variable that is assigned to cannot be both in a box and in its module. */
function warnOfSplitVariables(packer: Packer, loaded: LoadedCode): void {
  for (const { closure, variable, path, reference } of packer.variables) {
    const { declaration, use } = variable;
    if (reference || !declaration.isShared || !declaration.variable) continue;
    const isSame = (other: UsedVariable): boolean =>
      other.variable.declaration.identity === declaration.identity &&
      (use.isWritten || other.variable.use.isWritten) &&
      packer.boxes.probe.shares(closure, other.closure, variable) !== false;
    const isSameExport = (other: ImportedValue): boolean =>
      declaration.reference !== undefined &&
      fileOf(other.reference.module) === closure.script.file &&
      other.reference.path[0] === declaration.reference.path[0];
    if (!loaded.variables.some(isSame) && !loaded.imports.some(isSameExport)) continue;
    const what = "travels as a copy, while the functions that the task imports use the one in the runner's module";
    packer.warn(path, what, "Make the function that captures it inside the task.");
  }
}

function findOriginals(
  packer: Packer,
  parts: Part[],
  loaded: LoadedCode,
  task: ValuePath,
): ReturnType<typeof reconcile> {
  const sources: ImportPart[] = [];
  const originals: Original[] = [];
  for (const [value, copy] of packer.copies(parts)) {
    const place = loaded.places.get(value);
    if (!place) {
      if (typeof value === "object") warnIfKeyOfWeakCollection(value, loaded, packer, task);
      continue;
    }
    const { module, path } = place.reference;
    let source = sources.findIndex((each) => each.module === module);
    if (source === -1) source = sources.push({ kind: "import", module, path: [] }) - 1;
    const original: Original = { copy, source, steps: [...path, ...place.steps] };
    if (place.isUsed && typeof value === "object") original.warning = warningIfUnequal(place, task);
    originals.push(original);
  }
  return originals.length > 0 ? { sources, originals } : {};
}

function warningIfUnequal({ label }: Place, task: ValuePath): string {
  const what = "travels as a copy, and differs from the one that its module has on this runner";
  const wayOut = "Get it from the module inside the task, or give the task a clone that the module does not know.";
  return mayDiffer(variablePath(task, label), what, wayOut).message;
}

/** A module may keep the private state of its objects in a WeakMap. */
function warnIfKeyOfWeakCollection(value: object, loaded: LoadedCode, packer: Packer, task: ValuePath): void {
  for (const [collection, name] of loaded.weakCollections) {
    if (!collection.has(value)) continue;
    const what = `has an entry in \`${name}\`, a weak collection of a module, and the copy on a runner has none`;
    packer.warn(packer.pathOf(value) ?? task, what, "Create it inside the task.");
  }
}
