import * as v from "valibot";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import { BATCH_SHARED_OPTIONS, type BatchClusterOptions } from "./backends/batch/options.js";
import { Cluster } from "./cluster.js";
import type { ClusterDefinition } from "./definition.js";
import { MasterJobs, type MasterJob } from "../master/master-jobs.js";
import type { MasterOptions } from "../master/options.js";
import { chooseNetwork } from "./network.js";
import { newSubdirectory, parseWorkerOptions, SHARED_OPTIONS, words, WORKER_OPTIONS } from "./options.js";
import type { SharedOptions, WorkerOptions } from "./options.js";
import { SLURM } from "./slurm-cluster.js";
import { AllocationBackend } from "./backends/allocation/allocation-backend.js";
import { countNodes, surroundingAllocation } from "./backends/allocation/environment.js";

/** `cores`, `memory`, `gpus` and `processes` are the most to use on a node. By default it is all that the job has there. */
export interface AllocationClusterOptions
  extends
    Omit<WorkerOptions, "walltime" | "maxPendingJobs">,
    SharedOptions,
    Pick<BatchClusterOptions, "interface" | "host"> {
  /** More arguments for each srun. */
  srunArgs?: string | readonly string[];
}

const OPTIONS = {
  ...WORKER_OPTIONS,
  ...SHARED_OPTIONS,
  interface: BATCH_SHARED_OPTIONS.interface,
  host: BATCH_SHARED_OPTIONS.host,
  srunArgs: v.optional(words),
};

/**
 * One worker on each node of the Slurm allocation that this process is in. Its jobs are steps of that allocation.
 * It has one pool, and `scale({ jobs })` sets how many of the nodes have a worker. By default all do.
 */
export class AllocationCluster extends Cluster<never> {
  readonly #masterJobs: MasterJobs;
  /** What the cluster uses on each node, which is what its master job asks for. */
  readonly #masterSize: MasterOptions;

  /** Outside an allocation it can only submit a master job, and any other use is an error. */
  constructor(options: AllocationClusterOptions = {}) {
    const definition = defineAllocationCluster(options);
    super(definition);
    const site = { system: SLURM.createSystem({}, {}), descriptor: SLURM, cwd: process.cwd() };
    this.#masterJobs = new MasterJobs(site, definition.directory, definition.settings);
    this.#masterSize = { cores: options.cores ?? options.processes, memory: options.memory, gpus: options.gpus };
  }

  /** The exact text that `submitMaster` submits. */
  masterScript(options: MasterOptions = {}): string {
    return this.#masterJobs.describe({ ...this.#masterSize, ...options }).script.text;
  }

  /** Submits a script as a job of `nodes` nodes, in which its AllocationCluster has them all. */
  submitMaster(options: MasterOptions = {}): Promise<MasterJob> {
    return this.#masterJobs.submit({ ...this.#masterSize, ...options });
  }
}

export function defineAllocationCluster(options: AllocationClusterOptions): ClusterDefinition {
  const settings = parseWorkerOptions(OPTIONS, options);
  for (const name of ["walltime", "maxPendingJobs"] as const) {
    const fix = "That is settled by salloc, sbatch or `submitMaster`. Leave it out.";
    if (settings[name] !== undefined) throw invalidOption(name, (options as WorkerOptions)[name], fix);
  }
  const allocation = surroundingAllocation();
  const nodeCount = allocation && countNodes(allocation);
  return {
    settings,
    directory: newSubdirectory(settings.directory),
    tagPrefix: "step-",
    chooseNetwork: () => chooseNetwork(settings),
    // With no allocation, `obstacle` keeps the backend from being used.
    createBackend: (host) => new AllocationBackend(host, allocation ?? { id: "none", cpus: [] }, settings),
    defaultJobs: nodeCount,
    nodeCount,
    obstacle: allocation ? undefined : noAllocation(),
  };
}

function noAllocation(): BatchpoolError {
  return new BatchpoolError(
    "INVALID_OPTION",
    "An AllocationCluster needs a Slurm allocation, and this process is in none: SLURM_JOB_ID or " +
      "SLURM_JOB_CPUS_PER_NODE is not set. Run it inside salloc or an sbatch script, or through `submitMaster`. " +
      "To queue jobs instead, use SLURMCluster.",
  );
}
