// The scheduler's core at its most costly: every task has a batch to itself, and every report gets a decision of its own.
import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "batchpool";
import { build } from "esbuild";
import { collectGarbage } from "../support/garbage.js";
import { range, round } from "../support/measure.js";
import { GiB, helloOf } from "./hello.js";

const RUNNERS = 128;
const TASKS = 200_000;
const CLIENT = 0;

const entryPoints = [fileURLToPath(new URL("../../src/scheduler/core/scheduler.ts", import.meta.url))];
const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", platform: "node", write: false });
const { Scheduler } = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);

function heapBytes() {
  collectGarbage();
  return process.memoryUsage().heapUsed;
}

function cpuMicroseconds(work) {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

const settingsFor = (memoryBytes) => ({ need: { memoryBytes, gpus: 0, resources: {} }, retries: 0 });

/** Gives a scheduler with these tasks waiting. Each kind is a function of its own. */
function withBacklog(count, kinds = 1, memoryBytes = 0) {
  const scheduler = new Scheduler();
  scheduler.onClientJoined(CLIENT, { cwd: "/", nodeFlags: [] });
  const settings = settingsFor(memoryBytes);
  for (let group = 0; group < kinds; group++) {
    scheduler.onClientMessage(CLIENT, {
      type: "define",
      group,
      name: "f",
      key: `${group}`,
      kind: "map",
      fn: 0,
      args: [],
      settings,
    });
    scheduler.onClientMessage(CLIENT, {
      type: "submit",
      group,
      firstIndex: 0,
      priority: 0,
      items: range(Math.ceil(count / kinds)),
    });
  }
  return scheduler;
}

function measure({ workers, kinds = 1, memoryBytes = 0, tasks = TASKS }) {
  const scheduler = withBacklog(workers * RUNNERS + 2 * tasks, kinds, memoryBytes);
  /** A worker and its batch for each lane, in one flat list so that the benchmark itself allocates nothing. */
  const running = [];
  const decide = () => {
    for (const [worker, messages] of scheduler.decide(0).toWorkers) {
      for (const { type, batch } of messages) if (type === "run") running.push(worker, batch);
    }
  };
  const joining = cpuMicroseconds(() => {
    for (let id = 1; id <= workers; id++) {
      scheduler.onWorkerJoined(id, helloOf(RUNNERS), 0);
      decide();
    }
  });
  const heapMiB = heapBytes() / 2 ** 20;
  const working = cpuMicroseconds(() => {
    for (let done = 0; done < tasks; done++) {
      // Tasks end in no particular order, which no cache likes.
      const at = 2 * ((done * 7919) % (running.length / 2));
      scheduler.onWorkerMessage(
        running[at],
        { type: "report", batch: running[at + 1], from: 0, outcomes: [1], busyMs: 1000 },
        0,
      );
      decide();
      // The lane's next batch, which `decide` has just added, takes the place of the one that ended.
      running[at + 1] = running.pop();
      running[at] = running.pop();
    }
  });
  assert.equal(scheduler.load(0).completed, tasks);
  return {
    "µs per task": round(working / tasks),
    "µs per join": round(joining / workers),
    "ms per view of the load": round(cpuMicroseconds(() => range(20).forEach(() => scheduler.load(0))) / 20_000),
    "heap MiB": round(heapMiB),
  };
}

/** The messages of a real client, packed so that they take no room on the heap. */
async function messagesOf(submitAll) {
  const sent = [];
  const channel = { start() {}, send: (messages) => messages.forEach((message) => sent.push(message)), close() {} };
  const client = new Client({ [Symbol.for("batchpool.openChannel")]: () => channel }, { progress: false });
  const results = Promise.allSettled([submitAll(client)].flat());
  await setImmediate();
  const packed = Buffer.from(JSON.stringify(sent));
  await client.close();
  await results;
  return packed;
}

/** The schedulers are kept to the end. One that was collected late would make the next seem smaller. */
const measured = [];

/** All that the scheduler keeps for tasks that wait, their code and their values included. */
function bytesPerTask(count, packed) {
  const before = heapBytes();
  const scheduler = withBacklog(0, 0);
  measured.push(scheduler);
  JSON.parse(packed).forEach((message) => scheduler.onClientMessage(CLIENT, message));
  scheduler.decide(0);
  const bytes = heapBytes() - before;
  assert.equal(scheduler.load(0).unfinished, count);
  return Math.round(bytes / count);
}

const inc = (x) => x + 1;
const longFunction = new Function("x", `return x + "${"x".repeat(10_000)}".length`);
const each = (submit) => (client, items) => items.map((x) => submit(client, x));
const KINDS = {
  "in a map": [1e6, (client, items) => client.map(inc, items)],
  "a future": [1e5, each((client, x) => client.submit(inc, x))],
  "a future with a closure of its own": [2e4, each((client, x) => client.submit(() => x + 1))],
  "a future with a priority of its own": [2e4, each((client, x) => client.with({ priority: x }).submit(inc, x))],
  "a future with a timeout of its own": [
    2e4,
    each((client, x) => client.with({ timeout: `${x + 1}s` }).submit(inc, x)),
  ],
  "the same, of a function of 10 kB": [
    2e4,
    each((client, x) => client.with({ timeout: `${x + 1}s` }).submit(longFunction, x)),
  ],
  "a future with a memory of its own": [2e4, each((client, x) => client.with({ memory: `${x + 1}MB` }).submit(inc, x))],
  "a future with source code of its own": [2e4, each((client, x) => client.submit(new Function(`return ${x}`)))],
};

const recorded = [];
for (const [kind, [count, submitAll]] of Object.entries(KINDS))
  recorded.push([kind, count, await messagesOf((client) => submitAll(client, range(count)))]);
await setImmediate();
const bytes = Object.fromEntries(recorded.splice(0).map(([kind, ...rest]) => [kind, bytesPerTask(...rest)]));
measured.length = 0;
console.log("Bytes for each queued task");
console.table(bytes);
measure({ workers: 20 });
console.log(`The core alone, with workers of ${RUNNERS} runners`);
console.table({
  "20 workers": measure({ workers: 20 }),
  "2,000 workers": measure({ workers: 2000 }),
  "10,000 workers": measure({ workers: 10_000 }),
  "10,000, full of memory with cores to spare": measure({ workers: 10_000, memoryBytes: 8 * GiB }),
  "20, and 100,000 functions": measure({ workers: 20, kinds: 100_000 }),
  "20, full of memory, and 1,000 functions": measure({ workers: 20, kinds: 1000, memoryBytes: 8 * GiB, tasks: 2000 }),
});
