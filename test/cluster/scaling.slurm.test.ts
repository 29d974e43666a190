import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Client } from "batchpool";
import { execa } from "execa";
import { describe, expect } from "vitest";
import { range, squares, test, until } from "./support.js";

const LATER = ["--begin=now+1hour"];

describe.concurrent("SLURMCluster", () => {
  test("runs a map with a site's options, and leaves nothing in the queue", async ({ rig }) => {
    const cluster = rig.slurm({
      ...{ cores: 4, processes: 2, memory: "2GB", queue: "batch", walltime: "00:10:00" },
      ...{ shebang: "#!/bin/bash --login", jobDirectivesSkip: ["--mem"], jobExtraDirectives: ['--account="root"'] },
      ...{ jobScriptPrologue: ["export RUN=7"], launcher: "srun", localDirectory: "$PWD", interface: "ib0" },
    });
    await cluster.scale({ jobs: 3 });
    expect(await rig.queue()).toHaveLength(3);
    const client = new Client(cluster);
    expect(await client.map((x) => x * x, range(1000))).toEqual(squares(1000));
    expect(await client.submit(() => [process.env.RUN, process.cwd()])).toEqual(["7", process.cwd()]);

    await cluster.waitForWorkers(3);
    for (const { address, resources } of cluster.workers) {
      expect(address).toMatch(/^10\.78\.0\.10:/);
      expect(resources).toMatchObject({ cores: 4, processes: 2, memoryBytes: 2 * 1024 ** 3 });
    }
    const [{ logPath }] = cluster.jobs;
    expect(readFileSync(`${dirname(logPath)}/worker-default.sh`, "utf8")).toBe(cluster.jobScript());
    await until(() => readFileSync(logPath, "utf8").includes("Joined"));
    await cluster.close();
    expect(await rig.queue()).toEqual([]);
    expect(readFileSync(logPath, "utf8")).toContain("Joined");
  });

  test("takes a worker's size from Slurm, and the best address, when the options leave them open", async ({ rig }) => {
    const cluster = rig.slurm({ cores: undefined, jobCpu: 2, jobMem: "700MB" });
    await cluster.scale({ jobs: 1 });
    expect(await new Client(cluster).with({ cores: 2 }).submit(() => 1)).toBe(1);
    expect(cluster.workers).toMatchObject([
      { address: expect.stringMatching(/^10\.78\./), resources: { cores: 2, memoryBytes: 700 * 1024 ** 2 } },
    ]);
    await expect(new Client(cluster).with({ cores: 3 }).submit(() => 1)).rejects.toMatchObject({
      code: "UNSATISFIABLE",
    });
  });

  test("copes with odd characters in its paths, and runs the epilogue on close", async ({ rig }) => {
    const directory = rig.path(`a b#c 100%j $(false) "d'`);
    const cluster = rig.slurm({ directory, jobScriptEpilogue: [`sleep 1 && echo done > ${rig.path("starts")}`] });
    await cluster.scale({ jobs: 1 });
    await cluster.waitForWorkers(1);
    await until(() => readFileSync(cluster.jobs[0].logPath, "utf8").includes("Joined"));
    await cluster.close();
    await until(() => rig.starts.length === 1);
  });

  test("runs the epilogue on close, also if the signal comes well after scancel has returned", async ({ rig }) => {
    // A stand-in for a busy controller.
    const cancelCommand = rig.program("scancel", '(sleep 0.5; scancel "$@") > /dev/null 2>&1 &');
    const cluster = rig.slurm({ cancelCommand, jobScriptEpilogue: [`sleep 2 && echo done > ${rig.path("starts")}`] });
    await cluster.scale({ jobs: 1 });
    await cluster.waitForWorkers(1);
    await cluster.close();
    await until(async () => (await rig.queue("RUNNING,COMPLETING")).length === 0);
    expect(rig.starts).toHaveLength(1);
  });

  test("runs the epilogue of a draining job on close, although that ends its last task", async ({ rig }) => {
    const cancelCommand = rig.program("scancel", '(sleep 0.5; scancel "$@") > /dev/null 2>&1 &');
    const cluster = rig.slurm({ cancelCommand, jobScriptEpilogue: [`sleep 2 && touch ${rig.path("epilogue")}`] });
    await cluster.scale({ jobs: 1 });
    const rejection = rig.map(cluster, 1).catch(({ code }) => code);
    await until(() => rig.starts.length === 1);
    await cluster.scale({ jobs: 0 });
    await until(() => cluster.workers[0].draining);
    await cluster.close();
    expect(await rejection).toBe("CLOSED");
    await until(async () => (await rig.queue("RUNNING,COMPLETING")).length === 0);
    expect(existsSync(rig.path("epilogue"))).toBe(true);
  });

  /** Closes a cluster that has retired one of its two jobs, as soon as that job's epilogue has begun. */
  async function closeDuringEpilogue(rig, rest) {
    const cluster = rig.slurm({ jobScriptEpilogue: [`mkdir ${rig.path("begun")} || exit`, rest] });
    await cluster.scale({ jobs: 2 });
    await cluster.waitForWorkers(2);
    await cluster.scale({ jobs: 1 });
    await until(() => existsSync(rig.path("begun")));
    const notices = [];
    cluster.on("notice", (notice) => notices.push(notice));
    return { closing: cluster.close(), notices };
  }

  test("lets an epilogue that has begun finish on close, and cancels the other jobs meanwhile", async ({ rig }) => {
    const [gate, done] = [rig.path("go-on"), rig.path("done")];
    const rest = `sh -c 'until [ -e ${gate} ]; do sleep 0.1; done; touch ${done}'`;
    const { closing, notices } = await closeDuringEpilogue(rig, rest);
    await until(async () => notices.length > 0 && (await rig.queue("RUNNING,COMPLETING")).length === 1);
    writeFileSync(gate, "");
    await closing;
    expect(existsSync(done)).toBe(true);
    expect(notices).toEqual([expect.stringMatching(/^Waiting up to 30s for the epilogue of job \d+\.$/)]);
  });

  test("cancels an epilogue that outlasts its time on close, and says so", async ({ rig }) => {
    const { closing, notices } = await closeDuringEpilogue(rig, "sleep 600");
    await closing;
    expect(notices.at(-1)).toMatch(/^Cancelling job \d+, whose epilogue/);
    await until(async () => (await rig.queue("RUNNING,COMPLETING")).length === 0);
  });

  test("scales down by draining, and kills no task", async ({ rig }) => {
    const cluster = rig.slurm();
    await cluster.scale({ cores: 3 });
    await cluster.waitForWorkers(3);
    const results = rig.map(cluster, 2);
    await until(() => rig.starts.length === 2);
    await cluster.scale({ jobs: 0 });
    await until(async () => (await rig.queue()).length === 2);
    expect(await rig.queue()).toEqual(rig.starts.map(({ jobId }) => `${jobId} RUNNING`).sort());
    rig.openGate();
    expect(await results).toEqual([0, 1]);
    await until(async () => (await rig.queue()).length === 0);
    expect(rig.starts).toHaveLength(2);
  });

  test("adapts from no jobs to its maximum and back", async ({ rig }) => {
    const sbatch = rig.counted("sbatch");
    const cluster = rig.slurm({ submitCommand: sbatch.path });
    await cluster.adapt({ maximumJobs: 3, idleTimeout: "3s" });
    expect(sbatch.calls()).toEqual([]);
    const results = rig.map(cluster, 60);
    await cluster.waitForWorkers(3);
    rig.openGate();
    expect(await results).toEqual(squares(60));
    await until(async () => (await rig.queue()).length === 0);
    expect(sbatch.calls()).toHaveLength(3);
    expect(await rig.map(cluster, 1)).toEqual([0]);
  });

  test("makes the log directory again if it was removed", async ({ rig }) => {
    const cluster = rig.slurm({ logDirectory: rig.path("logs"), jobExtraDirectives: LATER });
    await cluster.scale({ jobs: 1 });
    rmSync(rig.path("logs"), { recursive: true });
    await cluster.scale({ jobs: 2 });
    expect(existsSync(rig.path("logs"))).toBe(true);
  });

  test("treats a QOS's job limit as back-pressure", async ({ rig }) => {
    const cluster = rig.slurm({ qos: "limited" });
    await cluster.scale({ jobs: 4 });
    const results = rig.map(cluster, 10);
    await until(() => rig.starts.length === 2);
    await execa("scancel", [cluster.jobs[0].id]);
    await until(() => new Set(rig.starts.map(({ jobId }) => jobId)).size === 3);
    rig.openGate();
    expect(await results).toEqual(squares(10));
    expect(rig.notices).toEqual([expect.stringContaining("QOSMaxSubmitJobPerUserLimit")]);
  });

  test("grows by 100 jobs with one sbatch, retires single elements, and closes with one scancel", async ({ rig }) => {
    const [sbatch, scancel] = [rig.counted("sbatch"), rig.counted("scancel")];
    const cluster = rig.slurm({
      ...{ jobArray: true, jobExtraDirectives: LATER },
      ...{ submitCommand: sbatch.path, cancelCommand: scancel.path },
    });
    await cluster.scale({ jobs: 100 });
    expect(await rig.queue()).toHaveLength(100);
    const [first, second] = cluster.jobs;
    for (const { id } of [first, second]) await execa("scontrol", ["update", `job=${id}`, "StartTime=now"]);
    await cluster.waitForWorkers(2);
    await cluster.scale({ jobs: 99 });
    expect(await rig.queue()).toHaveLength(99);
    await cluster.scale({ jobs: 2 });
    expect(await rig.queue()).toEqual([`${first.id} RUNNING`, `${second.id} RUNNING`]);
    expect(await rig.map(cluster, 4, { ms: 0 })).toEqual(squares(4));
    await cluster.close();
    expect(await rig.queue()).toEqual([]);
    expect([sbatch.calls().length, scancel.calls().length]).toEqual([1, 3]);
  });

  test("does not cancel a job again at close, if it left the queue before its scancel had returned", async ({
    rig,
  }) => {
    const scancel = rig.counted("scancel");
    const slowCancel = rig.program(
      "slow",
      `${scancel.path} "$@"; until [ -e ${rig.path("gate")} ]; do sleep 0.1; done`,
    );
    // Slurm keeps no trace of a cancelled element of a pending array.
    const cluster = rig.slurm({ jobArray: true, jobExtraDirectives: LATER, cancelCommand: slowCancel });
    const listedJobs = () => cluster.jobs.filter(({ reason }) => reason !== undefined).length;
    await cluster.scale({ jobs: 3 });
    await until(() => listedJobs() === 3);
    const scaled = cluster.scale({ jobs: 2 });
    await until(() => listedJobs() === 2);
    rig.openGate();
    await scaled;
    await cluster.close();
    expect(await rig.queue()).toEqual([]);
    expect(scancel.calls()).toHaveLength(2);
  });

  test("starts a worker on each node of a job, and survives the loss of one", async ({ rig }) => {
    const cluster = rig.slurm({ nodes: 3 });
    await cluster.scale({ jobs: 1 });
    await cluster.waitForWorkers(3);
    expect(cluster.workers.map(({ host }) => host).sort()).toEqual(["node1", "node2", "node3"]);
    const results = rig.map(cluster, 3);
    await until(() => rig.starts.length === 3);
    process.kill(rig.starts[0].workerPid, "SIGKILL");
    await until(() => cluster.workers.length === 2);
    rig.openGate();
    expect(await results).toEqual(squares(3));
    expect(rig.starts).toHaveLength(4);
    expect(await rig.queue()).toEqual([`${rig.starts[0].jobId} RUNNING`]);
  });

  test("submits a GPU job for GPU tasks only", async ({ rig }) => {
    const cluster = rig.slurm();
    await cluster.adapt({ maximumJobs: 1 });
    await cluster.addPool("gpu", { queue: "gpu", gpus: 2 }).adapt({ maximumJobs: 1 });
    expect(await rig.map(cluster, 8, { ms: 500 })).toEqual(squares(8));
    expect(cluster.jobs.map(({ pool }) => pool)).toEqual(["default"]);
    const where = new Client(cluster).with({ gpus: 2 }).submit(() => process.env.SLURMD_NODENAME);
    expect(await where).toBe("node4");
  });
});
