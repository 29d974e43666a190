// Runs the built package in /tmp/project, and keeps what it writes there in <version>/stored.json, by path.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { installStandIns } from "./stand-ins.js";

const PROJECT = "/tmp/project";
const root = join(import.meta.dirname, "../..");
const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

const SOURCES = {
  "package.json": '{ "type": "module" }',
  "model.js": `import { appendFileSync } from "node:fs";
export default function square(item) {
  if (item > Number(process.env.LAST_ITEM)) throw new Error("Not yet.");
  appendFileSync("computed.log", item + "\\n");
  return { square: item * item, big: BigInt(item), bytes: Float64Array.of(item) };
}`,
  "sweep.js": `import { Client, LocalCluster, moduleTask } from "batchpool";
import square from "./model.js";
const settings = { offset: 10, names: new Map([["a", 1]]) };
const tasks = {
  module: moduleTask(new URL("./model.js", import.meta.url)),
  closure: (item, factor) => square(item).square * factor + settings.offset,
};
const cluster = new LocalCluster({ cores: 1 });
const results = {};
for (const [name, task] of Object.entries(tasks)) {
  const options = { args: [2], checkpoint: process.argv[2] + "-" + name + ".ckpt" };
  results[name] = (await new Client(cluster).mapSettled(task, [1, 2, 3, 4], options)).map(({ value }) => value);
}
await cluster.close();
console.log(JSON.stringify(results, (_, value) => (typeof value === "bigint" ? value + "n" : value)));`,
  "main.js": 'import { isMasterJob } from "batchpool";\nconsole.log(isMasterJob());',
  "stats/slurm-7.out": "",
  "write.js": `import { readFileSync, writeFileSync } from "node:fs";
import { ensureScheduler, runStage, SLURMCluster, submitStage } from "batchpool";
import { jobStats } from "batchpool/slurm";
const jobs = [
  { name: "fit", command: "echo done; echo '{ \\"slope\\": 2 }' >fit.json", outputs: [{ path: "fit.json" }] },
  { name: "broken", command: "echo wrong >&2; exit 3" },
];
const results = await runStage("ended", jobs, { system: "local", directory: "stages" });
const queued = await submitStage("queued", jobs.slice(0, 1), { directory: "stages", request: { cores: 2 } });
const worker = { cores: 2, memory: "1GB", gpus: 0, processes: 1, resources: { licence: 2 }, walltime: "1h" };
const options = { ...worker, deathTimeout: "20s", nodeOptions: "--expose-gc", localDirectory: "/tmp/project/local", nodePath: "node" };
const cluster = new SLURMCluster(options);
writeFileSync("worker.sh", cluster.jobScript());
writeFileSync("master.sh", cluster.masterScript({ script: "main.js", requeue: true }));
const shared = { system: "slurm", cores: 2, jobs: 1, host: "127.0.0.1", nodePath: "node" };
const facts = { results, queued: queued.directory, stats: await jobStats("stats"), shared };
facts.queuedStage = await queued.status();
facts.stageQueue = readFileSync("bin/queue", "utf8");
writeFileSync("bin/queue", "");
facts.connectionFile = await ensureScheduler({ cluster: shared });
writeFileSync("facts.json", JSON.stringify(facts));`,
};

function readProject() {
  const paths = readdirSync(PROJECT).filter(
    (name) => !["node_modules", "bin", "write.js", "computed.log"].includes(name),
  );
  const files = { "bin/queue": readFileSync("bin/queue", "utf8") };
  for (const path of paths) {
    if (statSync(path).isDirectory()) paths.push(...readdirSync(path).map((name) => join(path, name)));
    else if (path.endsWith(".ckpt")) files[path] = { base64: readFileSync(path, "base64") };
    else files[path] = readFileSync(path, "utf8");
  }
  // Only what names the recording machine is replaced.
  const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  return JSON.stringify(files, null, 2)
    .replaceAll(new RegExp(`\\b${hostname()}\\b`, "g"), "login1")
    .replaceAll(boot, "00000000-0000-0000-0000-000000000000");
}

mkdirSync(PROJECT);
process.chdir(PROJECT);
process.env.PATH = installStandIns(join(PROJECT, "bin"));
const node = (args, env) => execFileSync(process.execPath, args, { env: { ...process.env, ...env }, encoding: "utf8" });
try {
  for (const name of ["package.json", "dist", "templates"]) {
    cpSync(join(root, name), join("node_modules/batchpool", name), { recursive: true });
  }
  symlinkSync(join(root, "node_modules"), "node_modules/batchpool/node_modules");
  mkdirSync("stats");
  for (const [path, text] of Object.entries(SOURCES)) writeFileSync(path, `${text}\n`);
  writeFileSync("sweep.out", node(["sweep.js", "complete"]));
  node(["sweep.js", "partial"], { LAST_ITEM: "2" });
  rmSync(".batchpool", { recursive: true });
  node(["write.js"]);
  while (!node(["node_modules/batchpool/dist/cli.js", "status"]).includes("PENDING"));
  writeFileSync(join(import.meta.dirname, version, "stored.json"), `${readProject()}\n`, { flag: "wx" });
} finally {
  node(["node_modules/batchpool/dist/cli.js", "stop"]);
  rmSync(PROJECT, { recursive: true });
}
