// Holds the public option interfaces to the option table. Nothing imports this file: it fails to compile, with the
// option's name in the error, when an option is in only one of the two, or has another type in each.
import type * as v from "valibot";
import type * as Interfaces from "./batch/options/interfaces.js";
import type { RowsFor } from "./batch/options/row.js";
import type { COMMON_OPTIONS } from "./batch/options/table.js";
import type { ALL_OPTIONS } from "./batch/registry.js";
import type { HTCONDOR } from "./batch/systems/htcondor/description.js";
import type { LSF } from "./batch/systems/lsf/description.js";
import type { PBS } from "./batch/systems/pbs/description.js";
import type { SGE } from "./batch/systems/sge/description.js";
import type { SLURM } from "./batch/systems/slurm/description.js";
import type * as Api from "./index.js";
import type { MASTER_OPTIONS } from "./master/options.js";
import type { STAGE_REQUEST_SCHEMAS, STAGE_SCHEMAS } from "./stage/options.js";

export type OptionChecks = [
  None<Mismatches<Api.LocalClusterOptions, RowsFor<Common, "local">>>,
  None<Mismatches<Interfaces.WorkerOptions, RowsFor<RowsFor<Common, "local">, "pool">>>,
  None<Mismatches<Api.AllocationClusterOptions, RowsFor<Common, "allocation">>>,
  None<Mismatches<Api.BatchClusterOptions, RowsFor<Common, "batch">>>,
  None<Mismatches<Api.BatchPoolOptions, RowsFor<Common, "pool">>>,
  None<Mismatches<Api.SLURMClusterOptions, ClusterRows<typeof SLURM>>>,
  None<Mismatches<Api.SGEClusterOptions, ClusterRows<typeof SGE>>>,
  None<Mismatches<Api.PBSClusterOptions, ClusterRows<typeof PBS>>>,
  None<Mismatches<Api.LSFClusterOptions, ClusterRows<typeof LSF>>>,
  None<Mismatches<Api.HTCondorClusterOptions, ClusterRows<typeof HTCONDOR>>>,
  None<Mismatches<Api.MasterOptions, typeof MASTER_OPTIONS>>,
  None<Mismatches<Api.StageOptions, typeof STAGE_SCHEMAS>>,
  None<Mismatches<Api.StageRequest, typeof STAGE_REQUEST_SCHEMAS>>,
  // A shared scheduler takes the options of every kind of cluster.
  None<Exclude<keyof RowsFor<typeof ALL_OPTIONS, "batch" | "allocation">, keyof Api.SharedClusterOptions>>,
];

type Common = typeof COMMON_OPTIONS;
type ClusterRows<System extends { options: object }> = RowsFor<
  Omit<Common, keyof System["options"]> & System["options"],
  "batch"
>;

type None<Names extends never> = Names;

/** The names on which an interface and a table, of rows or of schemas, disagree. */
type Mismatches<Options, Table> = {
  [Name in keyof Options | keyof Table]: Name extends keyof Options & keyof Table
    ? IsSameType<Options[Name], InputOf<Table[Name]>> extends true
      ? never
      : Name
    : Name;
}[keyof Options | keyof Table];

type InputOf<Entry> = Entry extends { schema: infer Schema }
  ? InputOf<Schema>
  : Entry extends v.GenericSchema
    ? v.InferInput<Entry>
    : never;

type IsSameType<A, B> = [A, B] extends [B, A] ? true : false;
