// What is left once it is no longer needed. Each function names the first thing that it finds.
import type { World } from "../world.js";

/** The clients have let go of everything, and are still connected. */
export function leftOfTasks({ server, workers, values }: World): string | undefined {
  const { state } = server.core;
  const clients = [...state.clients.values()];
  const sessions = [...workers].flatMap(({ session }) => session ?? []);
  const remembered = sessions.flatMap(({ core, liveRunners }) => [...core.clients.values(), ...liveRunners]);
  return firstOf({
    "unfinished tasks": state.unfinished !== 0,
    groups: clients.some(({ groups, latestGroups }) => groups.size + latestGroups.size > 0),
    queues: clients.some(({ queues, queueHeap }) => queues.size + queueHeap.size > 0) || state.uncheckedQueues.size > 0,
    lanes:
      clients.some(({ cores, recallableLanes }) => cores !== 0 || recallableLanes.size > 0) ||
      state.lanesToRefill.size > 0,
    children: clients.some(({ parent }) => parent !== undefined) || state.activeChildLanes !== 0,
    pauses: state.pausedLanes.size + state.resumingLanes.size + state.clientsToPause.size > 0,
    holds: [...state.workers.values()].some(
      ({ guests, pausedLanes, owesCores }) => guests.size + pausedLanes > 0 || owesCores,
    ),
    "urgent tasks": state.urgentTasks.size > 0,
    batches: [...state.workers.values()].some(({ batches }) => batches.size > 0),
    "things known by a worker": [...state.workers.values()].some(({ knows }) => knows.size > clients.length),
    messages: clients.some(({ untakenMessages }) => untakenMessages.size > 0),
    "shared values": clients.some(({ shared }) => shared.size > 0),
    files: state.files.size > 0 || [...values.files.keys()].some((file) => values.announced.has(file)),
    "definitions on a worker": remembered.some(({ groups, shared }) => groups.size + shared.size > 0),
    "copies on a worker": sessions.some(({ copiedFiles }) => copiedFiles.size > 0),
    "running tasks": sessions.some(({ core }) => !core.isIdle),
  });
}

/** The clients are gone, and no pool is meant to have a job. */
export function leftOfJobs({ server, supervisor, batchSystem, workers }: World): string | undefined {
  const { state } = server.core;
  return firstOf({
    "jobs in the queue": batchSystem.liveJobs.length > 0,
    "jobs in the policy": supervisor.policy.jobIds().length + supervisor.policy.writtenOffJobIds().length > 0,
    submissions: supervisor.policy.pools.some(({ submissions }) => submissions.jobs > 0),
    "worker processes": workers.size > 0,
    "workers in the scheduler":
      state.workers.size +
        state.workersByJob.size +
        state.workersByHand.size +
        state.workersWithRoom.size +
        state.slots >
      0,
    "jobs in the scheduler": state.jobEnds.size + state.drainingJobs.size > 0,
    clients: state.clients.size > 0,
  });
}

const firstOf = (findings: Record<string, boolean>): string | undefined =>
  Object.keys(findings).find((name) => findings[name]);
