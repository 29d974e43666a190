// How release 0.1.0 listed a function's modules. Its regular expressions see some imports that are not there, as in a
// template string, and miss others, as after the regular expression /'/. It also resolved packages only as `require`
// does. Its list can be compared only with one that is made in the same way, so do not improve any of this.
import { readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { pathToFileURL } from "node:url";
import { isCodeFile } from "../../../functions/capture/file-versions.js";
import { isProjectFile, reachedFrom, requestFor } from "../../../functions/capture/module-graph.js";
import { sourceWithId } from "../../../functions/capture/syntax.js";
import { candidatesFor, isFile } from "../../../functions/file-names.js";
import type { ModuleReference, Part } from "../../../functions/payload.js";
import { literalPathOf } from "../../../functions/resolution.js";

const STRING = String.raw`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
const COMMENT = String.raw`(?<!:)//.*|(?<![^\s(,;={])/\*[^]*?\*/`;
const TYPE_IMPORT = String.raw`\b(?:import|export)\s+type\s[\w\s{},*$]*?\bfrom\s*(?:${STRING})`;
const BEFORE_SPECIFIER = String.raw`\b(?:from|import|import\s*\(|require\s*\(|new\s+URL\s*\((?=[^,()]*\.wasm.,))`;
const IMPORT = String.raw`${BEFORE_SPECIFIER}\s*(?<quoted>${STRING}|\`[^\`$]*\`)(?!\s*\+)`;
/** For a module's file. The first three are matched only to skip them. */
const TOKEN = new RegExp([COMMENT, STRING, TYPE_IMPORT, IMPORT].join("|"), "g");
/** For a shipped function: a call of `require` or `import`, or of what Vite turns `import` into. */
const LOADING_CALL = /(?:\brequire|\bimport|_import__)\s*\(\s*["'`]([^"'`]+)["'`]\s*[,)]/g;

/** `codeIds` are those of the functions among `parts`. */
export function modulesInVersion1(parts: Part[], codeIds: string[]): string[] {
  const loaded = parts.flatMap((part) => filesLoadedBy(part, codeIds));
  return reachedFrom(loaded, filesImportedBy).filter(isProjectFile);
}

function filesLoadedBy(part: Part, codeIds: string[]): string[] {
  if (part.kind === "import") return resolveAll([part.module]);
  if (part.kind !== "importer" && part.kind !== "require") return [];
  const calls = codeIds.flatMap((id) => [...(sourceWithId(id) ?? "").matchAll(LOADING_CALL)]);
  const by = part.kind === "require" ? "require" : "vite";
  return resolveAll(calls.map(([, specifier = ""]) => ({ by, specifier, from: part.from })));
}

function filesImportedBy(file: string): string[] {
  const tokens = isCodeFile(file) ? [...readFileSync(file, "utf8").matchAll(TOKEN)] : [];
  const specifiers = tokens.flatMap(({ groups }) => groups?.quoted?.slice(1, -1) ?? []);
  const from = pathToFileURL(file).href;
  return resolveAll(specifiers.map((specifier) => ({ by: "import", specifier, from })));
}

function resolveAll(references: ModuleReference[]): string[] {
  return references.flatMap((reference) => resolve(reference) ?? []);
}

function resolve(reference: ModuleReference): string | undefined {
  const request = requestFor(reference);
  if (isBuiltin(request.specifier)) return undefined;
  const path = request.by === "import" ? literalPathOf(request) : undefined;
  try {
    if (path === undefined) return createRequire(request.from).resolve(request.specifier);
    const file = candidatesFor(path).find(isFile);
    return file && realpathSync(file);
  } catch {
    // That release left out what it could not find.
    return undefined;
  }
}
