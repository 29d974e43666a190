import * as v from "valibot";
import { createBatchSystem } from "../batch/registry.js";
import { text, walltime } from "../common/options.js";
import { BatchCluster } from "./batch-cluster.js";
import type { SystemDescriptor } from "./backends/batch/system-descriptor.js";
import type { BatchClusterOptions } from "./backends/batch/options.js";
import { resourceSpecFor } from "./backends/batch/resource-spec.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";

interface OwnOptions {
  /** For `-P`. Without it `account` is the project; with it `account` is the user group, for `-G`. */
  project?: string;
  /** One more `-R` requirement, such as `"select[avx2] rusage[tmp=10GB]"`. */
  resourceSpec?: string;
}
export type LSFClusterOptions = BatchClusterOptions & OwnOptions;

const unambiguous = v.custom<string>(
  (value) => !/^\s*\d+:\d+\s*$/.test(String(value)),
  'That is hours and minutes to LSF, but minutes and seconds elsewhere. Write "01:30:00" or "90m".',
);

export const LSF: SystemDescriptor = {
  createSystem: (settings) => createBatchSystem("lsf", settings),
  poolOptions: {
    project: v.optional(text),
    resourceSpec: v.optional(text),
    walltime: v.optional(v.pipe(unambiguous, walltime("walltime"))),
  },
  request: ({ project, resourceSpec }: OwnOptions, connectionFile) => ({
    project,
    resourceSpec: resourceSpecFor(connectionFile !== undefined, resourceSpec),
  }),
};

/** Workers in LSF jobs. */
export class LSFCluster extends BatchCluster<OwnOptions> {
  constructor(options: LSFClusterOptions = {}) {
    super(LSF, options);
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: LSFClusterOptions & ConfigOverrides = {}): LSFCluster {
    return fromConfig("lsf", path, overrides, (options) => new LSFCluster(options));
  }
}
