import { resolve } from "node:path";
import { itemKey } from "../checkpoint/item-key.js";

/** Spells absolute paths for the cache and for the user. Those within the project stay the same when it is moved. */
export class ProjectPaths {
  readonly #root: string;
  readonly #cwd: string;

  /** `root` holds the cluster's `directory`, and so is the same for all who use one cache. */
  constructor(root: string, cwd: string) {
    this.#root = root;
    this.#cwd = cwd;
  }

  stored(path: string): string {
    return relativeIfWithin(this.#root, path);
  }

  absolute(stored: string): string {
    return resolve(this.#root, stored);
  }

  keyOf(path: string): string {
    return itemKey(this.stored(path));
  }

  /** For a message, in which a path must not start a new line. */
  shown(path: string): string {
    return relativeIfWithin(this.#cwd, path).replaceAll(/\p{Cc}/gu, "?");
  }
}

function relativeIfWithin(directory: string, path: string): string {
  if (path === directory) return ".";
  return path.startsWith(`${directory}/`) ? path.slice(directory.length + 1) : path;
}
