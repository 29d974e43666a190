// Large values through the directory and through the socket. The client is a process of its own, so that this one's
// memory is the scheduler's, except on the route "driver", where it is here as it is in a plain script.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomFill } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Client, connect, LocalCluster } from "batchpool";
import { execa } from "execa";
import { median, memoryMiB, range, round, seconds, temporaryDirectory } from "./support/measure.js";

const MiB = 2 ** 20;
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const loopbackBytes = () => Number(/lo:\s*(\d+)/.exec(readFileSync("/proc/net/dev", "utf8"))[1]);

const WORK = {
  echo: async (client, bytes) => assert(bytes.equals(await client.submit((x) => x, bytes))),
  shared: async (client, bytes) => {
    const picked = await client.map((index, all) => all[index], range(1000), { args: [client.scatter(bytes)] });
    assert.deepEqual(picked, [...bytes.subarray(0, 1000)]);
  },
};

async function time(client, work, mebibytes) {
  const bytes = await promisify(randomFill)(Buffer.allocUnsafe(mebibytes * MiB));
  return seconds(() => WORK[work](client, bytes));
}

const [work, size, connectionFile] = process.argv.slice(2);
if (work in WORK) {
  console.log(await time(await connect(connectionFile, { progress: false }), work, size));
} else {
  const table = {};
  for (const route of ["directory", "socket", "driver"]) {
    const cluster = new LocalCluster({ cores: 3, directory: temporaryDirectory() });
    await cluster.scale({ jobs: 0 });
    // A connection file with no directory of values beside it makes a peer use the socket.
    const file = route === "socket" ? join(temporaryDirectory(), "connection.json") : cluster.connectionFile;
    if (route === "socket") copyFileSync(cluster.connectionFile, file);
    const worker = spawn("node", [here("../dist/worker.cjs"), file, "--cores=3"], { stdio: "ignore" });
    const bystander = await connect(file, { progress: false });
    await bystander.submit(() => 0);

    for (const [name, mebibytes] of [
      ["echo", 64],
      ["echo", 1024],
      ["shared", 200],
    ]) {
      const before = loopbackBytes();
      let output;
      const waits = [];
      let peak = 0;
      const running = (
        route === "driver"
          ? time(new Client(cluster, { progress: false }), name, mebibytes)
          : execa("node", [here("large-values.js"), name, mebibytes, file]).then(({ stdout }) => stdout)
      ).then((taken) => (output = taken));
      const pauses = monitorEventLoopDelay();
      pauses.enable();
      while (output === undefined) {
        const [wait] = await Promise.all([
          seconds(() => bystander.submit(() => 0)),
          Promise.race([running, new Promise((r) => setTimeout(r, 20))]),
        ]);
        waits.push(1000 * wait);
        peak = Math.max(peak, memoryMiB("self"));
      }
      pauses.disable();
      table[`${name} ${mebibytes} MiB, ${route}`] = {
        seconds: round(Number(output)),
        "MiB on the socket": Math.round((loopbackBytes() - before) / MiB),
        "scheduler's peak, MiB": round(peak),
        "other tasks: median ms": round(median(waits)),
        "worst ms": round(Math.max(...waits)),
        "scheduler's longest pause, ms": round(pauses.max / 1e6),
      };
    }
    await Promise.all([cluster.close(), once(worker, "exit")]);
  }
  console.table(table);
}
