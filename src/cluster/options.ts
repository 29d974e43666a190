// How clusters and their pools read the option table of batch/options/table.ts.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import {
  overlayOptions,
  pickOptions,
  rowsFor,
  schemasOf,
  type OptionTable,
  type RowsFor,
  type SettingsOf,
} from "../batch/options/row.js";
import type { COMMON_OPTIONS } from "../batch/options/table.js";
import { invalidOption } from "../common/errors.js";
import { parseOptions } from "../common/options.js";
import { absolutePath } from "../common/paths.js";
import { MiB } from "../common/units.js";

/** The checked options of a batch cluster's pool. */
export type PoolSettings = SettingsOf<RowsFor<typeof COMMON_OPTIONS, "pool">>;
/** Those of them that every kind of cluster has. */
export type WorkerSettings = SettingsOf<RowsFor<RowsFor<typeof COMMON_OPTIONS, "pool">, "local">>;

/** Checks a cluster's or a pool's options, each by itself and against each other. `table` has the rows that apply. */
export function parseClusterOptions<Table extends OptionTable>(table: Table, options: object): SettingsOf<Table> {
  const settings = parseOptions(schemasOf(table), options);
  const { cores = Infinity, processes = 1, memory = Infinity } = settings as WorkerSettings;
  if (processes > cores) {
    throw invalidOption("processes", processes, `It is above \`cores\` (${cores}). Lower it, or raise \`cores\`.`);
  }
  if (memory < MiB) {
    throw invalidOption("memory", (options as { memory: string }).memory, 'Ask for "1MB" or more, or leave it out.');
  }
  return settings;
}

/** Checks a pool's own options, over those of its cluster that a pool can have. `table` has the cluster's rows. */
export function parsePoolOptions<Table extends OptionTable>(
  table: Table,
  clusterOptions: object,
  poolOptions: object,
): SettingsOf<RowsFor<Table, "pool">> {
  const poolTable = rowsFor(table, "pool") as OptionTable;
  const options = overlayOptions(poolTable, pickOptions(poolTable, clusterOptions), poolOptions);
  return parseClusterOptions(poolTable, options) as SettingsOf<RowsFor<Table, "pool">>;
}

/** A path for a cluster's own subdirectory. Names sort by time. */
export function newSubdirectory(directory: string): string {
  const time = new Date().toISOString().replaceAll(/[-:]|\..*/g, "");
  return join(absolutePath(directory), `${time}-${randomBytes(3).toString("hex")}`);
}
