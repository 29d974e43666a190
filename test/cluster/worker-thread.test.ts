import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { isRunning, localClient, until } from "../support/local.js";
import { userProject } from "../support/user-project.js";

// The main thread prints what the driver told it once the driver's thread has ended, and lives until its stdin closes.
const SCRIPT = `
import { once } from "node:events";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
if (isMainThread) {
  const [ending, connectionFile] = process.argv.slice(2);
  const thread = new Worker(new URL(import.meta.url), { workerData: { ending, connectionFile } });
  const exited = new Promise((resolve) => thread.on("error", () => {}).on("exit", resolve));
  const [facts] = await once(thread, "message");
  if (ending === "terminate") void thread.terminate();
  await exited;
  console.log(JSON.stringify(facts));
  process.stdin.resume();
} else {
  const { Client, connect, LocalCluster } = await import("batchpool");
  const { ending, connectionFile } = workerData;
  const cluster = connectionFile ? undefined : new LocalCluster({ cores: 1 });
  const client = cluster ? new Client(cluster) : await connect(connectionFile);
  const [runner, worker] = await client.submit(() => [process.pid, process.ppid]);
  const { length } = await client.submit((bytes) => bytes, new Uint8Array(200_000));
  parentPort.postMessage({ runner, worker, length, keys: cluster?.connectionFile });
  if (ending === "close") await cluster.close();
  if (ending === "throw") setTimeout(() => { throw new Error("thrown"); }, 20);
  if (ending === "exit") setTimeout(() => process.exit(), 20);
  if (ending !== "close" && ending !== "return") for (;;) await client.submit(() => {});
}`;

async function runThread(...args) {
  const driver = userProject({ "driver.js": SCRIPT }).node(["driver.js", ...args], { reject: false });
  onTestFinished(() => driver.kill());
  const { value: line } = await driver.iterable({ preserveNewlines: false }).next();
  const facts = JSON.parse(line);
  expect(facts.length).toBe(200_000);
  async function expectCleanExit() {
    expect(isRunning(driver.pid)).toBe(true);
    driver.stdin.end();
    expect(await driver).toMatchObject({ exitCode: 0, stderr: "" });
  }
  return { ...facts, expectCleanExit };
}

test.each(["throw", "exit", "terminate", "close"])("a thread's cluster is cleaned up after %s", async (ending) => {
  const { runner, worker, keys, expectCleanExit } = await runThread(ending);
  await until(() => !isRunning(runner) && !isRunning(worker) && !existsSync(keys));
  await expectCleanExit();
});

test.each(["terminate", "return"])("a thread's connected client leaves after %s", async (ending) => {
  const { cluster, client } = await localClient();
  const { runner, expectCleanExit } = await runThread(ending, cluster.connectionFile);
  await until(() => !isRunning(runner));
  await expectCleanExit();
  expect(await client.submit(() => "the cluster goes on")).toBe("the cluster goes on");
});
