// The throughput of a map whose tasks state no memory, as a share of that of the same scheduler when each states its
// need. It runs in simulated time. docs/benchmarks.md explains the model.
import { register } from "tsx/esm/api";
import { GiB, NEEDS } from "./memory/needs.js";
import { logNormal, seededRandom } from "./scaling/world.js";
import { range } from "./support/measure.js";

register();
const { memoryForHeap, runMap } = await import("./memory/site.js");
const { roundUp } = await import("../src/scheduler/core/rounding.ts");
const { ROUNDING } = await import("../src/scheduler/core/tuning.ts");

const TASKS = 2000;
const SEEDS = [1, 2, 3, 4, 5];
/** Every task fits a worker, and the largest heap. */
const LARGEST_BYTES = 12 * GiB;

/** How long a task takes to reach its peak. */
const GROWTHS = {
  gradual: (durationMs, random) => durationMs * (0.05 + 0.85 * random()),
  "in 3 s": () => 3000,
  "at once": () => 100,
};

const CASES = [
  ["kernel", "gradual"],
  ["kernel", "in 3 s"],
  ["kernel", "at once"],
  ["heap", "gradual"],
  ["job", "gradual"],
];

function drawTasks(drawNeed, drawGrowth, seed) {
  const random = seededRandom(seed);
  return range(TASKS).map((index) => {
    // The scheduler rounds up what thousands of items state. Needs that are round already lose nothing by that.
    const peakBytes = roundUp(Math.min(drawNeed(random, index), LARGEST_BYTES), ROUNDING.fine.memoryBits);
    const durationMs = logNormal(random, 60_000, 0.4);
    return { peakBytes, durationMs, growthMs: drawGrowth(durationMs, random) };
  });
}

function compare(drawNeed, drawGrowth, killer, seed) {
  const tasks = drawTasks(drawNeed, drawGrowth, seed);
  const statedFor = (peakBytes) => (killer === "heap" ? memoryForHeap(peakBytes) : peakBytes);
  const told = runMap(
    tasks.map((task) => ({ ...task, statedBytes: statedFor(task.peakBytes) })),
    killer,
  );
  if (told.kills > 0) throw new Error("A task that stated its need was killed.");
  const untold = runMap(tasks, killer);
  return { ratio: told.ms / untold.ms, kills: untold.kills, yields: untold.yields };
}

const mean = (numbers) => numbers.reduce((a, b) => a + b) / numbers.length;
const percent = (share) => `${Math.round(100 * share)}%`;
const rows = [];
for (const [killer, growth] of CASES) {
  for (const [needs, drawNeed] of Object.entries(NEEDS)) {
    const results = SEEDS.map((seed) => compare(drawNeed, GROWTHS[growth], killer, seed));
    const ratios = results.map(({ ratio }) => ratio);
    const kills = Math.round(mean(results.map(({ kills }) => kills)));
    const yields = Math.round(mean(results.map(({ yields }) => yields)));
    rows.push({
      killer,
      growth,
      needs,
      throughput: percent(mean(ratios)),
      worst: percent(Math.min(...ratios)),
      kills,
      yields,
    });
  }
}
console.table(rows);
