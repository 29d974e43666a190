import { writeFileSync } from "node:fs";
import { execa } from "execa";
import { describe, expect } from "vitest";
import { fixture, linesOf, range, squares, test, until } from "./support.js";

describe.concurrent("with a walltime of a minute", () => {
  test("150 s of five-second tasks complete, and none starts twice", async ({ rig }) => {
    const cluster = rig.slurm({ walltime: "00:01:00" });
    let mostJobs = 0;
    cluster.on("jobSubmitted", () => (mostJobs = Math.max(mostJobs, cluster.jobs.length)));
    await cluster.scale({ jobs: 1 });
    expect(await rig.map(cluster, 30, { ms: 5000 })).toEqual(squares(30));
    expect(rig.starts.map(({ x }) => x).sort((a, b) => a - b)).toEqual(range(30));
    expect(mostJobs).toBe(2);
    expect(rig.notices).toEqual([]);
  });

  test("an idle pool is not renewed until there is work", async ({ rig }) => {
    const sbatch = rig.counted("sbatch");
    const cluster = rig.slurm({ walltime: "00:01:00", submitCommand: sbatch.path });
    await cluster.scale({ jobs: 1 });
    const [{ id }] = cluster.jobs;
    await until(async () => (await rig.queue("all")).includes(`${id} COMPLETED`));
    await until(async () => (await rig.queue("all")).length === 0);
    expect(sbatch.calls()).toHaveLength(1);
    expect(await rig.map(cluster, 2, { ms: 0 })).toEqual([0, 1]);
  });

  test.for([{ walltime: "1m" }, { walltime: "1h", jobExtraDirectives: ["--time=1"] }])(
    "a task that never ends fails with that explanation, given %o",
    async (options, { rig }) => {
      const cluster = rig.slurm(options);
      await cluster.scale({ jobs: 1 });
      const explanation = { code: "UNSATISFIABLE", message: expect.stringContaining("walltime") };
      await expect(rig.map(cluster, 1)).rejects.toMatchObject(explanation);
    },
  );

  test("a master job carries on from its checkpoint after preemption, but not after scancel", async ({ rig }) => {
    const options = { script: fixture("resume.js"), args: [rig.directory], queue: "gpu", cores: 8, requeue: true };
    const { id, logPath } = await rig.slurm().submitMaster(options);
    await until(() => rig.starts.length === 3);
    await execa("sbatch", ["--partition=gpu", "--qos=urgent", "--output=/dev/null", "--wrap=true"]);
    await rig.restart(id);
    await until(() => linesOf(logPath).includes("results 0,1,4,9"));
    expect(rig.starts.map(({ x }) => x)).toEqual([0, 1, 2, 2, 3]);
    await execa("scancel", [id]);
    await until(async () => (await rig.queue("all")).includes(`${id} CANCELLED`));
  });

  test("a master job is requeued, but no more often than it may be", async ({ rig }) => {
    const script = rig.path("forever.mjs");
    writeFileSync(script, 'console.log("run", process.env.SLURM_RESTART_COUNT ?? 0); setInterval(() => {}, 1000);');
    const { id, logPath } = await rig.slurm().submitMaster({ script, walltime: "1m", requeue: true, maxRequeues: 1 });
    await until(() => linesOf(logPath).includes("run 0"));
    await rig.restart(id);
    await until(() => linesOf(logPath).some((line) => line.includes("maxRequeues")));
    expect(linesOf(logPath).filter((line) => line.startsWith("run"))).toEqual(["run 0", "run 1"]);
    expect(await rig.queue()).toEqual([`${id} RUNNING`]);
  });
});
