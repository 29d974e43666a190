import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { currentTask, perRunner } from "batchpool/task";
import { expect, test } from "vitest";
import { linesOf, localClient, range, until } from "../support/local.js";
import { userProject } from "../support/user-project.js";

const note = (log, line) => appendFileSync(log, `${line}\n`);

function logged(log, name) {
  return perRunner(
    async () => {
      note(log, `up ${name}`);
      return { name, uses: 0 };
    },
    async (value) => {
      await sleep(20);
      note(log, `down ${value.name} after ${value.uses}`);
    },
  );
}

test.each(["client", "cluster"])(
  "a value is made once across calls, and torn down when the %s closes",
  async (which) => {
    const rig = await localClient();
    const log = join(rig.directory, "log");
    const [getA, getB] = [logged(log, "a"), logged(log, "b")];
    expect(await rig.client.submit(async () => ++(await getA()).uses)).toBe(1);
    expect(await rig.client.map(async () => ++(await getA()).uses, range(2))).toEqual([2, 3]);
    expect(await rig.client.submit(async () => [++(await getA()).uses, ++(await getB()).uses])).toEqual([4, 1]);
    await rig[which].close();
    if (which === "client") await until(() => linesOf(log).length === 4);
    expect(linesOf(log)).toEqual(["up a", "up b", "down b after 1", "down a after 4"]);
  },
);

test("a set-up that fails is tried again", async () => {
  const { client } = await localClient();
  const getAttempt = perRunner(async () => {
    if (currentTask().attempt === 1) throw new Error("not yet");
    return currentTask().attempt;
  });
  expect(await client.with({ retries: 1 }).submit(() => getAttempt())).toBe(2);
});

test("the work of a shared value counts as part of the task that is running", async () => {
  const { client } = await localClient();
  const getClock = perRunner(() => {
    const waiting = [];
    setInterval(() => waiting.splice(0).forEach((resolve) => resolve(currentTask().index)), 1);
    return waiting;
  });
  expect(await client.map(() => new Promise((resolve) => getClock().push(resolve)), range(3))).toEqual([0, 1, 2]);
});

test("with freshRunner each task has a new process, which starts work only when the last has torn down", async () => {
  const { client, directory } = await localClient();
  const log = join(directory, "log");
  const get = logged(log, "a");
  const usedPid = await client.submit(() => process.pid);
  const pids = await client.map(async () => ++(await get()).uses && process.pid, range(3), { freshRunner: true });
  const nextPid = await client.submit(() => process.pid);
  expect(new Set([usedPid, ...pids]).size).toBe(4);
  expect(pids).not.toContain(nextPid);
  await until(() => linesOf(log).length === 6);
  expect(linesOf(log)).toEqual(range(3).flatMap(() => ["up a", "down a after 1"]));
});

test("it works in the driver too, and refuses what is not a function", () => {
  const get = perRunner(() => ({}));
  expect(get()).toBe(get());
  expect(() => perRunner(get())).toThrow("Invalid `setUp`");
  expect(() => perRunner(get, "close")).toThrow("Invalid `tearDown`");
});

test("a call for another set-up does not invalidate a checkpoint", async () => {
  const { node } = userProject({
    "main.js": `import { Client, LocalCluster } from "batchpool";
      import { perRunner } from "batchpool/task";
      if (process.argv[2]) perRunner(() => "other");
      const getPid = perRunner(() => process.pid);
      const cluster = new LocalCluster({ cores: 1 });
      console.log(await new Client(cluster).map(() => getPid(), [0], { checkpoint: "results" }));
      await cluster.close();`,
  });
  const first = await node(["main.js"]);
  expect((await node(["main.js", "with another"])).stdout).toBe(first.stdout);
});
