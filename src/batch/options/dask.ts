// Readers for the values in dask-jobqueue's YAML. Each gives the value as a user would write the option, or throws an
// error whose message says how to mend it. A reader that gives nothing leaves the option unset.
import { homedir } from "node:os";

/** How dask-jobqueue treats one batch system. Dask hands most values to the system as they are written. */
export interface DaskDialect {
  /** The section of `jobqueue` that holds the system's settings. */
  section: string;
  /** What a walltime such as `"30"` counts. */
  walltimeUnit: "minutes" | "seconds";
  /** Set if a walltime such as `1:30` is hours and minutes, and not minutes and seconds. */
  hasHoursAndMinutes?: boolean;
  /** The flag that asks for resources, such as `-l`, if users leave it out when they skip a directive. */
  resourceFlag?: string;
}

export type DaskReader = (value: unknown, system: { dask: DaskDialect; programs: { cancel: string } }) => unknown;

export const asIs: DaskReader = (value) => value;

export function asText(value: unknown): string {
  if (typeof value === "string" || typeof value === "number") return String(value);
  throw new Error('Write plain text, in quotes if it holds ": " or starts with a bracket.');
}

export function asLines(value: unknown): string[] {
  return (Array.isArray(value) ? value : [value]).map(asText);
}

export function asCount(value: unknown): unknown {
  return typeof value === "string" && /^\d+(\.0*)?$/.test(value) ? Number(value) : value;
}

export function asPath(value: unknown): string {
  return asText(value).replace(/^~(?=\/|$)/, homedir);
}

/** To dask, port 0 is any free port. */
export function asPort(value: unknown): unknown {
  return asCount(value) || undefined;
}

export function asSeconds(value: unknown): string {
  return asText(value).replace(/^([\d.]+) *(s|secs?|seconds?)?$/, "$1s");
}

/** As dask reads a size: `GB` and `G` are decimal, `GiB` is binary, and a bare number is bytes. */
export function asSize(value: unknown): string {
  const [, amount, prefix, binary] = /^([\d.]+(?:e\+?\d+)?) *(?:([kmgtp])(i)?)?b?$/i.exec(asText(value).trim()) ?? [];
  const power = prefix ? "kmgtp".indexOf(prefix.toLowerCase()) + 1 : 0;
  const bytes = Math.round(Number(amount) * (binary ? 1024 : 1000) ** power);
  if (Number.isSafeInteger(bytes)) return `${bytes}B`;
  throw new Error('Write a size such as "16GB" or "16GiB".');
}

/** For a size that dask writes into a directive unread, where a bare number is megabytes. */
export function asDirectiveSize(value: unknown): string {
  return asText(value).replace(/^\d+$/, "$&MB");
}

export const asWalltime: DaskReader = (value, { dask }) => {
  if (typeof value === "number") return `${value}s`;
  const walltime = asText(value).trim();
  if (dask.hasHoursAndMinutes && /^\d+:\d+$/.test(walltime)) return `${walltime}:00`;
  if (dask.walltimeUnit === "seconds" && /^\d+$/.test(walltime)) return `${walltime}s`;
  return walltime;
};

/** Dask skips every directive that contains the text, so a resource such as `select` is often named without its flag. */
export const asSkips: DaskReader = (value, { dask: { resourceFlag } }) =>
  asLines(value).map((skip) => (resourceFlag && /^\w/.test(skip) ? `${resourceFlag} ${skip}` : skip));

/** Dask has only the extra arguments, where the option is the whole command. */
export const asCancelCommand: DaskReader = (value, { programs }) => [programs.cancel, ...asLines(value)];
