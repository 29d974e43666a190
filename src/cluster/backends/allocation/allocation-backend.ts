import { basename, join, resolve } from "node:path";
import { cleanEnvironment } from "../../../batch/environment.js";
import { expandVariables } from "../../../batch/script.js";
import type { SubmitResult } from "../../../batch/system.js";
import { BatchpoolError, invalidOption } from "../../../common/errors.js";
import { quoteShell } from "../../../common/shell.js";
import type { WorkerResources } from "../../../protocol/resources.js";
import type { Backend, BackendHost, PoolBackend } from "../backend.js";
import { ProcessBackend, type ProcessPool } from "../local/process-backend.js";
import type { ProcessLaunch } from "../local/process-job.js";
import type { WorkerSettings } from "../../options.js";
import { DEFAULT_POOL, workerFlags, workerProgram } from "../../worker-command.js";
import type { Allocation } from "./environment.js";
import { queryNodes, type AllocatedNode } from "./nodes.js";

export interface AllocationSettings extends WorkerSettings {
  srunArgs?: string[];
}

/** Runs one srun for each node, so that a lost worker is replaced by itself and takes no other with it. */
export class AllocationBackend implements Backend {
  readonly #processes: ProcessBackend;
  /** The nodes with no worker. One that has just lost its worker may be down, and comes last. */
  readonly #free: AllocatedNode[] = [];
  readonly #taken = new Map<string, AllocatedNode>();
  #learning?: Promise<void>;
  #isChecking = false;
  #isClosed = false;

  constructor(
    private readonly host: BackendHost,
    private readonly allocation: Allocation,
    private readonly settings: AllocationSettings,
  ) {
    const onAnswer: BackendHost["onAnswer"] = (answer) => {
      for (const { id, phase } of answer.jobs.values()) if (phase === "ended") this.#onEnded(id);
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
        await (this.#learning ??= this.#learnNodes());
      } catch (error) {
        this.#learning = undefined;
        return { status: "refused", error: error as BatchpoolError };
      }
      return await pool.submit(tag, count);
    };
    return { ...pool, submit };
  }

  cancel(ids: readonly string[]): Promise<void> {
    return this.#processes.cancel(ids);
  }

  pollSoon(): void {}

  close(): Promise<boolean> {
    this.#isClosed = true;
    return this.#processes.close();
  }

  async #learnNodes(): Promise<void> {
    const nodes = await queryNodes(this.allocation);
    if (nodes.length === 0) throw this.#allocationEnded();
    this.#free.push(...nodes);
    const resources = nodes.map((node) => this.#resourcesOn(node));
    this.host.onNodesListed(DEFAULT_POOL, resources);
  }

  #resourcesOn(node: AllocatedNode): WorkerResources {
    const { cores, processes = cores, memory = Infinity, gpus, resources = {} } = this.#settingsOn(node);
    return { cores, processes, memoryBytes: memory, gpus, resources };
  }

  #onEnded(id: string): void {
    this.#free.push(this.#taken.get(id)!);
    this.#taken.delete(id);
    if (this.#isChecking || this.#isClosed) return;
    this.#isChecking = true;
    // Under salloc the driver outlives the allocation. If Slurm does not answer, the next srun fails and says so.
    void queryNodes(this.allocation)
      .then((nodes) => nodes.length === 0 && this.host.fail(this.#allocationEnded()))
      .catch(() => undefined)
      .finally(() => (this.#isChecking = false));
  }

  #allocationEnded(): BatchpoolError {
    const { id: jobId } = this.allocation;
    const message = `The allocation ${jobId} has ended. Get another with salloc or sbatch, and run again in there.`;
    return new BatchpoolError("JOB_FAILED", message, { details: { jobId } });
  }

  #describePool(): ProcessPool {
    const { directory } = this.host;
    const { resources = {}, logDirectory } = this.settings;
    const worker = { cores: Infinity, processes: Infinity, memoryBytes: Infinity, gpus: Infinity, resources };
    const logPrefix = logDirectory
      ? resolve(logDirectory, `worker-${basename(directory)}-`)
      : join(directory, "worker-");
    return {
      config: {
        ...{ name: DEFAULT_POOL, worker, nodes: 1, jobArray: false, graceMs: 10_000 },
        // No successor could take over, so a task may as well try to finish in the time that is left.
        ...{ walltimeMs: Infinity, maxPendingJobs: Infinity },
      },
      maximumJobs: this.allocation.cpus.flat().length,
      command: [...this.#srun(), ...this.#worker(this.settings)],
      logPath: (id) => `${logPrefix}${id}.log`,
      nextLaunch: (id) => this.#launchOnFreeNode(id),
    };
  }

  #launchOnFreeNode(id: string): Partial<ProcessLaunch> {
    const node = this.#isClosed ? undefined : this.#free.shift();
    if (!node) throw new Error(`no node of the allocation ${this.allocation.id} is free`);
    this.#taken.set(id, node);
    return {
      command: [...this.#srun(node), ...this.#worker(this.#settingsOn(node))],
      // srun would take the job's own variables for a request for as many tasks as the job has.
      env: cleanEnvironment(),
      stopsByPipe: true,
    };
  }

  #srun(node?: AllocatedNode): string[] {
    return [
      ...["srun", `--jobid=${this.allocation.id}`, "--job-name=batchpool-worker", "--nodes=1", "--ntasks=1"],
      ...(node ? [`--nodelist=${node.name}`] : []),
      ...(node?.component === undefined ? [] : [`--het-group=${node.component}`]),
      ...(node?.gpus ? [`--gres=gpu:${node.gpus}`] : []),
      // With no count of CPUs it gets all that the job has on the node, even if the driver's own step holds it too.
      ...["--mem=0", "--overlap", "--cpu-bind=none", "--mpi=none", "--export=ALL"],
      ...(this.settings.srunArgs ?? []),
    ];
  }

  #worker(settings: WorkerSettings): string[] {
    const flags = [...workerFlags(DEFAULT_POOL, settings), "--parent-pipe"];
    const command = [...workerProgram(settings), this.host.connectionFile, ...flags];
    if (settings.localDirectory === undefined) return command;
    const place = expandVariables(settings.localDirectory);
    const word = typeof place === "string" ? quoteShell(place) : place.shell;
    return ["/bin/sh", "-c", `exec "$@" --local-directory ${word}`, "sh", ...command];
  }

  /** What the node has, or less if the options say so. */
  #settingsOn(node: AllocatedNode): WorkerSettings & { cores: number; gpus: number } {
    const { settings } = this;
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
