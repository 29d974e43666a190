// These wait out real walltimes of one minute, side by side.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "batchpool";
import { currentTask, perRunner } from "batchpool/task";
import { execa } from "execa";
import { describe, expect } from "vitest";
import { linesOf, test, until } from "../cluster/support.js";

async function clientOf(rig) {
  const cluster = rig.slurm({ walltime: "1m", memory: "500MB" });
  await cluster.scale({ jobs: 1 });
  return { cluster, client: new Client(cluster, { progress: false }) };
}

describe.concurrent("on jobs of one minute", () => {
  test("a task of 150 s that saves completes", async ({ rig }) => {
    const { client } = await clientOf(rig);
    const future = client.submit(async () => {
      const { state = { seconds: 0, jobs: [] }, save, jobId, endsAt } = currentTask();
      state.jobs.push({ jobId, leftMs: endsAt - Date.now() });
      while (state.seconds < 150) {
        await sleep(1000);
        state.seconds++;
        await save(state);
      }
      return state;
    });
    const { seconds, jobs } = await future;
    expect(seconds).toBe(150);
    expect(new Set(jobs.map(({ jobId }) => jobId)).size).toBeGreaterThanOrEqual(3);
    for (const { leftMs } of jobs) expect(leftMs).toSatisfy((ms) => ms > 0 && ms < 60_000);
    expect(await future.info()).toMatchObject({ state: "done", attempts: jobs.length });
  });

  test("a task that saves only when its signal aborts resumes, and what it returned then is ignored", async ({
    rig,
  }) => {
    const { client } = await clientOf(rig);
    const future = client.with({ grace: "10s" }).submit(async () => {
      const { state, signal, save, endsAt } = currentTask();
      if (state !== undefined) return state;
      await sleep(120_000, undefined, { signal }).catch(() => {});
      await save({ code: signal.reason.code, isInTime: Date.now() < endsAt });
      return "cut short";
    });
    expect(await future).toEqual({ code: "CLOSED", isInTime: true });
  });

  test("a task that saves nothing new in a whole job fails", async ({ rig }) => {
    const { client } = await clientOf(rig);
    const future = client.submit(async () => {
      for (;;)
        await currentTask()
          .save("the same")
          .then(() => sleep(1000));
    });
    await expect(future).rejects.toMatchObject({
      code: "UNSATISFIABLE",
      message: expect.stringContaining("whole job"),
    });
    // Its first state was new. Its second job may have started early, as the successor of the first, and not been whole.
    expect((await future.info()).attempts).toBeOneOf([2, 3]);
  });

  test("a command gets its grace when its job is cancelled, and runs again", async ({ rig }) => {
    const { client, cluster } = await clientOf(rig);
    const script = `[ "$BATCHPOOL_TASK_ATTEMPT" = 1 ] || exec cat "$0"
      trap 'sleep 2; echo saved >>"$0"; exit 0' TERM; echo started >"$0"; while :; do sleep 1; done`;
    const future = client.exec("sh", ["-c", script, rig.path("log")], { grace: "20s" });
    await until(() => linesOf(rig.path("log")).length > 0);
    await execa("scancel", [cluster.jobs[0].id]);
    expect((await future).stdout).toBe("started\nsaved");
  });

  test("closing the cluster tears down what runners have set up", async ({ rig }) => {
    const { client, cluster } = await clientOf(rig);
    const path = rig.path("log");
    const getLog = perRunner(
      () => path,
      (log) => sleep(500).then(() => appendFileSync(log, "torn down\n")),
    );
    const log = await client.submit(() => getLog());
    await cluster.close();
    await until(() => linesOf(log).length > 0);
    expect(linesOf(log)).toEqual(["torn down"]);
  });
});
