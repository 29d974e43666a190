import { createRequire, isBuiltin } from "node:module";
import type { Scope } from "eslint";
import type { Identifier, Node } from "estree";
import { isInheritedScript } from "../inheritance.js";
import type { ImportPart, ModuleReference } from "../payload.js";
import { aliasedBy, exportsOf, importedBy, type ModuleExports, viteExportsOf } from "./import-syntax.js";
import { COMMONJS_NAMES } from "./known-values.js";
import { isPartOfDriver, resolveFile } from "./module-graph.js";
import { contains, type Parents, type ParsedCode, parseWithScopes, rangeOf, type SourceRange, walk } from "./parser.js";
import { type Script, textOf } from "./scripts.js";

/** What the script around a function says about one of the function's free variables. */
export interface Declaration {
  /** The same value for all uses of one declaration, to key a map by. */
  identity: unknown;
  /** Absent if the script does not declare it. */
  variable?: Scope.Variable;
  /** The variable is declared in a scope that runs only once. */
  isTopLevel?: boolean;
  /** The variable has come to this runner with a task's function. */
  isInherited?: boolean;
  /** The variable never changes once it is initialised. */
  isConstant: boolean;
  /** Some function assigns to the variable, so the functions that use it must share it on a runner too. */
  isShared: boolean;
  /** The function may exist before the declaration has run and given the variable its value. */
  mayBeUninitialised?: boolean;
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
  readonly exports: ModuleExports = { byVariable: new Map(), namesByVariable: new Map() };
  /** vitest has rewritten the script's imports and exports, and wrapped it in a function. */
  readonly #isVite: boolean;
  #parents: Parents | undefined;
  #imports: { name: string; reference: ImportPart }[] | undefined;

  constructor(script: Script) {
    const text = textOf(script);
    this.script = script;
    this.#isVite = /^.*\b__vite_ssr_import__,/.test(text.slice(0, 500));
    if (!script.isModule) this.parsed = parseWithScopes(text, "commonjs");
    // The REPL's input is not a module, but may have `await` at the top level as a module does.
    this.parsed ??= parseWithScopes(text, "module");
    if (this.parsed) this.exports = this.#isVite ? viteExportsOf(this.parsed) : exportsOf(this.parsed);
  }

  /** The script is an ES module, or was one before vitest rewrote it. */
  get isEsModule(): boolean {
    return this.script.isModule || this.#isVite;
  }

  get parents(): Parents {
    if (this.#parents) return this.#parents;
    const parents: Parents = new Map();
    const record = (node: Node, parent?: Node): void => {
      parents.set(node, parent);
    };
    if (this.parsed) walk(this.parsed.program, record);
    this.#parents = parents;
    return parents;
  }

  /** The variables that the script declares outside any block or function. */
  get topLevelVariables(): Scope.Variable[] {
    const scopes = this.parsed?.scopes.scopes ?? [];
    return scopes.filter((scope) => this.isTopLevel(scope)).flatMap(({ variables }) => variables);
  }

  /** The variables of the top level that hold an import which a runner can repeat. */
  get imports(): { name: string; reference: ImportPart }[] {
    this.#imports ??= this.topLevelVariables.flatMap(({ name, defs: [definition], scope }) => {
      const reference = definition && importedBy(definition) && this.declarationOf(name, scope).reference;
      return reference ? { name, reference } : [];
    });
    return this.#imports;
  }

  isTopLevel(scope: Scope.Scope): boolean {
    return scope.block.type === "Program" || (this.#isVite && isViteBody(scope));
  }

  /** Whether this node holds the statements of the top level. */
  isTopLevelBlock(node: Node): boolean {
    if (node.type === "Program") return true;
    const scope = this.#isVite && node.type === "BlockStatement" ? this.parsed?.scopes.acquire(node) : undefined;
    return scope ? this.isTopLevel(scope) : false;
  }

  /** The variable that an identifier refers to. */
  variableAt(identifier: Identifier): Scope.Variable | undefined {
    const [start] = rangeOf(identifier);
    return findVariable(identifier.name, this.scopeAround([start, start + 1]));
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

  /** The declaration that `name` refers to in the scope `around`, for a function that starts at `offset`. */
  declarationOf(name: string, around: Scope.Scope | undefined, offset = 0): Declaration {
    const variable = findVariable(name, around);
    const definition = variable?.defs[0];
    if (!variable || !definition) {
      // Node's wrapper around a CommonJS module declares it, or else an earlier line of the REPL does.
      const isConstant = COMMONJS_NAMES.has(name);
      return {
        identity: name,
        isTopLevel: !isConstant && this.script.url.startsWith("REPL"),
        isConstant,
        isShared: !isConstant,
      };
    }
    const { scope } = variable;
    if (isInheritedScript(this.script) && scope.upper?.block.type === "Program") {
      // A runner sets these once. One that the driver's functions assign to holds a box, which the code reads for itself.
      const mayBeUninitialised = definition.type === "Variable" && definition.parent.kind === "let";
      return { identity: variable, variable, isInherited: true, isConstant: true, isShared: false, mayBeUninitialised };
    }
    const keyword = definition.type === "Variable" ? definition.parent.kind : undefined;
    // The engine reuses the script of an `eval`, which has no URL, so its top level may run many times.
    const isTopLevel = this.isTopLevel(scope) && this.script.url !== "";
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
      variable,
      isTopLevel,
      isConstant: !isReplVariable && !isAssigned && !mayBeInitialisedAgain,
      isShared: isReplVariable || isAssignedByFunction,
      mayBeUninitialised:
        isLexicalWithValue(definition) && !isSureToRunFirst(definition.node as Node, scope, around, offset),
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

function isLexicalWithValue(definition: Scope.Definition): boolean {
  if (definition.type === "ClassName") return true;
  return definition.type === "Variable" && definition.parent.kind !== "var" && Boolean(definition.node.init);
}

/** Whether a declaration in `scope` runs before the function at `offset` can be made. */
function isSureToRunFirst(node: Node, scope: Scope.Scope, around: Scope.Scope | undefined, offset: number): boolean {
  // A function declaration is hoisted above the variable's.
  for (let inner = around; inner && inner !== scope; inner = inner.upper ?? undefined) {
    if (inner.block.type === "FunctionDeclaration") return false;
  }
  const isHoisted = around?.childScopes.some(
    ({ block }) => block.type === "FunctionDeclaration" && rangeOf(block)[0] === offset,
  );
  return !isHoisted && rangeOf(node)[1] <= offset;
}

/** True for every initialisation but one that is a statement of the script's top level. */
function mayInitialiseInLoop({ init, identifier, from }: Scope.Reference): boolean {
  if (!init) return false;
  const statements = from.block.type === "Program" ? from.block.body : [];
  const [offset] = rangeOf(identifier);
  return !statements.some((node) => node.type === "VariableDeclaration" && contains(rangeOf(node), offset));
}
