import { createRequire, isBuiltin } from "node:module";
import type { Scope } from "eslint";
import type { Node } from "estree";
import type { ImportPart, ModuleReference } from "../payload.js";
import { aliasedBy, type Exports, exportsOf, type Imported, importedBy, viteExportsOf } from "./import-syntax.js";
import { isPartOfDriver, resolveFile } from "./module-graph.js";
import { contains, parse, type ParsedCode, type Range, rangeOf } from "./parser.js";
import { type Script, textOf } from "./scripts.js";

/** What the script around a function says of one of its free variables. */
export interface Declaration {
  /** Equal for all uses of one declaration. */
  identity: unknown;
  /** Its scope runs only once. */
  isTopLevel?: boolean;
  /** Once initialised, it never changes. */
  isConstant: boolean;
  /** Some function assigns to it, so those that use it must share it. */
  isShared: boolean;
  /** Each run of the variable's scope makes this function once, so two closures of it do not share the variable. */
  isPerClosure: boolean;
  /** Where a runner finds it. */
  reference?: ImportPart;
  /** Where it was copied from, for a value that cannot travel otherwise. */
  alias?: ImportPart;
}

const MODULE_WRAPPER = new Set(["require", "module", "exports", "__dirname", "__filename"]);
const outlines = new WeakMap<Script, ScriptDeclarations>();

export function outlineOf(script: Script): ScriptDeclarations {
  if (!outlines.has(script)) outlines.set(script, new ScriptDeclarations(script));
  return outlines.get(script)!;
}

/** The declarations of one script. */
export class ScriptDeclarations {
  readonly exports: Exports = { byVariable: new Map() };
  readonly parsed: ParsedCode | undefined;
  readonly isVite: boolean;

  constructor(readonly script: Script) {
    const text = textOf(script);
    this.isVite = /^.*\b__vite_ssr_import__,/.test(text.slice(0, 500));
    // The REPL allows await at the top level, as modules do.
    this.parsed = (script.isModule ? undefined : parse(text, "commonjs")) ?? parse(text, "module");
    if (!this.parsed) return;
    const { program, scopes } = this.parsed;
    const declaredBy = (node: Node): string[] => scopes.getDeclaredVariables(node).map(({ name }) => name);
    this.exports = this.isVite ? viteExportsOf(program) : exportsOf(program, declaredBy);
  }

  /** The innermost scope that holds the whole range and more. */
  scopeAround([start, end]: Range): Scope.Scope | undefined {
    const surrounds = ({ block }: Scope.Scope): boolean => {
      const range = rangeOf(block);
      return block.type === "Program" || (contains(range, start) && end <= range[1] && range[0] !== start);
    };
    let scope: Scope.Scope | undefined;
    for (let inner = this.parsed?.scopes.globalScope as Scope.Scope | undefined; inner;) {
      scope = inner;
      inner = scope.childScopes.find(surrounds);
    }
    return scope;
  }

  /** A reference to one of this module's exports, unless runners may not load it. */
  exported(name: string): ImportPart | undefined {
    const { file, url } = this.script;
    if (!file || isPartOfDriver(file)) return undefined;
    return { kind: "import", module: { by: this.isVite ? "vite" : "import", specifier: url, from: url }, path: [name] };
  }

  declarationOf(name: string, around: Scope.Scope | undefined): Declaration {
    const variable = find(name, around);
    const [definition] = variable?.defs ?? [];
    if (!variable || !definition) {
      const isConstant = MODULE_WRAPPER.has(name);
      return { identity: name, isConstant, isShared: !isConstant, isPerClosure: false };
    }
    const { scope } = variable;
    const keyword = definition.type === "Variable" ? definition.parent.kind : undefined;
    const isTopLevel = scope.block.type === "Program" || (this.isVite && isViteBody(scope));
    // In the REPL, a later line may assign to it.
    const isOpen = isTopLevel && !this.script.file && !this.script.isModule && keyword !== "const";
    const writes = variable.references.filter((reference) => reference.isWrite() && !reference.init);
    const isAssigned = writes.length > 0 || variable.defs.length > 1;
    const alias = isAssigned ? undefined : aliasedBy(definition);
    return {
      identity: isOpen ? name : variable,
      isTopLevel,
      // A `var` in a loop is initialised again and again.
      isConstant: !isOpen && !isAssigned && (keyword !== "var" || variable.references.every(isOutsideLoops)),
      isShared: isOpen || writes.some(({ from }) => from.variableScope !== scope.variableScope),
      isPerClosure: !isTopLevel && !repeatsWithin(scope, around),
      reference:
        (isAssigned ? undefined : this.#referenceTo(importedBy(definition))) ?? this.#exportOf(variable, isTopLevel),
      alias: alias && this.#follow(alias, scope),
    };
  }

  #exportOf({ name }: Scope.Variable, isTopLevel: boolean): ImportPart | undefined {
    const exportName = isTopLevel ? this.exports.byVariable.get(name) : undefined;
    const reference = exportName === undefined ? undefined : this.exported(exportName);
    return reference && { ...reference, live: true };
  }

  #follow([head, ...path]: string[], scope: Scope.Scope): ImportPart | undefined {
    const [definition] = find(head!, scope)?.defs ?? [];
    const base = definition && this.#referenceTo(importedBy(definition));
    return base && { kind: "import", module: base.module, path: [...base.path, ...path] };
  }

  #referenceTo(imported: Imported | undefined): ImportPart | undefined {
    if (!imported) return undefined;
    const { path, isLive, ...rest } = imported;
    const module: ModuleReference = { ...rest, from: this.script.base };
    const file = resolveFile(module);
    if (file && isPartOfDriver(file)) return undefined;
    // A function called `require` may have been made for another directory.
    const isLoaded = isBuiltin(module.specifier) || (file && file in createRequire(module.from).cache);
    if (module.by === "require" && !isLoaded) return undefined;
    return isLive ? { kind: "import", module, path, live: true } : { kind: "import", module, path };
  }
}

function find(name: string, scope: Scope.Scope | null | undefined): Scope.Variable | undefined {
  return scope ? (scope.set.get(name) ?? find(name, scope.upper)) : undefined;
}

/** vitest wraps a module in a block, in a function. */
function isViteBody({ type, upper }: Scope.Scope): boolean {
  const wrapper = type === "function" ? { upper } : upper?.type === "function" ? upper : undefined;
  return wrapper?.upper?.block.type === "Program";
}

/** Whether code in `inner` can run several times for one run of `outer`. */
function repeatsWithin(outer: Scope.Scope, inner: Scope.Scope | null | undefined): boolean {
  if (!inner || inner === outer) return false;
  return inner.type === "function" || inner.type === "for" || repeatsWithin(outer, inner.upper);
}

function isOutsideLoops({ init, identifier, from }: Scope.Reference): boolean {
  if (!init) return true;
  const { block } = from;
  const body = block.type === "Program" ? block.body : [];
  return body.some((node) => node.type === "VariableDeclaration" && contains(rangeOf(node), rangeOf(identifier)[0]));
}
