// A function's scopes do not say from which module it was imported. That can often be seen in the calls that are
// submitting it, by pausing the debugger and reading the stack.
import type { Debugger } from "node:inspector";
import { isBuiltin } from "node:module";
import type { Scope } from "eslint";
import type { ImportPart } from "../payload.js";
import { evaluateInFrame, withPauses } from "./debugger.js";
import { declarationsOf } from "./declarations.js";
import { isProjectFile } from "./module-graph.js";
import { knownScripts, offsetOf, refreshScripts, type Script } from "./scripts.js";

/** One frame of the current stack. */
interface Caller {
  script: Script;
  scope: Scope.Scope | undefined;
  frame: Debugger.CallFrame;
}

/** How many levels of properties to search below an imported value. */
const IMPORT_SEARCH_DEPTH = 2;

/**
 * References to the functions and namespaces that the project's code on the stack has imported. Nothing else tells
 * which module exports a function that has no source, or that a factory made.
 */
export function callersImports(): Map<unknown, ImportPart[]> {
  const imports = new Map<unknown, ImportPart[]>();
  const isUsersCode = ({ file, url }: Script): boolean => (file ? isProjectFile(file) : /eval|REPL/.test(url));
  // The texts of scripts cannot be fetched while the debugger is paused.
  refreshScripts(isUsersCode);
  const seen = new Set<Scope.Scope>();
  forEachCaller(isUsersCode, (caller) => {
    for (let scope = caller.scope; scope && !seen.has(scope); scope = scope.upper ?? undefined) {
      seen.add(scope);
      for (const name of scope.set.keys()) {
        const { reference, alias } = declarationsOf(caller.script).declarationOf(name, caller.scope);
        const origin = reference ?? alias;
        if (!origin) continue;
        const part: ImportPart = { kind: "import", module: origin.module, path: origin.path };
        const { value } = evaluateInFrame(caller.frame, name);
        recordImport(value, part, reference ? IMPORT_SEARCH_DEPTH : 0, imports);
      }
    }
  });
  return imports;
}

/** Records that `part` leads to `value`, and does the same for its properties, down to `depth`. */
function recordImport(value: unknown, part: ImportPart, depth: number, imports: Map<unknown, ImportPart[]>): void {
  if (typeof value === "function") imports.set(value, [...(imports.get(value) ?? []), part]);
  if (imports.has(value)) return;
  if (depth === 0 || typeof value !== "object" || value === null) return;
  if (isNamespace(value) || part.path.length === 0) imports.set(value, [part]);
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

/** Calls `look` for each frame in a wanted script, innermost first. */
function forEachCaller(isWanted: (script: Script) => boolean, look: (caller: Caller) => void): void {
  const wanted = knownScripts().filter(isWanted);
  const scriptsById = new Map(wanted.map((script) => [script.id, script]));
  const onPause = (frames: Debugger.CallFrame[]): "resume" => {
    for (const frame of frames) {
      const script = scriptsById.get(frame.location.scriptId);
      if (!script) continue;
      const offset = offsetOf(script, frame.location);
      look({ script, frame, scope: declarationsOf(script).scopeAround([offset, offset + 1]) });
    }
    return "resume";
  };
  withPauses(onPause, () => {
    // eslint-disable-next-line no-debugger -- our own session hears it, and resumes at once
    debugger;
  });
}
