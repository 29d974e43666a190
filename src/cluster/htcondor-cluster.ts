import type { BatchClusterOptions } from "../batch/options/interfaces.js";
import {
  HTCONDOR,
  type HTCondorJobOptions,
  type HTCondorTransferOptions,
} from "../batch/systems/htcondor/description.js";
import { BatchCluster } from "./batch-cluster.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";

export interface HTCondorClusterOptions
  extends Omit<BatchClusterOptions, "jobExtraDirectives">, HTCondorJobOptions, HTCondorTransferOptions {
  /** Lines of a submit description, or their keys and values. */
  jobExtraDirectives?: readonly string[] | Readonly<Record<string, string | number | boolean>>;
}

/** Workers in HTCondor jobs. */
export class HTCondorCluster extends BatchCluster<HTCondorJobOptions & HTCondorTransferOptions> {
  constructor(options: HTCondorClusterOptions = {}) {
    super(HTCONDOR, options);
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: HTCondorClusterOptions & ConfigOverrides = {}): HTCondorCluster {
    return fromConfig("htcondor", path, overrides, (options) => new HTCondorCluster(options));
  }
}
