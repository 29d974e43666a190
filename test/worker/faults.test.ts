import { moduleTask } from "batchpool";
import { execFileSync, spawn } from "node:child_process";
import { appendFileSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isRunning, linesOf, localClient, range, touch, until } from "../support/local.js";

/** Starts children in its own process group, in another and in another session, notes their ids, and never ends. */
function spin(path) {
  const sleeper = (options) => spawn("sleep", ["1000"], options).pid;
  const job = execFileSync("bash", ["-c", "set -m; sleep 1000 >/dev/null 2>&1 & echo $!"]);
  appendFileSync(path, `${process.pid}\n${sleeper()}\n${sleeper({ detached: true })}\n${job}`);
  for (;;);
}

async function pidsIn(path) {
  await until(() => linesOf(path).length >= 2);
  return linesOf(path);
}

const allEnded = (pids) => until(() => !pids.some(isRunning));

describe("an endless loop and its children are stopped by", () => {
  test.each([
    ["cancel()", "CANCELLED", (future) => future.cancel()],
    ["a signal", "CANCELLED", (_, controller) => controller.abort()],
  ])("%s", async (_, code, stop) => {
    const { client, directory } = await localClient();
    const [path, controller] = [join(directory, "pids"), new AbortController()];
    const future = client.with({ signal: controller.signal }).submit(spin, path);
    const pids = await pidsIn(path);
    stop(future, controller);
    await expect(future).rejects.toMatchObject({ code });
    await allEnded(pids);
    expect(await client.submit(() => "free")).toBe("free");
  });

  test("a timeout", async () => {
    const { client, directory } = await localClient();
    const path = join(directory, "pids");
    await expect(client.with({ timeout: "1500ms" }).submit(spin, path)).rejects.toMatchObject({ code: "TIMEOUT" });
    await allEnded(await pidsIn(path));
  });

  test("the failure of another item of its map", async () => {
    const { client, directory } = await localClient({ cores: 2 });
    const path = join(directory, "pids");
    const task = (shouldSpin) => {
      if (shouldSpin) spin(path);
      while (!existsSync(path));
      throw new Error("failed");
    };
    await expect(client.map(task, [true, false])).rejects.toThrow("failed");
    await allEnded(await pidsIn(path));
  });

  test("SIGKILL of its worker, and the task runs again", async () => {
    const { client, directory } = await localClient();
    const path = join(directory, "pids");
    const future = client.submit(() => {
      if (existsSync(path)) return "again";
      appendFileSync(`${path}.worker`, `${process.ppid}\n`);
      spin(path);
    });
    const pids = await pidsIn(path);
    process.kill(Number(linesOf(`${path}.worker`)[0]), "SIGKILL");
    await allEnded(pids);
    expect(await future).toBe("again");
  });
});

describe("a task that kills its runner fails alone, after a few runs", () => {
  const task = (item, culprit, how, path) => {
    appendFileSync(path, `${item}\n`);
    if (item !== culprit) return item;
    if (how === "exit") process.exit(7);
    if (how === "segfault") process.kill(process.pid, "SIGSEGV");
    if (how === "rejection") Promise.reject(new Error("stray"));
    if (how === "memory") for (const hoard = []; ;) hoard.push(new Array(1e5).fill(0.5));
    return item;
  };

  test.each([
    ["exit", /exited with code 7/, 3],
    ["segfault", /killed by SIGSEGV/, 3],
    ["rejection", /Error: stray/, 3],
    // The second time it has the whole worker, and there is no larger one.
    ["memory", /ran out of memory/, 2],
  ])("%s", async (how, cause, runs) => {
    const { client, directory } = await localClient({ memory: "100MB" });
    const path = join(directory, "runs");
    const results = await client.mapSettled(task, range(500), { args: [300, how, path] });
    const [{ reason }] = results.splice(300, 1);
    expect(reason).toMatchObject({ code: "TASK_CRASHED", message: expect.stringMatching(cause) });
    expect(results.map(({ value }) => value)).toEqual(range(500).filter((item) => item !== 300));
    expect(
      linesOf(path)
        .map(Number)
        .sort((a, b) => a - b),
    ).toEqual([...range(500), ...Array(runs - 1).fill(300)].sort((a, b) => a - b));
  });
});

test("a crash keeps the large results before it, and leaves no file behind", async () => {
  const { client, cluster } = await localClient();
  const task = (item) => {
    if (item === 60) process.exit(1);
    if (item === 61) void Promise.reject(new Error("stray"));
    return item < 59 ? [] : Buffer.alloc(300_000);
  };
  const results = await client.mapSettled(task, range(62));
  const summary = results.slice(59).map(({ value, reason }) => value?.length ?? reason.code);
  expect(summary).toEqual([300_000, "TASK_CRASHED", "TASK_CRASHED"]);
  await until(() => readdirSync(join(cluster.connectionFile, "../values")).length === 0);
});

test("a timeout does not count the loading of a task's module, and still stops the task", async () => {
  const { client, directory } = await localClient();
  const path = join(directory, "slow.mjs");
  writeFileSync(
    path,
    `await new Promise((resolve) => setTimeout(resolve, 800));
    export const run = (hangs) => (hangs ? new Promise(() => {}) : "ran");`,
  );
  const limited = client.with({ timeout: "400ms" });
  const task = moduleTask(path, "run");
  expect(await limited.submit(task, false)).toBe("ran");
  await expect(limited.submit(task, true)).rejects.toThrow("stopped after its `timeout` of 400ms");
});

test("a runner that cannot start says why", async () => {
  const { client } = await localClient({ nodeOptions: ["--no-such-flag"] });
  await expect(client.submit(() => 1)).rejects.toThrow(/could not start[^]*bad option: --no-such-flag/);
});

test("a task that blocks holds up neither the results before it nor the tasks behind it, and none runs twice", async () => {
  const { client, directory } = await localClient({ cores: 2 });
  const [runs, gate] = [join(directory, "runs"), join(directory, "gate")];
  const task = (item) => {
    appendFileSync(runs, `${item}\n`);
    if (item === 1000) while (!existsSync(gate));
    return item;
  };
  const seen = [];
  for await (const item of client.stream(task, range(2000), { ordered: false, lookahead: 2000 })) {
    if (seen.push(item) === 1999) touch(gate);
  }
  expect(seen.at(-1)).toBe(1000);
  expect(linesOf(runs)).toHaveLength(2000);
});

test("neither a task nor a driver that blocks its event loop is taken for dead", async () => {
  const { client, cluster, directory } = await localClient({ heartbeatTimeout: "1s" });
  const runs = join(directory, "runs");
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  const future = client.submit(() => {
    appendFileSync(runs, "run\n");
    return block(3000);
  });
  await until(() => existsSync(runs));
  const workers = cluster.workers;
  block(2500);
  expect(await future).toBe("timed-out");
  expect(linesOf(runs)).toEqual(["run"]);
  expect(cluster.workers.map(({ id }) => id)).toEqual(workers.map(({ id }) => id));
});
