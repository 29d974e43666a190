import { valueOf } from "../batch/header.js";
import { listPartitions } from "../slurm-toolkit/partitions.js";
import { createBatchSystem } from "../batch/registry.js";
import { BatchCluster } from "./batch-cluster.js";
import type { SystemDescriptor } from "./backends/batch/system-descriptor.js";
import type { BatchClusterOptions } from "./backends/batch/options.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";
import { optionsFromScript } from "./config/from-script.js";

export type SLURMClusterOptions = BatchClusterOptions;

const PREEMPTED_AT = 'SLURM_TIME_FORMAT=%s squeue -h -t all -j "$SLURM_JOB_ID" -O PreemptTime:';

export const SLURM: SystemDescriptor = {
  createSystem: (settings) => createBatchSystem("slurm", settings),
  requeue: {
    count: "${SLURM_RESTART_COUNT:-0}",
    command: 'scontrol requeue "$SLURM_JOB_ID"',
    // Where PreemptMode is CANCEL, Slurm does not requeue a preempted job, whatever the job asked for.
    isPreempted: `[ "$(${PREEMPTED_AT})" -ge "$BATCHPOOL_JOB_START" ] 2>/dev/null`,
  },
  async longestWalltimeSeconds(header) {
    const names = (valueOf(header, "partition") ?? process.env.SBATCH_PARTITION)?.split(",");
    const partitions = await listPartitions({ clusters: valueOf(header, "clusters")?.split(",") });
    const named = partitions.filter(({ name, isDefault }) => names?.includes(name) ?? isDefault);
    return named.length > 0
      ? Math.max(...named.map(({ timeLimitSeconds }) => timeLimitSeconds ?? Infinity))
      : undefined;
  },
};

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
