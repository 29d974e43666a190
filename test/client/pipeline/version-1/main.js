// The pipeline whose first run wrote 1.cache. Neither file may change.
import { readFileSync, writeFileSync } from "node:fs";
import { Client, LocalCluster } from "batchpool";

writeFileSync("step.sh", '#!/bin/sh\necho "$WORD" >"$1"\necho done\n', { mode: 0o755 });
const cluster = new LocalCluster({ cores: 1 });
const client = new Client(cluster, { progress: false });
const offset = 10;
const measure = (path) => ({ length: readFileSync(path).length + offset, big: 5n });
const results = await Promise.all([
  client.exec("./step.sh", ["made/word"], { env: { WORD: "hello" }, outputs: ["made/word"] }),
  client.with({ inputs: ["made"], cache: true }).submit(measure, "made/word"),
  client.map((x) => x * offset, [1, 1, 2], { cache: true }),
]);
await cluster.close();
console.log(results);
