import type { BatchClusterOptions } from "../batch/options/interfaces.js";
import { SLURM } from "../batch/systems/slurm/description.js";
import { BatchCluster } from "./batch-cluster.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";
import { optionsFromScript } from "./config/from-script.js";

export type SLURMClusterOptions = BatchClusterOptions;

/** Workers in Slurm jobs. */
export class SLURMCluster extends BatchCluster {
  constructor(options: SLURMClusterOptions = {}) {
    super(SLURM, options);
  }

  /** From an sbatch script that works at this site: its directives, and its set-up lines as the prologue. */
  static fromScript(path: string, overrides: SLURMClusterOptions = {}): SLURMCluster {
    return new SLURMCluster(optionsFromScript(path, overrides));
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: SLURMClusterOptions & ConfigOverrides = {}): SLURMCluster {
    return fromConfig("slurm", path, overrides, (options) => new SLURMCluster(options));
  }
}
