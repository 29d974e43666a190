import * as v from "valibot";
import { BatchpoolError, invalidOption } from "../common/errors.js";
import { BATCH_SHARED_OPTIONS, type BatchClusterOptions } from "./backends/batch/options.js";
import { Cluster, partsIn } from "./cluster.js";
import type { AdaptOptions, ScaleOptions } from "./goals.js";
import type { MasterJob } from "../master/master-jobs.js";
import type { MasterOptions } from "../master/options.js";
import { chooseNetwork } from "./network.js";
import { newSubdirectory, parseWorkerOptions, SHARED_OPTIONS, words, WORKER_OPTIONS } from "./options.js";
import type { SharedOptions, WorkerOptions } from "./options.js";
import type { Pool } from "./pool.js";
import { SLURMCluster } from "./slurm-cluster.js";
import { AllocationBackend } from "./backends/allocation/allocation-backend.js";
import { surroundingAllocation } from "./backends/allocation/environment.js";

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

/** One worker on each node of the Slurm allocation that this process is in. Its jobs are steps of that one. */
export class AllocationCluster extends Cluster<never> {
  readonly #nodes: number | undefined;
  readonly #options: AllocationClusterOptions;
  #slurm?: SLURMCluster;

  /** Outside an allocation it can only submit a master job, and any other use is an error. */
  constructor(options: AllocationClusterOptions = {}) {
    const settings = parseWorkerOptions(OPTIONS, options);
    for (const name of ["walltime", "maxPendingJobs"] as const) {
      const fix = "That is settled by salloc, sbatch or `submitMaster`. Leave it out.";
      if (settings[name] !== undefined) throw invalidOption(name, (options as WorkerOptions)[name], fix);
    }
    const allocation = surroundingAllocation();
    const nodes = allocation?.cpus.flat().length;
    super({
      directory: newSubdirectory(settings.directory),
      tagPrefix: "step-",
      heartbeatTimeoutMs: settings.heartbeatTimeout,
      ports: settings.port,
      network: () => (allocation ? chooseNetwork(settings) : failOutside()),
      backend: (host) => new AllocationBackend(host, allocation ?? { id: "none", cpus: [] }, settings),
      defaultJobs: nodes,
      ...partsIn(options),
    });
    this.#nodes = nodes;
    this.#options = options;
  }

  /** The line that starts a worker, less what depends on its node. */
  override jobScript(): string {
    return this.#nodes === undefined ? failOutside() : super.jobScript();
  }

  /** Sets how many of the nodes have a worker. By default all do. */
  override async scale(options: ScaleOptions): Promise<void> {
    for (const name of ["cores", "memory"] as const) {
      if (options?.[name] !== undefined) throw invalidOption(name, options[name], "Nodes may differ. Give `jobs`.");
    }
    this.#checkNodes("jobs", options?.jobs);
    await super.scale(options);
  }

  override async adapt(options: AdaptOptions = {}): Promise<void> {
    this.#checkNodes("minimumJobs", options?.minimumJobs);
    const maximumJobs = (options?.maximumJobs ?? 0) > (this.#nodes ?? Infinity) ? { maximumJobs: this.#nodes } : {};
    await super.adapt({ ...options, ...maximumJobs });
  }

  override async waitForWorkers(count = 1, options: { timeout?: string } = {}): Promise<void> {
    this.#checkNodes("count", count);
    await super.waitForWorkers(count, options);
  }

  override addPool(name: string): Pool {
    throw invalidOption("name", name, "An AllocationCluster has one pool, in which each node has its own shape.");
  }

  /** The exact text that `submitMaster` submits. */
  masterScript(options: MasterOptions = {}): string {
    return this.#submitter().masterScript(this.#sized(options));
  }

  /** Submits a script as a job of `nodes` nodes, in which its AllocationCluster has them all. */
  async submitMaster(options: MasterOptions = {}): Promise<MasterJob> {
    return await this.#submitter().submitMaster(this.#sized(options));
  }

  #submitter(): SLURMCluster {
    const { directory, logDirectory, nodePath } = this.#options;
    return (this.#slurm ??= new SLURMCluster({ directory, logDirectory, nodePath }));
  }

  #sized(options: MasterOptions): MasterOptions {
    const { processes, cores = processes, memory, gpus } = this.#options;
    return { cores, memory, gpus, ...options };
  }

  #checkNodes(option: string, count: number | undefined): void {
    if ((count ?? 0) <= (this.#nodes ?? Infinity)) return;
    throw invalidOption(option, count, `Each node has one worker, and the allocation has ${this.#nodes}.`);
  }
}

function failOutside(): never {
  throw new BatchpoolError(
    "INVALID_OPTION",
    "An AllocationCluster needs a Slurm allocation, and this process is in none: SLURM_JOB_ID or " +
      "SLURM_JOB_CPUS_PER_NODE is not set. Run it inside salloc or an sbatch script, or through `submitMaster`. " +
      "To queue jobs instead, use SLURMCluster.",
  );
}
