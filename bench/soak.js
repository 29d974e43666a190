// Ten minutes (or --minutes=N) of every kind of work, with the memory of each process after each tenth.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { range, round, temporaryDirectory, withWorkers } from "./support/measure.js";

const minutes = Number(/--minutes=([\d.]+)/.exec(process.argv.join(" "))?.[1] ?? 10);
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

// V8 doubles its young generation now and then, up to a fixed size. That shows in the resident size, and is no leak.
async function memoryOf(pid) {
  const bytes = await json(connect(join(process.env.HEAP_PROBES, String(pid))));
  return Object.entries(bytes).map(([part, count]) => [part, round(count / 2 ** 20)]);
}

const probe = new URL("support/heap-probe.js", import.meta.url);
process.env.HEAP_PROBES = temporaryDirectory();
process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ""} --import=${probe}`;
await import(probe);

await withWorkers(1, async (client, cluster) => {
  const rows = {};
  const record = (name, value) => (rows[name] ??= []).push(value);
  const start = performance.now();
  let turn = 0;
  for (const tenth of range(10)) {
    while (performance.now() - start < (tenth + 1) * minutes * 6000) await oneRound(client, ++turn);
    const pids = {
      driver: process.pid,
      ...(await client.submit(() => ({ worker: process.ppid, runner: process.pid }))),
    };
    record("rounds", turn);
    for (const [name, pid] of Object.entries(pids)) {
      for (const [part, mebibytes] of await memoryOf(pid)) record(`${name}: ${part}, MiB`, mebibytes);
    }
    record("worker's descriptors", readdirSync(`/proc/${pids.worker}/fd`).length);
    record("stored values", readdirSync(join(dirname(cluster.connectionFile), "values")).length);
  }
  console.table(rows);
});
