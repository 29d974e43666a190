import { expect, test } from "vitest";
import { userProject } from "../support/user-project.js";

const FILES = {
  "node_modules/digits/package.json": '{ "type": "module", "exports": "./index.js" }',
  "node_modules/digits/index.js": `export const Big = { precision: 20, set(options) { Object.assign(Big, options) } };
    export const Rounding = { UP: Symbol("up") }; export const isUp = (mode) => mode === Rounding.UP;`,
  "model.js": `let tolerance = 1e-6, calls = 0, state = 1, table = null;
    const registry = new Map(), secrets = new WeakMap();
    export const defaults = { steps: 10, order: 2 };
    export const setTolerance = (value) => { tolerance = value };
    export const solve = () => (calls++, (table ??= [1]), tolerance);
    export const seed = (value) => { state = value };
    export const random = () => (state = (state * 48271) % 2147483647);
    export const register = (name, value) => { registry.set(name, value) };
    export const find = (name) => registry.get(name);
    export class Vault { constructor() { secrets.set(this, 1) } open() { return secrets.get(this) } }
    let issued = 0;
    export const makeIssuer = () => () => ++issued, countIssued = () => issued;`,
  "preset.js": `let scale = 1; export const setScale = (value) => { scale = value }, scaled = (x) => x * scale;`,
  "setup.js": `import { scaled, setScale } from "./preset.js"; setScale(5); export const run = (x) => scaled(x);`,
  "sizes.json": '{ "rows": 1 }',
};

/** Runs statements in a driver. Gives the value of each `submit`, and the warnings. */
async function drive(statements) {
  const { stdout, stderr } = await userProject({
    ...FILES,
    "main.js": `import { createRequire } from "node:module";
      import { Client, LocalCluster } from "batchpool";
      import { Big, isUp, Rounding } from "digits";
      import * as model from "./model.js";
      import { defaults, setTolerance, solve } from "./model.js";
      import { run } from "./setup.js";
      const require = createRequire(import.meta.url), sizes = require("./sizes.json");
      const cluster = new LocalCluster({ cores: 1 }), client = new Client(cluster, { progress: false });
      const futures = [];
      const submit = (task) => futures.push(client.submit(task));
      ${statements}
      console.log(JSON.stringify(await Promise.all(futures)));
      await cluster.close();`,
  }).node(["main.js"]);
  return { values: JSON.parse(stdout), warnings: stderr.split("\n").filter((line) => line.startsWith("batchpool:")) };
}

test("what may differ on a worker is warned of once, with its name and the way out", async () => {
  const { warnings } = await drive(`
    const solving = () => solve();
    submit(solving); setTolerance(1e-9); submit(solving); submit(() => solve() + 1);
    model.seed(42); submit(model.random);
    model.register("a", 1); submit(() => model.find("a"));
    defaults.steps = 20; submit(() => defaults.steps);
    sizes.rows = 5; submit(() => sizes.rows);
    Big.set({ precision: 40 }); submit(() => Big.precision);
    const vault = new model.Vault(); submit(() => vault.open());
    const issue = model.makeIssuer(); submit(() => (issue(), model.countIssued()));
    const shared = { counts: new Int32Array(new SharedArrayBuffer(4)) }; submit(() => shared.counts[0]);
    globalThis.limit = 3; submit(() => globalThis.limit);
    submit(() => eval("typeof vault"));
    Math.random = () => 0.5; submit(() => Math.random());`);
  expect(warnings[0]).toBe(
    "batchpool: The function `solving` may give another result on a worker than here: it uses `tolerance`, which the " +
      "driver has set to 1e-9, while each runner loads model.js afresh. Make that change inside the task, or read the " +
      "value into a variable of your script and use that.",
  );
  expect(warnings.map((warning) => /it uses `(.*?)`/.exec(warning)?.[1])).toEqual([
    ...["tolerance", "state", "registry", "defaults.steps", "sizes", "Big", "vault", "issued", "shared"],
    ...["globalThis.limit", "eval", "Math.random"],
  ]);
});

test("everyday code, and each way out, is right and is not warned of", async () => {
  const { values, warnings } = await drive(`
    solve(); submit(() => solve());
    submit(() => run(2));
    setTolerance(1e-9); submit(() => (setTolerance(1e-9), solve()));
    defaults.steps = 20; const { steps } = defaults; submit(() => steps + defaults.order);
    Big.set({ precision: 40 }); submit(() => (Big.set({ precision: 40 }), Big.precision));
    const rounding = { mode: Rounding.UP }; submit(() => isUp(rounding.mode));
    const exact = model.Vault; submit(async () => (await import("./model.js")).Vault === exact);
    globalThis.cache = 1; submit(() => (globalThis.cache ??= 1));`);
  expect(warnings).toEqual([]);
  expect(values).toEqual([1e-6, 10, 1e-9, 22, 40, true, true, 1]);
});
