import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { runStage } from "batchpool";
import { execa } from "execa";
import { describe, expect, vi } from "vitest";
import { squares, test, until } from "./support.js";

/** Another release, installed beside this one. */
function otherRelease(rig) {
  cpSync("dist", rig.path("old/dist"), { recursive: true });
  symlinkSync(resolve("node_modules"), rig.path("old/node_modules"));
  const manifest = { ...JSON.parse(readFileSync("package.json", "utf8")), version: "0.0.1" };
  writeFileSync(rig.path("old/package.json"), JSON.stringify(manifest));
  return [process.execPath, rig.path("old/dist/worker.cjs")];
}

const FAULTS = {
  "a failing prologue": [() => ({ jobScriptPrologue: ["echo no such module >&2", "(exit 3)"] }), /no such module/, 3],
  "no node binary": [() => ({ nodePath: "/no/node" }), /\/no\/node: No such file/, 127],
  "an unreachable scheduler": [() => ({ interface: "ext0", deathTimeout: "2s" }), /10\.79\.0\.10/, 1],
  "an unwritable log": [() => ({ jobExtraDirectives: ["--output=/no/such/%j.log"] }), /no log at \/no\/such\//],
  "mismatched versions": [(rig) => ({ workerCommand: otherRelease(rig) }), /Mismatched versions/, 1],
  "a directory that nodes cannot see": [
    (rig) => ({
      ...{ directory: rig.path("local"), logDirectory: rig.path("logs"), deathTimeout: "2s" },
      launcher: `unshare --mount sh -c 'mount -t tmpfs none ${rig.path("local")} && exec "$@"' sh`,
    }),
    /shared file system/,
    1,
  ],
};

describe.concurrent("a pool whose workers cannot come", () => {
  test.for(Object.keys(FAULTS))("stops after three jobs with %s, and says why", async (fault, { rig }) => {
    const [options, cause, exitCode] = FAULTS[fault];
    const cluster = rig.slurm(options(rig));
    const ids = [];
    cluster.on("jobSubmitted", ({ id }) => ids.push(id));
    await cluster.scale({ jobs: 1 });
    const results = rig.map(cluster, 2);

    const error = await cluster.waitForWorkers(1).catch((error) => error);
    expect(ids).toHaveLength(3);
    expect(error).toMatchObject({ code: "JOB_FAILED", jobId: ids[2], state: "FAILED", ...(exitCode && { exitCode }) });
    expect(error.message).toMatch(cause);
    expect(error.message).toContain(error.logPath);
    await expect(results).rejects.toMatchObject({ code: "JOB_FAILED", message: expect.stringMatching(cause) });
  });

  test("lets healthy workers carry on, and resumes on scale", async ({ rig }) => {
    const cluster = rig.slurm({ jobScriptPrologue: [`test ! -e ${rig.path("broken")}`] });
    await cluster.scale({ jobs: 1 });
    await cluster.waitForWorkers(1);
    writeFileSync(rig.path("broken"), "");
    await cluster.scale({ jobs: 2 });
    await expect(cluster.waitForWorkers(2)).rejects.toMatchObject({ code: "JOB_FAILED" });
    expect(await rig.map(cluster, 5, { ms: 0 })).toEqual(squares(5));
    rmSync(rig.path("broken"));
    await cluster.scale({ jobs: 2 });
    await cluster.waitForWorkers(2);
  });

  test.for([
    [{ queue: "debug", walltime: "10m" }, "PartitionTimeLimit"],
    [{ cores: 99 }, "PartitionConfig"],
    [{ nodes: 9 }, "PartitionNodeLimit"],
  ])("reports that %o can never start", async ([options, reason], { rig }) => {
    const cluster = rig.slurm(options);
    await cluster.scale({ jobs: 1 });
    await expect(cluster.waitForWorkers(1)).rejects.toMatchObject({ code: "JOB_FAILED", reason });
  });

  test("shows the reason for ordinary waiting", async ({ rig }) => {
    const cluster = rig.slurm({ jobExtraDirectives: ["--begin=now+1hour"] });
    await cluster.scale({ jobs: 1 });
    await until(() => cluster.jobs[0].reason === "BeginTime");
    await expect(cluster.waitForWorkers(1, { timeout: "1s" })).rejects.toMatchObject({
      code: "TIMEOUT",
      message: expect.stringContaining("1 PENDING (BeginTime)"),
    });
  });

  test.for([
    [{ queue: "nope" }, "SUBMIT_FAILED", /invalid partition specified: nope/],
    [{ qos: "nope" }, "SUBMIT_FAILED", /Invalid qos/],
    [{ submitCommand: "/no/sbatch" }, "SUBMIT_FAILED", /was not found/],
    [{ logDirectory: "/dev/null/logs" }, "SUBMIT_FAILED", /logDirectory/],
    [{ interface: "ib7" }, "INVALID_OPTION", /ext0.*eth0.*ib0/],
  ])("rejects scale, and tasks, given %o", async ([options, code, words], { rig }) => {
    const cluster = rig.slurm(options);
    const results = rig.map(cluster, 1);
    const expected = { code, message: expect.stringMatching(words) };
    await expect(cluster.scale({ jobs: 2 })).rejects.toMatchObject(expected);
    await expect(results).rejects.toMatchObject(expected);
  });
});

describe.concurrent("a pool gets its worker", () => {
  test("on another node, if the first fails every start", async ({ rig }) => {
    const bad = rig.path("bad-node");
    const jobScriptPrologue = [
      `test -e ${bad} || echo $SLURMD_NODENAME >${bad}`,
      `test $SLURMD_NODENAME != $(cat ${bad})`,
    ];
    const cluster = rig.slurm({ jobScriptPrologue, jobExtraDirectives: ["--exclude=node1"] });
    await cluster.scale({ jobs: 1 });
    await cluster.waitForWorkers(1);
    const badNode = readFileSync(bad, "utf8").trim();
    expect(["node1", badNode]).not.toContain(cluster.workers[0].host);
    expect(rig.notices.join()).toContain(`off the node ${badNode}`);
  });

  test('once its job is mended in the queue, with `stuckJobs: "wait"`', async ({ rig }) => {
    const cluster = rig.slurm({ queue: "debug", walltime: "10m", stuckJobs: "wait" });
    await cluster.scale({ jobs: 1 });
    await until(() => rig.notices.some((notice) => notice.includes("may be unable to start")));
    await execa("scontrol", ["update", `job=${cluster.jobs[0].id}`, "Partition=batch"]);
    await cluster.waitForWorkers(1);
  });
});

test("a list of partitions is not judged by the one that does not fit", async ({ rig }) => {
  const blocker = ["--parsable", "-pgpu", "--exclusive", "-o/dev/null", "--wrap=sleep 60"];
  const { stdout: blockerId } = await execa("sbatch", blocker);
  const cluster = rig.slurm({ queue: "gpu,debug", walltime: "1h" });
  await cluster.scale({ jobs: 1 });
  await until(() => cluster.jobs[0].reason === "PartitionTimeLimit");
  await expect(cluster.waitForWorkers(1, { timeout: "3s" })).rejects.toMatchObject({ code: "TIMEOUT" });
  await execa("scancel", [blockerId]);
  await cluster.waitForWorkers(1);
});

test("work completes, in one job each, where squeue lists nothing", async ({ rig }) => {
  rig.program("squeue", "true");
  vi.stubEnv("PATH", `${rig.directory}:${process.env.PATH}`);
  try {
    const cluster = rig.slurm();
    await cluster.scale({ jobs: 1 });
    const [{ id }] = cluster.jobs;
    // The job ends only after it has seen its own heartbeat.
    const job = { name: "a", command: 'until [ "$(cat .heartbeat)" = 1 ]; do sleep 0.2; done' };
    const stage = runStage("s", [job], { directory: rig.directory, jobScriptPrologue: ["true & wait"] });
    expect(await rig.map(cluster, 3, { ms: 1000 })).toEqual(squares(3));
    expect([(await stage).success, cluster.jobs]).toMatchObject([true, [{ id }]]);
  } finally {
    vi.unstubAllEnvs();
  }
});

test("needs no accounting, even for jobs that the queue forgets at once", async ({ rig }) => {
  rig.program("sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1");
  rig.program("squeue", '/usr/bin/squeue "$@" --states=PENDING,RUNNING');
  vi.stubEnv("PATH", `${rig.directory}:${process.env.PATH}`);
  try {
    const cluster = rig.slurm();
    await cluster.addPool("broken", { jobScriptPrologue: ["echo no such module; false"] }).scale({ jobs: 3 });
    await expect(cluster.waitForWorkers(1)).rejects.toMatchObject({
      code: "JOB_FAILED",
      message: expect.stringMatching(/accounting storage is disabled.*no such module/s),
    });
    await cluster.scale({ jobs: 1 });
    expect(await rig.map(cluster, 3, { ms: 0 })).toEqual(squares(3));
  } finally {
    vi.unstubAllEnvs();
  }
});
