// Integrates a function with a sharp peak. A task that finds its interval too coarse hands each half to a child task, so
// the work goes where the function needs it. Parents give up their cores while they wait, so even one core is enough.
import { Client } from "batchpool";
import { currentTask } from "batchpool/task";
import { startCluster } from "./cluster.js";

const peak = { centre: 0.3, width: 0.001 };
const tolerance = 1e-9;

/** The Lorentzian line shape. Its whole area is 1. */
const intensity = (x) => peak.width / Math.PI / ((x - peak.centre) ** 2 + peak.width ** 2);

function simpson(from, to, panels) {
  const step = (to - from) / panels;
  let sum = 0;
  for (let panel = 0; panel < panels; panel++) {
    const left = from + panel * step;
    sum += intensity(left) + 4 * intensity(left + step / 2) + intensity(left + step);
  }
  return (sum * step) / 6;
}

async function integrate([from, to]) {
  const area = simpson(from, to, 1000);
  if (Math.abs(area - simpson(from, to, 500)) < tolerance) return { area, intervals: 1 };

  const middle = (from + to) / 2;
  const halves = [
    [from, middle],
    [middle, to],
  ];
  const [left, right] = await currentTask().client.map(integrate, halves);
  return { area: left.area + right.area, intervals: left.intervals + right.intervals };
}

const cluster = await startCluster();
try {
  const { area, intervals } = await new Client(cluster).submit(integrate, [0, 4]);
  console.log(`The area is ${area.toFixed(8)}, from ${intervals} intervals`);
} finally {
  await cluster.close();
}
