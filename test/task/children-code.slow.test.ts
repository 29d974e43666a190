// What a task's own client can send: functions that have themselves come from the driver, wherever they were written.
import { expect, test } from "vitest";
import { userProject } from "../support/user-project.js";

const MODEL = `
import { currentTask } from "batchpool/task";
export const settings = { unit: 1 };
export let calls = 0;
export const version = () => "submitted";
export class Point { constructor(x) { this.x = x; } double() { return 2 * this.x; } }
export async function fromModule(n) {
  calls++;
  if (n < 2) return n * settings.unit;
  const [a, b] = await currentTask().client.map(fromModule, [n - 1, n - 2]);
  return a + b;
}
`;

const MAIN = `
import { basename } from "node:path";
import { writeFileSync } from "node:fs";
import { BatchpoolError, Client, LocalCluster, moduleTask } from "batchpool";
import { currentTask } from "batchpool/task";
import * as model from "./model.EXT";
import { calls, fromModule, Point, settings, version } from "./model.EXT";

const pids = new Set();
async function fib(n) {
  currentTask().send(process.pid);
  if (n < 2) return n;
  const client = currentTask().client.with({ onMessage: currentTask().send });
  const [a, b] = await Promise.all([client.submit(fib, n - 1), client.submit(fib, n - 2)]);
  return a + b;
}
function scaled(factor) {
  let depth = 0;
  const tools = { basename, model };
  const descend = async (n) => {
    depth++;
    if (n > 0) return currentTask().client.submit(() => descend(n - 1));
    const { version: lazy } = await import("./model.EXT");
    const isModules = settings === model.settings && tools.model.settings === settings;
    return [factor * depth, tools.basename("/a/b"), isModules, typeof calls, lazy(), new Point(2).double()];
  };
  return descend;
}
async function throwsBelow(n) {
  const inner = (k) => {
    if (k === 0) throw new RangeError("deep"); // THROWS
    return currentTask().client.submit(inner, k - 1);
  };
  return n > 0 ? currentTask().client.submit(throwsBelow, n - 1) : currentTask().client.submit(inner, 1);
}
async function everything() {
  const { client } = currentTask();
  const big = new Float64Array(100_000).fill(1);
  const shared = client.scatter(big);
  const doubled = client.submit((all) => all.map((x) => 2 * x), shared);
  const streamed = [];
  for await (const x of client.stream((x) => x + 1, [1, 2, 3], { lookahead: 1 })) streamed.push(x);
  const timedOut = await client.with({ timeout: "50ms" }).submit(() => new Promise(() => {})).catch((error) => error);
  const point = await client.with({ keepClasses: true }).submit((p) => new Point(p.double()), new Point(2));
  const copy = client.exec("cp", ["package.json", "copy.json"], { inputs: ["package.json"], outputs: ["copy.json"] });
  return {
    isClient: client instanceof Client && !Object.keys(currentTask()).includes("client"),
    sum: await client.submit((a, b) => a[0] + b.length, doubled, big),
    large: (await doubled).length,
    streamed,
    echo: (await client.exec("echo", [client.submit(() => "hi")])).stdout,
    timedOut: timedOut instanceof BatchpoolError && timedOut.code,
    point: point instanceof Point && point.double(),
    byName: await client.submit(moduleTask("./other.js")),
    step: (await client.exec("wc", ["-l", "copy.json"], { inputs: ["copy.json"], after: [copy] })).exitCode,
    workers: (await client.workers()).length,
    driver: await client.submit(() => import("./main.EXT")).catch((error) => error.code),
  };
}
async function afterEdit() {
  writeFileSync("model.EXT", 'export const version = () => "edited";');
  return currentTask().client.with({ freshRunner: true }).submit(() => currentTask().client.submit(version));
}

async function main() {
  const cluster = new LocalCluster({ cores: 1 });
  const client = new Client(cluster);
  const result = {
    fib: await client.with({ onMessage: (pid) => pids.add(pid) }).submit(fib, 5),
    fromModule: await client.submit(fromModule, 4),
    closure: await client.submit(scaled(10), 2),
    frame: await client.submit(throwsBelow, 1).catch((error) => error.stack.split("\\n")[1]),
    everything: await client.submit(everything),
    afterEdit: await client.submit(afterEdit),
    runners: pids.size,
  };
  await cluster.close();
  console.log(JSON.stringify(result));
}
main();
`;

test.for([
  { kind: "an ES module", extension: "js", type: "module", flags: [] },
  { kind: "TypeScript that tsx compiles to CommonJS", extension: "ts", type: "commonjs", flags: ["--import", "tsx"] },
])(
  "tasks in $kind submit themselves, their closures and all else, on one core",
  { timeout: 180_000 },
  async ({ extension, type, flags }) => {
    const project = userProject({
      "package.json": JSON.stringify({ type }),
      [`model.${extension}`]: MODEL,
      [`main.${extension}`]: MAIN.replaceAll("EXT", extension),
      "other.js": type === "module" ? "export default () => 7;" : "module.exports = () => 7;",
    });
    const { stdout, stderr } = await project.node([...flags, `main.${extension}`]);
    const line = MAIN.split("\n").findIndex((text) => text.endsWith("// THROWS")) + 1;
    const { runners, ...result } = JSON.parse(stdout);
    expect(result).toEqual({
      fib: 5,
      fromModule: 3,
      closure: [30, "b", true, "number", "submitted", 4],
      frame: expect.stringContaining(`main.${extension}:${line}:`),
      everything: {
        isClient: true,
        sum: 100_002,
        large: 100_000,
        streamed: [2, 3, 4],
        echo: "hi",
        timedOut: "TIMEOUT",
        point: 8,
        byName: 7,
        step: 0,
        workers: 1,
        driver: "NOT_SERIALIZABLE",
      },
      afterEdit: "submitted",
    });
    // There are 15 tasks, on five levels.
    expect(runners).toBeLessThanOrEqual(7);
    expect(stderr.split("\n").filter((text) => text && !/has changed since|\d\/\d+ done|done in/.test(text))).toEqual(
      [],
    );
  },
);

test("the driver is warned when a parent has changed a module's setting that its child reads", async () => {
  const project = userProject({
    "model.js": `
      export const settings = { unit: 1 };
      export const limits = { steps: 1 };
      export const own = { seed: 1 };
      export let level = 1;
      export const setLevel = (value) => void (level = value);
    `,
    "main.js": `
      import { Client, LocalCluster } from "batchpool";
      import { currentTask } from "batchpool/task";
      import * as model from "./model.js";
      import { level, own, setLevel, settings } from "./model.js";
      async function parent() {
        const { client } = currentTask();
        settings.unit = 5;
        model.limits.steps = 6;
        setLevel(7);
        own.seed = 8;
        await client.submit(() => [settings.unit, model.limits.steps, level]);
        await client.submit(() => (own.seed = 8));
      }
      const cluster = new LocalCluster({ cores: 1 });
      await new Client(cluster).submit(parent);
      await cluster.close();
    `,
  });
  const { stderr } = await project.node(["main.js"]);
  const warnings = [...stderr.matchAll(/`(\S+)`, which its parent has set to (\d)/g)];
  expect(warnings.map(([, name, value]) => `${name} ${value}`).sort()).toEqual([
    "level 7",
    "limits.steps 6",
    "settings.unit 5",
  ]);
});
