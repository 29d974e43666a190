import type { BatchClusterOptions } from "../batch/options/interfaces.js";
import { SGE, type SgeJobOptions } from "../batch/systems/sge/description.js";
import { BatchCluster } from "./batch-cluster.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";

export type SGEClusterOptions = BatchClusterOptions & SgeJobOptions;

/** Workers in Grid Engine jobs. */
export class SGECluster extends BatchCluster<SgeJobOptions> {
  constructor(options: SGEClusterOptions = {}) {
    super(SGE, options);
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: SGEClusterOptions & ConfigOverrides = {}): SGECluster {
    return fromConfig("sge", path, overrides, (options) => new SGECluster(options));
  }
}
