const OF_THIS_JOB = [
  /^(BATCHPOOL_(JOB|MASTER)|PMIX?_)/,
  /^(SLURMD?|SRUN)_/,
  /^PBS_(JOB|ARRAY|NODE|TASKNUM|GPUFILE)/,
  /^(SGE_TASK_|PE_HOSTFILE$|NSLOTS$)/,
  /^LSB_(JOB(ID|INDEX)|DJOB_|(MCPU_)?HOSTS)/,
  /^_CONDOR_(ANCESTOR|CHIRP|JOB|MACHINE|SCRATCH|SLOT)/,
];
const OF_THE_SITE = /^SLURM_(CONF|CONF_SERVER|JWT|CLUSTERS)$/;
const GRANTED_DEVICES = /^((CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK)$/;

/** A copy of the environment, less what describes the job that we may be in: a new job would inherit that. */
export function cleanEnvironment(isUnwanted?: (name: string) => boolean): NodeJS.ProcessEnv {
  const isInJob = ["SLURM_JOB_ID", "BATCHPOOL_JOB_ID"].some((name) => name in process.env);
  const isDropped = (name: string): boolean | undefined =>
    (OF_THIS_JOB.some((pattern) => pattern.test(name)) && !OF_THE_SITE.test(name)) ||
    (isInJob && GRANTED_DEVICES.test(name)) ||
    isUnwanted?.(name);
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !isDropped(name)));
}
