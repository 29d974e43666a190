// Helpers for turning a request into directives.
import { invalidOption } from "../common/errors.js";
import { GiB, MiB } from "../common/units.js";
import type { OptionRow } from "./options/row.js";
import { COMMON_OPTIONS } from "./options/table.js";
import type { JobRequest, LogPath } from "./system.js";

/** For each field of a request, the directives that its value makes. */
export type DirectiveTable = {
  [Field in keyof JobRequest]?: (value: NonNullable<JobRequest[Field]>, request: JobRequest) => string | string[];
};

/** The directives for a request, in the table's order. A field that the table lacks is an error, never ignored. */
export function directivesFrom(title: string, table: DirectiveTable, request: JobRequest): string[] {
  for (const [field, value] of Object.entries(request)) {
    if (value !== undefined && value !== false && !(field in table)) throw unsupported(title, field, value);
  }
  return Object.entries(table).flatMap(([field, write]) => {
    const value = request[field as keyof JobRequest];
    return value === undefined ? [] : (write as (value: unknown, request: JobRequest) => string[])(value, request);
  });
}

function unsupported(title: string, field: string, value: unknown): Error {
  const fix = `${title} cannot honour this. Leave it out, or ask in your site's own words with \`jobExtraDirectives\`.`;
  return invalidOption(optionForField(field), value, fix);
}

/** The options behind the fields of a request that no row of the common table sets. */
const OTHER_FIELDS: Record<string, string | undefined> = {
  diskBytes: "disk",
  warningSeconds: "requeue",
  array: "jobArray",
  log: "logDirectory",
  errorLog: "logDirectory",
};

/** The name under which users know a field of a request. */
export function optionForField(field: string): string {
  const [option] = Object.entries<OptionRow>(COMMON_OPTIONS).find(([, row]) => row.requestField === field) ?? [];
  return option ?? OTHER_FIELDS[field] ?? field;
}

/** A `DirectiveTable`'s entry for a count that the system cannot make higher than 1. */
export function onlyOne(title: string, field: keyof JobRequest): (count: number) => string[] {
  return (count) => {
    if (count > 1) throw unsupported(title, field, count);
    return [];
  };
}

/** Whole GiB if that is exact, else whole MiB: a request is never rounded up to a coarser unit. */
export function formatMemory(bytes: number, mib: string, gib: string): string {
  return bytes > 0 && bytes % GiB === 0 ? `${bytes / GiB}${gib}` : `${Math.ceil(bytes / MiB)}${mib}`;
}

/** `HH:MM:SS`, with as many hours as it takes. */
export function formatHoursMinutesSeconds(seconds: number): string {
  const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60];
  return parts.map((part) => String(Math.floor(part)).padStart(2, "0")).join(":");
}

/** A log's path with `id` in its place, and the rest passed through `escape`. */
export function spellLogPath(path: LogPath, id: string, escape = (text: string): string => text): string {
  return typeof path === "string" ? escape(path) : `${escape(path.beforeId)}${id}${escape(path.afterId)}`;
}
