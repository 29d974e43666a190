// The option `keepClasses`: in a script, whose classes travel by source, and under vitest, which loads modules itself.
import { join } from "node:path";
import { beforeAll, afterAll, expect, test } from "vitest";
import { restoreResult } from "../../src/functions/restore/restore-result.js";
import { decodeInline } from "../../src/values/codec.js";
import { linesOf, localClient } from "../support/local.js";
import { userProject } from "../support/user-project.js";
import { Interval, makeInterval } from "./fixtures/interval.js";

const FILES = {
  "shapes.js": `
    const SIDE = Symbol("side");
    export class Square {
      constructor(side) { this[SIDE] = side; }
      get area() { return this[SIDE] ** 2; }
    }
    export class Circle { radius = 1; get area() { return 3; } }
    class Hidden { twice(x) { return 2 * x; } }
    export const make = (kind) => ({ circle: new Circle(), square: new Square(3), hidden: new Hidden() })[kind];`,
  "node_modules/old-style/package.json": "{}",
  "node_modules/old-style/index.js": `
    const shared = { negate() { return new this.constructor(-this.n); } };
    function define() {
      function Big(n) { this.constructor = Big; this.n = n; }
      Big.prototype = shared;
      return Big;
    }
    exports.Big = define();
    exports.Queue = class Queue extends Array { get head() { return this[0]; } };
    exports.makeQueue = (...items) => exports.Queue.from(items);`,
};

/** As a checkpoint holds it. */
const STORED_RESULT =
  "Av8PbyIHcGF5bG9hZG8iBXBhcnRzQQRvIgRraW5kIgZvYmplY3QiBGJhc2UiBk9iamVjdCIHZW50cmllc0EAJAAAIgpwcm9wZXJ0aWVzQQJvIg" +
  "NrZXkiAXgiBXZhbHVlSQJ7Am8iA2tleSIEdGFncyIFdmFsdWVvIgRwYXJ0SQJ7AXsCJAACIglwcm90b3R5cGVvIgRwYXJ0SQR7AXsFbyIEa2lu" +
  "ZCIGb2JqZWN0IgRiYXNlIgZPYmplY3QiB2VudHJpZXNBACQAACIKcHJvcGVydGllc0EBbyIDa2V5IgFhIgV2YWx1ZW8iBGRhdGFBAUkEJAABew" +
  "F7AiQAASIJcHJvdG90eXBlMHsFbyIEa2luZCIJcHJvdG90eXBlIgJvZm8iBHBhcnRJBnsBewJvIgRraW5kIgVrbm93biIEbmFtZSIFUG9pbnR7" +
  "AiQABCIIaGFzU3RhdGVUIgppZGVudGl0aWVzQQFvIgRwYXJ0SQYiCGlkZW50aXR5SQJ7AiQAAXsDIgh3YXJuaW5nc0EAJAAAIglkaXJlY3Rvcn" +
  "kiCC9wcm9qZWN0ewM=";

const SCRIPT = `
import { Client, LocalCluster } from "batchpool";
import { Big, makeQueue, Queue } from "old-style";
import { Circle, make, Square } from "./shapes.js";
const cluster = new LocalCluster({ cores: 1 });
const plain = new Client(cluster, { progress: false });
const client = plain.with({ keepClasses: true });
const seen = {};
const refusal = (future) => future.then(() => "sent", ({ code, path }) => [code, path]);

const COUNT = Symbol("count");
class Base { describe() { return "base"; } }
class Stats extends Base {
  constructor(sum, pad = "") { super(); this.sum = sum; this[COUNT] = 2; this.pad = pad; }
  get mean() { return this.sum / this[COUNT]; }
}
class Secret { #n = 1; get n() { return this.#n; } }
const mean = (stats) => stats.mean;
const check = (stats) => stats instanceof Stats && stats instanceof Base && stats.mean;
let calls = 0;
const checkWithState = (stats) => ++calls && check(stats);
const large = "x".repeat(300_000);

const shared = client.scatter(new Stats(8));
seen.arguments = await Promise.all([mean, check, checkWithState, checkWithState].flatMap((fn) => [
  client.submit(fn, new Stats(8)), client.submit(fn, shared), plain.submit(fn, shared),
]));
seen.items = await Promise.all([mean, check].map((fn) => client.map(fn, [new Stats(2), new Stats(4, large), shared])));
seen.sameClass = await client.map((a, b) => a.constructor === b.constructor, [new Stats(1)], { args: [new Stats(2)] });
seen.results = [
  await client.submit(() => new Stats(6)),
  await client.submit((pad) => new Stats(6, pad), large),
  (await client.submit((box) => box, { map: new Map([[1, new Stats(6)]]) })).map.get(1),
  ...(await client.map((stats) => new stats.constructor(6), [new Stats(0)])),
].map(check);
seen.streamed = [];
for await (const stats of client.stream((pad) => new Stats(6, pad), ["", large])) seen.streamed.push(check(stats));

const futures = ["", large].map((pad) => client.submit((pad) => new Stats(6, pad), pad));
const dependents = () => futures.flatMap((future) => [client.submit(check, future), plain.submit(mean, future)]);
seen.dependents = await Promise.all(dependents());
for (const future of futures) (await future).sum = 0;
seen.dependents.push(...(await Promise.all(dependents())), ...(await client.map(check, futures)));

const [circle, square, hidden] = await client.map(make, ["circle", "square", "hidden"]);
const constructed = await client.submit(() => new Square(4));
seen.module = [circle instanceof Circle, square instanceof Square && square.area, hidden.twice(2), constructed.area];
seen.moduleItems = await client.map((shape) => shape instanceof Square && shape.area, [new Square(5)]);
seen.moduleDependent = await client.submit((shape) => shape instanceof Circle, client.submit(make, "circle"));
const queue = await client.submit(() => makeQueue(7, 8));
const big = await client.submit((big) => big.negate(), new Big(3));
seen.package = [queue instanceof Queue && queue.head, big instanceof Big && big.n];
seen.local = (await client.submit(() => new (class { get answer() { return 42; } })())).answer;
seen.refusals = [
  await refusal(client.submit(() => 0, { a: [new Secret()] })),
  await refusal(client.map(() => 0, [1, new Secret()])),
  await refusal(client.submit(() => ({ secret: new Secret() }))),
];
console.log(JSON.stringify(seen));
await cluster.close();
`;

let seen;
let stderr;
const cleanUps = [];
beforeAll(async () => {
  const project = userProject({ ...FILES, "main.js": SCRIPT }, (cleanUp) => cleanUps.push(cleanUp));
  const ended = await project.node(["main.js"]);
  seen = JSON.parse(ended.stdout);
  stderr = ended.stderr;
});
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

test.each([
  ["arguments", "have the class that the task captured", Array(12).fill(4)],
  ["items", "do too", Array(2).fill([1, 2, 4])],
  ["sameClass", "is true of an item and a map's args", [true]],
  ["results", "have the driver's class", [3, 3, 3, 3]],
  ["streamed", "results do too", [3, 3]],
  ["dependents", "get the class, and the value as it was returned", Array(10).fill(3)],
  ["module", "classes are the driver's own", [true, 9, 4, 16]],
  ["moduleItems", "have the runner's module's class", [25]],
  ["moduleDependent", "does too", true],
  ["package", "classes are the driver's own", [7, -3]],
  ["local", "classes of a task come back as source", 42],
  [
    "refusals",
    "name the path",
    ["args[0].a[0]", "items[1]", "the result.secret"].map((path) => ["NOT_SERIALIZABLE", path]),
  ],
])("%s %s", (name, _, expected) => {
  expect(seen[name]).toEqual(expected);
});

test("nothing is warned of", () => {
  expect(stderr).toBe("");
});

test("a module's symbol that arrives as a new one is warned of once, and the script's own arrives as itself", async () => {
  const project = userProject({
    "tags.js": `export const IN = Symbol("in"), ITEM = Symbol("item"), OUT = Symbol("out");`,
    "main.js": `
      import { Client, LocalCluster } from "batchpool";
      import { IN, ITEM, OUT } from "./tags.js";
      const cluster = new LocalCluster({ cores: 1 });
      const client = new Client(cluster, { progress: false, keepClasses: true });
      const OWN = Symbol("own");
      const double = (row) => ({ [OWN]: 2 * row[OWN] });
      const doubled = [await client.submit(double, { [OWN]: 1 }), ...(await client.map(double, [{ [OWN]: 2 }]))];
      console.log(doubled.map((row) => row[OWN]).join());
      await client.submit((row) => row[IN], { [IN]: 1 });
      await client.map((tag) => tag === ITEM, [ITEM, ITEM]);
      await client.map((n) => ({ [OUT]: n }), [1, 2]);
      await cluster.close();`,
  });
  const ended = await project.node(["main.js"]);
  expect(ended.stdout).toBe("2,4");
  expect(ended.stderr.trim().split("\n")).toEqual([
    expect.stringContaining("In `args[0]`, Symbol(in) arrives as a new symbol"),
    expect.stringContaining("In `items[0]`, Symbol(item) arrives as a new symbol"),
    expect.stringContaining("In `the result`, Symbol(out) arrives as a new symbol"),
  ]);
});

test("under vitest, a result has the class that the test imported", async () => {
  const { client } = await localClient();
  const interval = await client.with({ keepClasses: true }).submit(makeInterval, 1, 4);
  expect(interval).toBeInstanceOf(Interval);
  expect(interval.width).toBe(3);
});

test("a checkpoint gives results the classes of the run that resumes, and notices an edit to an item's class", async () => {
  const script = (factor, before = "") => `
    import { appendFileSync } from "node:fs";
    import { Client, LocalCluster } from "batchpool";
    import { Circle, make } from "./shapes.js";
    const cluster = new LocalCluster({ cores: 1 });
    const client = new Client(cluster, { progress: false, keepClasses: true });
    class Item { constructor(n) { this.n = n; } get scaled() { return this.n * ${factor}; } }
    class Result { constructor(n) { this.n = n; this.circle = make("circle"); this.pad = "x".repeat(n * 1e5); } }
    ${before}
    const task = (item) => (appendFileSync("ran", "x\\n"), new Result(item.scaled));
    const results = await client.map(task, [new Item(1), new Item(4)], { checkpoint: "saved" });
    for await (const result of client.stream(task, [new Item(4)], { checkpoint: "streamed" })) results.push(result);
    console.log(results.map((result) => result instanceof Result && result.circle instanceof Circle && result.n).join());
    console.log(await client.map(task, [new Item(1)], { checkpoint: "saved", keepClasses: false }).catch(({ changes }) => changes.join()));
    await cluster.close();`;
  const project = userProject(FILES);
  async function run(text) {
    project.write({ "main.js": text });
    const { stdout } = await project.node(["main.js"]);
    return [...stdout.split("\n"), linesOf(join(project.directory, "ran")).length];
  }
  const mismatch = "the option `keepClasses`";
  expect(await run(script(1))).toEqual(["1,4,4", mismatch, 3]);
  // A class that is sent first changes the numbers of the others.
  expect(await run(script(1, "client.scatter(new (class Other {})());"))).toEqual(["1,4,4", mismatch, 3]);
  expect(await run(script(2))).toEqual(["2,8,8", mismatch, 6]);
});

test("a result that was stored with its classes stays readable", async () => {
  class Point {}
  const stored = decodeInline(Buffer.from(STORED_RESULT, "base64"));
  const { value } = await restoreResult(stored.contents, new Map([[1, Point]]));
  expect(value).toStrictEqual(
    Object.assign(new Point(), { x: 1, tags: Object.assign(Object.create(null), { a: [2] }) }),
  );
});
