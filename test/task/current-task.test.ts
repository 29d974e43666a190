import { hostname } from "node:os";
import { join } from "node:path";
import { currentTask } from "batchpool/task";
import { expect, onTestFinished, test, vi } from "vitest";
import { localClient, range } from "../support/local.js";
import { userProject } from "../support/user-project.js";

const MiB = 2 ** 20;

test("there is no task outside one", () => {
  expect(currentTask()).toBeUndefined();
});

test("a task knows who and where it is, and what it holds", async () => {
  const { client, cluster } = await localClient({ cores: 2, memory: "1GB" });
  const describe = () => ({ ...currentTask() });
  const place = { attempt: 1, host: hostname(), jobId: cluster.jobs[0].id, gpus: 0, endsAt: Infinity };
  expect(await client.submit(describe)).toEqual({ ...place, name: "describe", cores: 1, memoryBytes: 512 * MiB });
  const options = { name: (item) => `item ${item}`, cores: (_, index) => index + 1, memory: "100MB" };
  expect(await client.map(describe, ["a", "b"], options)).toEqual([
    { ...place, name: "item a", index: 0, cores: 1, memoryBytes: 100 * MiB },
    { ...place, name: "item b", index: 1, cores: 2, memoryBytes: 100 * MiB },
  ]);
});

test("each task of a long map has its own index, also around the results of a checkpoint", async () => {
  const { client, directory } = await localClient({ cores: 2 });
  const checkpoint = join(directory, "checkpoint");
  const indexOf = (item) => (item < 0 ? item : currentTask().index);
  const everyThird = range(5000).map((index) => (index % 3 === 0 ? index : -1));
  await client.map(indexOf, everyThird, { checkpoint });
  expect(await client.map(indexOf, range(5000), { checkpoint })).toEqual(range(5000));
});

test("a command gets the same in variables, and none that the worker has inherited", async () => {
  vi.stubEnv("BATCHPOOL_TASK_ENDS_AT", "1");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { client, cluster } = await localClient({ memory: "1GB" });
  const { stdout } = await client.exec("env", [], { name: "$(a) 'b'" });
  expect(stdout.match(/^BATCHPOOL_TASK_.*/gm).sort()).toEqual([
    "BATCHPOOL_TASK_ATTEMPT=1",
    "BATCHPOOL_TASK_CORES=1",
    "BATCHPOOL_TASK_GPUS=0",
    `BATCHPOOL_TASK_HOST=${hostname()}`,
    `BATCHPOOL_TASK_JOB_ID=${cluster.jobs[0].id}`,
    `BATCHPOOL_TASK_MEMORY_BYTES=${1024 * MiB}`,
    "BATCHPOOL_TASK_NAME=$(a) 'b'",
  ]);
});

test("what a task leaves behind is part of no task, and the user is told", async () => {
  const { client } = await localClient();
  const messages = [];
  const stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  const task = async (item) => {
    if (item === "first") {
      const started = new Promise((resolve) => (globalThis.onSecondStarted = resolve));
      const { send } = currentTask();
      globalThis.leftBehind = started.then(() => send("late") ?? currentTask());
      return;
    }
    globalThis.onSecondStarted();
    const seen = await globalThis.leftBehind;
    currentTask().send(seen === undefined ? "own" : "mixed up");
  };
  await client.map(task, ["first", "second"], { onMessage: (message) => void messages.push(message) });
  expect(messages).toEqual(["own"]);
  expect(stderr.mock.calls.join()).toMatch(/`send` has no effect.*`currentTask` gives `undefined`/s);
});

test.each([
  ["an ES module", "model.js", 'import { currentTask, perRunner } from "batchpool/task"; export const run = TASK;'],
  ["CommonJS", "model.cjs", 'const { currentTask, perRunner } = require("batchpool/task"); exports.run = TASK;'],
])("%s that imports it is loaded by runners, and not sent as part of the driver", async (_, file, source) => {
  const task = `(() => { const loadedIn = process.pid; const getPid = perRunner(() => process.pid);
    return () => [currentTask().index, loadedIn === getPid()]; })()`;
  const { node } = userProject({
    [file]: source.replace("TASK", task),
    "main.js": `import { Client, LocalCluster } from "batchpool";
      import { run } from "./${file}";
      const cluster = new LocalCluster({ cores: 1 });
      console.log(JSON.stringify(await new Client(cluster).map(run, ["a", "b"])));
      await cluster.close();`,
  });
  const { stdout, stderr } = await node(["main.js"]);
  expect([stdout, stderr]).toEqual(["[[0,true],[1,true]]", ""]);
});

test("batchpool's errors, and the reasons of a settled map, have the task's name", async () => {
  const { client } = await localClient();
  const [tooLarge] = await client.mapSettled((item) => item, ["a"], { name: (item) => `item ${item}`, cores: 99 });
  expect(tooLarge.reason).toMatchObject({ itemName: "item a", message: expect.stringMatching(/^`item a` asks for/) });
  await expect(client.exec("false", [], { name: "align" })).rejects.toThrow(/^`align`: Command failed/);
});
