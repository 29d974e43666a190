// Modules that are edited between a task's submission and its start, with real runners.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { userProject } from "../support/user-project.js";

const FACTOR = "export const k = 2;";
const MODEL = (imports, factor = "k") => `${imports}; export const model = async (x) => x * ${factor};`;
const COMMONJS_MODEL = (factor) => `exports.model = (x) => x * ${factor};`;

/** The first file of each folder has the task, and the last is edited. */
const JAVASCRIPT = {
  esm: { "m.js": MODEL('import { k } from "./k.js"'), "k.js": FACTOR },
  json: { "m.js": MODEL('import k from "./k.json" with { type: "json" }'), "k.json": "2" },
  lazy: { "m.js": MODEL("", '(await import("./k.js")).k'), "k.js": FACTOR },
  imported: { "m.cjs": `const { one } = require("./one.cjs"); ${COMMONJS_MODEL("one * 2")}` },
  required: { "m.cjs": COMMONJS_MODEL('require("./k.cjs").k'), "k.cjs": "exports.k = 2;" },
  requiredJson: { "m.cjs": COMMONJS_MODEL('require("./k")'), "k.json": "2" },
  deleted: { "m.js": MODEL('import { k } from "./k.js"'), "k.js": FACTOR },
  deletedRequired: { "m.cjs": COMMONJS_MODEL('require("./k.cjs").k'), "k.cjs": "exports.k = 2;" },
};
const TYPESCRIPT = {
  ts: { "m.ts": MODEL('import { k } from "./k.js"'), "k.ts": "export const k: number = 2;" },
  lazyTs: { "m.ts": MODEL("", '(await import("./k")).k'), "k.ts": "export const k: number = 2;" },
  deletedTs: { "m.ts": MODEL('import { k } from "./k"'), "k.ts": "export const k: number = 2;" },
};
const TYPESCRIPT_AS_COMMONJS = {
  cts: { "m.cts": MODEL('import { k } from "./k.cts"'), "k.cts": "export const k: number = 2;" },
  root: { "m.cts": MODEL("const k: number = 2") },
};

function projectOf(cases, onTestFinished) {
  const files = { "edit.js": readFileSync(join(import.meta.dirname, "fixtures/edit-while-queued.js")) };
  const folders = {};
  const expected = {};
  for (const [folder, contents] of Object.entries(cases)) {
    const names = Object.keys(contents);
    for (const name of names) files[`${folder}/${name}`] = contents[name];
    folders[folder] = [names[0], names.at(-1)];
    expected[folder] = folder.startsWith("deleted") ? "2, then -" : "2, then 1000";
  }
  files["imported/one.cjs"] = "exports.one = 1;";
  const run = `fs.writeFileSync("report.json", JSON.stringify(await editWhileQueued(${JSON.stringify(folders)})))`;
  const imports = 'import fs from "node:fs"; import { editWhileQueued } from "./edit.js";';
  files["main.js"] = `${imports} ${run}`;
  files["main.spec.js"] = `${imports} import { test } from "vitest"; test("edits", async () => ${run}, 60_000);`;
  return { ...userProject(files, onTestFinished), expected };
}

const DRIVER = `import fs from "node:fs";
  import { Client, LocalCluster, moduleTask } from "batchpool";
  const cluster = new LocalCluster({ processes: 1 });
  const client = new Client(cluster, { progress: false });
  const setFactor = (k, file = "k.js") => fs.writeFileSync(file, "export const k = " + k + ";");`;

/** Runs `body` as the rest of a driver's script. */
function drive(body, files, onTestFinished) {
  const main = `${DRIVER} ${body}; await cluster.close();`;
  return userProject({ ...JAVASCRIPT.esm, "main.js": main, ...files }, onTestFinished);
}

describe.concurrent("a task runs its modules as they were submitted", () => {
  test.for([
    ["node", JAVASCRIPT, ["main.js"]],
    ["tsx", { ...JAVASCRIPT, ...TYPESCRIPT, ...TYPESCRIPT_AS_COMMONJS }, ["--import=tsx", "main.js"]],
    ["vitest", { ...JAVASCRIPT, ...TYPESCRIPT }, ["node_modules/vitest/vitest.mjs", "run"]],
  ])("and a later one as they are then, under %s", async ([, cases, args], { onTestFinished }) => {
    const { directory, node, expected } = projectOf(cases, onTestFinished);
    const { all } = await node(args, { all: true });
    expect(JSON.parse(readFileSync(join(directory, "report.json"), "utf8"))).toEqual(expected);
    expect(all.match(/esm\/k\.js has changed .* They run the version that was submitted/g)).toHaveLength(1);
  });

  test("an imported function is the driver's copy, and a module task is the file", async ({ onTestFinished }) => {
    const body = `import { model } from "./m.js";
      setFactor(3);
      const task = moduleTask("./m.js", "model");
      const futures = [client.submit(model, 1), client.submit(task, 1)];
      setFactor(4);
      futures.push(client.submit(task, 1), client.submit(model, 1));
      console.log(await model(1), String(await Promise.all(futures)));
      const { k } = await import("./k.js?again");
      console.log(await client.submit(() => k));
      console.log(String(await client.map(model, [1], { checkpoint: "a.ckpt" })))`;
    const { node, write } = drive(body, {}, onTestFinished);
    expect((await node(["main.js"])).stdout).toBe("2 2,3,4,2\n4\n2");
    write({ "k.js": FACTOR });
    expect((await node(["main.js"])).stderr).toContain("1 of 1 results came from");
  });

  test("also if a file is edited while the runner loads its modules", async ({ onTestFinished }) => {
    const files = {
      "m.js": MODEL('import "./editor.js"; import { k } from "./k.js"'),
      "editor.js": `import fs from "node:fs"; fs.appendFileSync("loads", "."); fs.writeFileSync("k.js", "export const k = 9;");`,
    };
    const body = `console.log(await client.submit(moduleTask("./m.js", "model"), 1), fs.readFileSync("loads", "utf8"))`;
    expect((await drive(body, files, onTestFinished).node(["main.js"])).stdout).toBe("2 ..");
  });

  test("a module with a computed name is new for a new task, and not saved for an old one", async ({
    onTestFinished,
  }) => {
    const body = `const task = async (name) => (await import(name)).k;
      const results = [await client.submit(task, "./k.js")];
      setFactor(3);
      results.push(await client.submit(task, "./k.js"));
      const editsFirst = async (name) => (setFactor(5, "late.js"), task(name));
      results.push(await client.map(editsFirst, ["./late.js"], { checkpoint: "a.ckpt" }));
      results.push(await client.map(() => 0, [0], { checkpoint: "a.ckpt" }));
      console.log(String(results))`;
    const { stdout, stderr } = await drive(body, { "late.js": FACTOR }, onTestFinished).node(["main.js"]);
    // Another function may use the file only because it holds no result.
    expect(stdout).toBe("2,3,5,0");
    expect(stderr).toMatch(/late\.js has changed .* some of them run the new version/);
    expect(stderr).toContain("No more results are saved in the checkpoint a.ckpt");
  });

  test("a module that Node preloads cannot be replaced, which is an error", async ({ onTestFinished }) => {
    const body = `const future = client.submit(moduleTask("./m.js", "model"), 1);
      setFactor(3);
      console.log(await future.catch((error) => error.code))`;
    const { stdout } = await drive(body, {}, onTestFinished).node(["--import=./k.js", "main.js"]);
    expect(stdout).toBe("MODULE_CHANGED");
  });
});
