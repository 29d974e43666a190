import { ancestorsOf, coveringPath } from "../../common/paths.js";
import type { CacheFile } from "./cache-file.js";
import type { ProjectPaths } from "./project-paths.js";

/** The outputs that the open claims of one file of the cache name, as of its last `refresh`. */
export class ClaimedPaths {
  readonly #file: CacheFile;
  readonly #paths: ProjectPaths;
  readonly #byKey = new Map<string, string>();
  readonly #claimed = new Set<string>();
  /** For each directory, how many claimed paths are within it. */
  readonly #within = new Map<string, number>();
  /** The file's `goodLength` when these were last brought up to date. */
  #knownLength = 0;

  constructor(file: CacheFile, paths: ProjectPaths) {
    this.#file = file;
    this.#paths = paths;
  }

  /** Whether `path` is claimed, lies within a claimed directory, or holds a claimed path. */
  overlaps(path: string): boolean {
    if (this.#file.claims.size === 0) return false;
    if (this.#knownLength !== this.#file.goodLength) this.#update();
    return this.#within.has(path) || coveringPath(path, this.#claimed) !== undefined;
  }

  #update(): void {
    const file = this.#file;
    this.#knownLength = file.goodLength;
    for (const [key, path] of this.#byKey) {
      if (file.claims.has(key)) continue;
      this.#byKey.delete(key);
      this.#claimed.delete(path);
      this.#count(path, -1);
    }
    for (const key of file.claims.keys()) {
      const claim = this.#byKey.has(key) ? undefined : file.claimOf(key);
      if (claim === undefined) continue;
      const path = this.#paths.absolute(claim.path);
      this.#byKey.set(key, path);
      this.#claimed.add(path);
      this.#count(path, +1);
    }
  }

  #count(path: string, change: number): void {
    for (const directory of ancestorsOf(path)) {
      const count = (this.#within.get(directory) ?? 0) + change;
      if (count === 0) this.#within.delete(directory);
      else this.#within.set(directory, count);
    }
  }
}
