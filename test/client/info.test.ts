// `future.info()` and `client.workers()`.
import { Client, connect, LocalCluster } from "batchpool";
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { localClient, until } from "../support/local.js";
import { scratchDirectory } from "../support/scratch.js";
import { userProject } from "../support/user-project.js";

function hang(path) {
  appendFileSync(path, "");
  return new Promise((resolve) => setTimeout(resolve, 60_000));
}

describe.each(["in this process", "connected"])("a client %s", (kind) => {
  async function setUp() {
    const local = await localClient();
    await local.cluster.waitForWorkers();
    const client = kind === "connected" ? await connect(local.cluster.connectionFile) : local.client;
    onTestFinished(() => client.close());
    const [{ host, jobId }] = local.cluster.workers;
    return { ...local, client, place: { host, jobId }, started: join(local.directory, "started") };
  }

  test("says where and when a task ran, also after it has closed", async () => {
    const { client, place } = await setUp();
    const before = Date.now();
    const done = client.with({ name: "large" }).submit(() => "x".repeat(1 << 20));
    const failed = client.with({ retries: 2 }).submit(function fail() {
      throw new Error("no");
    });
    const dependent = client.exec("echo", [failed]);
    await Promise.allSettled([done, failed, dependent]);
    await client.close();

    const info = await done.info();
    expect(info).toMatchObject({ name: "large", state: "done", attempts: 1, ...place });
    const times = [before - 1, info.startedAt, info.endedAt, Date.now()];
    expect(times).toEqual(times.toSorted((a, b) => a - b));
    expect(await failed.info()).toMatchObject({ name: "fail", state: "failed", attempts: 3, ...place });
    expect(await dependent.info()).toEqual({ name: "echo", state: "failed", attempts: 0 });
  });

  test("tells waiting tasks from running ones, and remembers the run of one that is cancelled", async () => {
    const { client, place, started } = await setUp();
    const [first, second] = [client.submit(hang, started), client.submit(hang, started)];
    await until(() => existsSync(started));
    const running = await first.info();
    expect(running).toEqual({ name: "hang", state: "running", attempts: 1, ...place, startedAt: expect.any(Number) });
    expect(await second.info()).toEqual({ name: "hang", state: "waiting", attempts: 0 });

    second.cancel();
    first.cancel();
    expect(await first.info()).toEqual({ ...running, state: "cancelled", endedAt: expect.any(Number) });
    expect(await second.info()).toEqual({ name: "hang", state: "cancelled", attempts: 0 });
  });

  test("ends its open questions when it closes", async () => {
    const { client, started } = await setUp();
    await client.submit(() => 1);
    const future = client.submit(hang, started);
    const [info, workers] = [future.info(), client.workers()];
    void client.close();
    await expect(workers).rejects.toMatchObject({ code: "CLOSED" });
    expect(await info).toMatchObject({ state: "cancelled" });
    await expect(client.workers()).rejects.toMatchObject({ code: "CLOSED" });
    expect(await client.submit(hang, started).info()).toMatchObject({ state: "cancelled", attempts: 0 });
  });

  test("can scatter `undefined`, which JSON leaves out of a message", async () => {
    const { client } = await setUp();
    expect(await client.submit((value) => typeof value, client.scatter(undefined))).toBe("undefined");
  });

  test("lists the cluster's workers, before and after its first task", async () => {
    const { client, cluster } = await setUp();
    expect(await client.workers()).toEqual(cluster.workers);
    await client.submit(() => 1);
    expect(await client.workers()).toEqual(cluster.workers);
  });
});

test("asking for workers starts no jobs", async () => {
  const cluster = new LocalCluster({ cores: 1, directory: scratchDirectory() });
  onTestFinished(() => cluster.close());
  expect(await new Client(cluster).workers()).toEqual([]);
  await cluster.start();
  expect(cluster.jobs).toEqual([]);
});

test("a connected script stays alive for the list of workers, and then ends", async () => {
  const { cluster } = await localClient();
  await cluster.waitForWorkers();
  const script = `import { connect } from "batchpool";
    const client = await connect(process.argv[2]);
    console.log((await client.workers()).length);`;
  const { stdout } = await userProject({ "main.js": script }).node(["main.js", cluster.connectionFile]);
  expect(stdout).toBe("1");
});
