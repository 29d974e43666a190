import * as v from "valibot";
import { createBatchSystem } from "../batch/registry.js";
import { text } from "../common/options.js";
import { BatchCluster } from "./batch-cluster.js";
import type { SystemDescriptor } from "./backends/batch/system-descriptor.js";
import type { BatchClusterOptions } from "./backends/batch/options.js";
import { resourceSpecFor } from "./backends/batch/resource-spec.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";

interface OwnOptions {
  /** More `-l` requests. A `select=` or `nodes=` replaces the request that `cores`, `memory` and `gpus` make. */
  resourceSpec?: string;
}

export interface PBSClusterOptions extends BatchClusterOptions, OwnOptions {
  /** By default `"pbs"`, for PBS Pro and OpenPBS. `"moab"` is Torque with Moab's commands. */
  variant?: "pbs" | "torque" | "moab";
}

export const PBS: SystemDescriptor = {
  createSystem: (settings, { variant = "pbs" }: PBSClusterOptions) => createBatchSystem(variant, settings),
  clusterOptions: { variant: v.optional(v.picklist(["pbs", "torque", "moab"], 'Use "pbs", "torque" or "moab".')) },
  poolOptions: { resourceSpec: v.optional(text) },
  request: ({ resourceSpec }: OwnOptions, connectionFile) => ({
    resourceSpec: resourceSpecFor(connectionFile !== undefined, resourceSpec),
  }),
};

/** Workers in jobs of PBS Pro, OpenPBS or Torque. */
export class PBSCluster extends BatchCluster<OwnOptions> {
  constructor(options: PBSClusterOptions = {}) {
    super(PBS, options);
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: PBSClusterOptions & ConfigOverrides = {}): PBSCluster {
    return fromConfig(overrides.variant ?? "pbs", path, overrides, (options) => new PBSCluster(options));
  }
}
