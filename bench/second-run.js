// From a script's start to its first result: alone, starting a shared scheduler, and reusing it.
// With --slurm, the workers are Slurm jobs.
import { deepStrictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const RUNS = 15;
const here = fileURLToPath(new URL(".", import.meta.url));
const onSlurm = process.argv.includes("--slurm");
// Nodes must see it, which they may not /tmp.
const project = mkdtempSync(join(here, ".second-run-"));
const options = { cores: 2, directory: join(project, "clusters") };
const cluster = { system: onSlurm ? "slurm" : "local", ...options };

// The time is printed with the result, so that a script's exit is not counted.
const FIRST_RESULT = `
  const result = await client.submit((x) => [x * x, process.env.BATCHPOOL_JOB_ID, process.ppid], 7);
  console.log(JSON.stringify({ at: Date.now(), result }));`;
const ALONE = `
  import { Client, ${onSlurm ? "SLURMCluster" : "LocalCluster"} as Cluster } from "batchpool";
  const cluster = new Cluster(${JSON.stringify(options)});
  await cluster.scale({ jobs: 1 });
  const client = new Client(cluster);
  ${FIRST_RESULT}
  await cluster.close();`;
const SHARED = `
  import { connect, ensureScheduler } from "batchpool";
  const client = await connect(await ensureScheduler(${JSON.stringify({ project, cluster })}));
  ${FIRST_RESULT}`;
const NOTHING = "console.log(JSON.stringify({ at: Date.now() }))";

const env = { ...process.env, BATCHPOOL_SCHEDULER: undefined };
const node = (...args) => execFileSync(process.execPath, args, { cwd: here, env, encoding: "utf8" });

function run(source) {
  const start = Date.now();
  const { at, result } = JSON.parse(node("--input-type=module", "--eval", source));
  return { ms: at - start, result };
}

function row(runs) {
  const times = runs.map(({ ms }) => ms).sort((a, b) => a - b);
  return { runs: times.length, "median, ms": times[times.length >> 1], "slowest, ms": times.at(-1) };
}

const repeat = (count, source) => Array.from({ length: count }, () => run(source));

try {
  const alone = repeat(3, ALONE);
  const first = run(SHARED);
  const later = repeat(RUNS, SHARED);
  for (const { result } of [...alone, first]) deepStrictEqual(result[0], 49);
  // The same job, and the same worker.
  for (const { result } of later) deepStrictEqual(result, first.result);
  console.log(`Workers: ${cluster.system}`);
  console.table({
    "a cluster of its own": row(alone),
    "shared, first run": row([first]),
    "shared, later runs": row(later),
    "node doing nothing": row(repeat(RUNS, NOTHING)),
  });
} finally {
  node(join(here, "../dist/cli.js"), "stop", project);
  rmSync(project, { recursive: true });
}
