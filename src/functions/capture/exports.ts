// Whether an export that holds a value in the driver holds it on a runner too. A runner loads the module afresh, so
// that is so unless the export has been assigned to since.
import { isBuiltin } from "node:module";
import { fileURLToPath } from "node:url";
import type { ImportPart } from "../payload.js";
import { sourceOf } from "../source.js";
import { startsWith } from "./changes.js";
import { closureOf } from "./closure-cache.js";
import type { Closure } from "./closure.js";
import { declarationsOf } from "./declarations.js";
import { slotOfExport } from "./export-slots.js";
import { changesOfImports, fileOf, mainScripts, moduleKey, withoutDefault } from "./import-changes.js";
import { type AnyFunction, readVariable } from "./inspector.js";
import { isProjectFile } from "./module-graph.js";
import { isSameRange } from "./parser.js";
import { scriptOfFile, textOf } from "./scripts.js";
import { syntaxOf } from "./syntax.js";

/**
 * - `constant`: nothing assigns to the export.
 * - `initial`: something may, but it still has its first value.
 * - `changed`: it has another value than its first.
 * - `unknown`: it may have.
 */
export type Standing = "constant" | "initial" | "changed" | "unknown";

/** The warning for an export whose standing is `unknown`, and whose value cannot be copied. */
export const UNSURE_EXPORT = [
  "cannot be copied, and is taken from an export that may hold something else when a runner has loaded its module",
  "Export it under a name that nothing assigns to.",
] as const;

/** A package's script that is longer is a bundle, which would take a noticeable time to parse. */
const LONGEST_PACKAGE_SCRIPT = 200_000;

const standings = new WeakMap<ImportPart, { value: unknown; standing: Standing }>();

/** `value` is what the driver has found at `reference`. */
export function standingOf(reference: ImportPart, value: unknown): Standing {
  if (reference.path.length === 0 || isBuiltin(reference.module.specifier)) return "constant";
  const known = standings.get(reference);
  if (known && Object.is(known.value, value)) return known.standing;
  const standing = findStanding(reference, value);
  standings.set(reference, { value, standing });
  return standing;
}

function findStanding(reference: ImportPart, value: unknown): Standing {
  const file = fileOf(reference.module);
  const slot = file && isWorthParsing(file, reference, value) ? slotOfExport(file, reference.path) : undefined;
  const isReassigned = slot?.isReassigned === true || isAssignedByImporter(reference);
  // What has happened inside an object is a matter for settings.ts.
  if (typeof value === "object" && value !== null && !isReassigned) return "constant";
  const comparison = slot?.compare(value) ?? "unknown";
  if (comparison === "same") return isReassigned ? "initial" : "constant";
  if (comparison !== "unknown") return isReassigned ? "changed" : "unknown";
  if (isReassigned) return "unknown";
  if (slot) return "constant";
  // The module only hands on what another exports, or its source is not at hand.
  if (typeof value !== "function") return typeof value === "symbol" ? "constant" : "unknown";
  const closure = file !== undefined && isProjectFile(file) ? closureFor(value) : undefined;
  const isRenamedOnTheWay = closure !== undefined && closure.script.file !== file && !isNamedAfter(reference, value);
  return isRenamedOnTheWay ? "unknown" : "constant";
}

function isWorthParsing(file: string, reference: ImportPart, value: unknown): boolean {
  if (isProjectFile(file)) return true;
  if (typeof value !== "function" || isNamedAfter(reference, value)) return false;
  const script = scriptOfFile(file);
  return script !== undefined && textOf(script).length <= LONGEST_PACKAGE_SCRIPT;
}

/** A function gets its name from the first variable or property that holds it. */
function isNamedAfter({ path }: ImportPart, { name }: { name: unknown }): boolean {
  return name === path.at(-1);
}

function closureFor(fn: object): Closure | undefined {
  const syntax = syntaxOf(sourceOf(fn));
  const closure = syntax && closureOf(fn as AnyFunction, syntax);
  closure?.forgetScopes();
  return closure;
}

/** Whether the driver's script, or the one that has this import, assigns to the export. CommonJS allows that. */
function isAssignedByImporter({ module, path }: ImportPart): boolean {
  const importerFile = module.from.startsWith("file:") ? fileURLToPath(module.from) : "";
  const importer = isProjectFile(importerFile) ? scriptOfFile(importerFile) : undefined;
  const scripts = importer ? [...mainScripts(), declarationsOf(importer)] : mainScripts();
  const target = withoutDefault(path);
  return scripts
    .flatMap(changesOfImports)
    .filter((change) => change.kind === "assign" && startsWith(target, withoutDefault(change.path)))
    .some((change) => moduleKey(change.module) === moduleKey(module));
}

/** A reference, and whether a runner is known to find the function there. */
export interface FoundExport {
  part: ImportPart;
  isSure: boolean;
}

/** Picks one of the exports that hold `fn`. It keeps to the first where that is right, as fingerprints name that one. */
export function chooseExport(candidates: ImportPart[], fn: AnyFunction): FoundExport | undefined {
  const withStanding = (standing: Standing): ImportPart | undefined =>
    candidates.find((candidate) => standingOf(candidate, fn) === standing);
  const constant = withStanding("constant");
  const initial = withStanding("initial");
  if (initial && initial === candidates[0] && constant) {
    return { part: { ...initial, instead: { path: constant.path } }, isSure: true };
  }
  const sure = constant ?? initial;
  if (sure) return { part: sure, isSure: true };
  const unknown = withStanding("unknown");
  return unknown && { part: unknown, isSure: false };
}

/** The exports that hold a function, of the ES module in which it was written. */
export function ownExportsOf(closure: Closure): ImportPart[] {
  const { declarations, range } = closure.site;
  const { byVariable, anonymousDefault } = declarations.exports;
  const names = anonymousDefault && isSameRange(anonymousDefault, range) ? ["default"] : [];
  for (const [variable, exportName] of byVariable) {
    // The module's own scope is the outermost one that has the name.
    const scope = closure.scopes().findLast((scope) => Object.hasOwn(scope, variable));
    if (scope && readVariable(scope, variable) === closure.fn) names.push(exportName);
  }
  return names.flatMap((name) => declarations.referenceToExport(name) ?? []);
}
