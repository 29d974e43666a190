import { rmSync } from "node:fs";
import { Client } from "batchpool";
import { expect } from "vitest";
import { test, until } from "./support.js";

// The nodes' sizes are faked with `--memory`. Job 1 is small. Any other is large, and joins once the gate is open.
const NODE = `[ "$BATCHPOOL_JOB_ID" = 1 ] && exec node "$@" --memory 500MB
until [ -e "$(dirname "$0")/gate" ]; do sleep 0.05; done
exec node "$@" --memory 8GB`;

test("a small node fails no task that a larger one can run, whichever joins first", async ({ rig }) => {
  const cluster = rig.local({ nodePath: rig.program("node", NODE) });
  const client = new Client(cluster);
  const runHungryTask = () => client.with({ memory: "4GB" }).submit(() => process.ppid);
  await cluster.scale({ jobs: 2 });

  const first = runHungryTask();
  await client.submit(() => "runs on the small node");
  rig.openGate();
  const largeWorkerPid = await first;

  rmSync(rig.path("gate"));
  process.kill(largeWorkerPid, "SIGTERM");
  await until(() => cluster.workers.length === 1);
  const second = runHungryTask();
  await client.submit(() => "runs on the small node");
  rig.openGate();
  expect(await second).not.toBe(largeWorkerPid);

  await expect(client.with({ memory: "9GB" }).submit(() => 0)).rejects.toMatchObject({ code: "UNSATISFIABLE" });
});
