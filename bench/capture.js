// What `submit` costs the driver for each kind of function: the first time in a process, and in a loop.
import { deepStrictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { Client, LocalCluster } from "batchpool";

const CALLS = 5000;
const settings = { factor: 2 };
const hoisted = (x) => x * settings.factor + basename("/").length;

const kinds = {
  "only parameters": () => (x) => x * 2,
  "no free variables": () => (x) => {
    const doubled = x * 2;
    return doubled;
  },
  "only globals": () => (x) => Math.abs(x) * 2,
  "one closure, reused": () => hoisted,
  "new closures over constants": () => (x) => settings.factor * x,
  "new closures over a local": (factor) => (x) => x * factor,
};

async function measure(make) {
  const cluster = new LocalCluster();
  const client = new Client(cluster, { progress: false });
  await client.exec("true");
  const submitMany = async (count) => {
    const start = performance.now();
    const futures = Array.from({ length: count }, (_, x) => client.submit(make(2), x));
    const elapsed = performance.now() - start;
    deepStrictEqual(
      await Promise.all(futures),
      futures.map((_, x) => x * 2),
    );
    return { submitting: elapsed / count, whole: (performance.now() - start) / count };
  };
  const [first, later] = [await submitMany(1), await submitMany(CALLS)];
  const row = {
    "first, ms": Math.round(first.submitting),
    "later, µs": Math.round(later.submitting * 1000),
    "with the result, µs": Math.round(later.whole * 1000),
  };
  await cluster.close();
  return row;
}

if (process.argv[2] in kinds) {
  console.log(JSON.stringify(await measure(kinds[process.argv[2]])));
} else {
  const inNewProcess = (kind) => JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), kind]));
  console.table(Object.fromEntries(Object.keys(kinds).map((kind) => [kind, inNewProcess(kind)])));
}
