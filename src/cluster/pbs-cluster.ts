import type { BatchClusterOptions } from "../batch/options/interfaces.js";
import { PBS, type PbsJobOptions, type PbsVariantOptions } from "../batch/systems/pbs/description.js";
import { BatchCluster } from "./batch-cluster.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";

export interface PBSClusterOptions extends BatchClusterOptions, PbsJobOptions, PbsVariantOptions {}

/** Workers in jobs of PBS Pro, OpenPBS or Torque. */
export class PBSCluster extends BatchCluster<PbsJobOptions> {
  constructor(options: PBSClusterOptions = {}) {
    super(PBS, options);
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: PBSClusterOptions & ConfigOverrides = {}): PBSCluster {
    return fromConfig(overrides.variant ?? "pbs", path, overrides, (options) => new PBSCluster(options));
  }
}
