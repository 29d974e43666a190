// Usage: driver.js COUNT [--warm-up]. Runs `true` so many times, and prints how long that took as one JSON line.
import assert from "node:assert/strict";
import { Client, LocalCluster } from "batchpool";
import { range, seconds, temporaryDirectory } from "../support/measure.js";

const WARM_UP = 200;

const cluster = new LocalCluster({ cores: 2, processes: 2, directory: temporaryDirectory() });
const client = new Client(cluster);

/** Each command gets its number as an argument, as it does from `xargs -n1`. */
async function runCommands(count) {
  const results = await Promise.all(range(count).map((number) => client.exec("true", [number])));
  for (const { exitCode, stdout } of results) assert(exitCode === 0 && stdout === "");
}

try {
  if (process.argv.includes("--warm-up")) await runCommands(WARM_UP);
  console.log(JSON.stringify({ seconds: await seconds(() => runCommands(Number(process.argv[2]))) }));
} finally {
  await cluster.close();
}
