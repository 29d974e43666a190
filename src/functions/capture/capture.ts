// How a function gets from the driver to a runner.
//
// Capture, in the driver (this folder), is synchronous:
// 1. syntax.ts parses the function's source, and finds its free variables. A function that has none travels as its
//    source alone, and needs none of the next steps.
// 2. closure.ts reads the values of those variables through V8's inspector. declarations.ts parses the script around
//    the function, to learn which of them are imports, and which are assigned to.
// 3. The `Packer` turns every value that is reached into a numbered part of the `Payload` (../payload.ts):
//    - by reference, if a runner has the value too: a global, or a module's export (known-values.ts). The driver's own
//      script is never referred to, because loading it would run it (module-graph.ts).
//    - by source, for any other function. Its variables are packed in turn (pack-function.ts, pack-variables.ts).
//    - by copy, for objects (pack-object.ts). Plain data needs no part, and is left to the codec (plain-data.ts).
//    Anything else is refused with `NOT_SERIALIZABLE`, and the path by which it was reached (path.ts).
// 4. For `submit`, ../template.ts splits the payload, so that closures of one function send their code only once.
//
// Restore, in the runner (../restore), loads the modules that the parts refer to, and then builds the parts. Each is
// first created empty and then filled in, so parts may refer to one another in cycles. If a task throws, ../stack.ts
// points its stack back at the driver's files.
//
// A checkpoint's fingerprint is computed from the parts, indices included. To change which parts are made, or in
// which order, makes users' stored checkpoints mismatch.
import { isDeepStrictEqual } from "node:util";
import { invalidOption } from "../../common/errors.js";
import { moduleTaskPart } from "../module-task.js";
import { isFromModule, type ModuleReference, type Part, type Payload } from "../payload.js";
import type { AnyFunction } from "./inspector.js";
import { driverFiles, loadingFor, resolveFile } from "./module-graph.js";
import { functionName, isBare, packBareFunction, packFunction } from "./pack-function.js";
import { packObject } from "./pack-object.js";
import { Packer } from "./packer.js";
import { cannotTravel } from "./path.js";
import { shortHash, sourceOf, type Syntax, syntaxOf } from "./syntax.js";

export interface CapturedFunction {
  name: string;
  /** Identifies the code. It is the same for all closures of one function. */
  key: string;
  /** Refers to the caller's live data, so it must be encoded before the caller runs again. */
  payload: Payload;
}

/** Functions whose capture can never differ from the first. */
const permanentCaptures = new WeakMap<AnyFunction, CapturedFunction>();
/** Functions without free variables. All that have the same source and name share a capture. */
const selfContainedCaptures = new WeakMap<Syntax, CapturedFunction>();
/** The latest capture of each source that holds nothing that a task could change. */
const statelessCaptures = new WeakMap<Syntax | AnyFunction, CapturedFunction>();
const resolvedFiles = new WeakMap<ModuleReference, string | undefined>();

/**
 * Captures a function with everything that it refers to. Returns the same object as an earlier call did when runners
 * can safely reuse the function that they restored from that one.
 */
export function captureFunction(fn: AnyFunction): CapturedFunction {
  if (typeof fn !== "function") throw invalidOption("fn", fn, "Pass a function, or a moduleTask().");
  const known = permanentCaptures.get(fn);
  if (known) return known;

  if (moduleTaskPart(fn)) {
    const captured = captureWithPacker(fn, undefined);
    permanentCaptures.set(fn, captured);
    return captured;
  }
  const syntax = syntaxOf(sourceOf(fn));
  if (syntax?.free.size === 0 && isBare(fn, syntax)) return captureSelfContained(fn, syntax);
  return captureWithPacker(fn, syntax);
}

function captureSelfContained(fn: AnyFunction, syntax: Syntax): CapturedFunction {
  const name = taskName(fn);
  let captured = selfContainedCaptures.get(syntax);
  if (captured?.name !== name) {
    captured = { name, key: syntax.id, payload: { parts: [packBareFunction(fn, syntax)] } };
    selfContainedCaptures.set(syntax, captured);
  }
  // A function that uses its own name could read properties that it is given later.
  if (!syntax.ownName) permanentCaptures.set(fn, captured);
  return captured;
}

function captureWithPacker(fn: AnyFunction, syntax: Syntax | undefined): CapturedFunction {
  const name = taskName(fn);
  const packer = new Packer({ packFunction, packObject });
  const parts = packer.packTask(fn, functionName(fn));
  const { hasState } = packer;
  const last = statelessCaptures.get(syntax ?? fn);
  if (last && !hasState && isDeepStrictEqual(last.payload.parts, parts)) return last;

  const key = syntax?.id ?? keyWithoutSource(name, parts);
  const captured = { name, key, payload: { ...payloadOf(parts, name), hasState } };
  if (!hasState) statelessCaptures.set(syntax ?? fn, captured);
  return captured;
}

function taskName(fn: AnyFunction): string {
  return functionName(fn) || "anonymous";
}

function keyWithoutSource(name: string, [root]: Part[]): string {
  const isReference = root?.kind === "import" || root?.kind === "global";
  return shortHash(isReference ? JSON.stringify(root) : name);
}

function payloadOf(parts: Part[], name: string): Payload {
  if (!parts.some(isFromModule)) return { parts };
  const imported = importedFiles(parts);
  const script = imported.find((file) => driverFiles().includes(file));
  if (script) {
    const what = `is a module task in ${script}, the driver's own script, which is never run on a worker`;
    throw cannotTravel({ key: name }, what, "Pass the function itself, or move it to another module.");
  }
  const callsImport = parts.some(({ kind }) => kind === "importer");
  return { parts, loading: loadingFor(imported, callsImport) };
}

function importedFiles(parts: Part[]): string[] {
  return parts.flatMap((part) => {
    if (part.kind !== "import") return [];
    if (!resolvedFiles.has(part.module)) resolvedFiles.set(part.module, resolveFile(part.module));
    return resolvedFiles.get(part.module) ?? [];
  });
}
