import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { isProjectFile, reachedFrom, resolveFile } from "../../functions/capture/module-graph.js";
import { sourceWithId } from "../../functions/capture/syntax.js";
import type { Part, Property, PackedValue } from "../../functions/payload.js";
import { digest, itemKey } from "./canonical.js";
import { importsInVersion1 } from "./version-1-imports.js";

// A fingerprint is part of the file format, so a function must keep its fingerprint in later releases. This file
// therefore lists what it takes from a payload instead of hashing the payload, whose shape is free to change.

/** All that a result depends on, besides its item. */
export interface Fingerprint {
  code: string;
  captured: string;
  args: string;
  /** The digests of the project's modules. Their paths are for messages only, so a project can be moved. */
  modules: Record<string, string>;
  /** How `modules` was listed. It is absent in version 1. */
  version?: 2;
  /** Lists `modules` as version 1 did, for comparison with a stored fingerprint of that version. It is not stored. */
  modulesInVersion1?: () => Record<string, string>;
}

const MAX_PATHS_NAMED = 5;

/** A call of `require` or `import`, or of what Vite turns `import` into, with a literal specifier. */
const LOADING_CALL = /(?:\brequire|\bimport|_import__)\s*\(\s*["'`]([^"'`]+)["'`]\s*[,)]/g;

export function fingerprintOf(parts: Part[]): Omit<Fingerprint, "args"> {
  const ids = parts.flatMap((part) => (part.kind === "function" ? part.code.id : []));
  const loaded = parts.flatMap((part) => filesLoadedBy(part, ids));
  return {
    code: itemKey([ids, parts.flatMap(importedNameOf)]),
    captured: itemKey(parts.map(capturedBy)),
    modules: digestsOf(reachedFrom(loaded)),
    version: 2,
    modulesInVersion1: () => digestsOf(reachedFrom(loaded, importsInVersion1)),
  };
}

function digestsOf(files: string[]): Record<string, string> {
  const projectFiles = files.filter(isProjectFile);
  return Object.fromEntries(projectFiles.map((file) => [relative(process.cwd(), file), digest(readFileSync(file))]));
}

function filesLoadedBy(part: Part, ids: string[]): string[] {
  if (part.kind === "import") {
    const file = resolveFile(part.module);
    return file === undefined ? [] : [file];
  }
  if (part.kind !== "importer" && part.kind !== "require") return [];
  const calls = ids.flatMap((id) => [...(sourceWithId(id) ?? "").matchAll(LOADING_CALL)]);
  const by = part.kind === "require" ? "require" : "vite";
  return calls.flatMap(([, specifier]) => resolveFile({ by, specifier: specifier!, from: part.from }) ?? []);
}

/** The module and the export that an import names. Of a path it keeps only the last step, so a project can be moved. */
function importedNameOf(part: Part): string[][] {
  if (part.kind !== "import") return [];
  const { specifier } = part.module;
  const isPath = /^(\.|\/|file:)/.test(specifier);
  const name = isPath ? specifier.slice(specifier.lastIndexOf("/") + 1) : specifier.replace(/^node:/, "");
  return [[name, ...part.path]];
}

/** The values that a part holds, as plain lists. */
function capturedBy(part: Part): unknown[] {
  switch (part.kind) {
    case "function": {
      const { variables, parent, self, properties, prototype } = part;
      const links = [parent, self, prototype?.parent].map(plain);
      return [
        "function",
        variables.map(plain),
        links,
        plainProperties(properties),
        plainProperties(prototype?.properties),
      ];
    }
    case "object":
      return [
        "object",
        plain(part.base),
        plain(part.prototype),
        part.entries.map(plain),
        plainProperties(part.properties),
      ];
    case "box":
      return ["variable", plain(part.value)];
    case "prototype":
      return ["prototype", plain(part.of)];
    case "global":
      return ["global", ...part.path];
    case "symbol":
      return ["symbol", part.description];
    case "bind":
    case "call":
    case "construct":
      return ["call", plain(part.target), ...part.args.map(plain)];
    default:
      return ["module"];
  }
}

function plain(value: PackedValue): unknown {
  if (typeof value !== "object" || value === null) return value;
  return "part" in value ? ["part", value.part] : ["data", value.data];
}

function plainProperties(properties: Property[] = []): unknown[] {
  return properties.map(({ key, value, accessors = [] }) => [key, value, ...accessors].map(plain));
}

/** What differs, in words. Empty if results that were computed under `before` are still right. */
export function changesBetween(before: Fingerprint, now: Fingerprint): string[] {
  const changes: string[] = [];
  if (before.code !== now.code) changes.push("the code");
  else if (before.captured !== now.captured) changes.push("a value that the function captures");
  if (before.args !== now.args) changes.push("the shared arguments");
  const modules = before.version === undefined && now.modulesInVersion1 ? now.modulesInVersion1() : now.modules;
  if (!areSameModules(before.modules, modules)) {
    const old = Object.values(before.modules);
    const edited = Object.entries(modules).flatMap(([path, hash]) => (old.includes(hash) ? [] : [path]));
    changes.push(edited.length > 0 ? edited.slice(0, MAX_PATHS_NAMED).join(", ") : "which modules it imports");
  }
  return changes;
}

export function areSameModules(a: Fingerprint["modules"], b: Fingerprint["modules"]): boolean {
  return Object.values(a).sort().join() === Object.values(b).sort().join();
}
