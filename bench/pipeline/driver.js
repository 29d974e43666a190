// Usage: driver.js FILES, in a project's directory. Copies each file from in/ to mid/, and from there to out/.
// The last line that it prints is JSON: how many steps ended in each state, and this process's peak memory.
import { Client, LocalCluster } from "batchpool";
import { memoryMiB, range } from "../support/measure.js";

const cluster = new LocalCluster({ cores: 2, processes: 2, directory: ".batchpool" });
const client = new Client(cluster);
const copy = (from, to) => client.exec("cp", [from, to], { inputs: [from], outputs: [to] });

try {
  const steps = range(Number(process.argv[2])).flatMap((number) => [
    copy(`in/${number}.txt`, `mid/${number}.txt`),
    copy(`mid/${number}.txt`, `out/${number}.txt`),
  ]);
  await Promise.all(steps);
  const states = {};
  for (const step of steps) {
    const { state } = await step.info();
    states[state] = (states[state] ?? 0) + 1;
  }
  console.log(JSON.stringify({ states, peakMiB: memoryMiB("self", "VmHWM") }));
} finally {
  await cluster.close();
}
