import { ancestorsOf } from "../../common/paths.js";
import { RealPaths } from "./real-paths.js";

/** A declared output, and the step that declared it last. */
export interface Production<Maker> {
  path: string;
  maker: Maker;
}

/** Finds the outputs that overlap a path, in a time that does not depend on how many others there are. */
export class Producers<Maker> {
  readonly #realPaths = new RealPaths();
  /** By real path. */
  readonly #outputs = new Map<string, Production<Maker>>();
  /** For each real directory, the outputs at any depth within it. */
  readonly #within = new Map<string, { outputs: Set<Production<Maker>>; additions: number }>();

  /** Gives a function that removes them again. Each replaces an earlier output of the same path. */
  add(maker: Maker, paths: string[]): () => void {
    const added = paths.map((path) => ({ real: this.#realPaths.ofOutput(path), production: { path, maker } }));
    for (const { real, production } of added) {
      this.#remove(real, this.#outputs.get(real));
      this.#outputs.set(real, production);
      for (const directory of ancestorsOf(real)) {
        const within = this.#within.get(directory) ?? { outputs: new Set(), additions: 0 };
        within.outputs.add(production);
        within.additions++;
        this.#within.set(directory, within);
      }
    }
    return () => added.forEach(({ real, production }) => this.#remove(real, production));
  }

  /** The outputs that `path` is or lies inside, and those that lie inside it. */
  overlapping(path: string, role: "input" | "output"): Record<"around" | "within", Production<Maker>[]> {
    if (this.#outputs.size === 0) return { around: [], within: [] };
    const reals = role === "input" ? this.#realPaths.ofInput(path) : [this.#realPaths.ofOutput(path)];
    const outer = reals.flatMap((real) => [real, ...ancestorsOf(real)]);
    return {
      around: outer.flatMap((real) => this.#outputs.get(real) ?? []),
      within: reals.flatMap((real) => [...(this.#within.get(real)?.outputs ?? [])]),
    };
  }

  /** Changes whenever an output is added inside the directory that an input names. */
  additionsWithin(path: string): number {
    return this.#within.get(this.#realPaths.ofInput(path).at(-1)!)?.additions ?? 0;
  }

  #remove(real: string, production: Production<Maker> | undefined): void {
    if (production === undefined || this.#outputs.get(real) !== production) return;
    this.#outputs.delete(real);
    for (const directory of ancestorsOf(real)) {
      const within = this.#within.get(directory)!;
      within.outputs.delete(production);
      if (within.outputs.size === 0) this.#within.delete(directory);
    }
  }
}
