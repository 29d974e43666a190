import { lstatSync, readlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { MAX_LINKS } from "../../host/file-viewer.js";

/** Resolves the symbolic links in paths that may not exist yet, so that two names for one file are known as that. */
export class RealPaths {
  /** Many tasks that are submitted together share their directories. This is emptied before the next turn. */
  readonly #directories = new Map<string, string>();

  /** The last name is not followed, since a task may make it a link. */
  ofOutput(path: string, depth = 0): string {
    const directory = dirname(path);
    if (directory === path) return path;
    let real = this.#directories.get(directory);
    if (real === undefined) {
      real = this.ofInput(directory, depth).at(-1)!;
      if (this.#directories.size === 0) queueMicrotask(() => this.#directories.clear());
      this.#directories.set(directory, real);
    }
    return join(real, basename(path));
  }

  /** The path, and if it is a link, each that it leads through. */
  ofInput(path: string, depth = 0): string[] {
    const real = this.ofOutput(path, depth);
    const target = depth < MAX_LINKS ? targetOfLink(real) : undefined;
    return target === undefined ? [real] : [real, ...this.ofInput(resolve(dirname(real), target), depth + 1)];
  }
}

function targetOfLink(path: string): string | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;
  } catch {
    // The path cannot be reached, which is reported when the task's files are looked at.
    return undefined;
  }
}
