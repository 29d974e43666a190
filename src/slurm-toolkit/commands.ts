// What every caller of Slurm's commands must know: the environment to give them, and how to read a failure.

const SET_IN_A_JOB = /^(SLURMD?|SRUN)_/;
const SET_BY_THE_SITE = /^SLURM_(CONF|CONF_SERVER|JWT|SACK_SOCKET|CLUSTERS)$/;
const DEFAULTS_OF_QUERIES = /^S(QUEUE|ACCT|INFO|CANCEL)_/;

/** Whether an environment variable describes the Slurm job that this process is in. */
export function isSlurmJobVariable(name: string): boolean {
  return SET_IN_A_JOB.test(name) && !SET_BY_THE_SITE.test(name);
}

/** The environment for commands whose output we read. A user's own defaults could hide jobs or change the format. */
export function slurmEnvironment(): NodeJS.ProcessEnv {
  const isKept = (name: string): boolean => !isSlurmJobVariable(name) && !DEFAULTS_OF_QUERIES.test(name);
  const kept = Object.entries(process.env).filter(([name]) => isKept(name));
  return { ...Object.fromEntries(kept), SLURM_TIME_FORMAT: "%s" };
}

/** What sbatch prints when it has not queued a job, for a cause that may pass. */
export const SBATCH_FAILURES = {
  /** Too many jobs. The line about "accounting/QOS policy" is no sign of that: it follows impossible requests too. */
  limited: /(Max|Grp)Submit|MaxJobCount|job queue full|temporarily unavailable|too many (\w+ )?jobs/i,
  /** The controller did not answer, so the job may have been queued all the same. */
  uncertain:
    /Socket timed out|Unable to contact slurm|Zero Bytes were|Transport endpoint|Connection (reset|refused|timed out)|Communication connection failure|Unexpected (missing socket|message received)|in standby mode|(send|receive) failure/i,
};
