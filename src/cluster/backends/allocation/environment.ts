/** The Slurm allocation that this process is in, as far as its variables tell. */
export interface Allocation {
  id: string;
  /** The CPUs on each node, in Slurm's order, for each component of the job. An ordinary job has one. */
  cpus: number[][];
  /** Which of the tasks of an `srun` this process belongs to, from 0. */
  rank?: number;
}

export function surroundingAllocation(env: NodeJS.ProcessEnv = process.env): Allocation | undefined {
  // A heterogeneous job has a set of variables for each component.
  const components = Number(env.SLURM_HET_SIZE ?? 0);
  const suffixes = components > 1 ? Array.from({ length: components }, (_, index) => `_HET_GROUP_${index}`) : [""];
  const id = env[`SLURM_JOB_ID${suffixes[0]}`];
  const cpus = suffixes.map((suffix) => readCpuCounts(env[`SLURM_JOB_CPUS_PER_NODE${suffix}`] ?? ""));
  if (!id || cpus.some((counts) => counts.length === 0)) return undefined;
  return { id, cpus, rank: env.SLURM_PROCID ? Number(env.SLURM_PROCID) : undefined };
}

export function countNodes({ cpus }: Allocation): number {
  return cpus.flat().length;
}

/** `8(x2),4` is 8, 8 and 4. */
function readCpuCounts(text: string): number[] {
  return [...text.matchAll(/(\d+)(?:\(x(\d{1,6})\))?/g)].flatMap(([, cpus, nodes = 1]) =>
    Array<number>(Number(nodes)).fill(Number(cpus)),
  );
}
