// What a row of the option table says, and what is derived from any table of such rows.
import type * as v from "valibot";
import type { ParsedOptions } from "../../common/options.js";
import type { JobRequest } from "../system.js";
import type { DaskReader } from "./dask.js";

/**
 * The places where users pass options.
 * - `local`, `allocation`, `batch`: the constructor of a `LocalCluster`, an `AllocationCluster` or a batch cluster.
 * - `pool`: `addPool`, on a cluster that takes the option itself.
 * - `master`: `submitMaster`.
 * - `stage`: the options of a whole stage.
 * - `stageRequest`: the `request` of a stage or of one of its jobs.
 */
export type OptionScope = "local" | "allocation" | "batch" | "pool" | "master" | "stage" | "stageRequest";

export interface OptionRow {
  /** Checks the user's value, and converts it: a size to bytes, a duration to milliseconds, a walltime to seconds. */
  schema: v.GenericSchema;
  appliesTo: readonly OptionScope[];
  /** The field of a job's request that it sets. If two options that set one field are given, the later row wins. */
  requestField?: keyof JobRequest;
  /** The adapter's setting that it sets. */
  systemSetting?: string;
  /** The options that are not inherited, from the cluster or from a file, where this one is given. */
  displaces?: readonly string[];
  /** Set if a master job gets the cluster's value by default. A function gives the part of the value that it gets. */
  masterInherits?: true | ((value: string) => string | undefined);
  /** Absent if the command line does not have the option. */
  flag?: OptionFlag;
  /** The keys of dask-jobqueue's YAML that set it, with a reader for each. If a file has several, the last wins. */
  dask?: Record<string, DaskReader>;
}

export interface OptionFlag {
  /** `list` and `counters` may be repeated. A `switch` takes no value. */
  kind: "text" | "count" | "list" | "counters" | "switch";
  /** What the help calls the value. */
  value?: string;
  help: string;
  /** The flag's name in camel case, if it is not the option's. */
  name?: string;
}

export type OptionTable = Record<string, OptionRow>;

/** The rows of a table that apply in a scope. */
export type RowsFor<Table, Scope extends OptionScope> = {
  [Name in keyof Table as Scope extends ScopesOf<Table[Name]> ? Name : never]: Table[Name];
};
type ScopesOf<Row> = Row extends { appliesTo: readonly (infer Scope)[] } ? Scope : never;

type SchemasOf<Table> = {
  [Name in keyof Table]: Table[Name] extends { schema: infer Schema extends v.GenericSchema } ? Schema : never;
};

/** The options of a table after they have been checked and converted. */
export type SettingsOf<Table> = ParsedOptions<SchemasOf<Table>>;

export function rowsFor<Table extends OptionTable, Scope extends OptionScope>(
  table: Table,
  scope: Scope,
): RowsFor<Table, Scope> {
  const rows = Object.entries(table).filter(([, row]) => row.appliesTo.includes(scope));
  return Object.fromEntries(rows) as RowsFor<Table, Scope>;
}

/** What `parseOptions` takes. */
export function schemasOf<Table extends OptionTable>(table: Table): SchemasOf<Table> {
  const schemas = Object.entries(table).map(([name, row]) => [name, row.schema] as const);
  return Object.fromEntries(schemas) as SchemasOf<Table>;
}

/** The `given` options, and those of `inherited` that they neither set nor displace. */
export function overlayOptions(table: OptionTable, inherited: object, given: object): Record<string, unknown> {
  const displaced = Object.keys(given).flatMap((name) => table[name]?.displaces ?? []);
  const kept = Object.entries(inherited).filter(([name]) => !displaced.includes(name));
  return { ...Object.fromEntries(kept), ...given };
}

/** The options that a table has a row for. */
export function pickOptions(table: OptionTable, options: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(table, name)));
}
