import { Client, SLURMCluster } from "batchpool";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MiB } from "../../src/common/units.js";
import { until } from "../support/local.js";
import { scratchDirectory } from "../support/scratch.js";
import { reportAt, snapshotAt } from "./support.js";

test("the dashboard and the report show Slurm's jobs, their reasons and logs, and what they used", async () => {
  const directory = scratchDirectory();
  const cluster = new SLURMCluster({ cores: 2, memory: "4GB", walltime: "1h", interface: "ib0", directory });
  onTestFinished(() => cluster.close());
  await cluster.scale({ jobs: 1 });
  await cluster.addPool("later", { jobExtraDirectives: ["--begin=now+1hour"] }).scale({ jobs: 1 });
  const url = await cluster.dashboard();
  const waiting = await until(async () => (await snapshotAt(url)).jobs.find(({ reason }) => reason === "BeginTime"));
  expect(waiting).toMatchObject({ pool: "later", state: "PENDING", expectedStartAt: expect.any(Number) });

  await new Client(cluster, { progress: false }).submit((bytes) => Buffer.alloc(bytes, 1).length, 400 * MiB);
  // At close, Slurm's SIGTERM can end the runner before the worker has measured it.
  const advice = { pool: "default", request: 'memory: "1280MB"' };
  await expect.poll(async () => (await snapshotAt(url)).advice[0], { timeout: 55_000 }).toMatchObject(advice);
  await cluster.close();
  const { snapshot, logs } = reportAt(await cluster.report(join(directory, "run.html")));
  expect(snapshot.workers).toMatchObject([{ host: expect.stringMatching(/^node\d/), tasks: 1 }]);
  expect(snapshot.jobs.at(-1)).toMatchObject({ state: "CLOSED", reason: "BeginTime" });
  expect(snapshot.advice[0]).toMatchObject(advice);
  expect(new Map(logs).get(snapshot.workers[0].jobId)).toContain("Joined");
});
