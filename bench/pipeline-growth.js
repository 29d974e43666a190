// Time and the driver's peak memory for a pipeline of 100,000 steps (or --steps=N), and for one a tenth as long.
import { Project, STEPS_PER_FILE } from "./pipeline/project.js";
import { countFlag, round } from "./support/measure.js";

const mostSteps = countFlag("steps", 100_000);
const small = await measure(mostSteps / 10);
const large = await measure(mostSteps);

for (const [run, title] of Object.entries({ first: "First run", again: "With nothing to do" })) {
  console.log(`${title}:`);
  console.table(Object.fromEntries([small, large].map((size) => row(size.steps, size[run]))));
  const timeRatio = large[run].seconds / large.steps / (small[run].seconds / small.steps);
  const addedKiB = (1024 * (large[run].peakMiB - small[run].peakMiB)) / (large.steps - small.steps);
  console.log(`Time per step, large / small: ${round(timeRatio)}. Each added step takes ${round(addedKiB)} KiB.`);
}

async function measure(steps) {
  const files = Math.ceil(steps / STEPS_PER_FILE);
  const project = new Project(files);
  return { steps: STEPS_PER_FILE * files, first: await project.runBatchpool(), again: await project.runBatchpool() };
}

function row(steps, { seconds, peakMiB }) {
  const figures = {
    seconds: round(seconds),
    "µs per step": round((1e6 * seconds) / steps),
    "peak MiB": round(peakMiB),
    "KiB per step": round((1024 * peakMiB) / steps),
  };
  return [`${steps.toLocaleString("en")} steps`, figures];
}
