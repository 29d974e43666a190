// On this machine no limit is enforced but V8's. cluster.site.test.ts has the kernel's.
import { setTimeout as sleep } from "node:timers/promises";
import { currentTask, perRunner } from "batchpool/task";
import { expect, test } from "vitest";
import { isRunning, localClient, until } from "../support/local.js";

const MiB = 2 ** 20;

/** Each array takes one MiB of V8's heap. */
function fillHeap(mebibytes) {
  const held = [];
  while (held.length < mebibytes) held.push(new Array(2 ** 17).fill(0.5));
  return currentTask().attempt;
}

test("a task that outgrows its share of the heap gets more, and fails only if the whole worker is too small", async () => {
  const { client } = await localClient({ cores: 4, memory: "400MB" });
  expect(await client.submit(fillHeap, 200)).toBeGreaterThan(1);
  await expect(client.submit(fillHeap, 600)).rejects.toMatchObject({
    code: "TASK_CRASHED",
    outOfMemory: true,
    limitBytes: 400 * MiB,
    reachedBytes: expect.toSatisfy((bytes) => bytes > 64 * MiB),
  });
});

test("a task's peak has its programs, and nothing of the task before", async () => {
  const { client } = await localClient({ memory: "1GB" });
  async function peakOf(future) {
    await future;
    return (await future.info()).peakMemoryBytes / MiB;
  }
  const hold = async (mebibytes) => Buffer.alloc(mebibytes * MiB, 1).length + (await sleep(50, 0));
  expect(await peakOf(client.submit(hold, 200))).toSatisfy((peak) => peak > 200 && peak < 280);
  expect(await peakOf(client.submit(hold, 0))).toBeLessThan(80);
  const program = `globalThis.held = Buffer.alloc(${200 * MiB}, 1); setTimeout(() => {}, 1500)`;
  expect(await peakOf(client.exec(process.execPath, ["-e", program]))).toSatisfy((peak) => peak > 200 && peak < 330);
});

test("an idle runner is ended when a running task needs its memory", async () => {
  const { client } = await localClient({ cores: 2, memory: "400MB" });
  const getModel = perRunner(() => Buffer.alloc(200 * MiB, 1));
  const idlePid = await client.with({ cores: 2 }).submit(() => getModel() && process.pid);
  await client.submit(() => sleep(300));
  expect(isRunning(idlePid)).toBe(true);

  void client.submit(() => sleep(3_600_000, Buffer.alloc(200 * MiB, 1)));
  await until(() => !isRunning(idlePid));
});

test("a task does not wait for a larger pool that has been asked for no jobs, but does move to one that has", async () => {
  const { client, cluster } = await localClient({ memory: "100MB" });
  const large = cluster.addPool("large", { memory: "400MB" });
  await expect(client.submit(fillHeap, 150)).rejects.toMatchObject({ outOfMemory: true });
  await large.adapt({ maximumJobs: 1 });
  expect(await client.submit(fillHeap, 150)).toBeGreaterThan(1);
});

test("a child's full heap is not taken for the runner's", async () => {
  const { client } = await localClient();
  const crash = client.submit(() => {
    console.error("FATAL ERROR: JavaScript heap out of memory");
    process.exit(3);
  });
  await expect(crash).rejects.toMatchObject({ crashes: 3, message: expect.stringContaining("exited with code 3") });
});
