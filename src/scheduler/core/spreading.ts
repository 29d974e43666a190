// Over how many workers a queue's MPI tasks are spread. To the rest of the scheduler, such a task then needs an equal
// share on each of so many workers of one job.
import { shareOfNode, type Need, type RankPlacement } from "../../protocol/resources.js";
import { minimumLifetime } from "./fit.js";
import { placedNeed } from "./settings.js";
import type { Lane, SchedulerState, TaskQueue } from "./state.js";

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
export function placementOfRanks({ queue, holds }: Lane): RankPlacement | undefined {
  if (queue.wholeNeed === undefined) return undefined;
  const { ranks = 1, cores = 1 } = queue.wholeNeed;
  const nodes = holds.map(({ worker: { hello }, coreNumbers = [] }) => {
    return { host: hello.host, cores: coreNumbers, ofCores: hello.resources.cores };
  });
  return { ranks, coresPerRank: cores, ranksPerNode: Math.ceil(ranks / holds.length), nodes };
}
