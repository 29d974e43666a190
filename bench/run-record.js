// The record of a map of a million tasks, of which a thousand fail: its size, and how long the commands take to read it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { medianSeconds, range, round, withWorkers } from "./support/measure.js";

const TASKS = 1_000_000;
const FAILURES = 1000;
const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));

function check(index) {
  if (index % (TASKS / FAILURES) === 0) throw new Error(`no sample ${index}`);
}

const run = await withWorkers(2, async (client, cluster) => {
  await client.mapSettled(check, range(TASKS), { progress: false });
  return dirname(cluster.connectionFile);
});
const batchpool = (...words) => execFileSync("node", [CLI, ...words], { maxBuffer: Infinity, stdio: "pipe" });
assert.equal(JSON.parse(batchpool("tasks", run, "--failed", "--json")).length, FAILURES);

const record = join(run, "record");
const files = readdirSync(record, { recursive: true })
  .map((name) => statSync(join(record, name)))
  .filter((stats) => stats.isFile());
console.log(`${files.length} files, ${round(files.reduce((sum, { size }) => sum + size, 0) / 2 ** 20)} MiB`);

const commands = {
  "--version": ["--version"],
  "tasks --failed": ["tasks", run, "--failed"],
  runs: ["runs", "--directory", dirname(run)],
  report: ["report", run, "--output", join(run, "report.html")],
};
const rows = {};
for (const [name, words] of Object.entries(commands)) {
  rows[name] = { seconds: round(await medianSeconds(5, () => batchpool(...words))) };
}
console.table(rows);
