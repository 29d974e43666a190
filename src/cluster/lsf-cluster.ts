import type { BatchClusterOptions } from "../batch/options/interfaces.js";
import { LSF, type LsfJobOptions } from "../batch/systems/lsf/description.js";
import { BatchCluster } from "./batch-cluster.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";

export type LSFClusterOptions = BatchClusterOptions & LsfJobOptions;

/** Workers in LSF jobs. */
export class LSFCluster extends BatchCluster<LsfJobOptions> {
  constructor(options: LSFClusterOptions = {}) {
    super(LSF, options);
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: LSFClusterOptions & ConfigOverrides = {}): LSFCluster {
    return fromConfig("lsf", path, overrides, (options) => new LSFCluster(options));
  }
}
