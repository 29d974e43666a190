// Time and memory as the number of tasks grows. Each row runs in a new process, which is driver and scheduler.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { memoryMiB, range, round, seconds, withWorkers } from "./support/measure.js";

const inc = (x) => x + 1;
const sum = (numbers) => numbers.reduce((a, b) => a + b);

function* upTo(count) {
  for (let x = 0; x < count; x++) yield x;
}

const SHAPES = {
  map: async (client, count) => assert.equal(sum(await client.map(inc, range(count))), (count * (count + 1)) / 2),
  stream: async (client, count) => {
    let expected = 0;
    for await (const value of client.stream(inc, upTo(count))) assert(value === ++expected);
    assert.equal(expected, count);
  },
  chain: async (client, count) => assert.equal(await range(count).reduce((last) => client.submit(inc, last), 0), count),
  "fan-in": async (client, count) => {
    const leaves = range(count).map((x) => client.submit(inc, x));
    assert.equal(await client.submit(sum, leaves), (count * (count + 1)) / 2);
  },
};
const COUNTS = { map: [1e5, 1e6], stream: [1e5, 1e6, 1e7], chain: [1e4, 1e5], "fan-in": [1e4, 1e5] };

const [shape, count] = process.argv.slice(2);
if (shape in SHAPES) {
  await withWorkers(2, async (client) => {
    await client.map(inc, range(5000));
    const taken = await seconds(() => SHAPES[shape](client, Number(count)));
    console.log(
      JSON.stringify({
        seconds: round(taken),
        "µs per task": round((1e6 * taken) / count),
        "peak MiB": round(memoryMiB("self", "VmHWM")),
      }),
    );
  });
} else {
  const measure = (...args) => JSON.parse(execFileSync("node", [fileURLToPath(import.meta.url), ...args]));
  const rows = Object.entries(COUNTS).flatMap(([name, counts]) =>
    counts.map((each) => [`${name} of ${each.toLocaleString("en")}`, measure(name, each)]),
  );
  console.table(Object.fromEntries(rows));

  await withWorkers(1, async (client) => {
    const pids = await client.submit(() => [process.ppid, process.pid]);
    const resident = () => `${pids.map((pid) => round(memoryMiB(pid))).join(" + ")} MiB resident`;
    console.log(`An idle worker with one runner: ${resident()}`);
    await client.map((x) => ({ x }), range(1e6));
    console.log(`After a million tasks: ${resident()}`);
    await sleep(20_000);
    console.log(`20 s later: ${resident()}`);
  });
}
