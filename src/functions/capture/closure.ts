import type { Debugger } from "node:inspector";
import type { Scope as LexicalScope } from "eslint";
import type { ImportPart } from "../payload.js";
import { type Declaration, type ScriptDeclarations, outlineOf } from "./declarations.js";
import { type AnyFunction, type Internals, internalsOf, readVariable, type Scope } from "./inspector.js";
import { modelFor, noteClosure } from "./loops.js";
import { contains, type Range } from "./parser.js";
import { offsetOf, type Script, scriptWithId, textOf } from "./scripts.js";
import type { Syntax, Use } from "./syntax.js";

export interface Variable {
  name: string;
  use: Use;
  value: unknown;
  declaration: Declaration;
}

/** The place where a function was written. All its closures share it. */
export class ClosureSite {
  readonly outline: ScriptDeclarations;
  readonly range: Range;
  readonly scope: LexicalScope.Scope | undefined;
  readonly #declarations = new Map<string, Declaration>();

  constructor(script: Script, location: Debugger.Location, source: string) {
    const start = textOf(script).lastIndexOf(source, offsetOf(script, location));
    this.outline = outlineOf(script);
    this.range = [start, start + source.length];
    this.scope = this.outline.scopeAround(this.range);
  }

  declarationOf(name: string): Declaration {
    if (!this.#declarations.has(name)) this.#declarations.set(name, this.outline.declarationOf(name, this.scope));
    return this.#declarations.get(name)!;
  }
}

const sites = new Map<string, ClosureSite>();
const closures = new WeakMap<AnyFunction, Closure>();

export function closureOf(fn: AnyFunction, syntax: Syntax): Closure {
  let closure = closures.get(fn);
  if (!closure) {
    closures.set(fn, (closure = new Closure(fn, syntax, modelFor(syntax))));
    noteClosure(closure);
  }
  return closure;
}

/** One function and what surrounds it. It asks the inspector as late and as seldom as it can. */
export class Closure {
  readonly #location: Debugger.Location;
  /** The snapshot taken at construction, which is good until the capture returns. */
  #fresh: Internals | undefined;
  #constants: Variable[] | undefined;
  #export: ImportPart | null | undefined;

  constructor(
    readonly fn: AnyFunction,
    readonly syntax: Syntax,
    model?: Closure,
  ) {
    this.#fresh = model ? undefined : internalsOf(fn);
    this.#location = model ? model.#location : this.#fresh!.location!;
    this.#constants = model && model.#constants;
  }

  get script(): Script {
    return scriptWithId(this.#location.scriptId)!;
  }

  get site(): ClosureSite {
    const { scriptId, lineNumber, columnNumber } = this.#location;
    const key = `${scriptId}:${lineNumber}:${columnNumber}:${this.syntax.id}`;
    if (!sites.has(key)) sites.set(key, new ClosureSite(this.script, this.#location, this.syntax.source));
    return sites.get(key)!;
  }

  scopes(): Scope[] {
    return (this.#fresh ??= internalsOf(this.fn)).scopes;
  }

  /** Call when a capture ends: variables may change after that. */
  forgetScopes(): void {
    this.#fresh = undefined;
  }

  /** The free variables that are not global, as they are now. */
  variables(): Variable[] {
    if (this.#constants) return this.#constants;
    const { free, ownName } = this.syntax;
    const scopes = this.scopes();
    const variables: Variable[] = [];
    const add = (name: string, use: Use): void => {
      const scope = scopes.find((scope) => Object.hasOwn(scope, name));
      if (scope)
        variables.push({ name, use, value: readVariable(scope, name), declaration: this.site.declarationOf(name) });
    };
    for (const [name, use] of free) add(name, use);
    // After `fib = memoize(fib)`, the `fib` inside the function is no longer the function.
    if (ownName && (ownName.use.isWritten || variables.length > 0) && this.#isRedefined(ownName.name)) {
      add(ownName.name, ownName.use);
    }
    if (variables.every(({ value, declaration }) => declaration.isConstant && value !== undefined)) {
      this.#constants = variables;
    }
    return variables;
  }

  #isRedefined(name: string): boolean {
    const variable = this.site.scope?.set.get(name);
    const isThisOne = variable?.defs.some(
      (definition) => definition.name.range && contains(this.site.range, definition.name.range[0]),
    );
    return isThisOne === true && !this.site.declarationOf(name).isConstant;
  }

  /** Where a runner finds it, if it is an export of the ES module in which it was written. */
  asExport(): ImportPart | undefined {
    if (this.#export === undefined) this.#export = this.#findExport() ?? null;
    return this.#export ?? undefined;
  }

  #findExport(): ImportPart | undefined {
    const { outline, range } = this.site;
    const { byVariable, anonymousDefault } = outline.exports;
    if (anonymousDefault?.[0] === range[0] && anonymousDefault[1] === range[1]) return outline.exported("default");
    for (const [variable, exportName] of byVariable) {
      const scope = this.scopes().findLast((scope) => Object.hasOwn(scope, variable));
      if (scope && readVariable(scope, variable) === this.fn) return outline.exported(exportName);
    }
    return undefined;
  }
}
