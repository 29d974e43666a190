// The worker's part in MPI tasks. The runner starts the ranks (runner/mpi/).
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { allowedCpus } from "../host/cpus.js";
import { OWN_MPIRUN_VARIABLES, type MpiSetting } from "../protocol/mpi.js";

/** For a worker's hello. */
export function describeMpiSetting(launcher: string | undefined, cores: number, env: NodeJS.ProcessEnv): MpiSetting {
  if (!isOnSlurmNode(env)) return { launcher };
  const slurm = {
    jobId: env.SLURM_JOB_ID!,
    name: env.SLURMD_NODENAME!,
    stepName: `batchpool-mpi-${Math.random().toString(36).slice(2, 10)}`,
    cpusOfCores: divideCpus(allowedCpus(), cores, Number(env.SLURM_CPUS_ON_NODE)),
  };
  return { launcher, slurm };
}

/** Where Slurm does not confine a job to its CPUs, other jobs would choose the same ones, so none are chosen. */
export function divideCpus(allowed: number[], cores: number, cpusOfJob: number): number[][] | undefined {
  const isConfined = allowed.length <= cpusOfJob;
  const each = Math.floor(allowed.length / cores);
  if (!isConfined || each === 0) return undefined;
  return Array.from({ length: cores }, (_, core) => allowed.slice(core * each, (core + 1) * each));
}

/** The variables that runners get, unless the user has set them. */
export function ownMpirunVariables(env: NodeJS.ProcessEnv): Readonly<Record<string, string>> {
  // A worker that is no step, in a job of several nodes, is the job's only one. The other nodes are for its tasks' mpirun.
  const ownsOtherNodes = env.SLURM_STEP_ID === undefined && Number(env.SLURM_JOB_NUM_NODES) > 1;
  return isOnSlurmNode(env) && !ownsOtherNodes ? OWN_MPIRUN_VARIABLES : {};
}

/** Ends the ranks that another worker of this job has started, and could not end because it was killed. Never rejects. */
export async function endStepsOfLostWorker(jobId: string, stepName: string): Promise<void> {
  try {
    const { signalSteps } = await import("../slurm-toolkit/steps.js");
    await signalSteps(jobId, "KILL", ({ name }) => name === stepName);
  } catch (error) {
    notify(`The steps named ${stepName} may still be running, though their worker has gone: ${messageOf(error)}`);
  }
}

/** A `LocalCluster` is a laptop wherever it runs. */
function isOnSlurmNode(env: NodeJS.ProcessEnv): boolean {
  return Boolean(env.SLURM_JOB_ID && env.SLURMD_NODENAME && !env.BATCHPOOL_JOB_IS_LOCAL);
}
