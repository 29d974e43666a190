// Ten minutes (or --minutes=N) of every kind of work, with the memory of each process after each tenth.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { memoryMiB, range, round, withWorkers } from "./support/measure.js";

const minutes = Number(/--minutes=([\d.]+)/.exec(process.argv.join(" "))?.[1] ?? 10);
setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");
const inc = (x) => x + 1;

async function oneRound(client, turn) {
  assert.equal((await client.map(inc, range(5000))).at(-1), 5000);
  assert.equal(await range(20).reduce((last) => client.submit((x) => x + turn, last), 0), 20 * turn);
  const shared = client.scatter(Buffer.alloc(1 << 19, 1));
  assert.equal((await client.submit((bytes) => bytes, shared)).length, 1 << 19);
  shared.release();
  const [{ reason }] = await client.mapSettled((x) => Promise.reject(new Error(x)), ["meant"]);
  assert.equal(reason.message, "meant");
  for await (const value of client.stream(inc, range(1000))) if (value === 100) break;
}

/** V8 doubles its young generation now and then, up to a fixed size. That shows in the resident size, and is no leak. */
function inspectRunner() {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  const youngBytes = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space").physical_space_size;
  return { worker: process.ppid, runner: process.pid, heapBytes: process.memoryUsage().heapUsed, youngBytes };
}

await withWorkers(1, async (client, cluster) => {
  const rows = [];
  const start = performance.now();
  let turn = 0;
  for (const tenth of range(10)) {
    while (performance.now() - start < (tenth + 1) * minutes * 6000) await oneRound(client, ++turn);
    const { worker, runner, heapBytes, youngBytes } = await client.submit(inspectRunner);
    collectGarbage();
    rows.push({
      rounds: turn,
      "driver's heap, MiB": round(process.memoryUsage().heapUsed / 2 ** 20),
      "driver, MiB": round(memoryMiB("self")),
      "worker, MiB": round(memoryMiB(worker)),
      "runner, MiB": round(memoryMiB(runner)),
      "of which young generation": round(youngBytes / 2 ** 20),
      "runner's heap, MiB": round(heapBytes / 2 ** 20),
      "worker's descriptors": readdirSync(`/proc/${worker}/fd`).length,
      "stored values": readdirSync(join(dirname(cluster.connectionFile), "values")).length,
    });
  }
  console.table(rows);
});
