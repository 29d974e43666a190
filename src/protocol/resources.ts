import { formatSize } from "../common/units.js";

/** What one worker has. */
export interface WorkerResources {
  cores: number;
  memoryBytes: number;
  gpus: number;
  /** The most tasks at once. */
  processes: number;
  /** Named counters. */
  resources: Record<string, number>;
}

/** What one task holds while it runs, besides one of the worker's `processes`. */
export interface Need {
  /** Absent: an equal share of the worker's cores, or with `ranks` one. With `ranks`, it is for each of them. */
  cores?: number;
  memoryBytes: number;
  gpus: number;
  resources: Record<string, number>;
  /** Set for an MPI program. What it holds on each worker is its `shareOfNode`. */
  ranks?: number;
  /** How many workers those are spread over. Absent: as few as will hold them. */
  nodes?: number;
}

/** What an MPI task holds on each of so many workers. Where its ranks do not divide evenly, some hold a little more. */
export function shareOfNode({ ranks = 1, cores = 1, memoryBytes, gpus, resources }: Need, nodes: number): Need {
  return {
    cores: cores * Math.ceil(ranks / nodes),
    memoryBytes: Math.ceil(memoryBytes / nodes),
    gpus: Math.ceil(gpus / nodes),
    resources,
  };
}

/** The cores that such a task holds on this worker. */
export function coresFor(need: Need, worker: WorkerResources): number {
  if (need.cores !== undefined) return need.cores;
  const share = Math.floor(worker.cores / worker.processes);
  // The share is infinite, or not a number, for a pool whose cores are not known yet.
  return share >= 1 && share < Infinity ? share : 1;
}

/** How many such tasks fit at once into `free`, which is all or part of `worker`. */
export function countFitting(need: Need, worker: WorkerResources, free: WorkerResources = worker): number {
  let count = Math.min(free.processes, free.cores / coresFor(need, worker));
  if (need.memoryBytes > 0) count = Math.min(count, free.memoryBytes / need.memoryBytes);
  if (need.gpus > 0) count = Math.min(count, free.gpus / need.gpus);
  for (const name in need.resources) {
    const amount = need.resources[name]!;
    const available = Object.hasOwn(free.resources, name) ? free.resources[name]! : 0;
    if (amount > 0) count = Math.min(count, available / amount);
  }
  return Math.floor(count);
}

/** Whether such a task can run on the worker when nothing else does. */
export function fitsOn(need: Need, worker: WorkerResources): boolean {
  return countFitting(need, worker) > 0;
}

/** Such as "cores: 4, gpus: 1, memory: 8 GiB". Amounts that are zero or unknown are left out. */
export function describeResources({ ranks, nodes, cores, memoryBytes, gpus, resources }: Need): string {
  const parts = Object.entries({ ranks, nodes, cores, gpus, ...resources })
    .filter(([, amount]) => amount !== undefined && amount > 0 && amount < Infinity)
    .map(([name, amount]) => `${name}: ${amount}`);
  if (memoryBytes > 0 && memoryBytes < Infinity) parts.push(`memory: ${formatSize(memoryBytes)}`);
  return parts.join(", ") || "cores: 1";
}
