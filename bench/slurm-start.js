// The first result on a Slurm lab of its own, which needs root. With --peers, dask-jobqueue takes turns with us.
import assert from "node:assert/strict";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { median, range, round, temporaryDirectory } from "./support/measure.js";

const RUNS = 15;
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

if (process.argv.includes("--in-lab")) {
  const start = performance.now();
  const { Client, SLURMCluster } = await import("batchpool");
  const cluster = new SLURMCluster({ cores: 1, memory: "1GB", interface: "ib0" });
  await cluster.scale({ jobs: 2 });
  assert.equal(await new Client(cluster).submit((x) => x + 1, 1), 2);
  console.log((performance.now() - start) / 1000);
  await cluster.close();
} else {
  const { execa } = await import("execa");
  const commands = { batchpool: ["node", here("slurm-start.js"), "--in-lab"] };
  if (process.argv.some((argument) => argument.startsWith("--peers"))) {
    await execa(here("peers/run"), ["install-python"], { stdio: "inherit" });
    commands["dask-jobqueue"] = [
      join(process.env.PEERS_PREFIX ?? join(tmpdir(), "peers"), "bin/python"),
      here("peers/jobqueue.py"),
    ];
  }
  const options = { cwd: temporaryDirectory(), env: { SLURM_LAB_DIR: temporaryDirectory(), FORCE_COLOR: "0" } };
  const lab = (...args) => execa(here("../test/lab/slurm-lab"), args, options);
  const times = Object.fromEntries(Object.keys(commands).map((name) => [name, []]));
  await lab("up");
  try {
    for (const run of range(RUNS)) {
      for (const [name, command] of Object.entries(commands)) {
        // Slurm starts jobs on the tick of a one-second clock, so the runs begin at even steps through that second.
        await sleep(2000 + (run * 1000) / RUNS - (Date.now() % 1000));
        times[name].push(Number((await lab("run", ...command)).stdout));
      }
    }
  } finally {
    await lab("down");
  }
  const row = (all) => ({
    "median, s": round(median(all)),
    least: round(Math.min(...all)),
    most: round(Math.max(...all)),
    "ours / this": round(median(times.batchpool) / median(all)),
  });
  console.table(Object.fromEntries(Object.entries(times).map(([name, all]) => [name, row(all)])));
}
