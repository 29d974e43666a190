import { LocalCluster } from "batchpool";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { get } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { MiB } from "../../src/common/units.js";
import { localClient, range, touch, until } from "../support/local.js";
import { scratchDirectory } from "../support/scratch.js";
import { reportAt, snapshotAt, urlOf } from "./support.js";

let printed;
beforeEach(() => {
  printed = "";
  const write = vi.spyOn(process.stderr, "write").mockImplementation((text) => Boolean((printed += text)));
  return () => write.mockRestore();
});

test("it answers only on loopback, to its token and its own name, and only reads", async () => {
  const { cluster } = await localClient({}, 0);
  const url = await cluster.dashboard();
  const { port, origin, searchParams } = new URL(url);
  const statusOf = async (...request) => (await fetch(...request)).status;
  const statusAs = async (host) => (await once(get(url, { headers: { host } }), "response"))[0].resume().statusCode;

  expect(await cluster.dashboard()).toBe(url);
  expect(printed).toContain(`ssh -L ${port}:127.0.0.1:${port} -N `);
  expect(printed).not.toContain(searchParams.get("token"));
  for (const path of ["/", "/snapshot", "/log", "/output", "/end"]) {
    expect(await statusOf(origin + path)).toBe(403);
    for (const token of ["", "x".repeat(32), "é".repeat(32)])
      expect(await statusOf(urlOf(url, path, { token }))).toBe(403);
  }
  for (const host of ["example.org", `localhost.example.org:${port}`]) expect(await statusAs(host)).toBe(403);
  expect(await statusAs("localhost:8080")).toBe(200);
  for (const method of ["POST", "PUT", "DELETE"]) expect(await statusOf(url, { method })).toBe(405);
  expect(await statusOf(urlOf(url, "/log", { job: "../connection.json" }))).toBe(404);
  expect(await statusOf(urlOf(url, "/output", { task: "1" }))).toBe(404);
  // A server on every address would answer at this one of loopback's too.
  await expect(
    once(connect({ port, host: "127.0.0.2", signal: AbortSignal.timeout(2000) }), "connect"),
  ).rejects.toThrow();

  await cluster.close();
  await expect(fetch(url)).rejects.toThrow();
  await expect(cluster.dashboard()).rejects.toMatchObject({ code: "CLOSED" });
});

test("bad input gets an error that names it, and a later try works", async () => {
  const { cluster, directory } = await localClient({}, 0);
  const taken = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void taken.close());
  await once(taken, "listening");
  await expect(cluster.dashboard({ port: taken.address().port })).rejects.toThrow(/`port`.*EADDRINUSE/);
  await expect(cluster.dashboard({ port: 70_000 })).rejects.toMatchObject({ code: "INVALID_OPTION" });
  expect((await snapshotAt(await cluster.dashboard())).title).toBe("LocalCluster");

  await expect(cluster.report()).rejects.toMatchObject({ code: "INVALID_OPTION" });
  await expect(cluster.report(directory)).rejects.toMatchObject({ code: "STORAGE_FAILED" });
  expect(reportAt(await cluster.report(join(directory, "new/run.html"))).snapshot.workers).toEqual([]);
});

test("a cluster that has not started has a dashboard and a report, and writes nothing", async () => {
  const directory = scratchDirectory();
  const cluster = new LocalCluster({ directory: join(directory, "cluster") });
  onTestFinished(() => cluster.close());
  expect(await snapshotAt(await cluster.dashboard())).toMatchObject({ isClosed: false, totals: { done: 0 } });
  await cluster.close();
  expect(reportAt(await cluster.report(join(directory, "run.html"))).snapshot.end).toEqual({ reason: "closed" });
  expect(existsSync(join(directory, "cluster"))).toBe(false);
});

test("a report says so if the record has been deleted", async () => {
  const { cluster, directory } = await localClient({}, 0);
  await cluster.close();
  const isIncomplete = async () => reportAt(await cluster.report(join(directory, "run.html"))).snapshot.isIncomplete;
  expect(await isIncomplete()).toBe(false);
  rmSync(join(directory, "cluster"), { recursive: true });
  expect(await isIncomplete()).toBe(true);
});

test("it shows the run from its start, and a task that is still running", async () => {
  const { cluster, client, directory } = await localClient();
  await client.mapSettled(function early(x) {
    if (x === 3) throw new RangeError("three");
    if (x === 4) console.log("a line for the log");
  }, range(100));
  const gate = join(directory, "gate");
  const running = client.submit(async function long() {
    while (!existsSync(gate)) await sleep(20);
  });
  const url = await cluster.dashboard();
  const snapshot = await until(async () => {
    const snapshot = await snapshotAt(url);
    return snapshot.names.includes("long") && snapshot;
  });
  expect(snapshot.samples.at(-1)).toMatchObject({ completed: 99, failed: 1, busyRunners: 1, waiting: 0 });
  expect(snapshot.workers).toMatchObject([{ jobId: "1", state: "running", tasks: 100 }]);
  expect(snapshot.workers[0].runners[0].bars.at(-1).slice(3)).toEqual([1, 0, 0]);
  expect(snapshot.failures).toMatchObject([{ name: "early", message: "RangeError: three" }]);
  await until(async () =>
    (await (await fetch(urlOf(url, "/log", { job: "1" }))).text()).includes("a line for the log"),
  );
  touch(gate);
  await running;
});

test("a task that hangs among quick ones is shown with its item, and those before it are counted", async () => {
  const { cluster, client } = await localClient();
  const hang = (x) => (x === 999 ? sleep(300_000) : x);
  client.map(hang, range(1000), { progress: false }).catch(() => {});
  const url = await cluster.dashboard();
  await expect
    .poll(() => snapshotAt(url), { timeout: 55_000 })
    .toMatchObject({ totals: { done: 999 }, byName: [{ name: "hang", tasks: 999 }], running: [{ item: "999" }] });
});

test.runIf(process.platform === "linux").each(["open", "closed"])(
  "a report on a cluster that is %s knows a peak of memory that has passed",
  async (state) => {
    const { cluster, client, directory } = await localClient({ memory: "8GB", walltime: "2h" });
    await client.submit((bytes) => Buffer.alloc(bytes, 1).length, 300 * MiB);
    if (state === "closed") await cluster.close();
    const { snapshot, logs } = reportAt(await cluster.report(join(directory, "run.html")));
    expect(snapshot.isClosed).toBe(state === "closed");
    expect(snapshot.workers[0].peakBytes).toBeGreaterThan(300 * MiB);
    expect(snapshot.advice.map(({ request }) => request)).toEqual(
      expect.arrayContaining([expect.stringMatching(/^memory: "(512|768)MB"$/), 'walltime: "5m"']),
    );
    expect(logs).toEqual([["1", expect.stringContaining("Joined")]]);
  },
);
