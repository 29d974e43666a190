// What a worker tells the scheduler of how MPI ranks start on its node, and what a runner is then told of a task's ranks.
import * as v from "valibot";
import * as is from "./schemas.js";

const slurmNode = v.object({
  jobId: v.string(),
  /** Slurm's name for the node, which need not be its host name. */
  name: v.string(),
  /** The name of the steps that this worker starts. No other worker's have it. */
  stepName: v.string(),
  /** For each of the worker's cores, its CPUs. Absent unless they are known to be the job's alone. */
  cpusOfCores: v.optional(v.array(v.array(is.count))),
});

export const mpiSetting = v.object({
  /** The `mpiLauncher` option. */
  launcher: v.optional(v.string()),
  /** Set if ranks are to be steps of the worker's Slurm job. */
  slurm: v.optional(slurmNode),
});

export type MpiSetting = v.InferOutput<typeof mpiSetting>;

/** Where an MPI task's ranks are to run. */
export interface RankPlacement {
  coresPerRank: number;
  /** The task's `memory` on each node, or 0 if it states none. */
  memoryBytesPerNode: number;
  /** The first is the node of the task's own runner. Ranks are numbered through them in this order. */
  nodes: RankNode[];
  /** These two are from the `MpiSetting` of the first node's worker. */
  launcher?: string;
  step?: { jobId: string; name: string };
}

export interface RankNode {
  /** Under Slurm, its name there. */
  name: string;
  ranks: number;
  /** For each of those ranks, CPUs that no other MPI task has meanwhile. Absent if they are not to be bound. */
  cpusOfRanks?: number[][];
}

export function countRanks({ nodes }: RankPlacement): number {
  return nodes.reduce((sum, { ranks }) => sum + ranks, 0);
}
