// The option `onMessage`.
import { connect } from "batchpool";
import { currentTask } from "batchpool/task";
import { readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { localClient, range, until } from "../support/local.js";
import { userProject } from "../support/user-project.js";
import { watchedClient } from "./watched-client.js";

/** Large enough to travel as a file. */
const LARGE = 1 << 20;

function sendAll(messages) {
  for (const message of messages) currentTask().send(message);
  return "result";
}

async function sendForEver() {
  for (let step = 0; ; step++) {
    currentTask().send(step);
    if (step % 100 === 99) await sleep(1);
  }
}

function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

const valuesDirectoryOf = (cluster) => join(dirname(cluster.connectionFile), "values");

test("messages come in order and before the outcome, also large ones, and their files are deleted", async () => {
  const { cluster } = await localClient();
  await cluster.waitForWorkers();
  await using client = await connect(cluster.connectionFile);
  const talk = (fails) => {
    sendAll(["x".repeat(LARGE), "a", undefined, "y".repeat(2 * LARGE), "bb"]);
    if (fails) throw new Error("failed");
  };
  const ways = {
    submit: (options) => client.with(options).submit(talk, false),
    failure: (options) => expect(client.with(options).submit(talk, true)).rejects.toThrow("failed"),
    map: (options) => client.map(talk, [false], options),
    stream: (options) => client.stream(talk, [false], options).next(),
  };
  for (const [way, run] of Object.entries(ways)) {
    const lengths = [];
    await run({ onMessage: (message) => lengths.push(message?.length) });
    expect(lengths, way).toEqual([LARGE, 1, undefined, 2 * LARGE, 2]);
  }
  await until(() => readdirSync(valuesDirectoryOf(cluster)).length === 0);
});

test("the handler is told the name, and in a map the item's index, also with a checkpoint", async () => {
  const { client, directory } = await localClient();
  const heard = [];
  const onMessage = (message, sender) => heard.push([message, sender]);
  const sendIndex = () => void currentTask().send(currentTask().index);
  const checkpoint = join(directory, "results");
  await client.map(sendIndex, ["b"], { checkpoint });
  await client.map(sendIndex, ["a", "b", "c"], { checkpoint, onMessage, name: (item) => item });
  await client.with({ onMessage }).submit(sendAll, [7]);
  expect(heard).toEqual([
    [0, { index: 0, name: "a" }],
    [2, { index: 2, name: "c" }],
    [7, { index: undefined, name: "sendAll" }],
  ]);
});

test("a pending handler holds back its own task's messages, result and answer, and no other task's", async () => {
  const { client, sentOfType } = await watchedClient();
  const { opened, open } = gate();
  const events = [];
  const onMessage = (message) => {
    events.push(message);
    return opened;
  };
  const held = client.with({ onMessage }).submit(sendAll, ["first", "second"]);
  const other = client.with({ onMessage: (message) => events.push(message) }).submit(sendAll, ["other"]);
  void held.then((result) => events.push(result));
  await other;
  const takenIds = () => sentOfType("messagesTaken").flatMap(({ ids }) => ids);
  await until(() => takenIds().length > 0);
  expect([events, takenIds().length]).toEqual([["first", "other"], 1]);
  expect(await held.info()).toMatchObject({ state: "running", attempts: 1 });

  open();
  await held;
  expect(events).toEqual(["first", "other", "second", "result"]);
  await until(() => takenIds().length === 3);
  expect(sentOfType("define")).toHaveLength(1);
});

test.each([
  ["is running", sendForEver],
  ["has already ended", () => sendAll(range(10))],
])("cancelling from the handler ends the messages of a task that %s", async (_, task) => {
  const { client } = await localClient();
  const steps = [];
  const onMessage = (step) => {
    steps.push(step);
    if (step === 2) future.cancel();
  };
  const future = client.with({ onMessage }).submit(task);
  await expect(future).rejects.toMatchObject({ code: "CANCELLED" });
  expect(await future.info()).toMatchObject({ state: "cancelled", attempts: 1, endedAt: expect.any(Number) });
  await client.submit(() => 1);
  expect(steps).toEqual([0, 1, 2]);
});

test("the messages that a finished map leaves behind do not block the runner", async () => {
  const { client } = await localClient();
  const { opened, open } = gate();
  const controller = new AbortController();
  const onMessage = () => {
    open();
    return new Promise(() => {});
  };
  const first = client.map(() => sendAll(range(800)), [0], { onMessage, signal: controller.signal });
  await opened;
  await client.submit(() => "the map's task has ended");
  controller.abort();
  await expect(first).rejects.toMatchObject({ code: "CANCELLED" });
  let count = 0;
  await client.with({ onMessage: () => count++ }).submit(sendAll, range(3000));
  expect(count).toBe(3000);
});

test("a handler's error stops its task, and fails it and those that depend on it", async () => {
  const { client } = await localClient();
  const error = new Error("pruned");
  const pruning = client.with({ retries: 3, onMessage: () => Promise.reject(error) });
  const endless = pruning.submit(sendForEver);
  await expect(endless).rejects.toBe(error);
  expect(await endless.info()).toMatchObject({ state: "failed", attempts: 1 });
  await expect(client.submit((x) => x, pruning.submit(sendAll, [1]))).rejects.toThrow("pruned");
  await expect(pruning.map(sendAll, [[], [1]], { name: "trial" })).rejects.toMatchObject({ itemIndex: 1 });
});

test("in a settled stream, a handler's error fails one item, whose outcome is still reported as consumed", async () => {
  const { client, sentOfType } = await watchedClient();
  const onMessage = async (message) => {
    if (message !== "bad") return;
    await client.submit(() => "the task has ended");
    throw new Error("pruned");
  };
  const outcomes = [];
  const options = { onMessage, lookahead: 1 };
  for await (const { value, reason } of client.streamSettled(sendAll, [["bad", "more"], ["good"]], options)) {
    outcomes.push(value ?? reason.message);
  }
  expect(outcomes).toEqual(["pruned", "result"]);
  expect(sentOfType("consumed").reduce((sum, { tasks }) => sum + tasks, 0)).toBe(1);
});

test("a message that cannot be read fails its task", async () => {
  const { client, cluster } = await localClient();
  const directory = valuesDirectoryOf(cluster);
  const onMessage = async () => {
    const [file] = await until(() => readdirSync(directory).length > 0 && readdirSync(directory));
    await until(() => statSync(join(directory, file)).size >= LARGE);
    rmSync(join(directory, file));
  };
  const future = client.with({ onMessage }).submit(() => sendAll(["small", "x".repeat(LARGE)]));
  await expect(future).rejects.toMatchObject({ code: "STORAGE_FAILED" });
});

test("a connected script waits for its handler, and is warned of a class that a message has lost", async () => {
  const { cluster } = await localClient();
  await cluster.waitForWorkers();
  const script = `import { connect } from "batchpool";
    import { currentTask } from "batchpool/task";
    import { setTimeout } from "node:timers/promises";
    class Loss { get mean() { return 1; } }
    const onMessage = async (message) => console.log(await setTimeout(100, message instanceof Loss, { ref: false }));
    const client = await connect(process.argv[2], { onMessage });
    const talk = () => { currentTask().send(new Loss()); return "result"; };
    console.log(await client.submit(talk));`;
  const { stdout, stderr } = await userProject({ "main.js": script }).node(["main.js", cluster.connectionFile]);
  expect(stdout.split("\n")).toEqual(["false", "result"]);
  expect(stderr).toMatch(/In a message of `talk`, .*Loss/);
});
