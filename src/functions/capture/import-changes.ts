// The places where a script changes something that it has imported, as in `config.tolerance = 1e-9`.
import type { Scope } from "eslint";
import { inheritance } from "../inheritance.js";
import type { ModuleReference } from "../payload.js";
import { type Change, changeAt } from "./changes.js";
import { declarationsOf, type ScriptDeclarations } from "./declarations.js";
import { aliasedBy, importedBy } from "./import-syntax.js";
import { driverFiles, resolveFile } from "./module-graph.js";
import { scriptOfFile } from "./scripts.js";

/** Its `path` starts at the module. */
export interface ImportChange extends Change {
  script: ScriptDeclarations;
  module: ModuleReference;
  /** As the script writes it, such as `Decimal.set`. */
  expression: string;
}

const changesByScript = new WeakMap<ScriptDeclarations, ImportChange[]>();
const filesByReference = new WeakMap<ModuleReference, string | undefined>();

export function changesOfImports(script: ScriptDeclarations): ImportChange[] {
  let changes = changesByScript.get(script);
  if (!changes) {
    const variables = script.parsed?.scopes.scopes.flatMap((scope) => scope.variables) ?? [];
    changes = variables.flatMap((variable) => changesThrough(variable, script));
    changesByScript.set(script, changes);
  }
  return changes;
}

function changesThrough(variable: Scope.Variable, script: ScriptDeclarations): ImportChange[] {
  const imported = importHeldBy(variable, script);
  if (!imported) return [];
  const module = { by: imported.by, specifier: imported.specifier, from: script.script.baseUrl };
  return variable.references.flatMap(({ identifier }) => {
    const change = changeAt(identifier, script.parents);
    // To assign to the variable itself changes nothing in the module.
    if (!change || (change.kind === "assign" && change.path.length === 0)) return [];
    const expression = [variable.name, ...change.path].join(".");
    return { ...change, path: [...imported.path, ...change.path], script, module, expression };
  });
}

/** Also for a variable that was set to a part of an import. */
function importHeldBy(
  { defs: [definition] }: Scope.Variable,
  script: ScriptDeclarations,
): ReturnType<typeof importedBy> {
  if (!definition) return undefined;
  const [ownerName, ...path] = aliasedBy(definition) ?? [];
  if (ownerName === undefined) return importedBy(definition);
  const ownerDefinition = script.variableAt({ ...definition.name, name: ownerName })?.defs[0];
  const owner = ownerDefinition && importedBy(ownerDefinition);
  return owner && { ...owner, path: [...owner.path, ...path] };
}

/** The driver's script. */
export function mainScripts(): ScriptDeclarations[] {
  // A runner has not run the driver's script.
  if (inheritance) return [];
  const scripts = driverFiles().flatMap((file) => scriptOfFile(file) ?? []);
  return scripts.map(declarationsOf);
}

export function fileOf(module: ModuleReference): string | undefined {
  if (!filesByReference.has(module)) filesByReference.set(module, resolveFile(module));
  return filesByReference.get(module);
}

/** The same for all ways to name a file of the project, and for all files of a package. */
export function moduleKey(module: ModuleReference): string {
  const file = fileOf(module) ?? module.specifier;
  return /^.*\/node_modules\/((@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? file;
}

/** A CommonJS module's exports are also its default export, so paths are compared without that step. */
export function withoutDefault(path: string[]): string[] {
  return path[0] === "default" ? path.slice(1) : path;
}
