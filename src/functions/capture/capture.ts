// How a function gets from the driver to a runner.
//
// Capture, in the driver (this folder), is synchronous:
// 1. syntax.ts parses the function's source, and finds its free variables. A function that has none travels as its
//    source alone, and needs none of the next steps.
// 2. closure.ts reads the values of those variables through V8's inspector. declarations.ts parses the script around
//    the function, to learn which of them are imports, and which are assigned to. What a scope does not show, which is
//    an arrow function's `this` and which closures share a variable, is read from inside a call (debugger.ts).
// 3. The `Packer` turns every value that is reached into a numbered part of the `Payload` (../payload.ts):
//    - by reference, if a runner has the value too: a global, or a module's export (known-values.ts) that the driver has
//      not assigned to (exports.ts). The driver's own script is never referred to, because loading it would run it
//      (module-graph.ts).
//    - by source, for any other function. Its variables are packed in turn (pack-function.ts, pack-variables.ts).
//    - by copy, for objects (pack-object.ts). Plain data needs no part, and is left to the codec (plain-data.ts).
//    Anything else is refused with `NOT_SERIALIZABLE`, and the path by which it was reached (path.ts).
// 4. reconcile.ts looks at what the task reaches through its imports. It lists the copies that a module has too, such as
//    the members of an enum, and warns of state that the driver has changed in a module (settings.ts).
// 5. For `submit`, ../template.ts splits the payload, so that closures of one function send their code only once.
//
// Restore, in the runner (../restore), loads the modules that the parts refer to, and then builds the parts. Each is
// first created empty and then filled in, so parts may refer to one another in cycles. If a task throws, ../stack.ts
// points its stack back at the driver's files.
//
// A checkpoint's fingerprint is computed from the parts, indices included. To change which parts are made, or in
// which order, makes users' stored checkpoints mismatch. ../refinements.ts lists what can be added without that.
import { isDeepStrictEqual } from "node:util";
import { codeOf, invalidOption } from "../../common/errors.js";
import { notifyOnce } from "../../common/notify.js";
import { moduleTaskPart } from "../module-task.js";
import { isFromModule, type FunctionPart, type Part, type Payload } from "../payload.js";
import { shortHash, sourceOf } from "../source.js";
import { closureOf } from "./closure-cache.js";
import { identityOf } from "./identities.js";
import { fileOf } from "./import-changes.js";
import { type AnyFunction, hasInspector } from "./inspector.js";
import { driverFiles, loadingFor } from "./module-graph.js";
import { functionName, isBare, packBareFunction, packFunction } from "./pack-function.js";
import { packObject } from "./pack-object.js";
import { type Fallback, Packer, type PartMakers } from "./packer.js";
import { cannotTravel, type ValuePath, type Warning } from "./path.js";
import { reconcile } from "./reconcile.js";
import { partsToResend } from "./resend.js";
import { type Syntax, syntaxOf } from "./syntax.js";

export interface CapturedFunction {
  name: string;
  /** Identifies the code. It is the same for all closures of one function. */
  key: string;
  /** Refers to the caller's live data, so it must be encoded before the caller runs again. */
  payload: Payload;
}

/** What differs between packing in the driver and in a runner. */
export interface Packing {
  makers: PartMakers;
  identityOf(value: unknown): number | undefined;
  warn(warning: Warning): void;
}

export const DRIVERS_PACKING: Packing = {
  makers: { packFunction, packObject },
  identityOf,
  warn: ({ topic, message }) => notifyOnce(topic, message),
};

/** Functions whose capture can never differ from the first. */
const permanentCaptures = new WeakMap<AnyFunction, CapturedFunction>();
/** Functions without free variables. All that have the same source and name share a capture. */
const selfContainedCaptures = new WeakMap<Syntax, CapturedFunction>();
/** In a runner: the functions that are sent on as they came. */
const resentCaptures = new WeakMap<Part[], CapturedFunction>();
/** The latest capture of each source that holds nothing that a task could change. */
const statelessCaptures = new WeakMap<Syntax | AnyFunction, { values: Payload; captured: CapturedFunction }>();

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
  const resent = partsToResend(fn);
  if (resent) return captureResent(resent);
  const syntax = syntaxOf(sourceOf(fn));
  // The pause that this needs costs time for each frame of the stack, which is about half as deep here as in the packer.
  if (syntax?.thisUse && hasInspector()) closureOf(fn, syntax).readThis();
  // A function that uses its own name could read properties that it is given later, or mean another function by it.
  if (!syntax || syntax.free.size > 0 || syntax.ownName || !isBare(fn, syntax)) return captureWithPacker(fn, syntax);
  const captured = syntax.dependsOnMode ? captureWithPacker(fn, syntax) : captureSelfContained(fn, syntax);
  permanentCaptures.set(fn, captured);
  return captured;
}

function captureResent(parts: [FunctionPart, ...Part[]]): CapturedFunction {
  let captured = resentCaptures.get(parts);
  if (captured === undefined) {
    const name = parts[0].name || "anonymous";
    captured = { name, key: parts[0].code.id, payload: withLoading({ parts, hasState: false }, { key: name }) };
    resentCaptures.set(parts, captured);
  }
  return captured;
}

function captureSelfContained(fn: AnyFunction, syntax: Syntax): CapturedFunction {
  const name = taskName(fn);
  let captured = selfContainedCaptures.get(syntax);
  if (captured?.name !== name) {
    captured = { name, key: syntax.id, payload: { parts: [packBareFunction(fn, syntax)] } };
    selfContainedCaptures.set(syntax, captured);
  }
  return captured;
}

function captureWithPacker(fn: AnyFunction, syntax: Syntax | undefined): CapturedFunction {
  const name = taskName(fn);
  const values = packPayload(fn, { key: functionName(fn) }, DRIVERS_PACKING);
  const last = statelessCaptures.get(syntax ?? fn);
  if (last && !values.hasState && isDeepStrictEqual(last.values, values)) return last.captured;

  const key = syntax?.id ?? keyWithoutSource(name, values.parts);
  const captured = { name, key, payload: withLoading(values, { key: name }) };
  if (!values.hasState) statelessCaptures.set(syntax ?? fn, { values, captured });
  return captured;
}

/** Gives the payload but for its `loading`. If something is refused, it tries again with each fallback that may help. */
export function packPayload(
  root: object | symbol,
  path: ValuePath,
  packing: Packing,
  fallbacks = new Set<Fallback>(),
): Payload {
  const packer = new Packer(packing.makers, fallbacks);
  let payload: Payload;
  try {
    const table = packer.packRoot(root, path);
    payload = { ...table, ...reconcile(packer, table.parts, path), hasState: packer.hasState };
  } catch (error) {
    const [fallback] = packer.untriedFallbacks;
    if (fallback === undefined || codeOf(error) !== "NOT_SERIALIZABLE") throw error;
    return packPayload(root, path, packing, fallbacks.add(fallback));
  }
  for (const warning of packer.warnings) packing.warn(warning);
  for (const [value, packed] of packer.packedValues) {
    // The task's function is no class, even if it looks like one.
    if (!("part" in packed) || (value === root && !path.isValue)) continue;
    const identity = packing.identityOf(value);
    if (identity === undefined) continue;
    payload.identities ??= [];
    payload.identities.push({ part: packed.part, identity });
  }
  return payload;
}

function taskName(fn: AnyFunction): string {
  return functionName(fn) || "anonymous";
}

function keyWithoutSource(name: string, [root]: Part[]): string {
  const isReference = root?.kind === "import" || root?.kind === "global";
  return shortHash(isReference ? JSON.stringify(root) : name);
}

export function withLoading(payload: Payload, path: ValuePath): Payload {
  const { parts, sources = [] } = payload;
  if (!parts.some(isFromModule)) return payload;
  const imported = [...parts, ...sources].flatMap((part) =>
    part.kind === "import" ? (fileOf(part.module) ?? []) : [],
  );
  const script = imported.find((file) => driverFiles().includes(file));
  if (script) {
    const what = `is a module task in ${script}, the driver's own script, which is never run on a worker`;
    throw cannotTravel(path, what, "Pass the function itself, or move it to another module.");
  }
  return { ...payload, loading: loadingFor(imported, parts) };
}
