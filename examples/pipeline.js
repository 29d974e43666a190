// A small pipeline of commands and a function: each sample's reads are filtered and counted, and the counts are merged.
// It runs three times, to show that only what has changed is done again.
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Client } from "batchpool";
import { startCluster } from "./cluster.js";

// The files go in the working directory, not in /tmp, because the compute nodes must see them.
const directory = await mkdtemp("pipeline-");
const path = (name) => join(directory, name);
const samples = { liver: "ACGT\nNNNN\nACGT\n", brain: "TTGA\nACGT\n", heart: "TTGA\nANGT\n" };
await mkdir(path("reads"));
for (const [sample, reads] of Object.entries(samples)) await writeFile(path(`reads/${sample}`), reads);

async function merge(tables, output) {
  const totals = {};
  for (const table of tables) {
    for (const [, count, read] of (await readFile(table, "utf8")).matchAll(/(\d+) (\w+)/g)) {
      totals[read] = (totals[read] ?? 0) + Number(count);
    }
  }
  await writeFile(output, JSON.stringify(totals));
}

async function runPipeline(client, title) {
  const steps = [];
  const tables = [];
  for (const sample of Object.keys(samples)) {
    const [reads, clean, table] = ["reads", "clean", "counts"].map((folder) => path(`${folder}/${sample}`));
    const filter = { name: `filter ${sample}`, inputs: [reads], outputs: [clean], stdout: { file: clean } };
    steps.push(client.exec("grep", ["-v", "N", reads], filter));
    // This waits for the filter, because that makes its input.
    const count = { name: `count ${sample}`, inputs: [clean], outputs: [table], log: path(`logs/${sample}`) };
    steps.push(client.exec("sh", ["-c", 'sort "$0" | uniq -c >"$1"', clean, table], count));
    tables.push(table);
  }
  const totals = path("totals.json");
  steps.push(client.with({ inputs: tables, outputs: [totals] }).submit(merge, tables, totals));

  await Promise.all(steps);
  const ran = (await Promise.all(steps.map((step) => step.info()))).filter(({ state }) => state === "done");
  console.log(`${title}: ${await readFile(totals, "utf8")} after ${ran.map(({ name }) => name).join(", ")}`);
}

const cluster = await startCluster();
try {
  const client = new Client(cluster);
  await runPipeline(client, "First run");
  await writeFile(path("reads/brain"), "TTGA\n");
  await runPipeline(client, "New reads");
  // The filter drops this read, so its output is as before, and nothing after it runs.
  await writeFile(path("reads/heart"), `${samples.heart}NNNN\n`);
  await runPipeline(client, "A bad read");
} finally {
  await cluster.close();
  await rm(directory, { recursive: true });
}
