import { createRequire, isBuiltin } from "node:module";
import type { Scope } from "eslint";
import type { ImportPart, ModuleReference } from "../payload.js";
import { aliasedBy, exportsOf, importedBy, type ModuleExports, viteExportsOf } from "./import-syntax.js";
import { COMMONJS_NAMES } from "./known-values.js";
import { isPartOfDriver, resolveFile } from "./module-graph.js";
import { contains, type ParsedCode, parseWithScopes, rangeOf, type SourceRange } from "./parser.js";
import { type Script, textOf } from "./scripts.js";

/** What the script around a function says about one of the function's free variables. */
export interface Declaration {
  /** The same value for all uses of one declaration, to key a map by. */
  identity: unknown;
  /** The variable is declared in a scope that runs only once. */
  isTopLevel?: boolean;
  /** The variable never changes once it is initialised. */
  isConstant: boolean;
  /** Some function assigns to the variable, so the functions that use it must share it on a runner too. */
  isShared: boolean;
  /** Each run of the variable's scope makes this function once, so two closures of it do not share the variable. */
  isPerClosure: boolean;
  /** The import or export by which a runner finds the value. */
  reference?: ImportPart;
  /** The property of an import that the variable was set to. It is used only for a value that cannot be copied. */
  alias?: ImportPart;
}

const declarationsByScript = new WeakMap<Script, ScriptDeclarations>();

export function declarationsOf(script: Script): ScriptDeclarations {
  const declarations = declarationsByScript.get(script) ?? new ScriptDeclarations(script);
  declarationsByScript.set(script, declarations);
  return declarations;
}

/** A parsed script, which can say how each of its variables is declared. */
export class ScriptDeclarations {
  readonly script: Script;
  /** Undefined if the script does not parse. */
  readonly parsed: ParsedCode | undefined;
  readonly exports: ModuleExports = { byVariable: new Map() };
  /** vitest has rewritten the script's imports and exports, and wrapped it in a function. */
  readonly #isVite: boolean;

  constructor(script: Script) {
    const text = textOf(script);
    this.script = script;
    this.#isVite = /^.*\b__vite_ssr_import__,/.test(text.slice(0, 500));
    if (!script.isModule) this.parsed = parseWithScopes(text, "commonjs");
    // The REPL's input is not a module, but may have `await` at the top level as a module does.
    this.parsed ??= parseWithScopes(text, "module");
    if (this.parsed) this.exports = this.#isVite ? viteExportsOf(this.parsed) : exportsOf(this.parsed);
  }

  /** The innermost scope that holds the range and starts before it. For a function, that is not its own scope. */
  scopeAround([start, end]: SourceRange): Scope.Scope | undefined {
    const surrounds = ({ block }: Scope.Scope): boolean => {
      const [blockStart, blockEnd] = rangeOf(block);
      return block.type === "Program" || (blockStart < start && start < blockEnd && end <= blockEnd);
    };
    const innermost = (scope: Scope.Scope): Scope.Scope => {
      const child = scope.childScopes.find(surrounds);
      return child ? innermost(child) : scope;
    };
    return this.parsed && innermost(this.parsed.scopes.globalScope);
  }

  /** A reference to one of this module's exports, unless runners must not load the module. */
  referenceToExport(name: string): ImportPart | undefined {
    const { file, url } = this.script;
    if (!file || isPartOfDriver(file)) return undefined;
    const by = this.#isVite ? "vite" : "import";
    return { kind: "import", module: { by, specifier: url, from: url }, path: [name] };
  }

  /** The declaration that `name` refers to in the scope `around`. */
  declarationOf(name: string, around: Scope.Scope | undefined): Declaration {
    const variable = findVariable(name, around);
    const definition = variable?.defs[0];
    if (!variable || !definition) {
      // Node's wrapper around a CommonJS module declares it, or else an earlier line of the REPL does.
      const isConstant = COMMONJS_NAMES.has(name);
      return { identity: name, isConstant, isShared: !isConstant, isPerClosure: false };
    }
    const { scope } = variable;
    const keyword = definition.type === "Variable" ? definition.parent.kind : undefined;
    const isTopLevel = scope.block.type === "Program" || (this.#isVite && isViteBody(scope));
    // A later line of the REPL may assign to the variable, and each line is a script of its own.
    const isReplVariable = isTopLevel && !this.script.file && !this.script.isModule && keyword !== "const";
    const writes = variable.references.filter((reference) => reference.isWrite() && !reference.init);
    const isAssigned = writes.length > 0 || variable.defs.length > 1;
    const isAssignedByFunction = writes.some(({ from }) => from.variableScope !== scope.variableScope);
    // A `var` in a loop is initialised again on every pass.
    const mayBeInitialisedAgain = keyword === "var" && variable.references.some(mayInitialiseInLoop);
    const imported = isAssigned ? undefined : this.#referenceToImport(definition);
    return {
      identity: isReplVariable ? name : variable,
      isTopLevel,
      isConstant: !isReplVariable && !isAssigned && !mayBeInitialisedAgain,
      isShared: isReplVariable || isAssignedByFunction,
      isPerClosure: !isTopLevel && !repeatsWithin(scope, around),
      reference: imported ?? (isTopLevel ? this.#referenceToExportedVariable(name) : undefined),
      alias: isAssigned ? undefined : this.#referenceToAliased(definition, scope),
    };
  }

  #referenceToExportedVariable(name: string): ImportPart | undefined {
    const exportName = this.exports.byVariable.get(name);
    if (exportName === undefined) return undefined;
    const reference = this.referenceToExport(exportName);
    return reference && { ...reference, live: true };
  }

  /** For `const add = wasm.exports.add`, where `wasm` is imported. */
  #referenceToAliased(definition: Scope.Definition, scope: Scope.Scope): ImportPart | undefined {
    const [ownerName, ...path] = aliasedBy(definition) ?? [];
    if (ownerName === undefined) return undefined;
    const ownerDefinition = findVariable(ownerName, scope)?.defs[0];
    const owner = ownerDefinition && this.#referenceToImport(ownerDefinition);
    return owner && { kind: "import", module: owner.module, path: [...owner.path, ...path] };
  }

  /** Undefined unless the definition is an import that a runner can repeat. */
  #referenceToImport(definition: Scope.Definition): ImportPart | undefined {
    const imported = importedBy(definition);
    if (!imported) return undefined;
    const { path, isLive, ...rest } = imported;
    const module: ModuleReference = { ...rest, from: this.script.baseUrl };
    const file = resolveFile(module);
    if (file && isPartOfDriver(file)) return undefined;
    if (module.by === "require") {
      // A function called `require` may have been made for another directory, and have loaded another file.
      const isLoaded = isBuiltin(module.specifier) || (file && file in createRequire(module.from).cache);
      if (!isLoaded) return undefined;
    }
    return isLive ? { kind: "import", module, path, live: true } : { kind: "import", module, path };
  }
}

function findVariable(name: string, scope: Scope.Scope | null | undefined): Scope.Variable | undefined {
  if (!scope) return undefined;
  return scope.set.get(name) ?? findVariable(name, scope.upper);
}

/** Whether this is the top level of a module under vitest, which wraps the module in a block inside a function. */
function isViteBody(scope: Scope.Scope): boolean {
  const wrapper = scope.type === "function" ? scope : scope.upper;
  return wrapper?.type === "function" && wrapper.upper?.block.type === "Program";
}

/** Whether code in `inner` can run several times for one run of `outer`. */
function repeatsWithin(outer: Scope.Scope, inner: Scope.Scope | null | undefined): boolean {
  if (!inner || inner === outer) return false;
  return inner.type === "function" || inner.type === "for" || repeatsWithin(outer, inner.upper);
}

/** True for every initialisation but one that is a statement of the script's top level. */
function mayInitialiseInLoop({ init, identifier, from }: Scope.Reference): boolean {
  if (!init) return false;
  const statements = from.block.type === "Program" ? from.block.body : [];
  const [offset] = rangeOf(identifier);
  return !statements.some((node) => node.type === "VariableDeclaration" && contains(rangeOf(node), offset));
}
