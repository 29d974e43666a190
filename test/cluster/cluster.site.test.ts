import { afterEach, beforeAll, expect, test } from "vitest";
import { installAtSite, runAtSite, siteLab } from "../lab/site.js";

const MiB = 2 ** 20;

beforeAll(installAtSite, 180_000);
afterEach(async () => expect(await siteLab("run", "squeue", "--noheader")).toBe(""));

test("two jobs run as an ordinary user over NFS, and each worker takes what its cgroup has", async () => {
  const { tasks, workers } = await runAtSite(
    "two-jobs",
    `import { execSync } from "node:child_process";
    import { availableParallelism, userInfo } from "node:os";
    import { Client, SLURMCluster } from "batchpool";

    // Without Slurm's variables for memory, only the cgroup can tell it.
    const cluster = new SLURMCluster({ jobScriptPrologue: ["unset SLURM_MEM_PER_CPU SLURM_MEM_PER_NODE"] });
    await cluster.scale({ jobs: 2 });
    await cluster.waitForWorkers(2);
    const look = () => ({
      user: userInfo().username,
      fileSystem: execSync("stat -f -c %T .").toString().trim(),
      cpus: availableParallelism(),
    });
    const tasks = await new Client(cluster, { progress: false }).map(look, [0, 1]);
    const { workers } = cluster;
    await cluster.close();
    console.log(JSON.stringify({ tasks, workers }));`,
  );
  // The site's default is one core, which has two threads, and 500 MiB for each.
  const seen = { user: "user", fileSystem: "nfs", cpus: 2 };
  const given = { resources: { cores: 2, memoryBytes: 1000 * MiB, gpus: 0 } };
  expect(tasks).toEqual([seen, seen]);
  expect(workers).toMatchObject([given, given]);
});

test("a failing `module load` is named with its exit code, from a log named after the node, and jobStats finds it without accounting", async () => {
  const { code, message, stats } = await runAtSite(
    "failing-prologue",
    `import { execSync } from "node:child_process";
    import { SLURMCluster } from "batchpool";
    import { jobStats } from "batchpool/slurm";

    const cluster = new SLURMCluster({ jobName: "failing", memory: "300MB", 
      jobScriptPrologue: ["source /usr/share/lmod/lmod/init/bash", "module load nope/1.0"],
      jobExtraDirectives: ["--output=%N-%j.out"] });
    await cluster.scale({ jobs: 1 });
    const { code, message } = await cluster.waitForWorkers(1).catch((error) => error);
    await cluster.close();
    const [id] = execSync("squeue -h -t failed -n failing -o %i").toString().split("\\n");
    console.log(JSON.stringify({ code, message, stats: await jobStats(id) }));`,
  );
  expect(code).toBe("JOB_FAILED");
  expect(message).toMatch(/code 1\b[^]*node\d-\d+\.out[^]*Lmod[^]*failed with status 1 at: module load nope\/1\.0/);
  expect(stats).toMatchObject({ state: "FAILED", exitCode: 1, cpus: 2, memoryBytes: 300 * MiB, unknown: {} });
});
