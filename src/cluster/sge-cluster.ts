import * as v from "valibot";
import { createBatchSystem } from "../batch/registry.js";
import { text } from "../common/options.js";
import { BatchCluster } from "./batch-cluster.js";
import type { SystemDescriptor } from "./backends/batch/system-descriptor.js";
import type { BatchClusterOptions } from "./backends/batch/options.js";
import { resourceSpecFor } from "./backends/batch/resource-spec.js";
import { fromConfig, type ConfigOverrides } from "./config/config.js";

interface OwnOptions {
  /** The parallel environment that grants `cores`, all on one host. By default `"smp"`; `qconf -spl` lists them. */
  parallelEnvironment?: string;
  project?: string;
  /** More `-l` requests, such as `"h_rss=4G,gpu=1"`. One for memory replaces the request that `memory` makes. */
  resourceSpec?: string;
}
export type SGEClusterOptions = BatchClusterOptions & OwnOptions;

export const SGE: SystemDescriptor = {
  createSystem: (settings) => createBatchSystem("sge", settings),
  poolOptions: { parallelEnvironment: v.optional(text), project: v.optional(text), resourceSpec: v.optional(text) },
  request: ({ parallelEnvironment, project, resourceSpec }: OwnOptions, connectionFile) => ({
    parallelEnvironment,
    project,
    resourceSpec: resourceSpecFor(connectionFile !== undefined, resourceSpec),
  }),
};

/** Workers in Grid Engine jobs. */
export class SGECluster extends BatchCluster<OwnOptions> {
  constructor(options: SGEClusterOptions = {}) {
    super(SGE, options);
  }

  /** From dask-jobqueue's YAML: this file or directory, or else dask's usual places. */
  static fromConfig(path?: string, overrides: SGEClusterOptions & ConfigOverrides = {}): SGECluster {
    return fromConfig("sge", path, overrides, (options) => new SGECluster(options));
  }
}
