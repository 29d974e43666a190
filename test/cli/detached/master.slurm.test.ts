import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, test } from "vitest";
import { LINE, runProject, until } from "./support.js";

const ITEMS = [...LINE, ":::", "a", "b", "c"];
const LATER = "--master-job-extra-directives=--begin=now+1hour";

function project(files, onTestFinished) {
  const parts = runProject(files, onTestFinished);
  const jobs = async () => {
    const { stdout } = await execa`squeue --noheader --format=%Z,%i`;
    return stdout.split("\n").flatMap((row) => (row.startsWith(`${parts.directory},`) ? [row.split(",")[1]] : []));
  };
  const noJobs = () => until(async () => (await jobs()).length === 0);
  return { ...parts, jobs, noJobs };
}

describe.concurrent("a run in a master job", () => {
  test("of a script is not mistaken for an earlier run while it is queued", async ({ expect, onTestFinished }) => {
    const script = `import { Client, LocalCluster } from "batchpool";
      const cluster = new LocalCluster({ cores: 1 });
      await new Client(cluster).submit(() => JSON.parse("{")).then(undefined, () => {});
      await cluster.close();`;
    const { batchpool, runs, path, noJobs } = project({ "fails.mjs": script }, onTestFinished);
    await batchpool(["run", "--system", "local", ...ITEMS]);
    const [earlier] = await runs();
    expect((await batchpool(["master", "--queue", "nowhere", "fails.mjs"])).stderr).toContain("SUBMIT_FAILED");
    expect((await batchpool(["wait"])).exitCode).toBe(0);

    const { stdout: job } = await batchpool(["master", "--job-extra-directives=--begin=now+1hour", "fails.mjs"]);
    const refusal = { exitCode: 1, stdout: "", stderr: expect.stringContaining("has started no run here") };
    expect(await batchpool(["wait"])).toMatchObject(refusal);
    expect(await batchpool(["cancel"])).toMatchObject(refusal);
    expect((await batchpool(["wait", earlier.id])).exitCode).toBe(0);
    rmSync(path(".batchpool", earlier.id), { recursive: true });
    expect(await batchpool(["wait"])).toMatchObject(refusal);

    await execa`scontrol update jobid=${job} starttime=now`;
    await until(async () => (await runs()).length === 1);
    expect(await batchpool(["wait"])).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("1 failed") });
    await noJobs();
  });

  test("carries on when its job is requeued, and its output is whole", async ({ expect, onTestFinished }) => {
    const { batchpool, runs, path, starts, noJobs } = project({ "hold-b": "" }, onTestFinished);
    const flags = ["--master", "--master-requeue", "--master-walltime", "20m", "--cores", "1"];
    const { stdout: id } = await batchpool(["run", ...flags, ...ITEMS]);
    const waiting = batchpool(["wait", id]);
    const { job } = JSON.parse(readFileSync(path(".batchpool", id, "master-job.json"), "utf8"));
    expect((await execa`squeue --noheader --format=%l --jobs=${job.id}`).stdout).toBe("20:00");
    await until(async () => (await batchpool(["logs", id])).stdout === "1:a" && starts().includes("b"));

    await execa`scontrol requeue ${job.id}`;
    await until(async () => (await execa`squeue --noheader --format=%T --jobs=${job.id}`).stdout === "PENDING");
    expect(await runs()).toMatchObject([{ id, state: "running", masterJob: { id: job.id, state: "PENDING" } }]);
    rmSync(path("hold-b"));
    await execa`scontrol update jobid=${job.id} starttime=now`;
    expect((await waiting).exitCode).toBe(0);
    expect((await batchpool(["logs", id])).stdout).toBe("1:a\n2:b\n3:c");
    expect(starts().filter((item) => item === "a")).toHaveLength(1);
    expect((await batchpool(["rerun"])).stderr).toContain("nothing to run");
    await noJobs();
  });

  test("fails on a node that cannot submit jobs, and runs no command there", async ({ expect, onTestFinished }) => {
    const { batchpool, starts, noJobs } = project({}, onTestFinished);
    const hideSbatch = "mkdir bin; ln -s /usr/bin/* bin; rm bin/sbatch; PATH=$PWD/bin";
    await batchpool(["run", "--master", "--master-job-script-prologue", hideSbatch, ...ITEMS]);
    expect(await batchpool(["wait"])).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("sbatch") });
    expect(starts()).toEqual([]);
    await noJobs();
  });

  test("is cancelled while queued, is lost with its job, and is rerun", async ({ expect, onTestFinished }) => {
    const { batchpool, runs, jobs, starts, noJobs } = project({}, onTestFinished);
    await batchpool(["run", "--master", LATER, ...ITEMS]);
    expect(await runs()).toMatchObject([{ state: "running", tasks: { waiting: 3 } }]);
    expect((await batchpool(["cancel"])).stdout).toContain("was cancelled with 3 tasks: 3 cancelled");
    expect(await jobs()).toEqual([]);

    await batchpool(["rerun", "--master"]);
    const waiting = batchpool(["wait"]);
    await execa`scancel ${await jobs()}`;
    expect(await waiting).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/was lost.*has left the queue/) });
    expect(starts()).toEqual([]);
    expect(await batchpool(["rerun"])).toMatchObject({ stdout: "1:a\n2:b\n3:c", exitCode: 0 });
    await noJobs();
  });

  test("runs nothing if it is cancelled just as its job starts", async ({ expect, onTestFinished }) => {
    const { batchpool, runs, path, jobs, starts, noJobs } = project({}, onTestFinished);
    // A cancel command that fails stands in for one that comes too late.
    const { stdout: id } = await batchpool(["run", "--master", LATER, "--cancel-command", "false", ...ITEMS]);
    expect(await batchpool(["cancel"])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("still be queued"),
    });
    await execa`scontrol update jobid=${(await jobs())[0]} starttime=now`;
    await noJobs();
    expect(await runs()).toMatchObject([{ state: "ended", end: { reason: "cancelled" } }]);
    expect(starts()).toEqual([]);
    expect(readdirSync(join(path(".batchpool"), id, "record"))).not.toContain("events.jsonl");
  });

  test("is cancelled with its workers' jobs", async ({ expect, onTestFinished }) => {
    const { batchpool, starts, noJobs } = project({ "hold-a": "" }, onTestFinished);
    await batchpool(["run", "--master", ...ITEMS]);
    await until(() => starts().includes("a"));
    expect(await batchpool(["cancel"])).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("was cancelled"),
    });
    await noJobs();
  });

  test("is lost when its job is stopped, and leaves no worker's job", async ({ expect, onTestFinished }) => {
    const { batchpool, path, starts, noJobs } = project({ "hold-a": "" }, onTestFinished);
    const { stdout: id } = await batchpool(["run", "--master", ...ITEMS]);
    await until(() => starts().includes("a"));
    await execa`scancel ${JSON.parse(readFileSync(path(".batchpool", id, "master-job.json"), "utf8")).job.id}`;
    expect(await batchpool(["wait"])).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("was lost") });
    await noJobs();
  });

  test("and a detached one report a job that cannot start", async ({ expect, onTestFinished }) => {
    const { batchpool, runs, noJobs } = project({}, onTestFinished);
    const refused = [
      ["--detach", "--queue", "nowhere"],
      ["--detach", "--queue", "debug", "--walltime", "1h"],
      ["--master", "--master-queue", "nowhere"],
      ["--master", "--cores", "64"],
    ];
    for (const flags of refused) {
      const result = await batchpool(["run", ...flags, ...ITEMS]);
      expect(result, flags.join(" ")).toMatchObject({
        stdout: "",
        exitCode: 1,
        stderr: expect.stringMatching(/(SUBMIT|JOB)_FAILED/),
      });
    }
    expect((await runs()).filter(({ state }) => state !== "ended")).toEqual([]);
    await noJobs();
  });
});
