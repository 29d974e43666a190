import { isDeepStrictEqual } from "node:util";
import { invalidOption } from "../../common/errors.js";
import type { AnyFunction } from "./inspector.js";
import { driverFiles, loadingFor, resolveFile } from "./module-graph.js";
import { bareFunction, isBare, nameOf } from "./pack-function.js";
import { Packer } from "./packer.js";
import { cannotTravel } from "./path.js";
import { shortHash, sourceOf, type Syntax, syntaxOf } from "./syntax.js";
import { referenceOf } from "../module-task.js";
import { isFromModule, type ModuleReference, type Part, type Payload } from "../payload.js";

export interface CapturedFunction {
  name: string;
  /** The same for all closures of one function. */
  key: string;
  /** It refers to the caller's live data, so encode it at once. */
  payload: Payload;
}

const selfContained = new WeakMap<Syntax, CapturedFunction>();
/** The last capture of each function, if it holds nothing that a task could change. */
const latest = new WeakMap<object, CapturedFunction>();
const unchanging = new WeakMap<AnyFunction, CapturedFunction>();
const files = new WeakMap<ModuleReference, string | undefined>();

/** Takes a function with all that it refers to. Gives the same object again where runners can reuse what they have. */
export function captureFunction(fn: AnyFunction): CapturedFunction {
  if (typeof fn !== "function") throw invalidOption("fn", fn, "Pass a function, or a moduleTask().");
  const known = unchanging.get(fn);
  if (known) return known;
  const isModuleTask = referenceOf(fn) !== undefined;
  const syntax = isModuleTask ? undefined : syntaxOf(sourceOf(fn));
  const name = nameOf(fn) || "anonymous";

  if (syntax?.free.size === 0 && isBare(fn, syntax)) {
    let captured = selfContained.get(syntax);
    if (captured?.name !== name) {
      captured = { name, key: syntax.id, payload: { parts: [bareFunction(fn, syntax)] } };
      selfContained.set(syntax, captured);
    }
    // One that names itself could yet be given properties to read.
    if (!syntax.ownName) unchanging.set(fn, captured);
    return captured;
  }

  const { parts, hasState } = Packer.pack(fn);
  const last = latest.get(syntax ?? fn);
  if (last && !hasState && isDeepStrictEqual(last.payload.parts, parts)) return last;
  const captured = {
    name,
    key: syntax?.id ?? keyOf(name, parts[0]!),
    payload: { ...payloadOf(parts, name), hasState },
  };
  if (isModuleTask) unchanging.set(fn, captured);
  else if (!hasState) latest.set(syntax ?? fn, captured);
  return captured;
}

function keyOf(name: string, root: Part): string {
  return shortHash(root.kind === "import" || root.kind === "global" ? JSON.stringify(root) : name);
}

function payloadOf(parts: Part[], name: string): Payload {
  if (!parts.some(isFromModule)) return { parts };
  const imported = importedFiles(parts);
  const script = imported.find((file) => driverFiles().includes(file));
  if (script) {
    const what = `is a module task in ${script}, the driver's own script, which is never run on a worker`;
    throw cannotTravel({ key: name }, what, "Pass the function itself, or move it to another module.");
  }
  const importsFreely = parts.some(({ kind }) => kind === "importer");
  return { parts, loading: loadingFor(imported, importsFreely) };
}

function importedFiles(parts: Part[]): string[] {
  return parts.flatMap((part) => {
    if (part.kind !== "import") return [];
    if (!files.has(part.module)) files.set(part.module, resolveFile(part.module));
    return files.get(part.module) ?? [];
  });
}
