import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { currentTask, perRunner } from "batchpool/task";
import { expect, test } from "vitest";
import { isRunning, linesOf, localClient, until } from "../support/local.js";
import { userProject } from "../support/user-project.js";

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

const getConnection = perRunner(
  () => ({}),
  () => {},
);
const runBlocking = (words) => spawnSync("sh", words, { encoding: "utf8" }).stdout;

test.each([
  ["a grace, and never waits", { grace: "1h" }, runBlocking],
  ["a grace, and waits", { grace: "1h" }, async (words) => (await promisify(execFile)("sh", words)).stdout],
  ["something to tear down", {}, (words) => getConnection() && runBlocking(words)],
  ["a runner that has had a task with a grace", {}, runBlocking],
])("when the job's SIGTERM cuts a program short, its task runs again if it has %s", async (_, options, run) => {
  const { client, log, logged } = await setUp();
  const worker = await client.with({ grace: "1h" }).submit(() => process.ppid);
  const script = 'echo half; [ -e "$0" ] && exec echo whole; echo $PPID $$ >"$0"; exec sleep 3600';
  const future = client.with(options).submit(run, ["-c", script, log]);
  const [pids] = await logged(1);
  const [runner, program] = pids.split(" ").map(Number);
  process.kill(runner, "SIGTERM");
  // The runner may have died of that, and taken the program with it.
  spawnSync("sh", ["-c", `kill ${program} ${worker}`]);
  expect(await future).toBe("half\nwhole\n");
});

test("a command's child gets its grace, although the command has ended and no pipe is left open", async () => {
  const { client, log, logged } = await setUp();
  const inner = 'trap "sleep 0.3; echo cleaned up >> \\"$0\\"; exit" TERM; echo started >> "$0"; sleep 3600 & wait';
  const future = client.exec("sh", ["-c", 'sh -c "$1" "$0" >/dev/null 2>&1; true', log, inner], { grace: "1h" });
  await logged(1);
  future.cancel();
  await client.submit(() => {});
  expect(linesOf(log)).toEqual(["started", "cleaned up"]);
});

test("a task cleans up when its driver exits without closing anything", async () => {
  const { directory, node } = userProject({
    "main.js": `import { once } from "node:events";
      import { appendFileSync } from "node:fs";
      import { setTimeout as sleep } from "node:timers/promises";
      import { Client, LocalCluster } from "batchpool";
      import { currentTask } from "batchpool/task";
      const client = new Client(new LocalCluster({ cores: 1 }), { grace: "1h", onMessage: () => process.exit() });
      await client.submit(async () => {
        const { signal, send } = currentTask();
        send("started");
        await once(signal, "abort");
        await sleep(300);
        appendFileSync("log", "cleaned up\\n");
      });`,
  });
  await node(["main.js"]);
  await until(() => linesOf(join(directory, "log")).length > 0);
});
