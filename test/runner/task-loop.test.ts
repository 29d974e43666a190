// What tasks that share a batch can notice of one another.
import { describe, expect, test } from "vitest";
import { localClient, range } from "../support/local.js";

/** Long enough for the scheduler to learn that the function is quick. */
const ITEMS = range(600);

test("plain results, promises, thenables and failures keep their places", async () => {
  const { client } = await localClient();
  const task = (item) => {
    const kind = item % 6;
    if (kind === 1) return Promise.resolve(item);
    if (kind === 2) return new Promise((resolve) => setImmediate(resolve, item));
    if (kind === 3) return { then: (resolve) => resolve(item) };
    if (kind === 4) return Promise.reject(new Error(String(item)));
    if (kind === 5) throw new Error(String(item));
    return item;
  };
  const results = await client.mapSettled(task, ITEMS);
  expect(results.map(({ value, reason }) => value ?? reason.message)).toEqual(
    ITEMS.map((item) => (item % 6 < 4 ? item : String(item))),
  );
});

test("the microtasks and ticks that a task leaves have run before the next one starts", async () => {
  const { client } = await localClient();
  const task = () => {
    const left = globalThis.left ?? 0;
    globalThis.left = 2;
    queueMicrotask(() => globalThis.left--);
    process.nextTick(() => globalThis.left--);
    return left;
  };
  expect(new Set(await client.map(task, ITEMS))).toEqual(new Set([0]));
});

describe("an error that a task leaves in a tick", () => {
  const task = (item, isCaught) => {
    if (isCaught && process.listenerCount("uncaughtException") === 0) process.on("uncaughtException", () => {});
    if (item === 400) {
      process.nextTick(() => {
        throw new Error("stray");
      });
    }
    return item;
  };

  test("is that task's crash", async () => {
    const { client } = await localClient();
    const results = await client.mapSettled(task, ITEMS, { args: [false] });
    expect(results.map(({ value, reason }) => value ?? reason.code)).toEqual(ITEMS.with(400, "TASK_CRASHED"));
  });

  test("stops nothing if the user has a handler for it", async () => {
    const { client } = await localClient();
    expect(await client.map(task, ITEMS, { args: [true] })).toEqual(ITEMS);
  });
});

test("a task that replaces functions of `fs` does not cut its runner off", async () => {
  const { client } = await localClient();
  const task = async (item) => {
    const { default: fs } = await import("node:fs");
    fs.writeSync = fs.openSync = () => {
      throw new Error("replaced");
    };
    if (item === 400) process.exit(1);
    return item === 300 ? new Uint8Array(1e6) : item;
  };
  const results = await client.mapSettled(task, ITEMS);
  expect(results.map(({ value, reason }) => value?.length ?? value ?? reason.code)).toEqual(
    ITEMS.with(300, 1e6).with(400, "TASK_CRASHED"),
  );
});

test("very large arguments keep their places among the others, and their task's error is its own", async () => {
  const { client } = await localClient();
  const large = (byte) => Buffer.alloc(9 << 20, byte);
  const ends = (...args) => args.flat().map((value) => value.at?.(-1) ?? value);
  const pair = [client.submit(large, 2), client.scatter("three")];
  expect(await client.submit(ends, large(1), pair, 4)).toEqual([1, 2, "e", 4]);
  const results = await client.mapSettled((bytes) => BigInt(bytes.at(-1) / 2), [large(2), large(3), [4]]);
  expect(results.map(({ value, reason }) => value ?? reason.name)).toEqual([1n, "RangeError", 2n]);
});

test("a Node that throws on pending deprecations runs tasks, and blames a stray rejection on its task", async () => {
  const { client } = await localClient({ nodeOptions: ["--pending-deprecation", "--throw-deprecation"] });
  const task = (item) => {
    if (item === 400) void Promise.reject(new Error("stray"));
    return item;
  };
  const results = await client.mapSettled(task, ITEMS);
  expect(results.map(({ value, reason }) => value ?? reason.code)).toEqual(ITEMS.with(400, "TASK_CRASHED"));
});
