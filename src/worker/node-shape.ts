// What a worker has to run tasks with: what its flags state, else what its job was given, else what the machine has.
import { availableParallelism, totalmem } from "node:os";
import { invalidOption } from "../common/errors.js";
import { MiB } from "../common/units.js";
import { cgroupMemoryBytes } from "../host/cgroup.js";
import { machineGpus, visibleGpus } from "../host/gpus.js";
import type { WorkerResources } from "../protocol/resources.js";

export interface NodeShape {
  resources: WorkerResources;
  /** Its GPUs, as `visibleGpus` names them. */
  devices: string[];
  /** What the user should know about how the shape was found. */
  warning?: string;
}

/** What a job was given on this node, as far as it is known. */
type JobShare = Partial<Pick<WorkerResources, "cores" | "memoryBytes" | "gpus">>;

export async function nodeShape(stated: Partial<WorkerResources>, env: NodeJS.ProcessEnv): Promise<NodeShape> {
  const share = shareFromJobScript(stated, env) ?? shareFromSlurm(stated, env);
  const cores = stated.cores ?? share.cores ?? availableParallelism();
  const memoryBytes = stated.memoryBytes ?? Math.min(share.memoryBytes ?? totalmem(), cgroupMemoryBytes());
  const processes = stated.processes ?? cores;
  if (processes > cores) {
    throw invalidOption("processes", processes, `This worker has ${cores} cores: use at most that many.`);
  }

  const gpus = stated.gpus ?? share.gpus ?? (await machineGpus(env));
  const visible = visibleGpus(env) ?? [];
  const devices = visible.length > 0 ? visible.slice(0, gpus) : Array.from({ length: gpus }, (_, at) => String(at));
  // Outside a job, all of the machine's GPUs are the user's.
  const isInJob = share.gpus !== undefined;
  return {
    warning: isInJob && gpus > 0 && visible.length === 0 ? unnamedGpusWarning(devices) : undefined,
    resources: { cores, memoryBytes, gpus: devices.length, processes, resources: stated.resources ?? {} },
    devices,
  };
}

function unnamedGpusWarning(devices: string[]): string {
  return (
    `A job did not say which GPUs it was given, so its worker assumes CUDA_VISIBLE_DEVICES=${devices.join()}. ` +
    "On a shared node those may be another job's. Export the right ones in `jobScriptPrologue`."
  );
}

/** From the variables that templates/job.sh.eta exports, each in the way that its batch system's description says. */
function shareFromJobScript(stated: Partial<WorkerResources>, env: NodeJS.ProcessEnv): JobShare | undefined {
  if (env.BATCHPOOL_JOB_CORES === undefined) return undefined;
  // A site's own adapter may wrap Slurm. Its script then leaves the cores empty.
  if (env.BATCHPOOL_JOB_CORES === "" && env.SLURM_JOB_ID) return undefined;
  const memoryMiB = readCount(env.BATCHPOOL_JOB_MEMORY_MIB);
  return {
    // The variable is empty if the system did not say. Any job has one core, and `processes` asks for that many.
    cores: Math.max(readCount(env.BATCHPOOL_JOB_CORES) ?? 0, stated.processes ?? 1),
    memoryBytes: memoryMiB ? memoryMiB * MiB : undefined,
    gpus: readCount(env.BATCHPOOL_JOB_GPUS) ?? visibleGpus(env)?.length ?? 0,
  };
}

/**
 * Slurm's variables are read here, and not by the job script: they differ from node to node, and in a Slurm job a
 * worker may have been started by hand.
 */
function shareFromSlurm(stated: Partial<WorkerResources>, env: NodeJS.ProcessEnv): JobShare {
  const cores = readCount(env.SLURM_CPUS_ON_NODE) || undefined;
  const gpus = readCount(env.SLURM_GPUS_ON_NODE) ?? (env.SLURM_JOB_ID ? 0 : undefined);
  const forGpus = (readCount(env.SLURM_MEM_PER_GPU) ?? 0) * (gpus || stated.gpus || 0);
  const forCpus = (readCount(env.SLURM_MEM_PER_CPU) ?? 0) * (cores ?? stated.cores ?? availableParallelism());
  const memoryMiB = readCount(env.SLURM_MEM_PER_NODE) ?? (forGpus || forCpus);
  // To Slurm, 0 means all of the node's memory.
  return { cores, memoryBytes: memoryMiB > 0 ? memoryMiB * MiB : undefined, gpus };
}

function readCount(text = ""): number | undefined {
  return /^\d+$/.test(text) ? Number(text) : undefined;
}
