// What is known, at some line of a job script, of its variables and its working directory.
import { accessSync, constants, readFileSync, statSync } from "node:fs";
import { posix } from "node:path";
import { MiB } from "../../common/units.js";
import { isSlurmJobVariable } from "../commands.js";

const MAX_VALUE_LENGTH = 4096;
const MAX_SMALL_FILE_BYTES = MiB;
/** An escaped character, text in single quotes, a double quote, or a variable with its name and any default. */
const QUOTE_OR_VARIABLE = /\\(.)|'([^']*)'|"|\$(\w+)|\$\{(\w+)(?::?[-=]([^{}]*))?\}/gs;

/**
 * Values are text in which `${NAME}` stands for what only the job will know. So `$WORK/a` and `/scratch/$SLURM_JOB_ID/a`
 * can be seen to be one path, though nobody knows yet which.
 */
export class ShellState {
  readonly #values = new Map<string, string>();

  /** The job is submitted from `submitDirectory`, and starts in `directory` with this process's environment. */
  constructor(submitDirectory: string, directory: string) {
    this.#values.set("SLURM_SUBMIT_DIR", submitDirectory);
    this.#values.set("PWD", directory);
  }

  /** Without a `value`, only the job will know it. */
  set(name: string, value?: string): void {
    this.#values.set(name, value === undefined || value.length > MAX_VALUE_LENGTH ? `\${${name}}` : value);
  }

  /** Whether the script, Slurm or this process's environment sets it. Any other may come from what the script loads. */
  knows(name: string): boolean {
    return this.#values.has(name) || isSlurmJobVariable(name) || name in process.env;
  }

  isSetByScript(name: string): boolean {
    return this.#values.has(name);
  }

  expand(word: string): string {
    if (word.length > MAX_VALUE_LENGTH) return "${...}";
    const spelled = word.replace(/^~(?=\/|$)/, "$HOME").replaceAll(/\$\(pwd\)|`pwd`/g, "${PWD}");
    return spelled.replaceAll(
      QUOTE_OR_VARIABLE,
      (_, escaped?: string, quoted?: string, ...rest: (string | undefined)[]) => {
        const [bare, braced, fallback] = rest;
        const name = bare ?? braced;
        if (name === undefined) return escaped ?? quoted ?? "";
        if (fallback !== undefined && !this.knows(name)) return this.expand(fallback);
        return this.#valueOf(name);
      },
    );
  }

  /** The path that a word names, and whether that depends on the working directory. */
  locate(word: string): { path: string; isRelative: boolean } {
    const expanded = this.expand(word);
    const isRelative = !/^[/$`]/.test(expanded);
    const path = isRelative ? posix.join(this.#valueOf("PWD"), expanded) : posix.normalize(expanded);
    return { path: path.replace(/(?<=.)\/$/, ""), isRelative };
  }

  #valueOf(name: string): string {
    const inherited = isSlurmJobVariable(name) ? undefined : process.env[name];
    return this.#values.get(name) ?? inherited ?? `\${${name}}`;
  }
}

/** Whether a path is known in full before the job starts. */
export function isKnown(path: string): boolean {
  return !/[$`*?]/.test(path);
}

/** Whether it is a file that no look-up would read, but a computation might. */
export function isLargeFile(path: string): boolean {
  return (sizeOf(path) ?? 0) > MAX_SMALL_FILE_BYTES;
}

/** Nothing if the file is not here, or is not one that can be read as a script. */
export function readSourcedFile(path: string): string | undefined {
  return (sizeOf(path) ?? Infinity) <= MAX_SMALL_FILE_BYTES ? readFileSync(path, "utf8") : undefined;
}

/** Nothing unless it is a plain file that this process can read, and that would be the same one in a job. */
function sizeOf(path: string): number | undefined {
  if (!isKnown(path) || /^\/(dev|proc)\//.test(path)) return undefined;
  try {
    accessSync(path, constants.R_OK);
    const stats = statSync(path);
    return stats.isFile() ? stats.size : undefined;
  } catch {
    return undefined;
  }
}
