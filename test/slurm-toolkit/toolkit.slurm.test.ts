import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Client, SLURMCluster } from "batchpool";
import { availableNodes, jobStats, listNodes, listPartitions } from "batchpool/slurm";
import { execa } from "execa";
import { expect, test } from "vitest";
import { scratchDirectory } from "../support/scratch.js";

const PATIENCE = { timeout: 60_000, interval: 300 };
const batchpool = (...args) => execa(process.execPath, [resolve("dist/cli.js"), ...args], { reject: false });
const sbatch = async (cwd, ...args) => (await execa("sbatch", ["--parsable", ...args], { cwd })).stdout;

test("what jobs hold, and a drained node, are not free", async () => {
  // Without `exec`, scancel may reach `sleep` first, and the shell then exits with a code of its own.
  const id = await sbatch(scratchDirectory(), "-pgpu", "--gres=gpu:1", "-c2", "--wrap=exec sleep 300");
  await execa("scontrol", ["update", "node=node3", "state=drain", "reason=test"]);
  await expect
    .poll(() => listNodes({ states: ["mix"] }), PATIENCE)
    .toMatchObject([
      {
        cluster: "lab",
        hostname: "node4",
        cpus: { allocated: 2, idle: 6, total: 8 },
        gpus: [{ type: "a100", total: 2, idle: 1 }],
      },
    ]);
  expect((await availableNodes()).lab.batch.map(({ hostname }) => hostname)).toEqual(["node1", "node2"]);
  expect((await batchpool("nodes")).stdout).toMatch(/node3 +batch +drained +0\/8/);
  await execa("scancel", [id]);
  await expect
    .poll(() => jobStats(id), PATIENCE)
    .toMatchObject({ state: "CANCELLED", nodes: ["node4"], exitCode: null });
});

test("partitions have their limits, and check holds a script to them", async () => {
  expect(await listPartitions()).toMatchObject([
    {
      name: "batch",
      isDefault: true,
      nodes: 3,
      cpusPerNode: 8,
      memoryBytes: 16_000 * 2 ** 20,
      timeLimitSeconds: 86_400,
    },
    { name: "debug", isDefault: false, timeLimitSeconds: 300 },
    { name: "gpu", gpusPerNode: 2 },
  ]);
  expect((await batchpool("partitions")).stdout).toMatch(/debug +up +2 +8 .* 5m/);
  const path = join(scratchDirectory(), "job.sh");
  writeFileSync(path, "#!/bin/sh\n#SBATCH -p debug -t 10 --bogus\n");
  const { exitCode, stdout } = await batchpool("check", path, "--json");
  expect([exitCode, JSON.parse(stdout).problems]).toMatchObject([
    1,
    [{ kind: "option" }, { kind: "time", fits: ["batch", "gpu"] }],
  ]);
  writeFileSync(path, "#!/bin/sh\n#SBATCH -p debug -t 5\n");
  expect(await batchpool("check", path)).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("OK") });
});

test("a job's figures are found from its directory, and an array's are summed up", async () => {
  const directory = scratchDirectory();
  const hungry = `${process.execPath} -e 'const held = Buffer.alloc(2e8, 1); setTimeout(() => held, 4000)'`;
  // The job waits to be let go, since `jobStats` can take seconds while a new job's record is a stub.
  const id = await sbatch(directory, "--mem=1000", `--wrap=${hungry}; until [ -e go ]; do sleep 0.1; done; exit 3`);
  expect((await jobStats(id)).isFinished).toBe(false);
  writeFileSync(join(directory, "go"), "");
  const array = await sbatch(scratchDirectory(), "-a0-2", "--wrap=exit $SLURM_ARRAY_TASK_ID");
  // The memory is in the record of a step, which can close after the job's.
  await expect
    .poll(() => jobStats(id), PATIENCE)
    .toMatchObject({ state: "FAILED", exitCode: 3, maxRssBytes: expect.any(Number), unknown: {} });
  const stats = await jobStats(directory);
  expect(stats.maxRssBytes).toBeGreaterThan(2e8);
  expect(stats.memoryEfficiency).toBeCloseTo(stats.maxRssBytes / 2 ** 20 / 1000);
  expect((await batchpool("stats", directory)).stdout).toContain("FAILED, exit code 3");
  await expect
    .poll(() => jobStats(array), PATIENCE)
    .toMatchObject({ state: "FAILED", parts: [{ exitCode: 0 }, {}, { exitCode: 2 }] });
  await expect(jobStats(99_999)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("a script that works becomes a cluster", async () => {
  const directory = scratchDirectory();
  const path = join(directory, "job.sh");
  writeFileSync(path, "#!/bin/bash\n#SBATCH -p debug -t 4 -c2 --mem-per-cpu=300\nexport RUN=7\nsrun ./simulate\n");
  const cluster = SLURMCluster.fromScript(path, { directory });
  try {
    await cluster.scale({ jobs: 1 });
    const read = () => ["RUN", "SLURM_JOB_PARTITION", "SLURM_MEM_PER_CPU"].map((name) => process.env[name]);
    expect(await new Client(cluster).submit(read)).toEqual(["7", "debug", "300"]);
    expect(cluster.workers[0].resources.cores).toBe(2);
  } finally {
    await cluster.close();
  }
});
