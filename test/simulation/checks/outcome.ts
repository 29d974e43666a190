// A task ends with its right value, or with a failure that it has earned.
import { decodeInline } from "../../../src/values/codec.js";
import { rebuildThrown } from "../../../src/values/failure.js";
import { isFailure, type Failure, type Inline, type Outcome } from "../../../src/values/types.js";
import { BUSY_SERVER_MS } from "../model/server.js";
import { thrownBy, type TaskRecord } from "../model/task.js";
import type { PoolPlan } from "../scenario.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";
import { isLargeEnough } from "./scheduler.js";

export function checkOutcome(world: World, task: TaskRecord, outcome: Outcome): void {
  if (isFailure(outcome)) return checkFailure(world, task, outcome);
  const value = world.values.decode(outcome);
  if (value !== task.expected) violate("outcome", `task ${task.id} gave ${value}, not ${task.expected}`);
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
  const fitting = world.scenario.pools.filter((pool) => hasKnownNodeFor(world, pool, task));
  const hasStopped = ({ config }: PoolPlan): boolean => world.supervisor.stopped.has(config.name);
  const endsUnannounced = ({ config, walltimeMs }: PoolPlan): boolean =>
    !world.scenario.tellsJobEnds && config.walltimeMs > walltimeMs && task.durationMs > walltimeMs / 4;
  const isEarned = {
    thrown: () => task.throws > settings.retries,
    TIMEOUT: () => task.hasTimedOut && task.throws > settings.retries,
    TASK_CRASHED: () => task.crashes >= 3 || (task.vanishings >= 10 && task.vice?.kind === "kills its worker"),
    UNSATISFIABLE: () => fitting.every((pool) => isTooShort(world, pool, task)) || fitting.some(endsUnannounced),
    JOB_FAILED: () => world.scenario.pools.some(hasStopped),
    SUBMIT_FAILED: () => world.scenario.pools.some(hasStopped),
  }[code];
  if (!isEarned?.()) violate(isEarned ? "blame" : "outcome", `task ${id} did not earn its ${code}: ${message}`);
}

function describe(task: TaskRecord, error: Inline): { code: string; message: string } {
  if (error === thrownBy(task)) return { code: "thrown", message: error };
  const decoded = decodeInline(error);
  if (typeof decoded === "string") return { code: "error of another task", message: decoded };
  return rebuildThrown(decoded) as { code: string; message: string };
}

/** Where a pool's nodes differ, the scheduler can know only of those that had brought a worker when it gave up. */
function hasKnownNodeFor({ clock, scenario, server }: World, { nodes }: PoolPlan, { settings }: TaskRecord): boolean {
  const failedAfter = clock.now - scenario.longestLatencyMs - BUSY_SERVER_MS;
  const known = nodes.filter((node) => nodes.length === 1 || (server.firstJoins.get(node) ?? Infinity) < failedAfter);
  return known.some((node) => isLargeEnough(node, settings.need));
}

/** The scheduler may give up on a task that needs most of a job, since it cannot know that it would just fit. */
function isTooShort({ scenario }: World, { walltimeMs }: PoolPlan, { durationMs, settings }: TaskRecord): boolean {
  const lifetimeMs = walltimeMs - scenario.longestStartupMs;
  return durationMs > 0.7 * lifetimeMs || (settings.durationMs ?? 0) > 0.9 * lifetimeMs;
}
