import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { isProjectFile, reachedFrom, resolveFile } from "../../functions/capture/module-graph.js";
import { sourceWithId } from "../../functions/capture/syntax.js";
import type { Part, Property, PackedValue } from "../../functions/payload.js";
import { digest, itemKey } from "./canonical.js";

// Part of the file format. It spells out what it takes from a payload, so that payloads are free to change.

/** All that a result depends on, besides its item. */
export interface Fingerprint {
  code: string;
  captured: string;
  args: string;
  /** The digests of the project's modules. Their paths are for messages only, so a project can be moved. */
  modules: Record<string, string>;
}

const LOADING_CALL = /(?:\brequire|\bimport|_import__)\s*\(\s*["'`]([^"'`]+)["'`]\s*[,)]/g;

export function fingerprintOf(parts: Part[]): Omit<Fingerprint, "args"> {
  const ids = parts.flatMap((part) => (part.kind === "function" ? part.code.id : []));
  const files = reachedFrom(parts.flatMap((part) => filesLoadedBy(part, ids))).filter(isProjectFile);
  const modules = new Map(files.map((file) => [file, digest(readFileSync(file))]));
  return {
    code: itemKey([ids, parts.flatMap(referenceIn)]),
    captured: itemKey(parts.map(contentsOf)),
    modules: Object.fromEntries([...modules].map(([file, hash]) => [relative(process.cwd(), file), hash])),
  };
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
  const [old, current] = [before, now].map(({ modules }) => Object.values(modules).sort()) as [string[], string[]];
  if (old.join() !== current.join()) {
    const edited = Object.keys(now.modules).filter((path) => !old.includes(now.modules[path]!));
    changes.push(edited.length > 0 ? edited.slice(0, 5).join(", ") : "which modules it imports");
  }
  return changes;
}
