// What the driver and a runner tell each other about a step. client/pipeline/pipeline.ts has an overview.
// Both travel as users' values do, so the scheduler and the worker know nothing of them. All paths are absolute.
import type { FileContents } from "../host/file-contents.js";
import type { Sighting } from "../host/file-viewer.js";
import type { Inline } from "../values/types.js";

/** The first element of a step's item. */
export interface StepOrder {
  /** The driver's. */
  host: string;
  inputs: InputOrder[];
  /** `before` is absent if the output did not exist when the step was released. */
  outputs: { path: string; before?: Sighting }[];
  log?: string;
  /** Whether the step goes into the cache, and so needs the contents of its files. */
  isRecorded: boolean;
  /** The scripts and programs that a command names by their paths. */
  scripts: string[];
  /** The programs that a command leaves the system to find, and how: `path` is null for the runner's own PATH. */
  search?: { names: string[]; path: string | null; cwd: string };
}

export interface InputOrder {
  path: string;
  seen: Sighting;
  /** What the cache has, which may be out of date. */
  known?: FileContents;
}

export interface StepReport {
  /** The runner's. */
  host: string;
  /** In the order's order, as they were when the task started. Empty if the step is not recorded. */
  inputs: FileContents[];
  /** In the order's order. Empty if the step `hasFailed`. */
  outputs: { seen: Sighting; contents: FileContents }[];
  /** Where each of the order's `search.names` was found. */
  programs: (string | null)[];
  /** An input that did not stay the same while the task ran. */
  changedInput?: string;
  /** An output directory with files that the task has not written, and how many. */
  leftovers?: { path: string; count: number };
  /** A command has failed, and gives a result all the same because of `reject: false`. */
  hasFailed?: true;
}

/** What a step gives: the report, or null if the result is from the cache, and the task's own result. */
export type StepResult = [report: StepReport | null, result: Inline];
