// What arguments and results keep and lose, as a script sees it. test/values has the cases for each kind of value.
import { expect, test } from "vitest";
import { userProject } from "../support/user-project.js";

const START = `
import { Client, LocalCluster, connect } from "batchpool";
const cluster = new LocalCluster({ cores: 2 });
const client = new Client(cluster, { progress: false });
const print = (...values) => console.log(JSON.stringify(values));
`;

async function run(script, { files = {}, flags = [], args = [] } = {}) {
  const project = userProject({ ...files, "main.js": `${START}${script}\nawait cluster.close();` });
  const { stdout, stderr } = await project.node([...flags, "main.js", ...args]);
  return { printed: stdout.split("\n").map((line) => JSON.parse(line)), warnings: stderr.split("\n").filter(Boolean) };
}

test("each class that is flattened gets one warning, wherever that happens", async () => {
  const { printed, warnings } = await run(`
    class Argument { a() {} }
    class Item { b() {} }
    class Scattered { c() {} }
    class Result { n = 2; get d() {} }
    class Data { n = 1 }
    await client.submit(() => new Argument(), new Argument(), new Data());
    await client.map(() => new Data(), [new Item(), new Item()], { args: [client.scatter(new Scattered())] });
    print(await client.submit(() => new Result()));
    await client.map((size) => [new Result(), "x".repeat(size)], [1e6, 0, 0, 0]);
  `);
  expect(printed).toEqual([[{ n: 2 }]]);
  expect(warnings).toEqual([
    expect.stringMatching(/In `args\[0\]`, an instance of Argument .*keepClasses/),
    expect.stringMatching(/In a scattered value, an instance of Scattered/),
    expect.stringMatching(/In `items\[0\]`, an instance of Item/),
    expect.stringMatching(/In a result of .*, an instance of Result/),
  ]);
});

test("a task and its modules see the script's arguments, and no module takes itself for the script", async () => {
  const files = {
    "tool.js": `export const atLoad = process.argv.slice(2), isMain = process.argv[1].endsWith("main.js");`,
  };
  const script = `
    import * as tool from "./tool.js";
    const look = () => [process.argv.slice(2), tool.atLoad, tool.isMain];
    print(...(await client.submit(look)));
    process.argv.splice(2, Infinity, "other");
    print(...(await (await connect(cluster.connectionFile)).submit(look)));
  `;
  const args = ["--seed", "a 'b'", ""];
  expect((await run(script, { files, args })).printed).toEqual([
    [args, args, false],
    [["other"], ["other"], false],
  ]);
});

test("a dependent task gets a result as it was returned, and no file outlives its future", async () => {
  const script = `
    import { readdirSync } from "node:fs";
    import { setTimeout } from "node:timers/promises";
    const first = ({ bytes, label }) => bytes[0] + label;
    async function change(size) {
      const owner = new Client(cluster, { progress: false });
      const future = owner.submit((size) => ({ bytes: new Uint8Array(size).fill(1), label: "a" }), size);
      Object.assign(await future, { label: "b" }).bytes.fill(2);
      print(await owner.submit(first, future), await client.submit(first, future), ...(await owner.map(first, [future])));
    }
    for (const size of [10, 1e6, 40e6]) await change(size);
    while (readdirSync(new URL("values", "file://" + cluster.connectionFile)).length > 0) {
      gc();
      await setTimeout(50);
    }
  `;
  const { printed, warnings } = await run(script, { flags: ["--expose-gc"] });
  expect(printed).toEqual(Array(3).fill(["1a", "1a", "1a"]));
  expect(warnings).toEqual([]);
});

test("a very large result of a closed client still reaches a task, with a warning", async () => {
  const { printed, warnings } = await run(`
    const owner = new Client(cluster, { progress: false });
    const future = owner.submit(() => new Uint8Array(40e6));
    await future;
    await owner.close();
    print(await client.submit((bytes) => bytes.length, future));
  `);
  expect(printed).toEqual([[40e6]]);
  expect(warnings).toEqual([expect.stringContaining("whose client is closed")]);
});

test("a deep value may be an argument, a captured variable, a result, an error and an item of a checkpoint", async () => {
  const { printed } = await run(`
    let list = null;
    for (let n = 0; n < 5000; n++) list = { next: list };
    function depth(node) {
      let n = 0;
      for (; node; node = node.next) n++;
      return n;
    }
    const thrown = await client.submit((list) => Promise.reject(Object.assign(new Error(), { list })), list).catch((error) => error);
    const [item] = await client.map(depth, [list], { checkpoint: "saved" });
    print(await client.submit(depth, list), depth(await client.submit(() => list)), depth(thrown.list), item);
  `);
  expect(printed).toEqual([[5000, 5000, 5000, 5000]]);
});
