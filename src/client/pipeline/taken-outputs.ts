import { ancestorsOf } from "../../common/paths.js";

/** The outputs that some commands have, to tell whether another command would overwrite one. All paths are absolute. */
export class TakenOutputs {
  readonly #outputs = new Set<string>();
  /** The directories that hold those outputs. */
  readonly #directories = new Set<string>();

  add(path: string): void {
    this.#outputs.add(path);
    for (const directory of ancestorsOf(path)) this.#directories.add(directory);
  }

  /** Whether the path is one of the outputs, lies inside one, or holds one. */
  overlaps(path: string): boolean {
    return this.#directories.has(path) || [path, ...ancestorsOf(path)].some((outer) => this.#outputs.has(outer));
  }
}
