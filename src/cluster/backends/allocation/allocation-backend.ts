import { resolve } from "node:path";
import { cleanEnvironment } from "../../../batch/registry.js";
import type { SubmitResult } from "../../../batch/system.js";
import { BatchpoolError, invalidOption } from "../../../common/errors.js";
import type { WorkerResources } from "../../../protocol/resources.js";
import type { Backend, BackendHost, PoolBackend } from "../backend.js";
import { ProcessBackend, processLogPath, type ProcessPool } from "../local/process-backend.js";
import type { ProcessLaunch } from "../local/process-job.js";
import type { WorkerSettings } from "../../options.js";
import { DEFAULT_POOL, withLocalDirectory, workerFlags, workerProgram } from "../../worker-command.js";
import { countNodes, type Allocation } from "./environment.js";
import { queryNodes, type AllocatedNode } from "./nodes.js";

export interface AllocationSettings extends WorkerSettings {
  srunArgs?: string[];
}

/** Runs one srun for each node, so that a lost worker is replaced by itself and takes no other with it. */
export class AllocationBackend implements Backend {
  readonly #host: BackendHost;
  readonly #allocation: Allocation;
  readonly #settings: AllocationSettings;
  readonly #processes: ProcessBackend;
  /** The nodes with no worker. One that has just lost its worker may be down, and comes last. */
  readonly #freeNodes: AllocatedNode[] = [];
  readonly #nodeOfJob = new Map<string, AllocatedNode>();
  #listingNodes?: Promise<void>;
  #isCheckingAllocation = false;
  #isClosed = false;

  constructor(host: BackendHost, allocation: Allocation, settings: AllocationSettings) {
    this.#host = host;
    this.#allocation = allocation;
    this.#settings = settings;
    const onAnswer: BackendHost["onAnswer"] = (answer) => {
      for (const { id, phase } of answer.jobs.values()) {
        if (phase === "ended") this.#onJobEnded(id);
      }
      host.onAnswer(answer);
    };
    this.#processes = new ProcessBackend({ ...host, onAnswer }, () => this.#describePool());
  }

  definePool(name: string): PoolBackend {
    if (name !== DEFAULT_POOL) {
      throw invalidOption("name", name, "An AllocationCluster has one pool, in which each node has its own shape.");
    }
    const pool = this.#processes.definePool(name, {});
    const submit = async (tag: string, count: number): Promise<SubmitResult> => {
      try {
        this.#listingNodes ??= this.#listNodes();
        await this.#listingNodes;
      } catch (error) {
        this.#listingNodes = undefined; // The next submission asks again.
        return { status: "refused", error: error as BatchpoolError };
      }
      return await pool.submit(tag, count, []);
    };
    return { ...pool, submit };
  }

  cancel(ids: readonly string[]): Promise<void> {
    return this.#processes.cancel(ids);
  }

  /** There is nothing to poll: every start and end is reported as it happens. */
  pollSoon(): void {}

  close(): Promise<boolean> {
    this.#isClosed = true;
    return this.#processes.close();
  }

  async #listNodes(): Promise<void> {
    const nodes = await queryNodes(this.#allocation);
    if (nodes.length === 0) throw this.#allocationEnded();
    this.#freeNodes.push(...nodes);
    const resources = nodes.map((node) => this.#resourcesOn(node));
    this.#host.onNodesListed(DEFAULT_POOL, resources);
  }

  #resourcesOn(node: AllocatedNode): WorkerResources {
    const { cores, processes = cores, memory = Infinity, gpus, resources = {} } = this.#settingsOn(node);
    return { cores, processes, memoryBytes: memory, gpus, resources };
  }

  #onJobEnded(id: string): void {
    const node = this.#nodeOfJob.get(id);
    this.#nodeOfJob.delete(id);
    if (node) this.#freeNodes.push(node);
    if (!this.#isCheckingAllocation && !this.#isClosed) void this.#closeIfAllocationEnded();
  }

  /** Under salloc the driver outlives the allocation, and sees only that its sruns end. */
  async #closeIfAllocationEnded(): Promise<void> {
    this.#isCheckingAllocation = true;
    try {
      const nodes = await queryNodes(this.#allocation);
      if (nodes.length === 0) this.#host.fail(this.#allocationEnded());
    } catch {
      // If Slurm does not answer, the next srun fails and says so.
    } finally {
      this.#isCheckingAllocation = false;
    }
  }

  #allocationEnded(): BatchpoolError {
    const { id: jobId } = this.#allocation;
    const message = `The allocation ${jobId} has ended. Get another with salloc or sbatch, and run again in there.`;
    return new BatchpoolError("JOB_FAILED", message, { details: { jobId } });
  }

  #describePool(): ProcessPool {
    const { resources = {} } = this.#settings;
    const logDirectory = this.#settings.logDirectory && resolve(this.#settings.logDirectory);
    return {
      config: {
        name: DEFAULT_POOL,
        // What each node has is not known until scontrol has answered.
        worker: { cores: Infinity, processes: Infinity, memoryBytes: Infinity, gpus: Infinity, resources },
        nodes: 1,
        allocationNodes: countNodes(this.#allocation),
        // No other job could take over at the allocation's end, so a task may as well try to finish in the time left.
        walltimeMs: Infinity,
        maxPendingJobs: Infinity,
        jobArray: false,
        graceMs: 10_000,
      },
      maximumJobs: countNodes(this.#allocation),
      // Only for `jobScript()`, which shows the line less what depends on the node.
      command: [...this.#srunWords(), ...this.#workerWords(this.#settings)],
      logPath: (id) => processLogPath(this.#host.directory, logDirectory, id),
      nextLaunch: (id) => this.#launchOnFreeNode(id),
    };
  }

  #launchOnFreeNode(id: string): Partial<ProcessLaunch> {
    const node = this.#isClosed ? undefined : this.#freeNodes.shift();
    if (!node) throw new Error(`no node of the allocation ${this.#allocation.id} is free`);
    this.#nodeOfJob.set(id, node);
    return {
      command: [...this.#srunWords(node), ...this.#workerWords(this.#settingsOn(node))],
      // srun would take the job's own variables for a request for as many tasks as the job has.
      env: cleanEnvironment(),
      stopsByPipe: true,
    };
  }

  #srunWords(node?: AllocatedNode): string[] {
    const words = ["srun", `--jobid=${this.#allocation.id}`, "--job-name=batchpool-worker", "--nodes=1", "--ntasks=1"];
    if (node) words.push(`--nodelist=${node.name}`);
    if (node?.component !== undefined) words.push(`--het-group=${node.component}`);
    if (node?.gpus) words.push(`--gres=gpu:${node.gpus}`);
    // With no count of CPUs, the step gets all that the job has on the node, even if the driver's own step holds it too.
    words.push("--mem=0", "--overlap", "--cpu-bind=none", "--mpi=none", "--export=ALL");
    return [...words, ...(this.#settings.srunArgs ?? [])];
  }

  #workerWords(settings: WorkerSettings): string[] {
    const flags = [...workerFlags(DEFAULT_POOL, settings), "--parent-pipe"];
    const command = [...workerProgram(settings), this.#host.connectionFile, ...flags];
    return withLocalDirectory(command, settings.localDirectory);
  }

  /** What the node has, or less if the options say so. */
  #settingsOn(node: AllocatedNode): WorkerSettings & { cores: number; gpus: number } {
    const settings = this.#settings;
    const cores = Math.min(node.cores, settings.cores ?? Infinity);
    const memory = Math.min(node.memoryBytes ?? Infinity, settings.memory ?? Infinity);
    return {
      ...settings,
      cores,
      processes: settings.processes && Math.min(settings.processes, cores),
      memory: memory < Infinity ? memory : undefined,
      gpus: Math.min(node.gpus, settings.gpus ?? Infinity),
    };
  }
}
