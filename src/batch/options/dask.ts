// Readers for the values in dask-jobqueue's YAML. Each gives the value as a user would write the option, or throws an
// error whose message says how to mend it. A reader that gives nothing leaves the option unset.
import { VARIABLE } from "../../common/shell.js";

/** How dask-jobqueue treats one batch system. Dask hands most values to the system as they are written. */
export interface DaskDialect {
  /** The section of `jobqueue` that holds the system's settings. */
  section: string;
  /** What a walltime such as `30` counts. */
  walltimeUnit: "minutes" | "seconds";
  /** Set if a walltime such as `1:30` is hours and minutes, and not minutes and seconds. */
  hasHoursAndMinutes?: boolean;
  /** The flag that asks for resources, such as `-l`, if users leave it out when they skip a directive. */
  resourceFlag?: string;
  /** The directives that dask generates, without their values. Each comes with the skip that drops ours. */
  directives?: Record<string, string>;
  /** The environment variable that gives the account, if the file does not. */
  accountVariable?: string;
}

export interface DaskContext {
  dask: DaskDialect;
  programs: { cancel: string };
  /** The value of another key of the same section, if that is set. */
  valueOf(key: string): unknown;
}

export type DaskReader = (value: unknown, context: DaskContext) => unknown;

export const asIs: DaskReader = (value) => value;

export function asText(value: unknown): string {
  if (typeof value === "string" || typeof value === "number") return String(value);
  throw new Error('Write plain text, in quotes if it holds ": " or starts with a bracket.');
}

/** To Python, a list in braces such as `{-C bigmem}` is as good as one in brackets. To YAML it is keys without values. */
export function asLines(value: unknown): string[] {
  if (Array.isArray(value)) return value.map(asText);
  const isInBraces = typeof value === "object" && Object.values(value ?? {}).every((part) => part === null);
  return isInBraces ? Object.keys(value ?? {}) : [asText(value)];
}

export function asCount(value: unknown): unknown {
  return typeof value === "string" && /^\d+(\.0*)?$/.test(value) ? Number(value) : value;
}

/** For a directory that the driver makes, so that the variables in its path are the driver's. */
export function asPath(value: unknown): string {
  const path = withOnlyPlainVariables(value);
  const pattern = /%[ujJxAa]\b/.exec(path)?.[0];
  if (pattern) throw new Error(`batchpool makes this directory, so it cannot leave ${pattern} to the job. Try $USER.`);
  return expandVariablesHere(path);
}

function expandVariablesHere(text: string): string {
  return text.replace(new RegExp(VARIABLE, "giu"), (variable) => {
    const [, name = "", fallback] = /^\$\{?(\w+)(?::-(.*)\})?/.exec(variable) ?? [];
    const value = process.env[name];
    if (value) return value;
    if (fallback !== undefined) return expandVariablesHere(fallback);
    throw new Error(`$${name} is not set here. Set it, or write the path in full.`);
  });
}

/** For a path that dask leaves to the job's shell. Its variables expand on the node, but nothing else does. */
export function withOnlyPlainVariables(value: unknown): string {
  const path = asText(value);
  if (!/[$`"]/.test(path.replace(new RegExp(VARIABLE, "giu"), ""))) return path;
  throw new Error("Only $NAME, ${NAME} and ${NAME:-/a/path} are expanded in a path. Leave other shell syntax out.");
}

const LONG_TIME_UNITS = /(?<=\d) *(s)ec(?:ond)?s?$|(?<=\d) *(?:(m)inute|(h)our|(d)ay)s?$/;

/** As dask reads a duration: a bare number is seconds, and a unit may be written out. */
export function asDuration(value: unknown): string {
  const duration = asText(value).toLowerCase();
  return /^[\d.]+$/.test(duration) ? `${duration}s` : duration.replace(LONG_TIME_UNITS, "$1$2$3$4");
}

/** As dask reads a size: `GB` and `G` are decimal, `GiB` is binary, and a bare number is bytes. */
export function asSize(value: unknown): string {
  const size = asText(value).replaceAll(/\s|(?<=\d)_(?=\d)/g, "");
  const [, amount, prefix, binary] = /^([\d.]+(?:e\+?\d+)?)(?:([kmgtp])(i)?)?b?$/i.exec(size) ?? [];
  const power = prefix ? "kmgtp".indexOf(prefix.toLowerCase()) + 1 : 0;
  const bytes = Math.round(Number(amount) * (binary ? 1024 : 1000) ** power);
  if (Number.isSafeInteger(bytes)) return `${bytes}B`;
  throw new Error('Write a size such as "16GB" or "16GiB".');
}

/** For a size that dask writes into a directive unread, where a bare number is megabytes. */
export function asDirectiveSize(value: unknown): string {
  return asText(value).replace(/^\d+$/, "$&MB");
}

/** Dask writes a walltime into a directive unread, so a number means what it does to the batch system. */
export const asWalltime: DaskReader = (value, { dask }) => {
  const walltime = asText(value).trim();
  if (/^(unlimited|infinite|infinity|-1)$/i.test(walltime)) return "0";
  if (dask.hasHoursAndMinutes && /^\d+:\d+$/.test(walltime)) return `${walltime}:00`;
  if (dask.walltimeUnit === "seconds" && /^\d+$/.test(walltime)) return `${walltime}s`;
  return walltime;
};

/** Dask skips each of its directives that contains the text, which may be a fragment such as `mem` or `select`. */
export const asSkips: DaskReader = (value, { dask }) => [
  ...new Set(asLines(value).flatMap((text) => skipsFor(text, dask))),
];

function skipsFor(text: string, { directives = {}, resourceFlag }: DaskDialect): string[] {
  const fragment = text.replace(/^\s*#(\$|[A-Z]+) */, "");
  const containing = Object.entries(directives).filter(([directive]) => directive.includes(fragment));
  // Whoever skips `-t` means that option, and not `--cpus-per-task` as well.
  const named = containing.filter(([directive]) => directive.split(/[ =]/)[0] === fragment.trim());
  if (named.length > 0) return [fragment.trim(), ...named.map(([, skip]) => skip)];
  if (containing.length > 0) return containing.map(([, skip]) => skip);
  return [resourceFlag && /^\w/.test(fragment) ? `${resourceFlag} ${fragment}` : fragment];
}

/** Dask has only the extra arguments, where the option is the whole command. */
export const asCancelCommand: DaskReader = (value, { programs }) => [programs.cancel, ...asLines(value)];

/** The key `interface` is the workers'. Dask's scheduler uses it only if it is not told where to listen. */
export const asWorkersInterface: DaskReader = (value, context) =>
  context.valueOf("scheduler-options.host") === undefined ? value : undefined;

/** The host in an address such as `login`, `login:9109` or `tcp://login:9109`. */
export function asHostOfAddress(value: unknown): string | undefined {
  const { host } = readAddress(value);
  // These are for listening on every interface, and no worker can dial them.
  return ["", "0.0.0.0", "[::]", "::"].includes(host) ? undefined : host;
}

export function asPortOfAddress(value: unknown): number | undefined {
  return readAddress(value).port;
}

/** The address that workers dial. batchpool's workers dial the port that the scheduler listens on. */
export const asContactHost: DaskReader = (value, context) => {
  const { port } = readAddress(value);
  const listensOn =
    asPort(context.valueOf("scheduler-options.port")) ??
    asPortOfAddress(context.valueOf("scheduler-options.host") ?? "");
  if (port === undefined || port === listensOn) return asHostOfAddress(value);
  throw new Error(`Workers dial the port that the scheduler listens on. Set \`port: ${port}\` beside it.`);
};

/** To dask, port 0 is any free port. */
export function asPort(value: unknown): unknown {
  return asCount(value) || undefined;
}

function readAddress(value: unknown): { host: string; port?: number } {
  const address = asText(value).replace(/^\w+:\/\//, "");
  const [, host = address, port] = /^([^:]*|\[.*\]):(\d+)$/.exec(address) ?? [];
  return { host, port: Number(port) || undefined };
}

/** Dask joins its worker's arguments with spaces, and a shell splits them again. */
const RESOURCES_FLAG = /(?<!\S)--resources(?:=|\s+)("[^"]*"|'[^']*'|\S+)/g;

/** Dask gives the `--resources` among its worker's arguments to each of a job's processes. Ours are for a whole node. */
export const asResources: DaskReader = (value, context) => {
  const flags = [...workerArguments(value).matchAll(RESOURCES_FLAG)];
  const pairs = flags.at(-1)?.[1]?.match(/[^\s,"']+/g);
  if (!pairs) return undefined;
  const processes = Number(context.valueOf("processes") ?? 1);
  const counters = pairs.map((pair): [string, number] => {
    const [, name, amount] = /^([^=]+)=(.+)$/.exec(pair) ?? [];
    const count = Number(amount) * processes;
    if (name && Number.isSafeInteger(count)) return [name, count];
    throw new Error("Give each resource a whole number, as in --resources GPU=1.");
  });
  return Object.fromEntries(counters);
};

/** Whether there is more among a worker's arguments than `asResources` reads. */
export function hasOtherWorkerArguments(value: unknown): boolean {
  return workerArguments(value).replaceAll(RESOURCES_FLAG, "").trim() !== "";
}

function workerArguments(value: unknown): string {
  return [value].flat().map(String).join(" ");
}
