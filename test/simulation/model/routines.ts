// The users' functions: what they ask for, how long they take, and how they misbehave.
import { GiB } from "../../../src/common/units.js";
import type { TaskSettings } from "../../../src/protocol/messages.js";
import type { Need } from "../../../src/protocol/resources.js";
import { MINUTE, SECOND } from "../clock.js";
import type { World } from "../world.js";
import type { TaskRecord } from "./task.js";

export interface Routine {
  name: string;
  typicalMs: number;
  /** What most of its tasks use, if that is much. */
  hunger?: TaskRecord["hunger"];
  talk?: TaskRecord["talk"];
  hasChildren: boolean;
}

const DEEPEST = 3;

export function drawRoutine(world: World, index: number, depth: number): Routine {
  const { random, scenario } = world;
  const talk = { steps: random.integer(1, 6), sends: random.chance(0.7), saves: random.chance(0.7) };
  return {
    name: `f${index}`,
    typicalMs: random.spread(scenario.longestTaskMs / 100, scenario.longestTaskMs),
    hunger: random.chance(scenario.odds.hunger) ? drawHunger(world) : undefined,
    talk: random.chance(scenario.odds.talk) ? talk : undefined,
    hasChildren: depth < DEEPEST && random.chance(scenario.odds.children / (1 + depth / 2)),
  };
}

/**
 * No amount is within a tenth of a node's memory, where a lost job could not be told from a full one. Two tasks of
 * 0.96 GiB nearly fill a node, so that one yields.
 */
function drawHunger({ random }: World): TaskRecord["hunger"] {
  return {
    bytes: random.pick([0.1, 0.3, 0.3, 0.7, 0.96, 0.96, 0.96, 1.2, 1.2, 3, 5, 12]) * GiB,
    atShare: random.next(),
    kind: random.chance(0.05) ? "fixedHeap" : random.pick(["buffers", "heap", "program"] as const),
  };
}

/** Each of a map's items asks for an amount of its own, so that there are too many for a queue each. */
export function drawItemSettings({ random }: World, settings: TaskSettings, { typicalMs }: Routine): TaskSettings {
  const memoryBytes = Math.round(random.pick([0.5, 2]) * GiB * (0.8 + 0.25 * random.next()));
  const durationMs = random.chance(0.5) ? random.spread(typicalMs, 2 * MINUTE) : undefined;
  return { ...settings, need: { ...settings.need, memoryBytes }, durationMs };
}

export function drawSettings({ random, scenario }: World, { typicalMs, hasChildren }: Routine): TaskSettings {
  const need: Need = { memoryBytes: 0, gpus: 0, resources: {} };
  while (random.chance(scenario.odds.oddNeed)) {
    const odd: Partial<Need>[] = [
      { cores: random.pick([1, 2, 3, 4, 8]) },
      { memoryBytes: random.pick([0.5, 1, 2, 5]) * GiB },
      { gpus: 1 },
      { resources: { licence: 1 } },
    ];
    Object.assign(need, odd[random.pick([0, 0, 0, 1, 1, 2, 3])]);
  }
  if (!hasChildren && random.chance(scenario.odds.ranks)) {
    need.ranks = random.integer(1, 8);
    if (random.chance(0.5)) need.nodes = random.integer(1, Math.min(3, need.ranks));
  }
  return {
    need,
    retries: random.pick([0, 0, 2]),
    timeoutMs: random.chance(0.1) ? random.spread(100, MINUTE) : undefined,
    durationMs: random.chance(0.15) ? typicalMs * random.pick([0.1, 1, 2, 5]) : undefined,
    forwardOutput: false,
    graceMs: random.chance(scenario.odds.grace) ? random.spread(10, 30 * SECOND) : undefined,
  };
}

export function drawBehaviour(
  world: World,
  { typicalMs, hunger, talk, hasChildren }: Routine,
): Pick<TaskRecord, "durationMs" | "hasLargeResult" | "vice" | "hunger" | "talk" | "hasChildren" | "cleanUpMs"> {
  const {
    random,
    scenario: { odds },
  } = world;
  const oddity = random.chance(odds.oddTask) ? random.next() : 1;
  const kind = oddity < 0.3 ? "throws" : oddity < 0.6 ? "crashes" : oddity < 0.63 ? "kills its worker" : undefined;
  const isSlow = oddity >= 0.63 && oddity < 1;
  return {
    durationMs: isSlow ? random.spread(SECOND / 20, 5 * MINUTE) : typicalMs * (0.5 + random.next()),
    hasLargeResult: random.chance(odds.largeValue),
    hunger: random.chance(odds.hunger / 10) ? drawHunger(world) : hunger,
    talk: hasChildren ? undefined : talk,
    hasChildren: hasChildren && random.chance(0.7),
    cleanUpMs: random.chance(odds.grace) ? random.spread(1, 5 * SECOND) : undefined,
    vice: kind && { kind, times: random.pick([1, 2, Infinity]) },
  };
}
