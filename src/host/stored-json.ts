// Reads the JSON that batchpool stores, and tells a damaged file from one that a later release wrote.
import * as v from "valibot";
import { BatchpoolError, messageOf } from "../common/errors.js";

export interface JsonFormat<Contents> {
  schema: v.GenericSchema<unknown, Contents>;
  /** The field that numbers the format, and the number that this release writes. Absent if another file has it. */
  version?: { field: string; current: number };
  /** A whole sentence that says what to do about a damaged file. */
  ifDamaged?: string;
}

/** Throws `VERSION_MISMATCH` for a later format, and `STORAGE_FAILED` for all else that does not fit. */
export function parseStoredJson<Contents>(path: string, text: string, format: JsonFormat<Contents>): Contents {
  const { schema, version, ifDamaged } = format;
  try {
    const stored: unknown = JSON.parse(text);
    // The version comes first, because a later format need not fit the schema.
    if (version) checkVersion(path, stored, version.field, version.current);
    return v.parse(schema, stored);
  } catch (cause) {
    if (cause instanceof BatchpoolError) throw cause;
    const problem = `${path} is damaged: ${messageOf(cause)}.`;
    throw new BatchpoolError("STORAGE_FAILED", ifDamaged ? `${problem} ${ifDamaged}` : problem, { cause });
  }
}

export function newerFormat(path: string, found: number, current: number): BatchpoolError {
  return new BatchpoolError(
    "VERSION_MISMATCH",
    `${path} has format ${found}, from a newer batchpool. This one reads format ${current}. Upgrade batchpool.`,
  );
}

function checkVersion(path: string, stored: unknown, field: string, current: number): void {
  const found = (stored as Record<string, unknown> | null)?.[field];
  if (typeof found === "number" && found > current) throw newerFormat(path, found, current);
  if (found !== current) throw new Error(`its \`${field}\` is not ${current}`);
}
