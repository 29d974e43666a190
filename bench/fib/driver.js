// Computes fib(8) on two cores as bench/peers/fib.py does, and prints one JSON line.
import assert from "node:assert/strict";
import { currentTask } from "batchpool/task";
import { seconds, temporaryDirectory } from "../support/measure.js";

async function fib(n) {
  if (n < 2) return n;
  const { client } = currentTask();
  const [a, b] = await Promise.all([client.submit(fib, n - 1), client.submit(fib, n - 2)]);
  return a + b;
}

const start = performance.now();
const { Client, LocalCluster } = await import("batchpool");
const cluster = new LocalCluster({ cores: 2, directory: temporaryDirectory() });
const client = new Client(cluster);
const secondsFor = (n, expected) => seconds(async () => assert.equal(await client.submit(fib, n), expected));

await secondsFor(1, 1);
const first = await secondsFor(8, 21);
const whole = (performance.now() - start) / 1000;
console.log(JSON.stringify({ first, again: await secondsFor(8, 21), whole }));
await cluster.close();
