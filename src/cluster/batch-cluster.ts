import { parseOptions } from "../common/options.js";
import { Cluster } from "./cluster.js";
import type { ClusterDefinition } from "./definition.js";
import { clusterTagPrefix } from "../master/identity.js";
import { MasterJobs, type MasterJob } from "../master/master-jobs.js";
import type { MasterOptions } from "../master/options.js";
import { chooseNetwork } from "./network.js";
import { inheritOptions, newSubdirectory, parseWorkerOptions } from "./options.js";
import { BatchBackend } from "./backends/batch/batch-backend.js";
import type { SystemDescriptor } from "./backends/batch/system-descriptor.js";
import {
  BATCH_POOL_OPTIONS,
  BATCH_SHARED_OPTIONS,
  type BatchClusterOptions,
  type BatchPoolOptions,
  type PoolSettings,
} from "./backends/batch/options.js";

/** A cluster whose jobs are queued with a batch system. `Own` are the options that only that system has. */
export class BatchCluster<Own extends object = object> extends Cluster<BatchPoolOptions & Partial<Own>> {
  readonly #masterJobs: MasterJobs;

  protected constructor(descriptor: SystemDescriptor, options: BatchClusterOptions & Own) {
    const definition = defineBatchCluster(descriptor, options);
    super(definition);
    this.#masterJobs = definition.masterJobs;
  }

  /** The exact text that `submitMaster` submits. */
  masterScript(options: MasterOptions = {}): string {
    return this.#masterJobs.describe(options).script.text;
  }

  /** Submits a script as a job of its own: by default the running script, less `--submit`. */
  submitMaster(options: MasterOptions = {}): Promise<MasterJob> {
    return this.#masterJobs.submit(options);
  }
}

export function defineBatchCluster(
  descriptor: SystemDescriptor,
  options: object,
): ClusterDefinition & { masterJobs: MasterJobs } {
  const poolEntries = { ...BATCH_POOL_OPTIONS, ...descriptor.poolOptions };
  const settings = parseOptions({ ...poolEntries, ...BATCH_SHARED_OPTIONS, ...descriptor.clusterOptions }, options);
  const settingsOf = (own: object): PoolSettings => ({
    ...pick(settings, descriptor.clusterOptions),
    ...parseWorkerOptions(poolEntries, inheritOptions(poolEntries, options, own)),
  });
  const { submitCommand, submitArgs, cancelCommand, commandTimeout: commandTimeoutMs } = settings;
  const system = descriptor.createSystem({ submitCommand, submitArgs, cancelCommand, commandTimeoutMs }, settings);
  const site = { system, descriptor, cwd: process.cwd() };
  const directory = newSubdirectory(settings.directory);
  return {
    settings,
    directory,
    tagPrefix: clusterTagPrefix(),
    chooseNetwork: () => chooseNetwork(settings),
    createBackend: (host) => new BatchBackend(site, host, settingsOf, settings.pollInterval),
    batchSystem: system,
    masterJobs: new MasterJobs(site, directory, settings),
  };
}

function pick(settings: object, names: object = {}): object {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => name in names));
}
