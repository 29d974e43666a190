// The worker's part in MPI tasks. The runner starts the ranks (runner/mpi/).
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { allowedCpus } from "../host/cpus.js";
import type { MpiSetting } from "../protocol/mpi.js";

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

/**
 * The variables that runners get, unless the user has set them. An `mpirun` in a Slurm job starts a step, which would wait
 * until no other step has any of the job's CPUs. These only end that wait. They must not change where ranks run, since a
 * task may mean to span its job, and the jobs that it submits inherit them.
 */
export function ownMpirunVariables(env: NodeJS.ProcessEnv): Record<string, string> {
  // A worker that is no step, in a job of several nodes, is the job's only one. Its tasks take turns on the other nodes.
  const ownsOtherNodes = env.SLURM_STEP_ID === undefined && Number(env.SLURM_JOB_NUM_NODES) > 1;
  if (!isOnSlurmNode(env) || ownsOtherNodes) return {};
  // The first is for Open MPI up to 4, and the second for Open MPI 5.
  const forOpenMpi = { OMPI_MCA_plm_slurm_args: "--overlap", PRTE_MCA_plm_slurm_args: "--overlap" };
  // MPICH would give the argument to any other launcher too, such as ssh.
  const mpichUsesSrun = (env.HYDRA_LAUNCHER ?? env.HYDRA_BOOTSTRAP ?? "slurm") === "slurm";
  return mpichUsesSrun ? { ...forOpenMpi, HYDRA_LAUNCHER_EXTRA_ARGS: "--overlap" } : forOpenMpi;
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
export function isOnSlurmNode(env: NodeJS.ProcessEnv): boolean {
  return Boolean(env.SLURM_JOB_ID && env.SLURMD_NODENAME && !env.BATCHPOOL_JOB_IS_LOCAL);
}
