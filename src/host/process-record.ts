// The small JSON files by which a process tells later ones what it was doing: a scheduler's lease, a driver's record.
import { closeSync, existsSync, fstatSync, openSync, readFileSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import * as v from "valibot";
import { codeOf } from "../common/errors.js";
import { createFile, refreshDirectoryOf, replaceFile, storageFailed } from "./files.js";
import type { ProcessIdentity } from "./process-identity.js";
import { parseStoredJson } from "./stored-json.js";

export interface ProcessRecord {
  /** The process that wrote the record. */
  holder: ProcessIdentity;
}

const RECORD_FORMAT = {
  version: { field: "format", current: 1 },
  schema: v.looseObject({ holder: v.looseObject({ pid: v.number() }), writtenIn: v.optional(v.string()) }),
  ifDamaged: "Make sure that nothing runs there, and delete it.",
};
const OWNER_ONLY = 0o600;

/**
 * `undefined` if there is no such file, if a crash left it empty, or if it came along in a copy of a project.
 * A record that does not have `fields` is damaged.
 */
export function readProcessRecord<Contents extends ProcessRecord>(
  path: string,
  fields: v.ObjectEntries = {},
): Contents | undefined {
  const text = readOwnFile(path);
  if (!text) return undefined;
  const schema = v.looseObject({ ...fields, ...RECORD_FORMAT.schema.entries });
  const record = parseStoredJson(path, text, { ...RECORD_FORMAT, schema });
  return isCopy(dirname(path), record.writtenIn) ? undefined : (record as unknown as Contents);
}

export function replaceProcessRecord(path: string, record: ProcessRecord): void {
  replaceFile(path, serialize(path, record), OWNER_ONLY);
}

/** Gives false if the file exists. */
export function createProcessRecord(path: string, record: ProcessRecord): boolean {
  return createFile(path, serialize(path, record), OWNER_ONLY);
}

function serialize(path: string, record: ProcessRecord): string {
  const stored = { format: RECORD_FORMAT.version.current, writtenIn: dirname(path), ...record };
  return `${JSON.stringify(stored, null, 2)}\n`;
}

/** A directory was copied, not moved, if the one that the record was written in still exists elsewhere. */
function isCopy(directory: string, writtenIn = directory): boolean {
  return writtenIn !== directory && existsSync(writtenIn) && realpathSync(writtenIn) !== realpathSync(directory);
}

/** Records name commands to run and schedulers to trust, so another user's is never believed. */
function readOwnFile(path: string): string | undefined {
  refreshDirectoryOf(path);
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    if (fstatSync(file).uid !== process.getuid?.()) throw new Error("it belongs to another user");
    return readFileSync(file, "utf8");
  } catch (cause) {
    if (codeOf(cause) === "ENOENT") return undefined;
    throw storageFailed("read", path, cause);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
