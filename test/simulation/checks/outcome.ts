// A task ends with its right value, or with a failure that it has earned.
import { GiB } from "../../../src/common/units.js";
import { shareOfNode, type WorkerResources } from "../../../src/protocol/resources.js";
import { decodeInline } from "../../../src/values/codec.js";
import { rebuildThrown } from "../../../src/values/failure.js";
import { isFailure, type Failure, type Inline, type Outcome } from "../../../src/values/types.js";
import { BUSY_SERVER_MS } from "../model/server.js";
import { killedProgramOf, thrownBy, type TaskRecord } from "../model/task.js";
import type { PoolPlan } from "../scenario.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";
import { checkAllMessagesCame } from "./conversation.js";
import { holdsTask, mayBeEndedWithJob, mayBeTakenForCulprit } from "./memory.js";
import { isLargeEnough } from "./scheduler.js";

export function checkOutcome(world: World, task: TaskRecord, outcome: Outcome): void {
  if (isFailure(outcome)) return checkFailure(world, task, outcome);
  const value = world.values.decode(outcome);
  if (value !== task.expected) violate("outcome", `task ${task.id} gave ${value}, not ${task.expected}`);
  checkAllMessagesCame(task);
}

function checkFailure(world: World, task: TaskRecord, { error }: Failure): void {
  const { id, settings, dependencies } = task;
  const passesItOn = ({ isCancelled, settled }: TaskRecord): boolean =>
    isCancelled || (isFailure(settled?.outcome) && settled.outcome.error === error);
  if (dependencies.some(passesItOn)) {
    world.seen.add("failure passed on");
    return;
  }

  const { code, message } = describe(task, error as Inline);
  world.seen.add(code);
  const fitting = world.scenario.pools.filter((pool) =>
    knownNodesFor(world, pool, task).some((node) => holdsTask(node, task)),
  );
  const hasStopped = ({ config }: PoolPlan): boolean => world.supervisor.stopped.has(config.name);
  const wasUnused = ({ config }: PoolPlan): boolean =>
    world.supervisor.wasUnusedSince(config.name, world.clock.now - world.scenario.longestLatencyMs - BUSY_SERVER_MS);
  const endsUnannounced = ({ config, walltimeMs }: PoolPlan): boolean =>
    !world.scenario.tellsJobEnds && config.walltimeMs > walltimeMs && task.durationMs > walltimeMs / 4;
  // A parent's children begin anew with each of its attempts, so it is the parent that has to give up.
  const suspects = task.hasChildren ? world.tasks : [task];
  const takesWorkersDown = suspects.some(
    (each) => each.vice?.kind === "kills its worker" || mayBeEndedWithJob(world, each),
  );
  const isEarned = {
    thrown: () => task.throws > settings.retries,
    TIMEOUT: () => task.hasTimedOut && task.throws > settings.retries,
    TASK_CRASHED: () => task.crashes >= 3 || (task.vanishings >= 10 && takesWorkersDown),
    "out of memory": () => fitting.every(wasUnused) || (message.includes("it seems") && mayBeTakenForCulprit(world)),
    // A parent takes as long as its children do.
    UNSATISFIABLE: () =>
      task.hasChildren || fitting.every((pool) => isTooShort(world, pool, task)) || fitting.some(endsUnannounced),
    "too large": () => world.scenario.pools.every((pool) => knownNodesFor(world, pool, task).length === 0),
    "endless wait": () => mayRunOutOfRoom(world),
    JOB_FAILED: () => world.scenario.pools.some(hasStopped),
    SUBMIT_FAILED: () => world.scenario.pools.some(hasStopped),
  }[code];
  if (!isEarned?.()) violate(isEarned ? "blame" : "outcome", `task ${id} did not earn its ${code}: ${message}`);
}

function describe(task: TaskRecord, error: Inline): { code: string; message: string } {
  if (error === thrownBy(task)) return { code: "thrown", message: error };
  if (error === killedProgramOf(task)) return { code: "out of memory", message: error };
  const decoded = decodeInline(error);
  if (typeof decoded === "string") return { code: "error of another task", message: decoded };
  const { code, message, outOfMemory } = rebuildThrown(decoded) as {
    code: string;
    message: string;
    outOfMemory?: true;
  };
  if (code === "UNSATISFIABLE" && message.includes("wait for ever")) return { code: "endless wait", message };
  if (code === "UNSATISFIABLE" && message.includes("asks for")) return { code: "too large", message };
  return { code: outOfMemory ? "out of memory" : code, message };
}

/** Where a pool's nodes differ, the scheduler can know only of those that had brought a worker when it gave up. */
function knownNodesFor(
  { clock, scenario, server }: World,
  { nodes, config }: PoolPlan,
  task: TaskRecord,
): WorkerResources[] {
  const failedAfter = clock.now - scenario.longestLatencyMs - BUSY_SERVER_MS;
  const known = nodes.filter((node) => nodes.length === 1 || (server.firstJoins.get(node) ?? Infinity) < failedAfter);
  const { need } = task.settings;
  if (need.ranks === undefined) return known.filter((node) => isLargeEnough(node, need));
  const span = need.nodes ?? Math.min(config.nodes, need.ranks);
  return span > config.nodes ? [] : known.filter((node) => isLargeEnough(node, shareOfNode(need, span)));
}

/** Parents that ask for nothing and use little always leave room for such children. */
function mayRunOutOfRoom({ scenario: { odds, pools } }: World): boolean {
  const hasSmallNode = pools.some(({ nodes }) => nodes.some(({ memoryBytes }) => memoryBytes < GiB));
  return hasSmallNode || odds.oddNeed + odds.ownSettings + odds.hunger + odds.ranks > 0;
}

/** The scheduler may give up on a task that needs most of a job, since it cannot know that it would just fit. */
function isTooShort(
  { scenario }: World,
  { walltimeMs }: PoolPlan,
  { durationMs, settings, talk }: TaskRecord,
): boolean {
  const lifetimeMs = walltimeMs - scenario.longestStartupMs;
  // A task that saves needs only the time for a step.
  const workMs = talk?.saves ? durationMs / talk.steps : durationMs;
  return workMs + (settings.graceMs ?? 0) > 0.7 * lifetimeMs || (settings.durationMs ?? 0) > 0.9 * lifetimeMs;
}
