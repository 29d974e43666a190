import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { userProject } from "../support/user-project.js";

const START = `const cluster = new LocalCluster({ processes: 1 }), client = new Client(cluster);
  const attempt = async (...task) => { try { return await client.submit(...task) } catch (error) { return error.message } };`;
const MODEL =
  "const own = new WeakMap(); export const double = (x) => (own.has(own) ? 0 : x * 2); export const pid = process.pid;";

test("an ES module under plain node", async () => {
  const { directory, node } = userProject({
    "node_modules/esm-only/package.json": '{ "type": "module", "exports": { "import": "./index.js" } }',
    "node_modules/esm-only/index.js": `export const name = "esm-only";
      export const once = (fn) => { const seen = new WeakSet(); return (x) => (seen.has(fn) ? 0 : fn(x)); };`,
    "model.js": MODEL,
    "wrapped.js": 'import { once } from "esm-only"; export const wrapped = once((x) => x + 1);',
    "plugins.js": "export const load = (name) => import(name);",
    "imports-back.js": 'import "./app/main.js"; export default () => 1;',
    "app/data.json": '{ "size": 3 }',
    "app/main.js": `
      import { appendFileSync } from "node:fs";
      import { createRequire } from "node:module";
      import { Client, LocalCluster, moduleTask } from "batchpool";
      import { name } from "esm-only";
      import { load } from "../plugins.js";
      import { wrapped } from "../wrapped.js";
      import data from "./data.json" with { type: "json" };
      appendFileSync("loads.txt", "main");
      const require = createRequire(import.meta.url);
      const { pid } = await import("../model.js");
      ${START}
      globalThis.setting = 8;
      console.log(JSON.stringify({
        imported: await attempt(() => [name, data.size, pid === process.pid, require("./data.json").size, setting]),
        wrapped: await attempt(wrapped, 1),
        meta: await attempt(() => [import.meta.url, import.meta.dirname, import.meta.resolve("./data.json")]),
        moduleTasks: [
          await attempt(moduleTask(new URL("../model.js", import.meta.url), "double"), 2),
          await attempt(moduleTask("./model.js", "double"), 3),
          await attempt(moduleTask("./model.js", "treble"), 3),
        ],
        refused: [
          await attempt(() => load("./app/main.js")),
          await attempt(() => import("./main.js")),
          await attempt(moduleTask("./imports-back.js")),
        ],
        client: await attempt(() => client.submit(() => 1)),
      }));
      await cluster.close();`,
  });
  const refusal = expect.stringContaining(`${directory}/app/main.js, the driver's own script, which is never run`);
  expect(JSON.parse((await node(["app/main.js"])).stdout)).toEqual({
    imported: ["esm-only", 3, true, 3, 8],
    wrapped: 2,
    meta: [`file://${directory}/app/main.js`, `${directory}/app`, `file://${directory}/app/data.json`],
    moduleTasks: [4, 6, `file://${directory}/model.js has no export \`treble\`. It exports double, pid.`],
    refused: [refusal, refusal, refusal],
    client: expect.stringContaining(
      "it uses `client`, which is a client, which works only where it was made. To submit",
    ),
  });
  expect(readFileSync(join(directory, "loads.txt"), "utf8")).toBe("main");
});

test("sloppy CommonJS under plain node", async () => {
  const { directory, node } = userProject({
    "lib/tools.cjs": `const own = new WeakMap();
      module.exports = { pid: process.pid, half: (x) => (own.has(own) ? 0 : x / 2), load: (name) => require(name) };`,
    "lib/back.cjs": 'const main = require("./main.cjs"); exports.viaMain = (x) => main.helper(x);',
    "lib/main.cjs": `
      require("node:fs").appendFileSync("loads.txt", "main");
      exports.helper = (x) => x + 100;
      const { half, pid, load } = require("./tools.cjs");
      const computed = require(__dirname + "/tools.cjs");
      const { viaMain } = require("./back.cjs");
      import("batchpool").then(async ({ Client, LocalCluster }) => {
        ${START}
        exports.client = client;
        console.log(JSON.stringify([
          await attempt(() => [half(4), pid === process.pid, computed.pid === process.pid, viaMain(1), exports.helper(2)]),
          await attempt(() => [require("./tools.cjs").half(2), __dirname, __filename, require.main === module]),
          await attempt(() => { sum = 0; for (i = 0; i < 4; i++) sum += i; return sum; }),
          await attempt(function () { with (Math) return [floor(010), this === globalThis]; }),
          await attempt(function () { return this === undefined; }),
          await attempt(() => load("./main.cjs")),
        ]));
        await cluster.close();
      });`,
  });
  expect(JSON.parse((await node(["lib/main.cjs"])).stdout)).toEqual([
    [2, true, true, 101, 102],
    [1, `${directory}/lib`, `${directory}/lib/main.cjs`, false],
    6,
    [8, true],
    false,
    expect.stringContaining("the driver's own script"),
  ]);
  expect(readFileSync(join(directory, "loads.txt"), "utf8")).toBe("main");
});

const TYPED = [
  'const { Client, LocalCluster } = await import("batchpool");',
  START.replaceAll("\n", ""),
  'const model = await import("./model.js");',
  "let total = 1; var step = 2;",
  "function advance() { total += step; }",
  "class Point { x = 1 }",
  "const point = new Point();",
  'const task = async () => (advance(), [total, model.double(2), point instanceof Point, path.sep, require("os").EOL, (await import("./model.js")).double(1)]);',
  'console.log("result", JSON.stringify(await attempt(task))); await cluster.close();',
];
const TYPED_RESULT = 'result [3,4,true,"/","\\n",2]';

test("the REPL", async () => {
  const repl = userProject({ "model.js": MODEL }).node(["--interactive"]);
  const lines = [...TYPED, ".exit"];
  // Like a person, this types a line only when there is a prompt.
  repl.stdout.on("data", (text) => String(text).endsWith("> ") && repl.stdin.write(`${lines.shift()}\n`));
  expect((await repl).stdout).toContain(TYPED_RESULT);
});

test("node -e", async () => {
  const { node } = userProject({ "model.js": MODEL });
  expect((await node(["-e", `(async () => { ${TYPED.join("\n")} })()`, "model.js"])).stdout).toBe(TYPED_RESULT);
});

test("without an inspector, self-contained functions work and closures are refused", async () => {
  const { node } = userProject({
    // The permission model would deny zeromq too, so this stands in for a Node that was built without one.
    "main.js": `import inspector from "node:inspector";
      import { Client, LocalCluster } from "batchpool";
      inspector.Session.prototype.connect = () => { throw new Error("Inspector is not available"); };
      ${START}
      const factor = 2;
      console.log(await attempt((x) => Math.sqrt(x), 9), await attempt((x) => x * factor, 1));
      await cluster.close();`,
  });
  expect((await node(["main.js"])).stdout).toMatch(
    /^3 .*`factor`, which can be read only through node:inspector.*moduleTask/,
  );
});
