// A task runs the project's modules as they were when it was submitted, however long it has waited since.
//
// 1. The driver lists the modules that a function may load, with their contents (capture/take-snapshot.ts). A
//    checkpoint's fingerprint is computed from that same list.
// 2. The snapshot is sent to each worker once, as a shared value. Each group names it, and carries its `versions`.
// 3. Node cannot unload a module. So a worker gives a batch only to a runner that has been sent no other version of
//    any of its modules (worker/core/runner-pool.ts).
// 4. The runner loads the modules from disk as usual. Where a file has changed, it gives Node the snapshot's contents
//    in place of the file's (restore/submitted-code.ts). Where it cannot, the task fails with `MODULE_CHANGED`.
import { type BigIntStats, statSync } from "node:fs";
import { createRequire } from "node:module";
import { sep } from "node:path";
import { packagePath } from "../common/package.js";
import { directoryOf, type ImportRequest } from "./resolution.js";

export interface ModuleSnapshot {
  /** By real path. */
  modules: Map<string, ModuleVersion>;
  /** The imports that lead to those modules. */
  links: ModuleLink[];
  /** Imports whose file could not be told, in words. What they load is not in the snapshot. */
  gaps: string[];
  /** One of the gaps is an `import`. A runner needs hooks to see what that loads. */
  hasImportGap: boolean;
  /** The modules that a runner cannot replace as they are loaded: WebAssembly, and those that Node's flags preload. */
  irreplaceable: string[];
  /** The conditions by which the driver chose among the `exports` and `imports` of packages. */
  conditions: string[];
}

export interface ModuleVersion {
  digest: string;
  /** Absent for a file that is too large to send along, and for an addon. */
  source?: Uint8Array;
}

export interface ModuleLink extends ImportRequest {
  file: string;
  /** It may be followed while a task runs, and not only while the task's function is loaded. */
  isLazy: boolean;
}

const require = createRequire(import.meta.url);
const OUR_FOLDERS = ["dist", "src"].map((folder) => packagePath(folder) + sep);

/** Whether a file is the user's own, as opposed to part of an installed package. */
export function isProjectFile(file: string): boolean {
  return !OUR_FOLDERS.some((folder) => file.startsWith(folder)) && !file.split(sep).includes("node_modules");
}

/** Fingerprints store this, so it must not change. A runner seldom needs it, so `crypto` is loaded late. */
export function digest(data: string | Uint8Array): string {
  const { hash } = require("node:crypto") as typeof import("node:crypto");
  return `#${hash("sha256", data, "base64url")}`;
}

/** The same for all requests that Node resolves alike. */
export function keyOfRequest({ by, specifier, from }: ImportRequest): string {
  return `${by} ${JSON.stringify(specifier)} from ${directoryOf(from)}`;
}

/** What `stat` says of a file. `id` changes whenever the file is written or replaced. */
export interface FileStamp {
  id: string;
  /** In milliseconds since 1970, by the clock of the file's server. */
  changedAt: number;
}

/** Undefined if there is no file. */
export function stampOf(path: string): FileStamp | undefined {
  let stats: BigIntStats | undefined;
  try {
    stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  } catch {
    // A folder on the way is a file, or is closed to us. Node reports that if the file is loaded.
    return undefined;
  }
  if (!stats?.isFile()) return undefined;
  return { id: `${stats.ino} ${stats.size} ${stats.mtimeNs} ${stats.ctimeNs}`, changedAt: Number(stats.ctimeMs) };
}
