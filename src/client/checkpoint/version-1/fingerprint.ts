// The fingerprint that release 0.1.0 would give a function, to compare with one that it stored. Do not improve it.
import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { digest, type ModuleSnapshot } from "../../../functions/module-snapshot.js";
import type { Part } from "../../../functions/payload.js";
import type { CodeFingerprint } from "../fingerprint.js";
import { codeIdsOf, valuesOf } from "../part-contents.js";
import { keyInVersion1 } from "./keys.js";
import { modulesInVersion1 } from "./modules.js";

export function fingerprintInVersion1(parts: Part[], snapshot: ModuleSnapshot | undefined): CodeFingerprint {
  const ids = codeIdsOf(parts);
  const digestOf = (file: string): string => snapshot?.modules.get(file)?.digest ?? digest(readFileSync(file));
  const modules = modulesInVersion1(parts, ids).map((file) => [relative(process.cwd(), file), digestOf(file)] as const);
  return {
    code: keyInVersion1([ids, parts.flatMap(importedNameOf)]).key,
    captured: keyInVersion1(parts.map(valuesOf)).key,
    modules: Object.fromEntries(modules),
  };
}

/** The module and the export that an import names. Of a path it keeps only the last step. */
function importedNameOf(part: Part): string[][] {
  if (part.kind !== "import") return [];
  const { specifier } = part.module;
  const isPath = /^(\.|\/|file:)/.test(specifier);
  const name = isPath ? specifier.slice(specifier.lastIndexOf("/") + 1) : specifier.replace(/^node:/, "");
  return [[name, ...part.path]];
}
