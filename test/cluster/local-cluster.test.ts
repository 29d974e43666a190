import { once } from "node:events";
import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { Client } from "batchpool";
import { execa } from "execa";
import { expect } from "vitest";
import { isRunning } from "../support/local.js";
import { squares, test, until } from "./support.js";

test("starts by itself with the machine's cores, on loopback, and says what happens", async ({ rig }) => {
  const cluster = rig.local({ cores: undefined });
  const events = [];
  for (const name of ["jobSubmitted", "jobStarted", "workerJoined", "close"]) cluster.on(name, () => events.push(name));
  expect(await new Client(cluster).map((x) => x * x, [0, 1, 2])).toEqual(squares(3));
  expect(cluster.workers).toMatchObject([
    { jobId: "1", address: expect.stringMatching(/^127\.0\.0\.1:/), resources: { cores: availableParallelism() } },
  ]);
  await cluster[Symbol.asyncDispose]();
  expect(events).toEqual(["jobSubmitted", "jobStarted", "workerJoined", "close"]);
});

test("scales by totals, replaces a killed worker, and drains", async ({ rig }) => {
  const cluster = rig.local({ memory: "1GB" });
  await cluster.scale({ memory: "1.5GB" });
  const results = rig.map(cluster, 2);
  await until(() => rig.starts.length === 2);
  process.kill(rig.starts[0].workerPid, "SIGKILL");
  await until(() => rig.starts.length === 3);
  await cluster.scale({ jobs: 0 });
  rig.openGate();
  expect(await results).toEqual([0, 1]);
  await until(() => cluster.jobs.length === 0);
  expect(rig.starts.map(({ jobId }) => jobId).sort()).toEqual(["1", "2", "3"]);
});

test("close rejects what is unfinished, deletes the keys and keeps the logs", async ({ rig }) => {
  const cluster = rig.local();
  const results = rig.map(cluster, 1);
  const waiting = cluster.waitForWorkers(2).catch((error) => error);
  const { workerPid } = await until(() => rig.starts[0]);
  const [{ logPath }] = cluster.jobs;
  await Promise.all([cluster.close(), cluster.close()]);
  await expect(results).rejects.toMatchObject({ code: "CLOSED" });
  await expect(cluster.scale({ jobs: 1 })).rejects.toMatchObject({ code: "CLOSED" });
  expect(await waiting).toMatchObject({ code: "CLOSED" });
  expect([isRunning(workerPid), existsSync(cluster.connectionFile), existsSync(logPath)]).toEqual([false, false, true]);
  expect([cluster.jobs, cluster.workers]).toEqual([[], []]);
});

test("workers that cannot start are an error with their log", async ({ rig }) => {
  const cluster = rig.local({ nodePath: rig.program("node", "echo broken >&2; exit 9") });
  await cluster.scale({ jobs: 3 });
  await expect(rig.map(cluster, 1)).rejects.toMatchObject({
    code: "JOB_FAILED",
    message: expect.stringMatching(/9.*broken/s),
  });
});

test("a task cannot take the cluster along", async ({ rig }) => {
  const cluster = rig.local();
  await expect(new Client(cluster).submit((x) => x, cluster)).rejects.toThrow(/it is the cluster/);
});

test("a directory that cannot be made is an error", async ({ rig }) => {
  await expect(rig.local({ directory: "/dev/null/x" }).scale({ jobs: 1 })).rejects.toMatchObject({
    code: "STORAGE_FAILED",
  });
});

test("a killed driver leaves neither workers nor keys", async ({ rig }) => {
  const script = `import { Client, LocalCluster } from "batchpool";
    const cluster = new LocalCluster({ cores: 1, directory: process.argv[1] });
    console.log(JSON.stringify([await new Client(cluster).submit(() => process.ppid), cluster.connectionFile]));`;
  const driver = execa("node", ["--input-type=module", "-e", script, rig.directory], { reject: false });
  const [workerPid, connectionFile] = JSON.parse(await once(driver.stdout, "data"));
  expect([isRunning(workerPid), existsSync(connectionFile)]).toEqual([true, true]);
  driver.kill("SIGKILL");
  await until(() => !isRunning(workerPid) && !existsSync(connectionFile));
});
