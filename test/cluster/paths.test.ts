import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { Client, connect, HTCondorCluster, LocalCluster, openStage, runStage, SLURMCluster } from "batchpool";
import { readJobScript } from "batchpool/slurm";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { scratchDirectory } from "../support/scratch.js";
import { ROOT } from "../support/user-project.js";

afterEach(() => void vi.unstubAllEnvs());

function newHome() {
  const home = scratchDirectory();
  vi.stubEnv("HOME", home);
  return home;
}

test("~ is the home directory in a job's paths", () => {
  const home = newHome();
  const cluster = new SLURMCluster({
    directory: "~/d",
    logDirectory: "~/l",
    localDirectory: "~/t",
    nodePath: "~/node",
  });
  const scripts = [
    cluster.jobScript(),
    cluster.addPool("big", { logDirectory: "~/pool", workerCommand: ["~/worker"] }).jobScript(),
    cluster.masterScript({ script: "~/main.js" }),
    new HTCondorCluster({ transferFiles: ["~/data"] }).jobScript(),
  ].join("\n");
  for (const path of ["d/", "l/worker-", "t", "node", "pool/worker-", "worker", "main.js", "l/master-", "data"]) {
    expect(scripts).toContain(`${home}/${path}`);
  }
  expect(scripts).not.toContain("~");
});

test("~ is the home directory in the paths of files that are read", async () => {
  const home = newHome();
  writeFileSync(join(home, "job.sh"), "#!/bin/bash\n#SBATCH -A lab\n");
  writeFileSync(join(home, "jobqueue.yaml"), "jobqueue: { slurm: { account: lab } }");
  expect(SLURMCluster.fromConfig("~/jobqueue.yaml").jobScript()).toContain("--account=lab");
  expect(SLURMCluster.fromScript("~/job.sh").jobScript()).toContain("--account=lab");
  expect((await readJobScript("~")).path).toBe(join(home, "job.sh"));
});

test("~ is the home directory for a running cluster, whose directories keep the set-group-id bit", async () => {
  const home = newHome();
  chmodSync(home, 0o2775);
  writeFileSync(join(home, "in"), "text");
  symlinkSync("/bin/cat", join(home, "cat"));
  const cluster = new LocalCluster({ cores: 1, directory: "~/pool" });
  onTestFinished(() => cluster.close());
  await new Client(cluster).map((x) => x, [1], { checkpoint: "~/map.ckpt" });
  const client = await connect(cluster.connectionFile.replace(home, "~"));
  await client.exec("~/cat", [], { cwd: "~", inputFile: "~/in", stdout: { file: "~/out" } });
  await client.close();
  await cluster.report("~/report.html");

  expect(readFileSync(join(home, "out"), "utf8")).toBe("text");
  expect(readdirSync(home)).toEqual(expect.arrayContaining(["map.ckpt", "pool", "report.html"]));
  expect(existsSync("~")).toBe(false);
  expect(statSync(dirname(cluster.connectionFile)).mode & 0o7777).toBe(0o2700);
});

test("~ is the home directory for a stage, whose job's cwd is made", async () => {
  const home = newHome();
  const outputs = [{ path: "~/out/place" }];
  const job = {
    name: "a",
    command: 'pwd >"$BATCHPOOL_JOB_OUTPUTS/place"',
    cwd: "~/new/run",
    outputDirectory: "~/out",
    outputs,
  };
  await runStage("s", [job], { system: "local", directory: "~/stages" });
  expect(readFileSync(join(home, "out/place"), "utf8")).toBe(`${home}/new/run\n`);
  const [name] = readdirSync(join(home, "stages"));
  expect((await openStage(`~/stages/${name}`)).directory).toBe(join(home, "stages", name));
});

test("job scripts reach the project and the package through the link that the user came by", () => {
  const link = join(scratchDirectory(), "data/project");
  mkdirSync(dirname(link));
  symlinkSync(ROOT, link);
  vi.stubEnv("PWD", link);
  const cluster = new SLURMCluster({ logDirectory: "logs" });
  const scripts = cluster.jobScript() + cluster.masterScript({ script: "main.js", nodeOptions: [] });
  for (const path of [" ", "/logs/worker-", "/dist/worker.cjs", "/.batchpool/", "/dist/guardian.js", "/main.js"]) {
    expect(scripts).toContain(link + path);
  }
  expect(cluster.jobScript()).not.toContain(ROOT);
});

test("an empty account, QOS or constraint means none, also over the cluster's", () => {
  const none = { account: "", qos: "", constraint: "" };
  const cluster = new SLURMCluster({ account: "lab", qos: "high", constraint: "avx2" });
  const scripts = [
    new SLURMCluster(none).jobScript(),
    cluster.addPool("free", none).jobScript(),
    cluster.masterScript({ script: "main.js", ...none }),
  ];
  expect(scripts.join()).not.toMatch(/--account|--qos|--constraint/);
});
