import { MINUTE, SECOND } from "../clock.js";
import type { Job } from "../model/batch-system.js";
import { limitOf } from "../scenario.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";

/** No pool of three jobs has reason to submit more, whatever goes wrong. */
const MOST_SUBMISSIONS_A_MINUTE = 30;

/** Only a submission adds to a pool's jobs. Those that the policy has not heard of count too, if it could have. */
export function checkSubmission(world: World, pool: string): void {
  const { clock, batchSystem, supervisor } = world;
  const recent = supervisor.submissions.get(pool)!.filter((at) => clock.now - at < MINUTE);
  if (recent.length > MOST_SUBMISSIONS_A_MINUTE) violate("storm", `${pool} submits ${recent.length} times a minute`);

  const goal = supervisor.goals.get(pool)!;
  const isBeyondReach = (job: Job): boolean =>
    mayBeMisreported(world, job) && (!job.isKnown || isWrittenOff(world, job));
  const live = batchSystem.liveJobs.filter((job) => job.pool.config.name === pool && !isBeyondReach(job));
  const count = live.length + (batchSystem.arriving.get(pool) ?? 0);
  const relieved = live.filter((job) => job.startedAt !== undefined && job.pool.walltimeMs < Infinity).length;
  const allowed = limitOf(goal) + (goal.mode === "scale" ? Math.min(relieved, goal.jobs) : 0);
  if (count > allowed) violate("job limit", `${pool} has ${count} jobs under ${JSON.stringify(goal)}`);
}

/** A job is taken to have ended only if it has, or if it has no worker and the queue has hidden it for long. */
export function checkEnd(world: World, id: string): void {
  const { clock, scenario, batchSystem, server } = world;
  const job = batchSystem.history.get(id)!;
  if (job.phase === "ending" || job.phase === "ended") return;
  if (server.core.state.workersByJob.has(id)) violate("belief", `job ${id} is given up while its worker is connected`);
  const isOmitted = job.omittedUntil > 0;
  const isLongUnlisted = !scenario.canSeeQueue && clock.now - job.submittedAt >= 30 * SECOND;
  if (!isOmitted && !isLongUnlisted) violate("belief", `job ${id} is given up while it is ${job.phase}`);
}

/** Whenever the cluster closes, it must know the id of every job that is still there. */
export function checkNoJobForgotten({ batchSystem, supervisor: { policy } }: World): void {
  const remembered = [...policy.jobIds(), ...policy.writtenOffJobIds()];
  const forgotten = batchSystem.liveJobs.find((job) => job.isKnown && !remembered.includes(job.id));
  if (forgotten) violate("leak", `job ${forgotten.id} is ${forgotten.phase}, and its id is forgotten`);
}

/** Scaling down never kills a task. */
export function checkCancellation({ server }: World, ids: string[]): void {
  for (const id of ids) {
    for (const worker of server.core.state.workersByJob.get(id) ?? []) {
      if (worker.lanes.size > 0) violate("progress", `job ${id} is cancelled while it runs tasks`);
    }
  }
}

/** A pool gives up only if something has kept its jobs from bringing a worker. */
export function checkStop({ scenario: { pools, faults, odds, canSeeQueue } }: World, pool: string): void {
  // A job that waits for long, and that no query shows, cannot be told from one that is lost.
  if (!canSeeQueue) return;
  const { flaw } = pools.find(({ config }) => config.name === pool)!;
  const mishaps = odds.failedPrologue + odds.failedCommand + odds.lostSubmitReply;
  if (flaw === undefined && faults.length === 0 && mishaps === 0) violate("blame", `${pool} is sound, and has stopped`);
}

function mayBeMisreported({ scenario }: World, job: Job): boolean {
  return scenario.statusCommand.flaw !== undefined || job.omittedUntil > 0;
}

function isWrittenOff({ supervisor }: World, { id }: Job): boolean {
  return supervisor.policy.writtenOffJobIds().includes(id);
}
