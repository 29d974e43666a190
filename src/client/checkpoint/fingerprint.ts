// A fingerprint is part of the file format, so a function must keep its fingerprint in later releases.
import { dirname, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { driverFiles, requestFor } from "../../functions/capture/module-graph.js";
import { keyOfRequest, type ModuleLink, type ModuleSnapshot } from "../../functions/module-snapshot.js";
import type { ImportPart, Payload } from "../../functions/payload.js";
import { refinementsOf } from "../../functions/refinements.js";
import { directoryOf, literalPathOf } from "../../functions/resolution.js";
import { itemKey } from "./item-key.js";
import { codeIdsOf, detailsOf, valuesOf } from "./part-contents.js";

export const FINGERPRINT_VERSION = 2;

export interface CodeFingerprint {
  /** It is absent in version 1. */
  version?: number;
  code: string;
  captured: string;
  /** The digests of the project's modules, by path. Version 1 compares only the digests. */
  modules: Record<string, string>;
  /** Which file each import leads to. Version 1 lacks it. */
  imports?: string;
}

/** All that a result depends on, besides its item. */
export interface Fingerprint extends CodeFingerprint {
  args: string;
  keepClasses?: true;
  /** The digests of the scripts that the command of `batchpool run` names, by path. One that is new is no change. */
  scripts?: Record<string, string>;
}

const MAX_PATHS_NAMED = 5;

/** `snapshot` has the modules that the tasks will run, as `takeModuleSnapshot` gives them. */
export function fingerprintOf(payload: Payload, snapshot: ModuleSnapshot | undefined): CodeFingerprint {
  const { parts } = payload;
  const { modules = [], links = [] } = snapshot ?? {};
  const fileByRequest = new Map(links.map((link) => [keyOfRequest(link), link.file]));
  const imported = parts.flatMap((part) => (part.kind === "import" ? [nameOfImport(part, fileByRequest)] : []));
  // Sorted, because the order in which modules are met depends on which of them the driver has loaded.
  const routes = links.filter((link) => link.isLazy || snapshot?.modules.has(fileURLToPath(link.from))).map(routeOf);
  return {
    version: FINGERPRINT_VERSION,
    code: itemKey([codeIdsOf(parts), imported]),
    captured: itemKey([parts.map(valuesOf), parts.map(detailsOf), refinementsOf(payload)]),
    modules: Object.fromEntries([...modules].map(([file, { digest }]) => [portablePath(file), digest])),
    imports: itemKey([...new Set(routes)].sort()),
  };
}

/** The imports that a fingerprint cannot follow, in words. Undefined if there are none. */
export function gapsOf(snapshot: ModuleSnapshot | undefined): string | undefined {
  const gaps = snapshot?.gaps ?? [];
  if (gaps.length === 0) return undefined;
  const more = gaps.length > MAX_PATHS_NAMED ? `; and ${gaps.length - MAX_PATHS_NAMED} more` : "";
  return gaps.slice(0, MAX_PATHS_NAMED).join("; ") + more;
}

/** The module and the export that an import names. */
function nameOfImport({ module, path }: ImportPart, fileByRequest: Map<string, string>): string[] {
  const request = requestFor(module);
  const file = fileByRequest.get(keyOfRequest(request)) ?? literalPathOf(request);
  if (file === undefined) return ["package", request.specifier.replace(/^node:/, ""), ...path];
  const [, inPackage] = /.*\/node_modules\/(.*)/s.exec(file) ?? [];
  return inPackage === undefined ? ["file", portablePath(file), ...path] : ["package", inPackage, ...path];
}

/** For an import in a module or in a function's body. */
function routeOf({ specifier, from, file }: ModuleLink): string {
  // vitest rewrites a function's specifiers to absolute ones.
  const spelling = /^(\/|file:)/.test(specifier) ? "" : specifier;
  return JSON.stringify([portablePath(directoryOf(from)), spelling, portablePath(file)]);
}

/** A path from the driver's script, which stays the same when the project is moved or is run from elsewhere. */
function portablePath(file: string): string {
  const [script] = driverFiles();
  return relative(script === undefined ? process.cwd() : dirname(script), file);
}

/** What differs between two fingerprints of one version, in words. Empty if results under `before` are still right. */
export function changesBetween(before: Fingerprint, now: Fingerprint): string[] {
  const changes: string[] = [];
  if (before.code !== now.code) changes.push("the code");
  else if (before.captured !== now.captured) changes.push("a value that the function captures");
  // Only `batchpool run` has `scripts`, and its `args` are its commands' ranks.
  if (before.args !== now.args) changes.push(now.scripts ? "--task-ranks or --task-nodes" : "the shared arguments");
  if (before.keepClasses !== now.keepClasses) changes.push("the option `keepClasses`");

  const old = modulesOf(before);
  const current = modulesOf(now);
  if (old.toSorted().join() !== current.toSorted().join() || before.imports !== now.imports) {
    const edited = Object.keys(now.modules).filter((_, at) => !old.includes(current[at]!));
    changes.push(edited.length > 0 ? edited.slice(0, MAX_PATHS_NAMED).join(", ") : "which modules it imports");
  }
  for (const [path, digest] of Object.entries(before.scripts ?? {})) {
    if (now.scripts?.[path] !== digest) changes.push(path);
  }
  return changes;
}

/** What is compared of each module. */
function modulesOf({ version, modules }: Fingerprint): string[] {
  return Object.entries(modules).map(([path, digest]) => (version === undefined ? digest : `${digest} ${path}`));
}
