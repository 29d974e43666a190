// What the records of the task cache hold. docs/stored-formats.md describes them, and they must stay as they are.
import type { Sighting } from "../../host/file-viewer.js";

export const CACHE_FORMAT = "task cache";

/** A record's key is one of these, followed by the key of its subject. */
export const PREFIXES = {
  /** A task's result. It counts only together with a `task` record that comes straight after it. */
  result: "r",
  task: "t",
  /** The `FileContents` of a path. */
  file: "f",
  /** A task has been sent that is going to write a path. */
  claim: "c",
  /** That task has ended, and what it left has been dealt with. */
  claimEnded: "e",
} as const;

/** What a task does, as keys. */
export interface TaskRecipe {
  /** A function with its modules. Empty for a command. */
  code: string;
  captured: string;
  /** A function's arguments, or a command's line. */
  args: string;
  /** A command's `env`. */
  env: string;
  /** The working directory, and the options that shape the result. */
  options: string;
}

/** By path. */
export type StoredFiles = Record<string, { size: number; digest: string }>;

/** That a recipe has made these outputs from these inputs. It stays true, whatever happens to the files later. */
export interface TaskRecord extends TaskRecipe {
  /** When it was recorded. */
  at: number;
  inputs: StoredFiles;
  outputs: StoredFiles;
  /** The digests of a command's programs and scripts as the driver sees them, by the words that name them. */
  programs: Record<string, string>;
  /** Present if the worker found programs elsewhere than the driver does, so that the job's set-up has chosen them. */
  onWorker?: {
    /** The key of the jobs' prologue. */
    prologue: string;
    /** By path. Null for one that the driver cannot see. */
    programs: Record<string, string | null>;
  };
}

export interface ClaimRecord {
  path: string;
  /** What was there before. */
  before?: Sighting;
}
