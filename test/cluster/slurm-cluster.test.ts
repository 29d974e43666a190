import { readdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Client, createBatchSystem, SLURMCluster } from "batchpool";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchDirectory } from "../support/scratch.js";

const directivesOf = (script) => script.match(/(?<=^#SBATCH ).*/gm).filter((line) => !line.startsWith("--output"));
const lastLine = (script) => script.trimEnd().split("\n").at(-1);

test("the job script follows from the options, and making it does no I/O", () => {
  const directory = scratchDirectory();
  const cluster = new SLURMCluster({
    ...{ directory, cores: 8, processes: 4, memory: "1.5GB", gpus: 1, resources: { licence: 2 }, walltime: "90m" },
    ...{ partition: "gpu", account: "lab", qos: "long", constraint: "avx", jobName: "sweep", deathTimeout: "2m" },
    ...{ nodePath: "/opt/my node", nodeOptions: ["--expose-gc"], localDirectory: "$TMPDIR/a b" },
  });
  expect(cluster.jobScript()).toBe(`#!/usr/bin/env bash
#SBATCH --job-name=sweep
#SBATCH --partition=gpu
#SBATCH --account=lab
#SBATCH --qos=long
#SBATCH --constraint=avx
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=1536M
#SBATCH --gres=gpu:1
#SBATCH --time=01:30:00
#SBATCH --output=${dirname(cluster.connectionFile)}/worker-%j.log

export BATCHPOOL_JOB_ID="$SLURM_JOB_ID"
export BATCHPOOL_JOB_START="$(date +%s)"
cd ${process.cwd()} || exit

exec '/opt/my node' ${resolve("dist/worker.cjs")} ${cluster.connectionFile} --pool default --cores 8 --memory 1536MiB \
--gpus 1 --processes 4 --death-timeout 120s --walltime 5400s --resources=licence=2 --node-options=--expose-gc \
--local-directory "$TMPDIR"'/a b'
`);
  expect(readdirSync(directory)).toEqual([]);
});

test("jobCpu and jobMem change the request, and not the worker", () => {
  const script = new SLURMCluster({ cores: 2, memory: "1GB", jobCpu: 4, jobMem: "0" }).jobScript();
  expect(directivesOf(script)).toEqual(expect.arrayContaining(["--cpus-per-task=4", "--mem=0M"]));
  expect(lastLine(script)).toContain("--cores 2 --memory 1024MiB");
});

test("workerCommand replaces node and the worker's program", () => {
  const cluster = new SLURMCluster({ workerCommand: "apptainer exec $IMAGE batchpool worker" });
  expect(lastLine(cluster.jobScript())).toBe(
    `exec apptainer exec $IMAGE batchpool worker ${cluster.connectionFile} --pool default`,
  );
});

test("a worker is not told a walltime that its job does not ask for", () => {
  expect(new SLURMCluster({ walltime: "1h", jobExtraDirectives: ["-t 5"] }).jobScript()).not.toContain("--walltime");
});

test("a pool inherits the cluster's options, but for those that follow from its own", () => {
  const cluster = new SLURMCluster({ cores: 8, processes: 8, partition: "batch", account: "lab" });
  expect(directivesOf(cluster.addPool("gpu", { queue: "gpu", cores: 2, gpus: 2 }).jobScript()).join(" ")).toBe(
    "--job-name=batchpool-gpu --partition=gpu --account=lab --nodes=1 --ntasks=1 --cpus-per-task=2 --gres=gpu:2",
  );
  expect(() => cluster.addPool("gpu")).toThrow(/such a pool already/);
  expect(() => cluster.addPool("../x")).toThrow(/Name a pool/);
  expect(() => cluster.addPool("x", { interface: "ib0" })).toThrow(/`interface`/);
});

test.for([
  [{ job_extra_directives: [] }, /Did you mean `jobExtraDirectives`/],
  [{ memory: 16 }, /`memory`: 16\. .*"16GB"/],
  [{ cores: 2, processes: 4 }, /`processes`: 4\. It is above `cores` \(2\)/],
  [{ queue: "a", partition: "b" }, /Give only one/],
  [{ jobName: "a\nb" }, /`jobName`.*one line/],
  [{ port: "9100-9000" }, /`port`.*range/],
  [{ host: "login:9000" }, /`host`.*`port`/],
  [{ pollInterval: "0s" }, /above zero/],
])("%o is an INVALID_OPTION", ([options, message]) => {
  const expected = { code: "INVALID_OPTION", message: expect.stringMatching(message) };
  expect(() => new SLURMCluster(options)).toThrow(expect.objectContaining(expected));
});

test.for([
  ["scale", 4, /scale\(\{ jobs: 4 \}\)/],
  ["scale", {}, /Give `jobs`, `cores` or `memory`/],
  ["scale", { memory: "1GB" }, /no `memory` option/],
  ["adapt", { minimumJobs: 2, maximumJobs: 1 }, /above `maximumJobs`/],
  ["adapt", { idleTimeout: 60 }, /`idleTimeout`: 60/],
])("%s(%o) rejects", async ([method, options, message]) => {
  await expect(new SLURMCluster({ interface: "lo" })[method](options)).rejects.toThrow(message);
});

test("a task that starts a cluster rejects if the cluster cannot start", async () => {
  const client = new Client(new SLURMCluster({ interface: "absent0", directory: scratchDirectory() }));
  await expect(client.submit(() => 1)).rejects.toMatchObject({ code: "INVALID_OPTION" });
});

describe("a pool that stops", () => {
  function refusedCluster() {
    const submitCommand = ["sh", "-c", "echo no such partition >&2; exit 1"];
    const cluster = new SLURMCluster({ interface: "lo", directory: scratchDirectory(), submitCommand });
    onTestFinished(() => cluster.close());
    return { cluster, notice: new Promise((resolve) => cluster.once("notice", resolve)) };
  }

  test.for([
    ["scale", (cluster) => cluster.scale({ jobs: 4 })],
    ["a task", (cluster) => cluster.adapt().then(() => new Client(cluster).submit(() => 1))],
  ])("leaves its cause to %s", async ([, use]) => {
    const { cluster, notice } = refusedCluster();
    await expect(use(cluster)).rejects.toThrow("no such partition");
    expect(await notice).toMatch(/has stopped.*called again\.$/);
  });

  test("gives its cause when the work waits for another pool", async () => {
    const { cluster, notice } = refusedCluster();
    cluster.addPool("spare");
    await cluster.adapt();
    void new Client(cluster).submit(() => 1).catch(() => undefined);
    expect(await notice).toMatch(/has stopped[^]*no such partition/);
  });
});

test.for([
  [["local", { spool: "/tmp" }], "system"],
  [["slurm", { submitCommand: "sbatch" }], "settings.submitCommand"],
])("createBatchSystem refuses %j", ([args, option]) => {
  expect(() => createBatchSystem(...args)).toThrow(expect.objectContaining({ code: "INVALID_OPTION", option }));
});

describe("a master job", () => {
  const cluster = new SLURMCluster({
    ...{ cores: 64, memory: "200GB", gpus: 4, nodes: 2, walltime: "1h", queue: "batch", qos: "long" },
    ...{ jobExtraDirectives: ["--exclusive", "-A lab", "--gres=gpu:a100:4"], jobScriptPrologue: ["module load node"] },
  });

  test("inherits where it is queued, and not the workers' size", () => {
    const script = cluster.masterScript({ script: "/a b.js", args: ["$x"] });
    expect(directivesOf(script).join(" ")).toBe(
      "--job-name=batchpool-master --partition=batch --qos=long --nodes=1 --ntasks=1 --cpus-per-task=2 " +
        "--time=24:00:00 --no-requeue -A lab",
    );
    expect(script).toMatch(/^module load node$[^]*'\/a b\.js' '\$x' &$/m);
  });

  test("can override each of those, and runs once however many nodes it has", () => {
    const options = { queue: "long", account: "me", cores: 1, nodes: 4, walltime: "2-0", jobScriptPrologue: [] };
    const script = cluster.masterScript({ script: "/a.js", ...options });
    expect(directivesOf(script).join(" ")).toBe(
      "--job-name=batchpool-master --partition=long --account=me --qos=long --nodes=4 --ntasks-per-node=1 " +
        "--cpus-per-task=1 --time=48:00:00 --no-requeue",
    );
    expect(script).not.toMatch(/module load|srun/);
  });

  test("needs a script that exists", async () => {
    await expect(cluster.submitMaster({ script: "/no/such.js" })).rejects.toThrow(/no file \/no\/such\.js/);
  });
});

test("a command line as `nodePath` points to `launcher`, and a path with a space is still a path", () => {
  for (const nodePath of ["srun node", "/bin/sh node", "node --expose-gc"]) {
    expect(() => new SLURMCluster({ nodePath })).toThrow(/`nodePath`.*`launcher`.*`nodeOptions`/);
  }
  expect(new SLURMCluster({ nodePath: "/opt/my tools/node" }).jobScript()).toContain("'/opt/my tools/node'");
});
