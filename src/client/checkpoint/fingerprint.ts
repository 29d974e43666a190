import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { isProjectFile, reachedFrom, resolveFile } from "../../functions/capture/module-graph.js";
import { sourceWithId } from "../../functions/capture/syntax.js";
import type { Part, Property, PackedValue } from "../../functions/payload.js";
import { digest, itemKey } from "./canonical.js";
import { importsInVersion1 } from "./version-1-imports.js";

// Part of the file format. It spells out what it takes from a payload, so that payloads are free to change.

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

const LOADING_CALL = /(?:\brequire|\bimport|_import__)\s*\(\s*["'`]([^"'`]+)["'`]\s*[,)]/g;

export function fingerprintOf(parts: Part[]): Omit<Fingerprint, "args"> {
  const ids = parts.flatMap((part) => (part.kind === "function" ? part.code.id : []));
  const loaded = parts.flatMap((part) => filesLoadedBy(part, ids));
  return {
    code: itemKey([ids, parts.flatMap(referenceIn)]),
    captured: itemKey(parts.map(contentsOf)),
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
  if (part.kind === "import") return [resolveFile(part.module) ?? []].flat();
  if (part.kind !== "importer" && part.kind !== "require") return [];
  const calls = ids.flatMap((id) => [...(sourceWithId(id) ?? "").matchAll(LOADING_CALL)]);
  const by = part.kind === "require" ? "require" : "vite";
  return calls.flatMap(([, specifier]) => resolveFile({ by, specifier: specifier!, from: part.from }) ?? []);
}

/** Which export of which module, with no absolute path in it. */
function referenceIn(part: Part): string[][] {
  if (part.kind !== "import") return [];
  const { specifier } = part.module;
  const name = /^(\.|\/|file:)/.test(specifier) ? specifier.split("/").at(-1)! : specifier.replace(/^node:/, "");
  return [[name, ...part.path]];
}

function contentsOf(part: Part): unknown[] {
  const slot = (value: PackedValue): unknown =>
    typeof value !== "object" || value === null ? value : "part" in value ? ["part", value.part] : ["data", value.data];
  const list = (properties: Property[] = []): unknown[] =>
    properties.map(({ key, value, accessors = [] }) => [key, value, ...accessors].map(slot));
  switch (part.kind) {
    case "function": {
      const { variables, parent, self, properties, prototype } = part;
      const links = [parent, self, prototype?.parent].map(slot);
      return ["function", variables.map(slot), links, list(properties), list(prototype?.properties)];
    }
    case "object":
      return ["object", slot(part.base), slot(part.prototype), part.entries.map(slot), list(part.properties)];
    case "box":
      return ["variable", slot(part.value)];
    case "prototype":
      return ["prototype", slot(part.of)];
    case "global":
      return ["global", ...part.path];
    case "symbol":
      return ["symbol", part.description];
    case "bind":
    case "call":
    case "construct":
      return ["call", slot(part.target), ...part.args.map(slot)];
    default:
      return ["module"];
  }
}

/** What differs, in words. Empty if the results of one hold for the other. */
export function changesBetween(before: Fingerprint, now: Fingerprint): string[] {
  const changes: string[] = [];
  if (before.code !== now.code) changes.push("the code");
  else if (before.captured !== now.captured) changes.push("a value that the function captures");
  if (before.args !== now.args) changes.push("the shared arguments");
  const modules = before.version === undefined && now.modulesInVersion1 ? now.modulesInVersion1() : now.modules;
  if (!areSameModules(before.modules, modules)) {
    const old = Object.values(before.modules);
    const edited = Object.entries(modules).flatMap(([path, hash]) => (old.includes(hash) ? [] : [path]));
    changes.push(edited.length > 0 ? edited.slice(0, 5).join(", ") : "which modules it imports");
  }
  return changes;
}

export function areSameModules(a: Fingerprint["modules"], b: Fingerprint["modules"]): boolean {
  return Object.values(a).sort().join() === Object.values(b).sort().join();
}
