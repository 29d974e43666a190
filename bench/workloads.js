// The reference workloads: the median of five rounds (or --rounds=N), each in new processes.
// With --peers (or --peers=ray,clustermq), other systems take turns with us. That needs root and micromamba.
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { countFlag, median, range, round } from "./support/measure.js";

const FIGURES = {
  firstResultS: "first result, s",
  floodTasksPerS: "flood, tasks/s",
  millionTasksPerS: "million, tasks/s",
  roundTripMs: "round trip, ms",
  treeTasksPerS: "tree, tasks/s",
  payloadMiBPerS: "payload, MiB/s",
};
const PEERS = ["dask", "ray", "parsl", "clustermq", "piscina", "stack-limit"];
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const row = (figure) =>
  Object.fromEntries(
    Object.entries(FIGURES).flatMap(([key, title]) => (figure(key) ? [[title, round(figure(key))]] : [])),
  );

const flag = (name) => process.argv.find((argument) => argument.startsWith(`--${name}`))?.split("=");
const rounds = countFlag("rounds", 5);
const names = flag("peers") ? (flag("peers")[1]?.split(",") ?? PEERS) : [];

// A shared machine's speed drifts, so each run of a peer is compared with ours just before and just after it.
const ours = [await measureOurs()];
const turns = new Map(names.map((name) => [name, []]));
for (const name of range(rounds).flatMap(() => names)) {
  const [before, peer] = [ours.at(-1), await measurePeer(name)];
  ours.push(await measureOurs());
  turns.get(name).push({ before, peer, after: ours.at(-1) });
}
while (ours.length < rounds) ours.push(await measureOurs());

const table = (figure) =>
  Object.fromEntries(
    [...turns].map(([name, all]) => [name, row((key) => median(all.map((turn) => figure(turn, key))))]),
  );
console.table({ batchpool: row((key) => median(ours.map((run) => run[key]))), ...table(({ peer }, key) => peer[key]) });
if (names.length > 0) {
  console.log("batchpool's figure divided by the peer's:");
  console.table(table(({ before, peer, after }, key) => (before[key] + after[key]) / 2 / peer[key]));
}

async function measureOurs() {
  return JSON.parse((await execa("node", [here("support/reference.js")])).stdout);
}

async function measurePeer(name) {
  const { stdout } = await execa(here("peers/run"), [name], { lines: true, stderr: "inherit" });
  const figures = stdout
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line))
    .find(({ encrypted }) => encrypted !== false);
  return { millionTasksPerS: figures.tasksPerSBatch256, ...figures };
}
