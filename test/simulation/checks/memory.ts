// Work that can fit finishes, a task fails for memory only if nothing holds it, and it is killed only a few times.
import type { Report } from "../../../src/protocol/worker-messages.js";
import type { WorkerResources } from "../../../src/protocol/resources.js";
import { WORKER_BYTES } from "../model/job-memory.js";
import type { TaskRecord } from "../model/task.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";

/** Four on the first size of node, and two on each of the two larger ones. */
const MOST_KILLS = 8;
const HEAP_SHARE = 0.8;

/** Whether the task can run on the node when nothing else does. */
export function holdsTask({ memoryBytes }: WorkerResources, { hunger }: TaskRecord): boolean {
  if (hunger === undefined) return true;
  if (hunger.kind === "fixedHeap") return false;
  return hunger.kind === "heap" ? hunger.bytes <= HEAP_SHARE * memoryBytes : hunger.bytes + WORKER_BYTES <= memoryBytes;
}

/** The scheduler is about to get this report of a kill. */
export function countMemoryKill({ server }: World, worker: number, { batch: id, from, outcomes, crash }: Report): void {
  const batch = server.core.state.workers.get(worker)?.batches.get(id);
  if (batch === undefined || from < batch.reported) return;
  const indices = batch.ranges.flatMap(({ index, size }) => Array.from({ length: size }, (_, nth) => index + nth));
  const position = from + outcomes.length - (crash === undefined ? 1 : 0);
  const task = server.recordOf(batch.group.definition.group, indices[position]!);
  task.memoryKills++;
  if (task.memoryKills > MOST_KILLS) violate("kills", `task ${task.id} was killed ${task.memoryKills} times`);
}

/** Where jobs vanish for memory and nobody says so, nothing can be known but that workers were lost. */
export function mayBeEndedWithJob(world: World, { endedJobs }: TaskRecord): boolean {
  return endedJobs > 0 || mayBeTakenForCulprit(world);
}

/** A job of several nodes can end for the memory of any one, between two samples. */
export function mayBeTakenForCulprit({ scenario, seen }: World): boolean {
  return seen.has("job ended for memory") && scenario.pools.some(({ config }) => config.nodes > 1);
}
