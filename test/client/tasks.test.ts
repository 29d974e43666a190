import * as batchpool from "batchpool";
import { Client, connect } from "batchpool";
import { appendFileSync, existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { linesOf, localClient, range, touch, until } from "../support/local.js";
import { scratchDirectory } from "../support/scratch.js";

const waitFor = async (path, value) => {
  while (!existsSync(path)) await sleep(5);
  return value;
};

test("what is exported prints under its own name", () => {
  const misnamed = Object.entries(batchpool).filter(([name, value]) => /^[A-Z]/.test(name) && value.name !== name);
  expect(misnamed).toEqual([]);
});

describe("submit and map", () => {
  test("give results in order, and values as they were sent", async () => {
    const { client } = await localClient({ cores: 2 });
    expect(await client.submit(async (a, b) => a * b, 6, 7)).toBe(42);
    expect(await client.map((x, y) => x * y, range(20_000), { args: [2] })).toEqual(range(20_000).map((x) => x * 2));
    expect(await client.map((x) => x, [])).toEqual([]);
    const values = [-0, 1n, undefined, null, "é", new Map([[1, [2]]]), Buffer.from("a"), Float32Array.of(1), [[1], []]];
    expect(await client.map((x) => x, values.values())).toStrictEqual(values);

    const argument = { n: 1 };
    const future = client.submit(({ n }) => n, argument);
    argument.n = 2;
    expect(future).toBeInstanceOf(Promise);
    expect(await future).toBe(1);

    const wander = () => [process.cwd(), process.chdir("/")][0];
    expect(await client.map(wander, range(20))).toEqual(range(20).map(() => process.cwd()));
  });

  test("rethrow a task's error, and say which item it was", async () => {
    const { client } = await localClient();
    const fussy = (x) => {
      if (x === 3) throw Object.assign(new RangeError("no threes"), { x });
      return x;
    };
    const error = await client.map(fussy, [1, 2, 3, 4]).catch((error) => error);
    expect(error).toBeInstanceOf(RangeError);
    expect(error).toMatchObject({ message: "no threes", x: 3, itemIndex: 2 });
    expect(error.stack).toMatch(/at fussy [^]*at item 2$/);
    expect(await client.mapSettled(fussy, [2, 3])).toEqual([
      { status: "fulfilled", value: 2 },
      { status: "rejected", reason: expect.objectContaining({ message: "no threes" }) },
    ]);
  });

  test("refuse what cannot travel, in either direction, and bad options", async () => {
    const { client } = await localClient();
    const refused = (path) => ({ code: "NOT_SERIALIZABLE", path });
    await expect(client.submit((x) => x, { f() {} })).rejects.toMatchObject(refused("args[0].f"));
    await expect(client.map((x) => x, [1, { client }])).rejects.toMatchObject(refused("items[1].client"));
    await expect(client.submit((x) => x, { deep: client.submit(() => 1) })).rejects.toMatchObject(
      refused("args[0].deep"),
    );
    await expect(client.submit(() => ({ f() {} }))).rejects.toMatchObject(refused("the result.f"));
    await expect(client.map((x) => x, [1], { timeout: 5 })).rejects.toMatchObject({
      code: "INVALID_OPTION",
      option: "timeout",
    });
    await expect(client.map((x) => x, 5)).rejects.toMatchObject({ code: "INVALID_OPTION", option: "items" });
    await expect(client.submit("f")).rejects.toMatchObject({ code: "INVALID_OPTION", option: "fn" });
    expect(() => client.with({ retry: 1 })).toThrow(/no such option/);
  });

  test("retry a task that throws, as often as asked", async () => {
    const { client, directory } = await localClient();
    const log = join(directory, "runs");
    const flaky = (path) => {
      appendFileSync(path, "run\n");
      throw new Error("again");
    };
    await expect(client.with({ retries: 2 }).submit(flaky, log)).rejects.toThrow("again");
    expect(linesOf(log)).toHaveLength(3);
  });
});

describe("dependencies", () => {
  test("may be arguments, items or elements, settled or not", async () => {
    const { client, cluster } = await localClient({ cores: 2 });
    const sum = (xs) => xs.reduce((a, b) => a + b);
    const [one, two] = [client.submit(() => 1), client.submit(() => 2)];
    const early = client.submit(sum, [one, two, 3]);
    const mapped = client.map((x, y) => x + y, [one, two], { args: [early] });
    expect(await mapped).toEqual([7, 8]);
    expect(await client.submit((a, b) => a + b, one, early)).toBe(7);

    const large = client.submit(() => Buffer.alloc(1 << 20, 1));
    const lengths = [client.submit((bytes) => bytes.length, large)];
    await large;
    const files = () => readdirSync(join(dirname(cluster.connectionFile), "values"));
    const before = files();
    client.submit((bytes) => bytes.length, large).cancel();
    lengths.push(...range(3).map(() => client.submit((bytes) => bytes.length, large)));
    expect(files().filter((file) => !before.includes(file))).toHaveLength(1);
    expect(await Promise.all(lengths)).toEqual(range(4).map(() => 1 << 20));
    await until(() => files().length === 0);
  });

  test("pass a failure down a long chain, which counts as handling it", async () => {
    const { client } = await localClient();
    const next = (x) => x + 1;
    let last = client.submit(() => Promise.reject(new Error("root")));
    for (let link = 0; link < 20_000; link++) last = client.submit(next, last);
    await expect(last).rejects.toThrow("root");
    await expect(client.submit(next, last)).rejects.toThrow("root");
    expect(await client.mapSettled(next, [1, last])).toMatchObject([{ value: 2 }, { reason: { message: "root" } }]);
  });

  test("may come from another client, and fail when cancelled", async () => {
    const { client, cluster, directory } = await localClient({ cores: 2 });
    const gate = join(directory, "gate");
    const foreign = new Client(cluster).submit(waitFor, gate, 5);
    const doubled = client.submit((x) => x * 2, foreign);
    const cancelled = client.submit((x) => x, doubled);
    const stranded = client.submit((x) => x, cancelled);
    cancelled.cancel();
    touch(gate);
    expect(await client.submit((x) => x + 1, doubled)).toBe(11);
    await expect(stranded).rejects.toMatchObject({ code: "CANCELLED" });
  });
});

test("a scattered value reaches workers that join later, and is deleted after its release", async () => {
  const { client, cluster, directory } = await localClient();
  const values = join(dirname(cluster.connectionFile), "values");
  const table = client.scatter(new Float64Array(100_000).fill(2));
  const gate = join(directory, "gate");
  const first = client.submit(waitFor, gate, table);
  const others = client.map((x, numbers) => x * numbers[0], [1, 2], { args: [table] });
  table.release();
  await cluster.scale({ jobs: 2 });
  expect(await others).toEqual([2, 4]);
  touch(gate);
  expect(await first).toHaveLength(100_000);
  await until(() => readdirSync(values).length === 0);
  await expect(client.submit((x) => x, table)).rejects.toThrow(/has been released/);
});

describe("stream", () => {
  test("takes from an endless source only as fast as it is consumed, and closes it when left", async () => {
    const { client } = await localClient();
    let [taken, isClosed] = [0, false];
    function* naturals() {
      try {
        for (;;) yield taken++;
      } finally {
        isClosed = true;
      }
    }
    let expected = 0;
    for await (const square of client.stream((x) => x * x, naturals())) {
      expect(square).toBe(expected ** 2);
      expect(taken).toBeLessThanOrEqual(2 * expected + 20);
      if (++expected === 5000) break;
    }
    expect(isClosed).toBe(true);
  });

  test("gives results as they finish when asked, and cancels the rest when left", async () => {
    const { client, directory } = await localClient({ cores: 2 });
    const [never, open] = [join(directory, "never"), directory];
    for await (const value of client.stream(waitFor, [never, open, never], { args: ["open"], ordered: false })) {
      expect(value).toBe("open");
      break;
    }
    expect(await client.with({ cores: 2 }).submit(() => "both slots are free")).toBe("both slots are free");
  });

  test("delivers what came before a failing item or a failing source", async () => {
    const { client } = await localClient();
    const collect = async (stream, seen = []) => {
      try {
        for await (const value of stream) seen.push(value);
      } catch (error) {
        seen.push(error.message, error.itemIndex);
      }
      return seen;
    };
    async function* broken() {
      yield* [1, 2];
      throw new Error("source");
    }
    expect(await collect(client.stream((x) => x, broken()))).toEqual([1, 2, "source", undefined]);
    expect(await collect(client.stream((x) => x || Promise.reject(new Error("zero")), [1, 0, 2]))).toEqual([
      1,
      "zero",
      1,
    ]);
    expect(await collect(client.stream((x) => x, []))).toEqual([]);
  });
});

describe("exec", () => {
  test("runs a program with no shell", async () => {
    const { client, directory } = await localClient();
    expect(await client.exec("echo", ["$HOME; a b", client.submit(() => 7)])).toEqual({
      exitCode: 0,
      stdout: "$HOME; a b 7",
      stderr: "",
    });
    const options = { cwd: directory, env: { WORD: "there" }, input: "hello\n", stdout: { file: "out.txt" } };
    await client.exec("sh", ["-c", "cat; echo $WORD"], options);
    expect(linesOf(join(directory, "out.txt"))).toEqual(["hello", "there"]);
    expect((await client.exec("cat")).stdout).toBe("");

    const failing = ["sh", ["-c", "echo why >&2; exit 3"]];
    await expect(client.exec(...failing)).rejects.toMatchObject({ code: "COMMAND_FAILED", exitCode: 3, stderr: "why" });
    expect(await client.exec(...failing, { reject: false })).toEqual({ exitCode: 3, stdout: "", stderr: "why" });
    await expect(client.exec("no-such-program")).rejects.toThrow(/ENOENT/);
    await expect(client.exec("seq", [1000], { maxBuffer: 10, reject: false })).rejects.toThrow(/larger than 10/);
    await expect(client.exec("echo", ["a", client.submit(() => ({}))])).rejects.toMatchObject({ option: "args[1]" });
    await expect(client.exec("true", [], { shell: true })).rejects.toMatchObject({ code: "INVALID_OPTION" });
  });
});

test("a task's output goes to its job's log, and to the driver when asked for", async () => {
  const { client, cluster } = await localClient();
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  await client.submit(() => console.log("quiet"));
  await client.with({ forwardOutput: true }).submit(() => console.log("loud"));
  const shown = write.mock.calls.map(([data]) => String(data));
  write.mockRestore();
  expect(shown).toEqual(["loud\n"]);
  expect(linesOf(cluster.jobs[0].logPath)).toEqual(expect.arrayContaining(["quiet", "loud"]));
});

test("closing a client ends its own tasks only, and closing the cluster ends all", async () => {
  const { client, cluster, directory } = await localClient({ cores: 2 });
  const [gate, never] = [join(directory, "gate"), join(directory, "never")];
  const remote = await connect(cluster.connectionFile);
  const [mine, theirs] = [client.submit(waitFor, never), remote.submit(waitFor, gate, "theirs")];
  await client.close();
  await expect(mine).rejects.toMatchObject({ code: "CLOSED" });
  await expect(client.submit(() => 1)).rejects.toMatchObject({ code: "CLOSED" });
  touch(gate);
  expect(await theirs).toBe("theirs");

  const unfinished = remote.map(waitFor, [never]).catch((error) => error);
  await cluster.close();
  expect(await unfinished).toMatchObject({ code: "CLOSED" });
});

test("an error of the batchpool that a task imports arrives as a BatchpoolError", async () => {
  const { client } = await localClient();
  const task = async (url) => new (await import(url)).LocalCluster({ cores: -1 });
  const error = await client.submit(task, new URL("../../dist/index.js", import.meta.url).href).catch((error) => error);
  expect(error).toBeInstanceOf(batchpool.BatchpoolError);
  expect(error.code).toBe("INVALID_OPTION");
  expect(error).not.toBeInstanceOf(class extends batchpool.BatchpoolError {});
  expect(new Error("plain")).not.toBeInstanceOf(batchpool.BatchpoolError);
});

test("trying a hopeless task again and again lets the event loop turn", async () => {
  const { client } = await localClient();
  const failed = client.submit(() => Promise.reject(new Error("failed")));
  await failed.catch(() => {});
  for (const submit of [() => client.with({ gpus: 4 }).submit(() => 1), () => client.submit((x) => x, failed)]) {
    let hasTurned = false;
    setImmediate(() => (hasTurned = true));
    for (let round = 0; round < 5; round++) await submit().catch(() => {});
    expect(hasTurned).toBe(true);
  }
});

test("a cluster that is closed as it starts leaves no directory of values", async () => {
  const cluster = new batchpool.LocalCluster({ cores: 1, directory: scratchDirectory() });
  await Promise.all([cluster.start(), cluster.close()]);
  expect(readdirSync(dirname(cluster.connectionFile))).toEqual([".gitignore", "record"]);
});

test("an error that cannot even be inspected fails its task, and spares the runner", async () => {
  const { client } = await localClient();
  const unreadable = client.submit(() => {
    const refuse = () => {
      throw new Error("not readable");
    };
    const error = Object.assign(new Error(), { [Symbol.for("nodejs.util.inspect.custom")]: refuse });
    throw new Proxy(error, { ownKeys: refuse });
  });
  await expect(unreadable).rejects.toThrow("cannot be shown");
  expect((await unreadable.info()).attempts).toBe(1);

  // Node 20 cannot read this one's stack. Later releases can, and it then arrives as it is.
  const textless = client.submit(() => {
    throw Object.defineProperty(new Error(), "message", { value: Object.create(null) });
  });
  const { message } = await textless.then(undefined, (error) => error);
  expect(message).toBeOneOf([expect.stringContaining("cannot be shown"), {}]);
  expect((await textless.info()).attempts).toBe(1);
});
