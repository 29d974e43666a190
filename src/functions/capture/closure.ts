import type { Debugger } from "node:inspector";
import type { Scope } from "eslint";
import type { ImportPart } from "../payload.js";
import { type Declaration, declarationsOf, type ScriptDeclarations } from "./declarations.js";
import { type AnyFunction, type FunctionInternals, internalsOf, readVariable, type ScopeValues } from "./inspector.js";
import { contains, isSameRange, type SourceRange } from "./parser.js";
import { offsetOf, type Script, scriptWithId, textOf } from "./scripts.js";
import type { Syntax, VariableUse } from "./syntax.js";

/** One of a closure's free variables. */
export interface CapturedVariable {
  name: string;
  use: VariableUse;
  value: unknown;
  declaration: Declaration;
}

/** The place in a script where a function was written. All closures of the function share it. */
export class ClosureSite {
  readonly declarations: ScriptDeclarations;
  readonly range: SourceRange;
  /** The scope around the function. Undefined if the script does not parse. */
  readonly scope: Scope.Scope | undefined;
  readonly #declarationsByName = new Map<string, Declaration>();

  constructor(script: Script, location: Debugger.Location, source: string) {
    // The engine locates a function at its parameters, which may be after the start of its source.
    const start = textOf(script).lastIndexOf(source, offsetOf(script, location));
    this.declarations = declarationsOf(script);
    this.range = [start, start + source.length];
    this.scope = this.declarations.scopeAround(this.range);
  }

  declarationOf(name: string): Declaration {
    const declaration = this.#declarationsByName.get(name) ?? this.declarations.declarationOf(name, this.scope);
    this.#declarationsByName.set(name, declaration);
    return declaration;
  }
}

const sites = new Map<string, ClosureSite>();

/** One function and the variables around it. The inspector is slow, so it is asked as late and seldom as possible. */
export class Closure {
  readonly fn: AnyFunction;
  readonly syntax: Syntax;
  readonly #location: Debugger.Location;
  /** What the inspector last said. It holds only until the current capture ends. */
  #snapshot: FunctionInternals | undefined;
  /** The variables, once it is known that none of them can change. */
  #constants: CapturedVariable[] | undefined;
  /** Null once it is known that the function is not an export. */
  #export: ImportPart | null | undefined;

  /** `model` is a closure that is known to have the same place and variables. */
  constructor(fn: AnyFunction, syntax: Syntax, model?: Closure) {
    this.fn = fn;
    this.syntax = syntax;
    if (model) {
      this.#location = model.#location;
      this.#constants = model.#constants;
    } else {
      this.#snapshot = internalsOf(fn);
      // A function that has source has a location.
      this.#location = this.#snapshot.location!;
    }
  }

  get script(): Script {
    // The engine keeps a script for as long as one of its functions lives.
    return scriptWithId(this.#location.scriptId)!;
  }

  get site(): ClosureSite {
    const { scriptId, lineNumber, columnNumber } = this.#location;
    const key = `${scriptId}:${lineNumber}:${columnNumber}:${this.syntax.id}`;
    const site = sites.get(key) ?? new ClosureSite(this.script, this.#location, this.syntax.source);
    sites.set(key, site);
    return site;
  }

  scopes(): ScopeValues[] {
    this.#snapshot ??= internalsOf(this.fn);
    return this.#snapshot.scopes;
  }

  /** Call this when a capture ends, because variables may change after that. */
  forgetScopes(): void {
    this.#snapshot = undefined;
  }

  /** The free variables that are not global, with their current values. */
  variables(): CapturedVariable[] {
    if (this.#constants) return this.#constants;
    const { free, ownName } = this.syntax;
    const scopes = this.scopes();
    const variables: CapturedVariable[] = [];
    const add = (name: string, use: VariableUse): void => {
      const scope = scopes.find((scope) => Object.hasOwn(scope, name));
      if (!scope) return;
      variables.push({ name, use, value: readVariable(scope, name), declaration: this.site.declarationOf(name) });
    };
    for (const [name, use] of free) add(name, use);
    // After `fib = memoize(fib)`, the `fib` inside the function means the variable, and not the function itself.
    if (ownName && (ownName.use.isWritten || variables.length > 0) && this.#isOwnNameAssigned(ownName.name)) {
      add(ownName.name, ownName.use);
    }
    // A constant that reads as undefined may not be initialised yet.
    if (variables.every(({ value, declaration }) => declaration.isConstant && value !== undefined)) {
      this.#constants = variables;
    }
    return variables;
  }

  /** Whether this function is the declaration of `name`, and the script also assigns to that name. */
  #isOwnNameAssigned(name: string): boolean {
    const { scope, range } = this.site;
    const definitions = scope?.set.get(name)?.defs ?? [];
    const isDeclaredHere = definitions.some(({ name }) => name.range && contains(range, name.range[0]));
    return isDeclaredHere && !this.site.declarationOf(name).isConstant;
  }

  /** A reference to the function, if it is an export of the ES module in which it was written. */
  asExport(): ImportPart | undefined {
    if (this.#export === undefined) this.#export = this.#findExport() ?? null;
    return this.#export ?? undefined;
  }

  #findExport(): ImportPart | undefined {
    const { declarations, range } = this.site;
    const { byVariable, anonymousDefault } = declarations.exports;
    if (anonymousDefault && isSameRange(anonymousDefault, range)) return declarations.referenceToExport("default");
    for (const [variable, exportName] of byVariable) {
      const scope = this.scopes().findLast((scope) => Object.hasOwn(scope, variable));
      if (scope && readVariable(scope, variable) === this.fn) return declarations.referenceToExport(exportName);
    }
    return undefined;
  }
}
