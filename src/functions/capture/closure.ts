import type { Debugger } from "node:inspector";
import type { Scope } from "eslint";
import { isSloppyFunction } from "./code.js";
import { evaluateInside } from "./debugger.js";
import { type Declaration, declarationsOf, type ScriptDeclarations } from "./declarations.js";
import { type AnyFunction, type FunctionInternals, internalsOf, lookUp, type ScopeValues } from "./inspector.js";
import { contains, type SourceRange } from "./parser.js";
import { offsetOf, type Script, scriptWithId, textOf } from "./scripts.js";
import type { Syntax, VariableUse } from "./syntax.js";

/** One of a closure's free variables. */
export interface CapturedVariable {
  name: string;
  use: VariableUse;
  value: unknown;
  declaration: Declaration;
  /** Its declaration has not run yet, so that using it throws. */
  isUninitialised?: boolean;
}

/** The place in a script where a function was written. All closures of the function share it. */
export class ClosureSite {
  readonly declarations: ScriptDeclarations;
  readonly range: SourceRange;
  /** The scope around the function. Undefined if the script does not parse. */
  readonly scope: Scope.Scope | undefined;
  readonly #declarationsByName = new Map<string, Declaration>();

  constructor(script: Script, location: Debugger.Location, source: string) {
    // The engine locates a function at its parameters, which may be after the start of its source. The source cannot
    // occur again in between, because it would have to lie inside itself.
    const start = textOf(script).lastIndexOf(source, offsetOf(script, location));
    this.declarations = declarationsOf(script);
    this.range = [start, start + source.length];
    this.scope = this.declarations.scopeAround(this.range);
  }

  declarationOf(name: string): Declaration {
    const [start] = this.range;
    const declaration = this.#declarationsByName.get(name) ?? this.declarations.declarationOf(name, this.scope, start);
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
  readonly #isInModule: boolean;
  /** What the inspector last said. It holds only until the current capture ends. */
  #snapshot: FunctionInternals | undefined;
  /** The variables, once it is known that none of them can change. */
  #constants: CapturedVariable[] | undefined;
  /** The variables that hold `undefined`, and that are known to be initialised. */
  #initialised: Set<string> | undefined;
  #self: { value: unknown } | undefined;

  /** `model` is a closure that is known to have the same place and variables. */
  constructor(fn: AnyFunction, syntax: Syntax, model?: Closure) {
    this.fn = fn;
    this.syntax = syntax;
    if (model) {
      this.#location = model.#location;
      this.#isInModule = model.#isInModule;
      this.#constants = model.#constants;
    } else {
      this.#snapshot = internalsOf(fn);
      // A function that has source has a location.
      this.#location = this.#snapshot.location!;
      this.#isInModule = this.#snapshot.isInModule ?? false;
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

  /** Whether the code around the function is strict. The script is slow to fetch, so it is asked last. */
  get isStrict(): boolean {
    if (this.#isInModule) return true;
    const isPlainFunction = this.syntax.form === "function" && /^function\s*[\w$(]/.test(this.syntax.source);
    return isPlainFunction ? !isSloppyFunction(this.fn, this.syntax) : (this.site.scope?.isStrict ?? true);
  }

  /** The `this` of an arrow function. Undefined if the engine does not show it. */
  readThis(): { value: unknown } | undefined {
    if (!this.#self) {
      const outcome = this.evaluate("this");
      if (outcome && !outcome.threw) this.#self = outcome;
    }
    return this.#self;
  }

  /** Evaluates an expression as if it stood at the start of the function. */
  evaluate(expression: string): ReturnType<typeof evaluateInside> {
    return evaluateInside(this.fn, this.syntax, this.#location, expression);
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
    const uses = [...free];
    // After `fib = memoize(fib)`, the `fib` inside the function means the variable, and not the function itself.
    if (ownName && this.#isOwnNameAssigned(ownName.name)) uses.push([ownName.name, ownName.use]);
    const variables = uses.flatMap(([name, use]) => this.#variable(name, use) ?? []);
    // A constant that reads as undefined may not be initialised yet.
    if (variables.every(({ value, declaration }) => declaration.isConstant && value !== undefined)) {
      this.#constants = variables;
    }
    return variables;
  }

  /** The engine keeps every variable that a function uses in one of its scopes, so the innermost match is the one. */
  #variable(name: string, use: VariableUse): CapturedVariable | undefined {
    const found = lookUp(this.scopes(), name);
    if (!found) return undefined;
    const variable: CapturedVariable = { name, use, value: found.value, declaration: this.site.declarationOf(name) };
    if (found.value === undefined && variable.declaration.mayBeUninitialised) {
      variable.isUninitialised = this.#throwsWhenRead(name);
    }
    return variable;
  }

  /** A scope shows `undefined` for a variable whose declaration has not run, so only reading it tells. */
  #throwsWhenRead(name: string): boolean {
    this.#initialised ??= new Set();
    if (this.#initialised.has(name) || this.syntax.declared.has(name)) return false;
    if (this.evaluate(name)?.threw) return true;
    this.#initialised.add(name);
    return false;
  }

  /** Whether this function is the declaration of `name`, and the script also assigns to that name. */
  #isOwnNameAssigned(name: string): boolean {
    if (!lookUp(this.scopes(), name)) return false;
    const { scope, range } = this.site;
    const definitions = scope?.set.get(name)?.defs ?? [];
    const isDeclaredHere = definitions.some(({ name }) => name.range && contains(range, name.range[0]));
    return isDeclaredHere && !this.site.declarationOf(name).isConstant;
  }
}
