import type { AllocationClusterOptions, WorkerOptions } from "../batch/options/interfaces.js";
import { rowsFor } from "../batch/options/row.js";
import { COMMON_OPTIONS } from "../batch/options/table.js";
import { createAdapter } from "../batch/registry.js";
import { SLURM } from "../batch/systems/slurm/description.js";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import { workingDirectory } from "../common/paths.js";
import { MasterJobs, type MasterJob } from "../master/master-jobs.js";
import type { MasterOptions } from "../master/options.js";
import { AllocationBackend } from "./backends/allocation/allocation-backend.js";
import { countNodes, surroundingAllocation, type Allocation } from "./backends/allocation/environment.js";
import { Cluster } from "./cluster.js";
import type { ClusterDefinition } from "./definition.js";
import { chooseNetwork } from "./network.js";
import { newSubdirectory, parseClusterOptions } from "./options.js";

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
    this.#masterJobs = definition.masterJobs;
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

export function defineAllocationCluster(
  options: AllocationClusterOptions,
): ClusterDefinition & { masterJobs: MasterJobs } {
  const settings = parseClusterOptions(rowsFor(COMMON_OPTIONS, "allocation"), withoutJobLimits(options));
  const directory = newSubdirectory(settings.directory);
  const site = { description: SLURM, system: createAdapter(SLURM, {}), cwd: workingDirectory() };
  const allocation = surroundingAllocation();
  const nodeCount = allocation && countNodes(allocation);
  return {
    settings,
    directory,
    tagPrefix: "step-",
    chooseNetwork: () => chooseNetwork(settings),
    // With no allocation, `obstacle` keeps the backend from being used.
    createBackend: (host) => new AllocationBackend(host, allocation ?? { id: "none", cpus: [] }, settings),
    masterJobs: new MasterJobs(site, directory, settings),
    defaultJobs: nodeCount,
    nodeCount,
    obstacle: allocation ? refuseFurtherCopy(allocation) : noAllocation(),
  };
}

/** Every other cluster takes these two options, so they get a better error than an unknown option would. */
function withoutJobLimits(options: AllocationClusterOptions & WorkerOptions): object {
  // What is no object of options is refused when it is parsed.
  if (typeof options !== "object" || options === null || Array.isArray(options)) return options;
  const { walltime, maxPendingJobs, ...others } = options;
  const fix = "That is settled by salloc, sbatch or `submitMaster`. Leave it out.";
  if (walltime !== undefined) throw invalidOption("walltime", walltime, fix);
  if (maxPendingJobs !== undefined) throw invalidOption("maxPendingJobs", maxPendingJobs, fix);
  return others;
}

function noAllocation(): BatchpoolError {
  return new BatchpoolError(
    "INVALID_OPTION",
    "An AllocationCluster needs a Slurm allocation, and this process is in none: SLURM_JOB_ID or " +
      "SLURM_JOB_CPUS_PER_NODE is not set. Run it inside salloc or an sbatch script, or through `submitMaster`. " +
      "To queue jobs instead, use SLURMCluster.",
  );
}

/** `srun -n 4 node script.js` starts four drivers, each of which would take all nodes and do all the work. */
function refuseFurtherCopy({ rank }: Allocation): BatchpoolError | undefined {
  if (!rank) return undefined;
  return new BatchpoolError(
    "INVALID_OPTION",
    `srun has started several copies of this script, and this is number ${rank + 1} (SLURM_PROCID=${rank}). ` +
      "Each would do all of the work, so only the first may use an AllocationCluster. " +
      "Start the script once, without srun: the cluster starts its workers on all nodes itself.",
  );
}
