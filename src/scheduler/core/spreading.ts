// Over how many workers a queue's MPI tasks are spread. To the rest of the scheduler, such a task then needs an equal
// share on each of so many workers of one job.
import type { RankNode, RankPlacement } from "../../protocol/mpi.js";
import { shareOfNode, type Need } from "../../protocol/resources.js";
import { minimumLifetime } from "./fit.js";
import { placedNeed } from "./settings.js";
import type { Hold, Lane, SchedulerState, TaskQueue, WorkerState } from "./state.js";

/** Call this again when the pools may have changed: a job's size may be known only once its first worker has joined. */
export function spreadQueue(state: SchedulerState, queue: TaskQueue): void {
  const { wholeNeed, stated } = queue;
  if (wholeNeed === undefined) return;
  const nodes = wholeNeed.nodes ?? fewestNodes(state, queue, wholeNeed);
  const isSpreadAlready = stated.need !== wholeNeed && nodes === queue.nodes;
  if (isSpreadAlready) return;
  const need = shareOfNode(wholeNeed, nodes);
  queue.nodes = nodes;
  queue.stated = { ...stated, need, needKey: `${nodes} × ${JSON.stringify(need)}` };
  Object.assign(queue, placedNeed(queue.stated, queue.placement));
  queue.reservedWorkers.clear();
  state.workersWithRoom.forgetFailedSearches();
}

/** A better pool counts for more than fewer nodes. If no pool will do, this gives 1, and the tasks fail. */
function fewestNodes({ pools }: SchedulerState, queue: TaskQueue, need: Need): number {
  const longEnough = pools.filter((pool) => pool.lifetimeMs >= minimumLifetime(queue));
  const inUse = longEnough.filter((pool) => !pool.isUnused && pool.failure === undefined);
  const withoutGpus = inUse.filter(({ shapes }) => shapes.every(({ gpus }) => gpus === 0));
  for (const candidates of [withoutGpus, inUse, longEnough, pools]) {
    const mostNodes = Math.min(need.ranks!, Math.max(1, ...candidates.map(({ span }) => span)));
    for (let nodes = 1; nodes <= mostNodes; nodes++) {
      const share = placedNeed({ ...queue.stated, need: shareOfNode(need, nodes) }, queue.placement).need;
      if (candidates.some((pool) => pool.fitsSomeJob(share, nodes))) return nodes;
    }
  }
  return 1;
}

/** A batch's `placement`. */
export function placementOfRanks({ queue: { wholeNeed }, holds, worker }: Lane): RankPlacement | undefined {
  if (wholeNeed === undefined) return undefined;
  const { ranks = 1, cores = 1 } = wholeNeed;
  const { launcher, slurm } = worker.hello.mpi ?? {};
  return {
    coresPerRank: cores,
    memoryBytesPerNode: shareOfNode(wholeNeed, holds.length).memoryBytes,
    // Where the ranks do not divide evenly, the first nodes have one more.
    nodes: holds.map((hold, at) => ranksOnNode(hold, Math.ceil((ranks - at) / holds.length), cores)),
    launcher,
    step: slurm && { jobId: slurm.jobId, name: slurm.stepName },
  };
}

function ranksOnNode({ worker: { hello }, coreNumbers = [] }: Hold, ranks: number, coresPerRank: number): RankNode {
  const { name = hello.host, cpusOfCores } = hello.mpi?.slurm ?? {};
  if (cpusOfCores === undefined) return { name, ranks };
  const cpusOfRanks = Array.from({ length: ranks }, (_, rank) =>
    coreNumbers.slice(rank * coresPerRank, (rank + 1) * coresPerRank).flatMap((core) => cpusOfCores[core] ?? []),
  );
  return { name, ranks, cpusOfRanks };
}

/** When a worker dies, Slurm kills its sruns outright, and their steps run on. Another worker of the job must end them. */
export function endStepsOf(state: SchedulerState, lost: WorkerState): void {
  const slurm = lost.hello.mpi?.slurm;
  if (slurm === undefined || ![...lost.lanes.values()].some(({ queue }) => queue.wholeNeed !== undefined)) return;
  const { jobId, stepName } = slurm;
  const other = [...state.workers.values()].find(
    (worker) => worker !== lost && worker.hello.mpi?.slurm?.jobId === jobId,
  );
  if (other !== undefined) state.instructions.tellWorker(other.id, { type: "endSteps", jobId, stepName });
}
