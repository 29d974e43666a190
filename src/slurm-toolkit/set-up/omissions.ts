// What is missing from a prologue because statements were left out of it, and so which others must be left out too.
import { existsSync } from "node:fs";
import { posix } from "node:path";
import type { Effects } from "./effects.js";
import { isKnown } from "./shell-state.js";

/** A worker's job has none of these: the script's arguments, its place in an array, and the layout of its tasks. */
const MISSING_IN_WORKER = /^([1-9]\d*|[@*#!]|SLURM_ARRAY_\w+|SLURM_(NTASKS_PER_\w+|GPUS_PER_TASK))$/;
/** Such a list still serves its purpose without one of its entries. */
const SEARCH_PATH = /PATH$/;

export class Omissions {
  /** For each variable whose value is missing, the line that was left out. */
  readonly #variables = new Map<string, number>();
  /** Likewise for each path at or under which files may be missing, and for the last part of each such path. */
  readonly #paths = new Map<string, number>();
  readonly #names = new Map<string, number>();
  /** The directories that kept statements make. */
  readonly #made = new Set<string>();
  /** The last line with a program that we do not know, which may have made files anywhere. */
  #unknownProgram: number | undefined;

  leaveOut(line: number, effects: Effects): void {
    for (const name of effects.assigns) {
      if (effects.replaces.has(name) || !SEARCH_PATH.test(name)) this.#variables.set(name, line);
    }
    this.#variables.set("?", line);
    for (const path of [...effects.mayWrite, ...effects.makes.flatMap(withParents).filter(isMissingHere)]) {
      this.#paths.set(path, line);
      this.#names.set(posix.basename(path), line);
    }
    if (effects.role === "work") this.#unknownProgram = line;
  }

  /** `isCertain` says that all of the statement runs, so that what it assigns is whole again. */
  keep(effects: Effects, isCertain: boolean): void {
    if (isCertain) for (const name of effects.replaces) this.#variables.delete(name);
    this.#variables.delete("?");
    for (const path of effects.makes.flatMap(withParents)) this.#made.add(path);
  }

  /** Why a statement cannot be kept, if it needs something that is missing. It completes "Left out, because". */
  objectionTo(effects: Effects): string | undefined {
    const absent = [...effects.reads].find((name) => MISSING_IN_WORKER.test(name));
    if (absent) return `it uses $${absent}, which a worker's job does not have`;
    const [line] = [
      ...[...effects.reads, ...effects.readsIfSet].map((name) => this.#variables.get(name)),
      ...effects.activates.map((name) => this.#names.get(name)),
      ...effects.needs.map((need) => this.#lineThatMayMake(need, effects)),
    ].filter((line) => line !== undefined);
    return line === undefined ? undefined : `it may depend on line ${line}`;
  }

  #lineThatMayMake({ path, isDirectory }: Effects["needs"][number], { makes }: Effects): number | undefined {
    if (this.#made.has(path) || makes.includes(path)) return undefined;
    // A file that is here from an earlier run may still be rewritten. A directory that is here needs nobody.
    if (!isMissingHere(path)) return isDirectory ? undefined : this.#paths.get(path);
    const writer = withParents(path).find((parent) => this.#paths.has(parent));
    return writer === undefined ? this.#unknownProgram : this.#paths.get(writer);
  }
}

function isMissingHere(path: string): boolean {
  return !isKnown(path) || !existsSync(path);
}

function withParents(path: string): string[] {
  const paths = [];
  for (let at = path; at !== posix.dirname(at); at = posix.dirname(at)) paths.push(at);
  return paths;
}
