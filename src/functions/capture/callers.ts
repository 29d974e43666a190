import type { Debugger } from "node:inspector";
import { isBuiltin } from "node:module";
import type { Scope } from "eslint";
import type { ImportPart } from "../payload.js";
import type { ClosureSite } from "./closure.js";
import { outlineOf } from "./declarations.js";
import { post, valuesOf, withDebugger } from "./inspector.js";
import { isProjectFile } from "./module-graph.js";
import { rangeOf, walk } from "./parser.js";
import { knownScripts, offsetOf, refreshScripts, type Script } from "./scripts.js";

// Two things are not among a function's scopes, but can be seen in the code that is submitting it.

interface Caller {
  script: Script;
  scope: Scope.Scope | undefined;
  /** Undefined if the expression throws. */
  evaluate(expression: string): { value: unknown } | undefined;
}

/** The `this` of an arrow function that was written in one of the calls now under way. */
export function surroundingThis(site: ClosureSite): { value: unknown } | undefined {
  const { script, parsed } = site.outline;
  // One that was stored or returned may come from an earlier call, on another object.
  let isLocal = false;
  if (parsed) {
    walk(parsed.program, (node, parent) => {
      const [start, end] = rangeOf(node);
      if (start === site.range[0] && end === site.range[1]) {
        isLocal ||= parent?.type === "CallExpression" || parent?.type === "VariableDeclarator";
      }
      return start <= site.range[0] && site.range[1] <= end;
    });
  }
  if (!isLocal) return undefined;
  const owner = ownerOfThis(site.scope);
  return searchCallers(
    (other) => other === script,
    (caller) => (ownerOfThis(caller.scope) === owner ? caller.evaluate("this") : undefined),
  );
}

function ownerOfThis(scope: Scope.Scope | null | undefined): Scope.Scope | undefined {
  const owner = scope?.variableScope;
  return owner?.block.type === "ArrowFunctionExpression" ? ownerOfThis(owner.upper) : owner;
}

/** The functions and namespaces that the callers import. It is how to know one with no source, or made by a factory. */
export function callersImports(): Map<unknown, ImportPart> {
  const imports = new Map<unknown, ImportPart>();
  const isWanted = ({ file, url }: Script): boolean => (file ? isProjectFile(file) : /eval|REPL/.test(url));
  // Their texts cannot be fetched during the pause.
  refreshScripts(isWanted);
  const seen = new Set<Scope.Scope>();
  searchCallers(isWanted, (caller) => {
    for (let scope = caller.scope; scope && !seen.has(scope); scope = scope.upper ?? undefined) {
      seen.add(scope);
      for (const name of scope.set.keys()) {
        const { reference, alias } = outlineOf(caller.script).declarationOf(name, caller.scope);
        const { module, path = [] } = reference ?? alias ?? {};
        if (module) note(caller.evaluate(name)?.value, { kind: "import", module, path }, reference ? 2 : 0, imports);
      }
    }
  });
  return imports;
}

/** Looks only into what cannot have been changed on the driver: namespaces, and WebAssembly's frozen exports. */
function note(value: unknown, part: ImportPart, depth: number, imports: Map<unknown, ImportPart>): void {
  if (imports.has(value)) return;
  if (typeof value === "function") imports.set(value, part);
  if (depth === 0 || typeof value !== "object" || value === null) return;
  const tag: unknown = Reflect.get(value, Symbol.toStringTag);
  const isNamespace = tag === "Module" || Object.hasOwn(value, "__esModule") || part.path.length === 0;
  if (isNamespace) imports.set(value, part);
  // A builtin's getters may load or warn, and its functions are found in another way.
  if (isBuiltin(part.module.specifier)) return;
  const isFixed = tag === "Module" || Object.hasOwn(value, "__esModule") || Object.isFrozen(value);
  for (const key of tag === "WebAssembly.Instance" ? ["exports"] : isFixed ? Object.keys(value) : []) {
    note(
      Reflect.get(value, key),
      { ...part, path: [...part.path, key] },
      key === "exports" ? depth : depth - 1,
      imports,
    );
  }
}

function searchCallers<T>(
  isWanted: (script: Script) => boolean,
  look: (caller: Caller) => T | undefined,
): T | undefined {
  const scripts = new Map(knownScripts().flatMap((script) => (isWanted(script) ? [[script.id, script] as const] : [])));
  let found: T | undefined;
  let failure: { error: unknown } | undefined;
  const onPause = ({ callFrames }: Debugger.PausedEventDataType): void => {
    try {
      for (const { callFrameId, location } of callFrames) {
        const script = scripts.get(location.scriptId);
        if (!script || found !== undefined) continue;
        const offset = offsetOf(script, location);
        const scope = outlineOf(script).scopeAround([offset, offset + 1]);
        found = look({ script, scope, evaluate: (expression) => evaluate(callFrameId, expression) });
      }
    } catch (error) {
      failure = { error };
    } finally {
      post("Debugger.resume");
    }
  };
  withDebugger("Debugger.paused", onPause, () => {
    // eslint-disable-next-line no-debugger -- our own session hears it, and resumes at once
    debugger;
  });
  if (failure) throw failure.error;
  return found;
}

function evaluate(callFrameId: string, expression: string): { value: unknown } | undefined {
  const parameters = { callFrameId, expression, silent: true, objectGroup: "backtrace" };
  const reply = post<Debugger.EvaluateOnCallFrameReturnType>("Debugger.evaluateOnCallFrame", parameters);
  return reply.exceptionDetails ? undefined : { value: valuesOf([reply.result])[0] };
}
