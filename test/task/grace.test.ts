import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { currentTask } from "batchpool/task";
import { expect, test } from "vitest";
import { isRunning, linesOf, localClient, until } from "../support/local.js";

const HOUR_MS = 3_600_000;

async function setUp(options) {
  const { client, cluster, directory } = await localClient(options);
  const log = join(directory, "log");
  const logged = (count) => until(() => linesOf(log).length >= count && linesOf(log));
  return { client, cluster, log, logged };
}

const note = (log, line) => appendFileSync(log, `${line}\n`);

/** Returns in good order when it is aborted, which must not count as its result. */
async function cleanUp(log) {
  const { signal, save, state } = currentTask();
  if (state !== undefined) return `resumed after ${state}`;
  note(log, process.pid);
  await sleep(HOUR_MS, undefined, { signal }).catch(() => {});
  await save(signal.reason.code);
  note(log, signal.reason.code);
  return "half done";
}

test("a cancelled task cleans up, and its runner serves the next", async () => {
  const { client, log, logged } = await setUp();
  const future = client.with({ grace: "1h" }).submit(cleanUp, log);
  const [pid] = await logged(1);
  future.cancel();
  await expect(future).rejects.toMatchObject({ code: "CANCELLED" });
  expect(await client.submit(() => String(process.pid))).toBe(pid);
  expect(linesOf(log)).toEqual([pid, "CANCELLED"]);
});

test("a loop that never waits sees its signal abort", async () => {
  const { client, log, logged } = await setUp();
  const future = client.with({ grace: "1h" }).submit(() => {
    const { signal } = currentTask();
    note(log, "started");
    while (!signal.aborted);
    note(log, signal.reason.code);
  });
  await logged(1);
  future.cancel();
  expect(await logged(2)).toEqual(["started", "CANCELLED"]);
});

test("a task that returns after its timeout has timed out, and a retry resumes from what it saved", async () => {
  const { client, log } = await setUp();
  const limited = client.with({ grace: "1h", timeout: "200ms", name: "slow" });
  await expect(limited.submit(cleanUp, log)).rejects.toMatchObject({ code: "TIMEOUT", message: /`slow`/ });
  expect(await limited.with({ retries: 1 }).submit(cleanUp, log)).toBe("resumed after TIMEOUT");
});

test("a task that takes no notice is killed when its grace is over", async () => {
  const { client } = await setUp();
  const future = client.with({ grace: "100ms", timeout: "100ms" }).submit(() => {
    for (;;);
  });
  await expect(future).rejects.toMatchObject({ code: "TIMEOUT" });
});

test("a program that an aborted task leaves running is killed", async () => {
  const { client, log, logged } = await setUp();
  const future = client.with({ grace: "1h" }).submit(async () => {
    note(log, spawn("sleep", ["3600"]).pid);
    await once(currentTask().signal, "abort");
  });
  const [pid] = await logged(1);
  future.cancel();
  await until(() => !isRunning(pid));
});

test("a command and its children get SIGTERM, and exiting with 0 does not make it a success", async () => {
  const { client, log } = await setUp();
  const inner = 'trap "echo inner >> \\"$0\\"; exit" TERM; sleep 3600 & wait';
  const outer = 'trap "wait; echo outer >> \\"$0\\"; exit 0" TERM; sh -c "$1" "$0" & wait';
  const future = client.exec("sh", ["-c", outer, log, inner], { grace: "1h", timeout: "1s" });
  await expect(future).rejects.toMatchObject({ code: "TIMEOUT" });
  expect(linesOf(log)).toEqual(["inner", "outer"]);
});

test.each(["client", "cluster"])("a task cleans up when its %s closes", async (which) => {
  const rig = await setUp();
  const { log } = rig;
  void rig.client.with({ grace: "1h" }).submit(async () => {
    await sleep(200); // Its batch has stalled by then.
    note(log, process.pid);
    await once(currentTask().signal, "abort");
    await sleep(100);
    note(log, "cleaned up");
  });
  const [pid] = await rig.logged(1);
  await rig[which].close();
  await until(() => !isRunning(pid));
  expect(linesOf(log)).toEqual([pid, "cleaned up"]);
});

test.each([
  ["the worker", (runner, worker) => [worker]],
  ["all processes of the job", (runner, worker) => [runner, worker]],
])("when %s gets SIGTERM, a task saves, and resumes in the next job", async (_, targets) => {
  const { client, log, logged } = await setUp();
  const worker = await client.submit(() => process.ppid);
  const future = client.with({ grace: "1h" }).submit(cleanUp, log);
  const [runner] = await logged(1);
  for (const pid of targets(Number(runner), worker)) process.kill(pid, "SIGTERM");
  expect(await future).toBe("resumed after CLOSED");
});

test("a SIGTERM for the runner alone is a crash, as it is without a grace", async () => {
  const { client } = await setUp();
  const future = client.with({ grace: "1h" }).submit(async () => {
    if (currentTask().attempt > 1) return "again";
    process.kill(process.pid, "SIGTERM");
    await sleep(50);
    return "first";
  });
  expect(await future).toBe("again");
});
