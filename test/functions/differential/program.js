// Makes a case from a seed, and a user's program from cases.
//
// A case is a task that evaluates the probes of one to three fragments. A fragment has:
// - `setUp`: statements of the driver's, and `tearDown`: statements that follow the submission;
// - `probe`: an expression for the task, and perhaps `task`: a function that can be submitted in its place;
// - `imports` and `files`, if it has a module, and `awaits`, if its statements do;
// - `isDoubtful`, if batchpool is allowed to refuse it or to warn of it.
// In all of them, `@` stands for a suffix that makes a name unique. It is also how a warning is traced to its fragment.
import { CLOSURE_FRAGMENTS } from "./closures.js";
import { MODULE_FRAGMENTS } from "./modules.js";
import { randomFor } from "./random.js";

const FRAGMENTS = [...CLOSURE_FRAGMENTS, ...MODULE_FRAGMENTS];
const TOTAL_WEIGHT = FRAGMENTS.reduce((sum, [, weight]) => sum + weight, 0);

/** The forms of a task, given its statements. */
const TASKS = [
  (body) => `() => { ${body} }`,
  (body) => `async (unused) => { ${body} }`,
  (body) => `function () { ${body} }`,
  (body) => `{ method() { ${body} } }.method`,
];

/** Where a case's statements stand in the driver. Those that cannot await come first. */
const PLACES = [
  (code) => code,
  (code) => code,
  (code) => `function main@() { ${code} } main@();`,
  (code) => `for (const once of [1]) { ${code} }`,
  (code) => `later(async () => { await null; ${code} });`,
  (code) => `later(() => new (class { async run() { await null; ${code} } })().run());`,
];
const FIRST_ASYNC_PLACE = 4;

/** Odd seeds have a CommonJS driver. */
export const isCommonJsSeed = (seed) => seed % 2 === 1;

export function caseFor(seed) {
  const random = randomFor(seed);
  const driver = { isCommonJs: isCommonJsSeed(seed) };
  const generated = random.chance(0.15) ? submittingMethod(random, seed) : composition(random, seed, driver);
  return { seed, ...generated, code: generated.code.replaceAll("@", `_${seed}_0_`) };
}

function composition(random, seed, driver) {
  const count = random.pick([1, 1, 2, 3]);
  const fragments = Array.from({ length: count }, (_, index) => {
    const make = pickFragment(random);
    const suffix = `_${seed}_${index}_`;
    const text = JSON.stringify(make(random, driver)).replaceAll("@", suffix);
    return { ...JSON.parse(text), kind: make.name, suffix };
  });
  const all = (field) => fragments.map((fragment) => fragment[field] ?? "").join("\n");
  const probes = fragments.map(({ probe }) => `try { all.push(${probe}) } catch (error) { all.push(error.name) }`);
  const isDirect = count === 1 && fragments[0].task !== undefined && random.chance(0.6);
  const task = isDirect ? fragments[0].task : random.pick(TASKS)(`const all = []; ${probes.join(" ")} return all;`);
  const places = fragments.some(({ awaits }) => awaits) ? PLACES.slice(FIRST_ASYNC_PLACE) : PLACES;
  return {
    fragments,
    isDirect,
    imports: all("imports"),
    files: Object.assign({}, ...fragments.map(({ files }) => files)),
    code: random.pick(places)(`${all("setUp")}\ncheck(${seed}, ${task});\n${all("tearDown")}`),
  };
}

function pickFragment(random) {
  let left = (random.int(0, 9999) / 10_000) * TOTAL_WEIGHT;
  for (const [make, weight] of FRAGMENTS) {
    left -= weight;
    if (left < 0) return make;
  }
}

/** An object that holds the client submits an arrow function from one of its methods. */
function submittingMethod(random, seed) {
  const arrow = random.pick([
    "(x) => x * this.k",
    "async (x) => x * this.k + this.options.offset",
    "(x) => this.scaled(x)",
    "(x) => x + this.twice + (this.absent ?? 0)",
  ]);
  const submission = random.pick([
    `check(${seed}, ${arrow})`,
    `[1].map(() => check(${seed}, ${arrow}))`,
    `const task = ${arrow}; [1].map(() => check(${seed}, task))`,
    `const task = ${arrow}; [1].forEach(function () { check(${seed}, task) })`,
    `queue@.push(${arrow}); if (isLast) check(${seed}, queue@[0])`,
    `const task = ${arrow}; await Promise.all([1].map(async () => { await null; check(${seed}, task) }))`,
  ]);
  const code = `const queue@ = [];
    class Study@ {
      options = { offset: 1 };
      constructor(k) { this.k = k; this.client = client }
      get twice() { return 2 * this.k }
      scaled(x) { return x * this.twice }
      async run(isLast) { ${random.pick(["", "await null;"])} ${submission} }
    }
    later(async () => { await new Study@(2).run(false); await new Study@(3).run(true) });`;
  const fragments = [{ kind: "submittingMethod", suffix: `_${seed}_0_` }];
  return { fragments, isDirect: true, imports: "", files: {}, code };
}

/**
 * `check` submits a task twice, since the second must not see what the first did, and only then calls it here. Each
 * outcome is `{ value }`, `{ threw }` or `{ refused }`.
 */
const HARNESS = `
  const cluster = new LocalCluster({ cores: 1 }), client = new Client(cluster, { progress: false });
  const checks = [], steps = [];
  const later = (step) => steps.push(step);
  async function outcomeOf(call) {
    try {
      return { value: await call() };
    } catch (error) {
      return error.code === "NOT_SERIALIZABLE" ? { refused: error.message } : { threw: error.name };
    }
  }
  function check(seed, task) {
    const calls = [() => client.submit(task, -3), () => client.submit(task, -3), () => task(-3)];
    checks.push(Promise.all(calls.map(outcomeOf)).then(([first, second, local]) => ({ seed, first, second, local })));
  }
  async function finish() {
    for (const step of steps) await step();
    writeFileSync("outcomes.bin", serialize(await Promise.all(checks)));
    await cluster.close();
  }`;
const MODULE_HEAD = `import { writeFileSync } from "node:fs";
  import { createRequire } from "node:module";
  import { serialize } from "node:v8";
  import { Client, LocalCluster } from "batchpool";
  const require = createRequire(import.meta.url);`;
const COMMONJS_HEAD = `const { writeFileSync } = require("node:fs");
  const { serialize } = require("node:v8");
  const { Client, LocalCluster } = require("batchpool");`;

/** The files of a program, and its script. The cases must all have the same kind of driver. */
export function programFor(cases, harness = HARNESS) {
  const body = [harness, ...cases.flatMap(({ imports, code }) => [imports, code]), "finish();"].join("\n");
  const files = Object.assign({}, ...cases.map((each) => each.files));
  if (!isCommonJsSeed(cases[0].seed)) {
    return { script: "main.mjs", files: { ...files, "main.mjs": `${MODULE_HEAD}\n${body}` } };
  }
  return { script: "main.cjs", files: { ...files, "main.cjs": `${COMMONJS_HEAD}\n${body}` } };
}
