import { execa } from "execa";
import { describe, expect } from "vitest";
import { lab, squares, test, until } from "./support.js";

const FAULTS = {
  scancel: ({ jobId }) => execa("scancel", [jobId]),
  "SIGKILL of the worker": ({ workerPid }) => process.kill(workerPid, "SIGKILL"),
  "SIGSTOP of the worker": ({ workerPid }) => process.kill(workerPid, "SIGSTOP"),
  "a requeue that Slurm holds back": ({ jobId }) => execa("scontrol", ["requeue", jobId]),
};

/** Strikes the one job while it runs a task, and gives that task's two starts. */
async function survive(rig, options, strike) {
  const cluster = rig.slurm({ heartbeatTimeout: "5s", ...options });
  await cluster.scale({ jobs: 1 });
  const results = rig.map(cluster, 5);
  const before = await until(() => rig.starts[0]);
  await strike(before, cluster);
  const after = await until(() => rig.starts[1]);
  rig.openGate();
  expect(await results).toEqual(squares(5));
  expect(rig.starts.map(({ x }) => x).sort()).toEqual([0, 0, 1, 2, 3, 4]);
  expect(await rig.queue()).toEqual([`${after.jobId} RUNNING`]);
  return [before, after];
}

describe.concurrent("a map gives exact results", () => {
  test.for(Object.keys(FAULTS))("in a new job after %s", async (fault, { rig }) => {
    const [before, after] = await survive(rig, {}, FAULTS[fault]);
    expect(after.jobId).not.toBe(before.jobId);
  });

  test("in the same job after a requeue", async ({ rig }) => {
    const [before, after] = await survive(rig, {}, async ({ jobId }) => {
      await execa("scontrol", ["requeue", jobId]);
      await rig.restart(jobId);
    });
    expect(after.jobId).toBe(before.jobId);
  });

  test("after preemption", async ({ rig }) => {
    const [before] = await survive(rig, { queue: "gpu", cores: 8, processes: 1 }, () =>
      execa("sbatch", ["--partition=gpu", "--qos=urgent", "--output=/dev/null", "--wrap=sleep 1"]),
    );
    // Accounting lags behind the queue.
    const recorded = async () => (await execa("sacct", ["-nXPD", "-j", before.jobId, "-o", "State"])).stdout;
    await until(async () => (await recorded()).includes("PREEMPTED"));
  });

  test("with one job, when the sbatch that queued it timed out", async ({ rig }) => {
    const sbatch = rig.program("sbatch", 'sbatch "$@" > /dev/null; sleep 100');
    const cluster = rig.slurm({ submitCommand: sbatch, commandTimeout: "3s" });
    await cluster.scale({ jobs: 1 });
    expect(await rig.map(cluster, 5, { ms: 0 })).toEqual(squares(5));
    await until(() => cluster.jobs.length === 1);
    expect(await rig.queue("all")).toEqual([`${cluster.jobs[0].id} RUNNING`]);
  });
});

test("a map gives exact results after a pulled cable", async ({ rig }) => {
  let host;
  try {
    await survive(rig, { interface: "ib0", cores: 8, processes: 1, deathTimeout: "10s" }, async (_, cluster) => {
      [{ host }] = cluster.workers;
      await execa("scontrol", ["update", `node=${host}`, "state=drain", "reason=cable"]);
      await lab("link", host, "ib0", "down");
    });
  } finally {
    await lab("link", host, "ib0", "up");
    await execa("scontrol", ["update", `node=${host}`, "state=resume"]);
  }
});

test("an outage of the controller loses nothing, and submits nothing twice", async ({ rig }) => {
  const cluster = rig.slurm();
  const ended = [];
  cluster.on("jobEnded", (job) => ended.push(job));
  await cluster.scale({ jobs: 1 });
  await cluster.waitForWorkers(1);
  await lab("controller", "stop");
  try {
    await cluster.scale({ jobs: 2 });
    await until(() => rig.notices.some((notice) => notice.includes("does not answer")));
    expect(await rig.map(cluster, 20, { ms: 500 })).toEqual(squares(20));
  } finally {
    await lab("controller", "start");
  }
  await cluster.waitForWorkers(2);
  // A worker can join before the reply of its sbatch has been read.
  await until(() => cluster.jobs.length >= 2);
  expect(await rig.queue("all")).toEqual(cluster.jobs.map(({ id }) => `${id} RUNNING`).sort());
  expect(cluster.jobs).toHaveLength(2);
  expect(ended).toEqual([]);
  expect(rig.starts).toHaveLength(20);
});
