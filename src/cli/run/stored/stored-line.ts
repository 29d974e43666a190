// What a `batchpool run` keeps in its record's directory, so that another process can run its commands.
// docs/stored-formats.md describes the files.
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { KiB } from "../../../common/units.js";
import { readIfPresent, replaceFile, storageFailed } from "../../../host/files.js";
import { parseStoredJson } from "../../../host/stored-json.js";
import { LineReader } from "../../../monitor/record/line-reader.js";
import { prepareDirectory, recordDirectory } from "../../../protocol/connection-file.js";
import type { RunFlags } from "../flags.js";
import type { RunItem } from "../forms/run-line.js";
import type { TemplateSpec } from "../forms/template.js";

export const LINE_FILES = {
  /** A `StoredLine`. It is replaced as a whole. */
  line: "line.json",
  /** A line for each `RunItem`. The line's number, from 0, is the `index` of its command in the record. */
  items: "items.jsonl",
} as const;

export const OWNER_ONLY = 0o600;
/** Items are short, and a larger part of the file would make so many at once that memory grows. */
const READ_BYTES = 64 * KiB;

export interface StoredLine {
  template: TemplateSpec;
  flags: RunFlags;
  cwd: string;
  /** How many items the run was given. Absent until the pipe that gives them has ended. */
  size?: number;
  /** The id of the run that this one carries on. */
  rerunOf?: string;
  /** The id of an earlier run in that chain whose list of items was incomplete, so that this one's is too. */
  lacksItemsOf?: string;
}

const FORMAT = {
  version: { field: "version", current: 1 },
  schema: v.object({
    template: v.looseObject({}),
    flags: v.looseObject({}),
    cwd: v.string(),
    size: v.optional(v.number()),
    rerunOf: v.optional(v.string()),
    lacksItemsOf: v.optional(v.string()),
  }),
  ifDamaged: "Give `batchpool run` the command line again.",
};

/** Makes a run's own directory, and gives that of its record. */
export function prepareRecordDirectory(runDirectory: string): string {
  const directory = recordDirectory(runDirectory);
  prepareDirectory(runDirectory);
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw storageFailed("write", directory, cause);
  }
  return directory;
}

/** `directory` is the record's, here and below. */
export function writeStoredLine(directory: string, line: StoredLine): void {
  const text = JSON.stringify({ version: FORMAT.version.current, ...line }, null, 2);
  replaceFile(join(directory, LINE_FILES.line), `${text}\n`, OWNER_ONLY);
}

/** Undefined for a run that has none, such as a script's. */
export async function readStoredLine(directory: string): Promise<StoredLine | undefined> {
  const path = join(directory, LINE_FILES.line);
  const text = await readIfPresent(path);
  if (text === undefined) return undefined;
  // The file names commands to run, so another user's is never believed.
  if (statSync(path).uid !== process.getuid?.()) {
    throw storageFailed("read", path, new Error("it belongs to another user"));
  }
  return parseStoredJson(path, text, FORMAT) as unknown as StoredLine;
}

/** Leaves out a last line that was cut short. */
export async function* readStoredItems(directory: string): AsyncGenerator<RunItem> {
  for await (const items of readBatches(directory)) yield* items;
}

export async function countStoredItems(directory: string): Promise<number> {
  let count = 0;
  for await (const items of readBatches(directory)) count += items.length;
  return count;
}

function readBatches(directory: string): AsyncGenerator<RunItem[]> {
  return new LineReader<RunItem>(join(directory, LINE_FILES.items), "", READ_BYTES).read();
}
