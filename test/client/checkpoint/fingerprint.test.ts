// Each case is a function that is written twice, into the same place. One process runs all cases of a round.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { userProject } from "../../support/user-project.js";

const k = (value) => `export const k = ${value};`;
const IMPORTS_K = (specifier) => `import { k } from "${specifier}"; const task = (x) => x * k;`;
const manifest = (fields) => JSON.stringify({ type: "module", ...fields });

/** For each case, the files of a project given 0 or 1. `task` is a module that counts as part of the driver. */
const CHANGES = {
  "a workspace that exports only to import": (n) => ({
    task: IMPORTS_K("linked/sub/a"),
    "packages/m/package.json": manifest({ name: "m", exports: { "./sub/*": { import: "./*.js" } } }),
    "packages/m/a.js": k(n),
  }),
  "the file that import gets, and not require": (n) => ({
    task: IMPORTS_K("linked"),
    "packages/m/package.json": manifest({ exports: { require: "./a.cjs", import: "./a.js" } }),
    "packages/m/a.cjs": "",
    "packages/m/a.js": k(n),
  }),
  "a package that imports itself": (n) => ({
    task: IMPORTS_K("me"),
    "package.json": manifest({ name: "me", exports: { import: "./a.js" } }),
    "a.js": k(n),
  }),
  "#imports under a condition of the user's": (n) => ({
    task: IMPORTS_K("#k"),
    "package.json": manifest({ imports: { "#k": { lab: { import: "./a.js" }, default: "./b.js" } } }),
    "a.js": k(n),
    "b.js": k(0),
  }),
  "#imports that are swapped": (n) => ({
    task: IMPORTS_K("./lib.js"),
    "package.json": manifest({ imports: { "#a": `./${n}.js`, "#b": `./${1 - n}.js` } }),
    "lib.js": 'export { k } from "#a"; import "#b";',
    "0.js": k(0),
    "1.js": k(1),
  }),
  "imports of the same name that are swapped": (n) => ({
    task: `import { k as a } from "./${n}/m.js"; import { k as b } from "./${1 - n}/m.js"; const task = () => a - b;`,
    "0/m.js": k(0),
    "1/m.js": k(1),
  }),
  "files that swap their contents": (n) => ({
    task: IMPORTS_K("./lib.js"),
    "lib.js": 'export { k } from "./a.js"; import "./b.js";',
    "a.js": k(n),
    "b.js": k(1 - n),
  }),
  "an equal file in another folder": (n) => ({
    task: IMPORTS_K(`./${n}/m.js`),
    [`${n}/m.js`]: k("import.meta.url"),
  }),
  "createRequire under other names, in a module": (n) => ({
    task: IMPORTS_K("./lib.js"),
    "lib.js": `import { createRequire as make } from "node:module"; const load = make(import.meta.url); ${k('load("./k.json")')}`,
    "k.json": String(n),
  }),
  "a require that the function captures": (n) => ({
    task: 'import { createRequire } from "node:module"; const load = createRequire(import.meta.url); const task = () => load("./k.json");',
    "k.json": String(n),
  }),
  "an import() with a comment": (n) => ({ task: 'const task = () => import(/* late */ "./a.js");', "a.js": k(n) }),
  "the order of a captured object's keys": (n) => ({
    task: `const w = ${n ? "{ a: 1, b: 2 }" : "{ b: 2, a: 1 }"}; const task = () => Object.values(w);`,
  }),
  "a captured array's extra property": (n) => ({ task: `const w = [1]; w.scale = ${n}; const task = () => w.scale;` }),
};

const NO_CHANGES = {
  "a file that the function does not reach": (n) => ({ task: IMPORTS_K("./a.js"), "a.js": k(1), "b.js": k(n) }),
  "a file that only a string names": (n) => ({
    task: `const task = () => [import("./a.js"), 'import("./b.js")'];`,
    "a.js": k(1),
    "b.js": k(n),
  }),
};

const GAPS = {
  "a missing file": () => ({ task: 'const task = () => import("./missing.js");' }),
  "a computed name": () => ({ task: IMPORTS_K("./a.js"), "a.js": k("(name) => import(name)") }),
};

const CASES = Object.entries({ ...CHANGES, ...NO_CHANGES, ...GAPS });
const MAIN = `import { Client, LocalCluster } from "batchpool";
  const cluster = new LocalCluster({ processes: 1 });
  const client = new Client(cluster, { progress: false });
  const outcomes = [];
  for (let index = 0; index < ${CASES.length}; index++) {
    const { task } = await import(\`./\${index}/task.js\`);
    const run = client.mapSettled(async (x) => void (await task(x)), [1], { checkpoint: index + ".ckpt" });
    outcomes.push(await run.then(() => "accepted", (error) => error.code));
  }
  await cluster.close();
  console.log(JSON.stringify(outcomes));`;

test("a checkpoint notices each change to what its function runs, and says what it cannot follow", async () => {
  const { directory, node, write } = userProject({ "main.js": MAIN });
  async function round(n) {
    for (const [index, [, filesFor]] of CASES.entries()) {
      const { task, ...files } = filesFor(n);
      files["task.js"] = `import "batchpool"; ${task} export { task };`;
      write(Object.fromEntries(Object.entries(files).map(([name, text]) => [`${index}/${name}`, text])));
      if (n > 0 || !files["packages/m/package.json"]) continue;
      mkdirSync(join(directory, `${index}/node_modules`));
      symlinkSync("../packages/m", join(directory, `${index}/node_modules/linked`));
    }
    return node(["--conditions=lab", "main.js"]);
  }
  const { stderr } = await round(0);
  expect(stderr.trim().split("\n")).toEqual([
    expect.stringMatching(/will not notice changes to: "\.\/missing\.js", which cannot be found from/),
    expect.stringMatching(/will not notice changes to: what \S+a\.js loads with a computed import\(\)/),
  ]);

  const outcomes = JSON.parse((await round(1)).stdout);
  expect(CASES.map(([name], index) => [name, outcomes[index]])).toEqual(
    CASES.map(([name]) => [name, name in CHANGES ? "CHECKPOINT_MISMATCH" : "accepted"]),
  );
});
