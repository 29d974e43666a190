import type { SystemDescription } from "../batch/description.js";
import { toSystemSettings } from "../batch/options/convert.js";
import type { BatchPoolOptions } from "../batch/options/interfaces.js";
import { rowsFor } from "../batch/options/row.js";
import { createAdapter, optionsOfSystem } from "../batch/registry.js";
import { workingDirectory } from "../common/paths.js";
import { clusterTagPrefix } from "../master/identity.js";
import { MasterJobs, type MasterJob } from "../master/master-jobs.js";
import type { MasterOptions } from "../master/options.js";
import { connectionFilePath } from "../protocol/connection-file.js";
import { BatchBackend } from "./backends/batch/batch-backend.js";
import { Cluster } from "./cluster.js";
import type { ClusterDefinition } from "./definition.js";
import { chooseNetwork } from "./network.js";
import { newSubdirectory, parseClusterOptions, parsePoolOptions, type PoolSettings } from "./options.js";

/** A cluster whose jobs are queued with a batch system. `Own` are the pool options that only that system has. */
export class BatchCluster<Own extends object = object> extends Cluster<BatchPoolOptions & Partial<Own>> {
  readonly #masterJobs: MasterJobs;

  protected constructor(description: SystemDescription, options: object) {
    const definition = defineBatchCluster(description, options);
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
  named: SystemDescription,
  options: object,
): ClusterDefinition & { masterJobs: MasterJobs } {
  const table = rowsFor(optionsOfSystem(named), "batch");
  const settings = parseClusterOptions(table, options);
  const settingsOf = (poolOptions: object): PoolSettings => parsePoolOptions(table, options, poolOptions);
  const description = named.chooseVariant?.(settings) ?? named;
  const system = createAdapter(description, toSystemSettings(settings));
  const site = { description, system, cwd: workingDirectory() };
  const directory = newSubdirectory(settings.directory);
  return {
    settings,
    directory,
    tagPrefix: clusterTagPrefix(),
    chooseNetwork: () => chooseNetwork(settings),
    createBackend: (host) => new BatchBackend(site, host, settingsOf, settings.pollInterval),
    batchSystem: system,
    transfersFiles: description.planTransfer?.(settings, connectionFilePath(directory)) !== undefined,
    masterJobs: new MasterJobs(site, directory, settings),
  };
}
