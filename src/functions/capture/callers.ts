// Two things are not among a function's scopes: an arrow function's `this`, and the module from which a function was
// imported. Both can often be seen in the calls that are submitting it, by pausing the debugger and reading the stack.
import type { Debugger } from "node:inspector";
import { isBuiltin } from "node:module";
import type { Scope } from "eslint";
import type { ImportPart } from "../payload.js";
import type { ClosureSite } from "./closure.js";
import { declarationsOf } from "./declarations.js";
import { post, valuesOf, withDebugger } from "./inspector.js";
import { isProjectFile } from "./module-graph.js";
import { isSameRange, rangeOf, walk } from "./parser.js";
import { knownScripts, offsetOf, refreshScripts, type Script } from "./scripts.js";

/** One frame of the current stack. */
interface Caller {
  script: Script;
  scope: Scope.Scope | undefined;
  /** Evaluates an expression in the frame. Gives undefined if it throws. */
  evaluate(expression: string): { value: unknown } | undefined;
}

/** How many levels of properties to search below an imported value. */
const IMPORT_SEARCH_DEPTH = 2;

/** The `this` of an arrow function, if the function in which it was written is on the stack. */
export function surroundingThis(site: ClosureSite): { value: unknown } | undefined {
  // An arrow function that was stored or returned may come from an earlier call, which had another `this`.
  if (!isArgumentOrLocalVariable(site)) return undefined;
  const owner = scopeOfThis(site.scope);
  return searchCallers(
    (script) => script === site.declarations.script,
    (caller) => (scopeOfThis(caller.scope) === owner ? caller.evaluate("this") : undefined),
  );
}

function isArgumentOrLocalVariable({ declarations: { parsed }, range }: ClosureSite): boolean {
  if (!parsed) return false;
  let found = false;
  walk(parsed.program, (node, parent) => {
    const nodeRange = rangeOf(node);
    if (isSameRange(nodeRange, range)) {
      found ||= parent?.type === "CallExpression" || parent?.type === "VariableDeclarator";
    }
    return nodeRange[0] <= range[0] && range[1] <= nodeRange[1];
  });
  return found;
}

/** The nearest scope that has a `this` of its own. */
function scopeOfThis(scope: Scope.Scope | null | undefined): Scope.Scope | undefined {
  const owner = scope?.variableScope;
  return owner?.block.type === "ArrowFunctionExpression" ? scopeOfThis(owner.upper) : owner;
}

/**
 * References to the functions and namespaces that the project's code on the stack has imported. Nothing else tells
 * which module exports a function that has no source, or that a factory made.
 */
export function callersImports(): Map<unknown, ImportPart> {
  const imports = new Map<unknown, ImportPart>();
  const isUsersCode = ({ file, url }: Script): boolean => (file ? isProjectFile(file) : /eval|REPL/.test(url));
  // The texts of scripts cannot be fetched while the debugger is paused.
  refreshScripts(isUsersCode);
  const seen = new Set<Scope.Scope>();
  searchCallers(isUsersCode, (caller) => {
    for (let scope = caller.scope; scope && !seen.has(scope); scope = scope.upper ?? undefined) {
      seen.add(scope);
      for (const name of scope.set.keys()) {
        const { reference, alias } = declarationsOf(caller.script).declarationOf(name, caller.scope);
        const origin = reference ?? alias;
        if (!origin) continue;
        const part: ImportPart = { kind: "import", module: origin.module, path: origin.path };
        recordImport(caller.evaluate(name)?.value, part, reference ? IMPORT_SEARCH_DEPTH : 0, imports);
      }
    }
  });
  return imports;
}

/** Records that `part` leads to `value`, and does the same for its properties, down to `depth`. */
function recordImport(value: unknown, part: ImportPart, depth: number, imports: Map<unknown, ImportPart>): void {
  if (imports.has(value)) return;
  if (typeof value === "function") imports.set(value, part);
  if (depth === 0 || typeof value !== "object" || value === null) return;
  if (isNamespace(value) || part.path.length === 0) imports.set(value, part);
  // A builtin module's getters may load code or print warnings, and `asBuiltin` finds its functions anyway.
  if (isBuiltin(part.module.specifier)) return;
  for (const key of unchangeableKeys(value)) {
    const memberPart = { ...part, path: [...part.path, key] };
    // The step from a WebAssembly instance to its exports is free.
    const memberDepth = key === "exports" ? depth : depth - 1;
    recordImport(Reflect.get(value, key), memberPart, memberDepth, imports);
  }
}

/** The properties that the driver cannot have changed, so that a runner's copy of the module has the same. */
function unchangeableKeys(value: object): string[] {
  if (Reflect.get(value, Symbol.toStringTag) === "WebAssembly.Instance") return ["exports"];
  return isNamespace(value) || Object.isFrozen(value) ? Object.keys(value) : [];
}

function isNamespace(value: object): boolean {
  return Reflect.get(value, Symbol.toStringTag) === "Module" || Object.hasOwn(value, "__esModule");
}

/** Calls `look` for each frame in a wanted script, innermost first, until it returns something. */
function searchCallers<T>(
  isWanted: (script: Script) => boolean,
  look: (caller: Caller) => T | undefined,
): T | undefined {
  const wanted = knownScripts().filter(isWanted);
  const scriptsById = new Map(wanted.map((script) => [script.id, script]));
  let found: T | undefined;
  let failure: { error: unknown } | undefined;
  const onPause = ({ callFrames }: Debugger.PausedEventDataType): void => {
    try {
      for (const { callFrameId, location } of callFrames) {
        const script = scriptsById.get(location.scriptId);
        if (!script) continue;
        const offset = offsetOf(script, location);
        const scope = declarationsOf(script).scopeAround([offset, offset + 1]);
        found = look({ script, scope, evaluate: (expression) => evaluate(callFrameId, expression) });
        if (found !== undefined) break;
      }
    } catch (error) {
      // Node would turn an error in this listener into a warning.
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
  // The engine releases the group "backtrace" when it resumes.
  const parameters = { callFrameId, expression, silent: true, objectGroup: "backtrace" };
  const reply = post<Debugger.EvaluateOnCallFrameReturnType>("Debugger.evaluateOnCallFrame", parameters);
  return reply.exceptionDetails ? undefined : { value: valuesOf([reply.result])[0] };
}
