import { appendFileSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { currentTask } from "batchpool/task";
import { expect, test } from "vitest";
import { localClient, range, until } from "../support/local.js";

const MiB = 2 ** 20;
const storedValues = (cluster) =>
  readdirSync(join(dirname(cluster.connectionFile), "values")).filter((name) => name[0] !== ".");

test("a retried task finds the last state that it saved, also one that it did not await", async () => {
  const { client } = await localClient();
  const count = async (item) => {
    const { state = [], attempt, save } = currentTask();
    if (attempt === 3) return [item, ...state];
    await save("overwritten");
    void save([...state, attempt]);
    throw new Error("again");
  };
  expect(await client.map(count, range(200), { retries: 2 })).toEqual(range(200).map((item) => [item, 1, 2]));
});

test("a large state outlives a crash and a killed worker, and its files go when the task ends", async () => {
  const { client, cluster } = await localClient();
  const future = client.submit(async (bytes) => {
    const task = currentTask();
    if (task.attempt === 3) return [task.state.length, task.state[0]];
    await task.save(new Uint8Array(bytes).fill(99));
    await task.save(new Uint8Array(bytes).fill((task.state?.[0] ?? 0) + 1));
    if (task.attempt === 1) process.exit(1);
    process.kill(process.ppid, "SIGKILL");
    await new Promise(() => setInterval(() => {}, 1000));
  }, 3 * MiB);
  expect(await future).toEqual([3 * MiB, 2]);
  expect(await future.info()).toMatchObject({ attempts: 3 });
  await until(() => storedValues(cluster).length === 0);
});

test("a state that would not come back whole is refused when it is saved", async () => {
  const { client } = await localClient();
  const saveInstance = () => {
    class Optimizer {
      step() {}
    }
    return currentTask().save({ optimizer: new Optimizer() });
  };
  await expect(client.submit(saveInstance)).rejects.toMatchObject({
    code: "NOT_SERIALIZABLE",
    message: expect.stringContaining("class Optimizer: step"),
  });
  await expect(client.submit(() => currentTask().save({ f() {} }))).rejects.toMatchObject({ code: "NOT_SERIALIZABLE" });
});

test("quick tasks' messages all come before their results, also when a slow task follows in the batch", async () => {
  const { client } = await localClient({ cores: 2 });
  const heard = new Map();
  const talk = (item) => {
    for (const step of [0, 1, 2]) currentTask().send(step);
    if (item % 500 === 499) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
    return item;
  };
  const onMessage = (step, { index }) => void heard.set(index, [...(heard.get(index) ?? []), step]);
  for await (const item of client.stream(talk, range(2000), { onMessage, ordered: false })) {
    expect(heard.get(item)).toEqual([0, 1, 2]);
  }
  expect(heard.size).toBe(2000);
});

test("a loop that sends without end gets no further ahead of its handler than the pipes and the window allow", async () => {
  const { client, directory } = await localClient();
  const counter = join(directory, "sent");
  const leads = [];
  async function onMessage({ number }) {
    if (number % 500 > 0) return;
    await sleep(50); // Unchecked, the task would send thousands meanwhile.
    leads.push(statSync(counter).size - number);
    if (leads.length === 10) future.cancel();
  }
  const future = client.with({ onMessage }).submit(() => {
    for (let number = 0; ; number++) {
      appendFileSync(counter, ".");
      currentTask().send({ number, text: "x".repeat(2000) });
    }
  });
  await expect(future).rejects.toMatchObject({ code: "CANCELLED" });
  expect(Math.max(...leads)).toBeLessThan(500);
});

test("a handler may await another task on a full cluster, after a message of any size", async () => {
  const { client } = await localClient();
  const sizes = [];
  const onMessage = async ({ length }) => sizes.push(await client.submit((size) => size, length));
  await client.map((size) => currentTask().send(new Uint8Array(size)), [MiB, 2 * MiB, 3 * MiB], { onMessage });
  expect(sizes.toSorted()).toEqual([MiB, 2 * MiB, 3 * MiB]);
});
