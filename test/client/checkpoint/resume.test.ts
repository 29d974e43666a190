import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, LocalCluster } from "batchpool";
import { execa } from "execa";
import { afterAll, expect, test } from "vitest";
import { scratchDirectory } from "../../support/scratch.js";
import { userProject } from "../../support/user-project.js";

const cluster = new LocalCluster({ processes: 2 });
const client = new Client(cluster);
afterAll(() => cluster.close());

const scratchFile = () => join(scratchDirectory(), "results/sweep.ckpt");
/** A result that is computed again differs. */
const stamped = (item) => ({ item, stamp: Math.random() });

test("reordered, added and repeated items reuse the rest", async () => {
  const checkpoint = scratchFile();
  const [a, b, c, c2] = await client.map(stamped, [{ x: 1, y: 2 }, "b", 3, 3], { checkpoint });
  const again = await client.map(stamped, [3, "new", 3, 3, "b", { x: 1, y: 2 }], { checkpoint });
  expect([again[4], again[5]]).toEqual([b, a]);
  expect(new Set([again[0], again[2]])).toEqual(new Set([c, c2]));
  expect(again.map(({ item }) => item).slice(0, 4)).toEqual([3, "new", 3, 3]);
  expect([c.stamp, c2.stamp]).not.toContain(again[3].stamp);
});

test("results of every kind come back as they were", async () => {
  const checkpoint = scratchFile();
  const values = [undefined, null, -0, NaN, -Infinity, true, "é\ud800", 1n, new Map([[1, Buffer.from("a")]])];
  const task = (index) => values[index] ?? (index < 2 ? values[index] : new Float64Array(100_000).fill(Math.random()));
  const indices = [...values.keys(), values.length];
  const first = await client.map(task, indices, { checkpoint });
  const second = await client.map(task, indices, { checkpoint });
  expect(second.slice(0, -1)).toStrictEqual(values);
  expect(Buffer.from(second.at(-1).buffer).equals(Buffer.from(first.at(-1).buffer))).toBe(true);
});

test("failures are not recorded, and name their item among all of them", async () => {
  const checkpoint = scratchFile();
  const task = (x) => {
    if (x === 2) throw new Error(String(Math.random()));
    return Math.random();
  };
  const first = await client.mapSettled(task, [0, 1, 2], { checkpoint });
  const second = await client.mapSettled(task, [0, 1, 2], { checkpoint });
  expect(second.slice(0, 2)).toEqual(first.slice(0, 2));
  expect(second[2].reason.message).not.toBe(first[2].reason.message);
  await expect(client.map(task, [0, 1, 2], { checkpoint })).rejects.toMatchObject({ itemIndex: 2 });
});

test.each([true, false])("a stream that was left resumes, with ordered: %s", async (ordered) => {
  const checkpoint = scratchFile();
  const take = async (count) => {
    const results = [];
    for await (const result of client.stream(stamped, Array(200).keys(), { checkpoint, ordered })) {
      if (results.push(result) === count) break;
    }
    return results;
  };
  const [some, all, cached] = [await take(50), await take(Infinity), await take(Infinity)];
  const byItem = (results) => (ordered ? results : results.toSorted((a, b) => a.item - b.item));
  expect(byItem(all).map(({ item }) => item)).toEqual([...Array(200).keys()]);
  expect(all).toEqual(expect.arrayContaining(some));
  expect(byItem(cached)).toEqual(byItem(all));
});

test("a change is refused with both ways out, and the file is kept", async () => {
  const checkpoint = scratchFile();
  const settings = { factor: 1 };
  const task = (x, table) => x * settings.factor * table[0];
  const table = new Float64Array(100_000).fill(2);
  const run = (fn = task, option = checkpoint) =>
    client.map(fn, [1], { args: [client.scatter(table)], checkpoint: option });
  expect(await run()).toEqual([2]);
  const saved = readFileSync(checkpoint);

  await expect(run((x) => x)).rejects.toThrow(/the code.*start afresh.*reuse: true/);
  table[0] = 3;
  await expect(run()).rejects.toThrow("changed since: the shared arguments.");
  table[0] = settings.factor = 2;
  await expect(run()).rejects.toMatchObject({
    code: "CHECKPOINT_MISMATCH",
    changes: ["a value that the function captures"],
  });
  expect(readFileSync(checkpoint)).toEqual(saved);

  expect(await run(task, { path: checkpoint, reuse: true })).toEqual([2]);
  expect(await run()).toEqual([2]);
});

test("a file with no results takes any function", async () => {
  const checkpoint = scratchFile();
  await expect(client.map(() => JSON.parse("{"), [1], { checkpoint })).rejects.toThrow(SyntaxError);
  expect(await client.map((x) => x, [1], { checkpoint })).toEqual([1]);
});

test("bad options and items are named, and leave no lock", async () => {
  const checkpoint = scratchFile();
  await expect(client.map(stamped, [1], { checkpoint: true })).rejects.toThrow(
    "Invalid `checkpoint`: true. Use a path",
  );
  await expect(client.map(stamped, [client.submit(() => 1)], { checkpoint })).rejects.toThrow("await it first");
  await expect(client.map(stamped, [{}, new URL("file:///")], { checkpoint })).rejects.toThrow("`items[1]`");
  expect(readdirSync(join(checkpoint, ".."))).toEqual(["sweep.ckpt"]);
});

const SWEEP = {
  "scale.js": "export const scale = 2;",
  "model.js": 'import { scale } from "./scale.js"; export const model = (x) => x * scale;',
  "main.js": `import { Client, LocalCluster } from "batchpool";
    import { model } from "./model.js";
    const cluster = new LocalCluster({ processes: 1 });
    const task = async (x) => {
      if (x === 30 && process.env.STALL) await new Promise(() => setInterval(() => {}, 1000));
      return [model(x), process.env.STALL ?? "second", "x".repeat(100)];
    };
    try {
      for await (const [value, run] of new Client(cluster).stream(task, Array(40).keys(), { checkpoint: "a.ckpt", lookahead: 1 })) {
        console.log(value, run);
      }
    } finally {
      await cluster.close();
    }`,
};
const lines = (runOf) => Array.from({ length: 40 }, (_, x) => `${x * 2} ${runOf(x)}`).join("\n");

test("a killed driver keeps others out while it lives, and loses nothing that arrived", async () => {
  const { node, write } = userProject(SWEEP);
  const first = node(["main.js"], { env: { STALL: "first" }, reject: false });
  await new Promise((resolve) => first.stdout.on("data", (text) => String(text).includes("58 first") && resolve()));
  await expect(node(["main.js"])).rejects.toThrow(`is being written by process ${first.pid}`);
  first.kill("SIGKILL");
  await first;
  expect((await node(["main.js"])).stdout).toBe(lines((x) => (x < 30 ? "first" : "second")));

  write({ "scale.js": "export const scale = 3;" });
  await expect(node(["main.js"])).rejects.toThrow("changed since: scale.js.");
});

test("a full disk is an error, and what was saved is used", async () => {
  const { directory, node } = userProject(SWEEP);
  const limited = execa("bash", ["-c", `trap "" XFSZ; ulimit -f 2; exec "$0" main.js`, process.execPath], {
    cwd: directory,
    env: { STALL: "first" },
  });
  await expect(limited).rejects.toThrow(/Cannot write the checkpoint a.ckpt: EFBIG/);
  const { stdout } = await node(["main.js"]);
  const saved = stdout.match(/first/g).length;
  expect(saved).toBeGreaterThan(5);
  expect(stdout).toBe(lines((x) => (x < saved ? "first" : "second")));
});

const FIXTURES = join(import.meta.dirname, "fixtures");
const fixtures = Object.fromEntries(readdirSync(FIXTURES).map((name) => [name, readFileSync(join(FIXTURES, name))]));

test("the file of version 1 is resumed without computing anything, and gains only a fingerprint", async () => {
  const { directory, node } = userProject(fixtures);
  expect((await node(["sweep.js"])).stderr).toContain("13 of 13 results came from the checkpoint version-1.ckpt. They");
  const bytes = readFileSync(join(directory, "version-1.ckpt"));
  const { length } = fixtures["version-1.ckpt"];
  expect(bytes.subarray(0, length)).toEqual(fixtures["version-1.ckpt"]);
  expect(JSON.parse(bytes.subarray(length + 10, -4))).toMatchObject({ version: 2 });
  expect((await node(["sweep.js"])).stderr).toContain("13 of 13 results");
});

test("the file of version 2 is resumed without computing anything, and says so once", async () => {
  const { directory, node } = userProject(fixtures);
  const { stderr } = await node(["sweep-2.js"]);
  expect(stderr).toBe("batchpool: 14 of 14 results came from the checkpoint version-2.ckpt.");
  expect(readFileSync(join(directory, "version-2.ckpt"))).toEqual(fixtures["version-2.ckpt"]);
});

test("under a tight `ulimit -v`, a checkpoint keeps its lock alive and a changed module is an error", async () => {
  const { directory } = userProject({
    "lazy.js": "export const k = 2;",
    "main.js": `import fs from "node:fs";
      import { Client, LocalCluster } from "batchpool";
      const cluster = new LocalCluster({ processes: 1 });
      const client = new Client(cluster);
      const task = async (x) => x * (await import("./lazy.js")).k;
      const results = client.map(task, [1], { checkpoint: "a.ckpt" });
      const claim = "a.ckpt.lock/" + fs.readdirSync("a.ckpt.lock")[0];
      fs.utimesSync(claim, 0, 0);
      while (fs.statSync(claim).mtimeMs === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      console.log(await results);
      const edited = client.map(task, [1]);
      fs.writeFileSync("lazy.js", "export const k = 3;");
      console.log(await edited.catch((error) => error.code));
      await cluster.close();`,
  });
  // As much as Node needs to start, and 270 MB more.
  const measure = `"$0" -p '/VmSize:\\s*(\\d+)/.exec(fs.readFileSync("/proc/self/status", "utf8"))[1]'`;
  const script = `export MALLOC_ARENA_MAX=1; ulimit -v $(($(${measure}) + 270000)); exec "$0" main.js`;
  const { stdout } = await execa("bash", ["-c", script, process.execPath], { cwd: directory });
  expect(stdout).toBe("[ 2 ]\nMODULE_CHANGED");
});
