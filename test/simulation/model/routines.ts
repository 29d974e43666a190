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
}

export function drawRoutine({ random, scenario }: World, index: number): Routine {
  return { name: `f${index}`, typicalMs: random.spread(scenario.longestTaskMs / 100, scenario.longestTaskMs) };
}

export function drawSettings({ random, scenario }: World, { typicalMs }: Routine): TaskSettings {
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
  return {
    need,
    retries: random.pick([0, 0, 2]),
    timeoutMs: random.chance(0.1) ? random.spread(100, MINUTE) : undefined,
    durationMs: random.chance(0.15) ? typicalMs * random.pick([0.1, 1, 2, 5]) : undefined,
    forwardOutput: false,
  };
}

export function drawBehaviour(
  { random, scenario: { odds } }: World,
  { typicalMs }: Routine,
): Pick<TaskRecord, "durationMs" | "hasLargeResult" | "vice"> {
  const oddity = random.chance(odds.oddTask) ? random.next() : 1;
  const kind = oddity < 0.3 ? "throws" : oddity < 0.6 ? "crashes" : oddity < 0.63 ? "kills its worker" : undefined;
  const isSlow = oddity >= 0.63 && oddity < 1;
  return {
    durationMs: isSlow ? random.spread(SECOND / 20, 5 * MINUTE) : typicalMs * (0.5 + random.next()),
    hasLargeResult: random.chance(odds.largeValue),
    vice: kind && { kind, times: random.pick([1, 2, Infinity]) },
  };
}
