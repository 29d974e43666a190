// The snapshots that a runner has been sent, compared with its own disk. ../module-snapshot.ts has an overview. The runner's
// main thread and the thread of its hooks each have one of these.
import { realpathSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import { BatchpoolError } from "../../common/errors.js";
import { readFileSync } from "../../common/original-fs.js";
import { loaderConditions, loaderFlags } from "../loader.js";
import { type ImportRequest, literalPathOf } from "../resolution.js";
import { digest, isProjectFile, keyOfRequest, stampOf } from "../module-snapshot.js";
import type { ModuleLink, ModuleSnapshot, ModuleVersion } from "../module-snapshot.js";

export type ModuleNews =
  /** The submitted version of this module was loaded, and not what is on disk. */
  | { type: "replaced"; file: string }
  /** A module of the project that is in no snapshot was loaded from disk. */
  | { type: "unlisted"; file: string; digest: string; changedAt: number };

const PRESERVES_SYMLINKS = loaderFlags().includes("--preserve-symlinks");

/** Its files have the real paths of this host, on which a folder may be mounted elsewhere than on the driver's. */
export class SubmittedCode {
  /** The worker sees to it that the snapshots agree wherever they overlap. */
  readonly modules = new Map<string, ModuleVersion>();
  readonly #links = new Map<string, ModuleLink>();
  /** By the file that imports them. */
  readonly #importedFiles = new Map<string, Set<string>>();
  readonly #onNews: (news: ModuleNews) => void;
  /** For each module that has been found unchanged, the stamp that its file had then. */
  readonly #unchanged = new Map<string, string>();

  constructor(onNews: (news: ModuleNews) => void) {
    this.#onNews = onNews;
  }

  /** Gives the snapshot with this host's paths. */
  add(snapshot: ModuleSnapshot): ModuleSnapshot {
    const paths = new Map([...snapshot.modules.keys()].map((file) => [file, realPathOf(file)]));
    const here = (file: string): string => paths.get(file) ?? file;
    // Workers may be given conditions of their own, so that a package resolves to another file on purpose.
    const resolvesAlike = snapshot.conditions.join() === loaderConditions().join();
    const kept = snapshot.links.filter((link) => resolvesAlike || literalPathOf(link) !== undefined);
    const links = kept.map((link) => {
      const from = paths.get(fileURLToPath(link.from));
      return { ...link, from: from === undefined ? link.from : pathToFileURL(from).href, file: here(link.file) };
    });
    const modules = new Map([...snapshot.modules].map(([file, version]) => [here(file), version]));
    const gaps = kept.length < snapshot.links.length ? [...snapshot.gaps, "other conditions"] : snapshot.gaps;
    const hasImportGap = snapshot.hasImportGap || gaps !== snapshot.gaps;

    for (const [file, version] of modules) this.modules.set(file, version);
    for (const link of links) this.#addLink(link);
    return { ...snapshot, modules, links, gaps, hasImportGap, irreplaceable: snapshot.irreplaceable.map(here) };
  }

  versionOf(path: string): ModuleVersion | undefined {
    return this.modules.get(realName(path));
  }

  linkFor(request: ImportRequest): ModuleLink | undefined {
    return this.#links.get(keyOfRequest(request));
  }

  /** Whether an import leads to `found`, and not to the file that it led to at submission. The caller must redirect it. */
  leadsElsewhere(link: ModuleLink, found: string | undefined): boolean {
    if (found !== undefined && realName(found) === link.file) return false;
    this.#onNews({ type: "replaced", file: link.file });
    return true;
  }

  /** Whether the file of one of `modules` is gone, or has other contents. */
  hasChanged(file: string): boolean {
    const stamp = stampOf(file);
    if (stamp === undefined) return true;
    if (stamp.id === this.#unchanged.get(file)) return false;
    return this.#differs(file, stamp.id);
  }

  /** For a module that is about to be loaded: its submitted source, if the file has changed. */
  replacementFor(path: string): Uint8Array | undefined {
    const file = realName(path);
    const version = this.modules.get(file);
    const stamp = version !== undefined || isProjectFile(file) ? stampOf(file) : undefined;
    if (version === undefined) {
      if (stamp)
        this.#onNews({ type: "unlisted", file, digest: digest(readFileSync(file)), changedAt: stamp.changedAt });
      return undefined;
    }
    // On NFS a stamp may be a minute old. Only opening the file shows what the loader is going to read.
    if (stamp !== undefined && !this.#differs(file, stamp.id)) return undefined;
    if (version.source === undefined) throw moduleChanged(file, "it is an addon, or too large to be sent along");
    this.#onNews({ type: "replaced", file });
    return version.source;
  }

  /** All that a module loads with `import`, directly or not. */
  importedBy(file: string): string[] {
    const reached = new Set([file]);
    for (const importer of reached) {
      for (const imported of this.#importedFiles.get(importer) ?? []) reached.add(imported);
    }
    return [...reached].slice(1);
  }

  #addLink(link: ModuleLink): void {
    this.#links.set(keyOfRequest(link), link);
    if (link.by !== "import") return;
    const importer = fileURLToPath(link.from);
    this.#importedFiles.set(importer, (this.#importedFiles.get(importer) ?? new Set<string>()).add(link.file));
  }

  #differs(file: string, stampId: string): boolean {
    const version = this.modules.get(file);
    const contents = readFileSync(file);
    const isSame = version?.source ? contents.equals(version.source) : digest(contents) === version?.digest;
    if (isSame) this.#unchanged.set(file, stampId);
    return !isSame;
  }
}

/** `why` says what keeps the runner from loading the submitted version. */
export function moduleChanged(file: string, why: string): BatchpoolError {
  return new BatchpoolError(
    "MODULE_CHANGED",
    `${file} has changed since this task was submitted, and the submitted version cannot be run, because ${why}. ` +
      "Undo the change, or start the script again.",
    { details: { file } },
  );
}

/** Node's own paths are real already, unless it was told to keep symbolic links. */
function realName(path: string): string {
  return PRESERVES_SYMLINKS ? realPathOf(path) : path;
}

function realPathOf(path: string): string {
  return stampOf(path) === undefined ? path : realpathSync.native(path);
}
