// What went wrong on a real OpenPBS, against the stand-in that replies as it did.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client, PBSCluster, runStage, submitStage } from "batchpool";
import { describe, expect, test, vi } from "vitest";
import { writeProgram } from "../batch/support.js";
import { useStandIn } from "../lab/stand-in/install.js";
import { column, PATIENCE, waitFor } from "../stage/contract.js";
import { scratchDirectory } from "../support/scratch.js";

const start = (options) => new PBSCluster({ cores: 1, interface: "lo", directory: scratchDirectory(), ...options });
const stageOptions = (more) => ({ system: "pbs", directory: scratchDirectory(), outputTimeout: "1s", ...more });

describe("clusters", () => {
  useStandIn("pbs");

  test("a pool of 60 waiting jobs is watched and cancelled with few connections, one job having gone", async () => {
    await using cluster = start({ queue: "stopped" });
    await cluster.scale({ jobs: 60 });
    await expect.poll(() => cluster.jobs.filter(({ reason }) => reason).length, PATIENCE).toBe(60);
    execFileSync("qdel", [cluster.jobs.at(-1).id]);
    await cluster.close();
    await expect
      .poll(() => spawnSync("qselect", { encoding: "utf8" }), PATIENCE)
      .toMatchObject({ status: 0, stdout: "" });
    const connections = readFileSync(join(process.env.STAND_IN_DIR, "connections"), "utf8").trim().split("\n");
    expect(connections.length).toBeLessThan(300);
  });

  test("workers under pbsdsh know their job and its size", async () => {
    await using cluster = start({ nodes: 2, launcher: "pbsdsh --", cores: undefined, jobCpu: 3, jobMem: "1GB" });
    await cluster.scale({ jobs: 1 });
    await cluster.waitForWorkers(2);
    const [{ id: jobId }] = cluster.jobs;
    const worker = { jobId, resources: { cores: 3, memoryBytes: 2 ** 30 } };
    expect(cluster.workers).toMatchObject([worker, worker]);
    expect(await new Client(cluster).submit(() => process.env.BATCHPOOL_JOB_START)).toMatch(/^\d+$/);
  });

  test("a master job cannot be rerun, and finds the programs on the driver's PATH", async () => {
    const directory = scratchDirectory();
    writeProgram(directory, "my-tool", `echo found; ${waitFor(join(directory, "go"))}`);
    vi.stubEnv("PATH", `${directory}:${process.env.PATH}`);
    const script = join(directory, "master.cjs");
    writeFileSync(script, 'require("node:child_process").execFileSync("my-tool", { stdio: "inherit" });');
    const { id, logPath } = await start().submitMaster({ script });
    await expect.poll(() => existsSync(logPath) && readFileSync(logPath, "utf8"), PATIENCE).toContain("found");
    const { stderr } = spawnSync("qrerun", [id], { encoding: "utf8" });
    writeFileSync(join(directory, "go"), "");
    await expect.poll(() => execFileSync("qselect", { encoding: "utf8" }), PATIENCE).not.toContain(id);
    expect(stderr).toContain("not rerunnable");
  });
});

describe.each([[[]], [["history"]]])("stages, with %j", (switches) => {
  useStandIn("pbs", switches);

  test("each element of an array has its own end, whichever ends last", async () => {
    const go = join(scratchDirectory(), "go");
    const commands = ["true", "kill -9 $$", "sleep 1", `${waitFor(go)}; exit 3`];
    const jobs = commands.map((command, at) => ({ name: `j${at}`, command }));
    const stage = await submitStage("mixed", jobs, stageOptions({ jobArray: true }));
    await expect.poll(async () => (await stage.status()).completedJobs, PATIENCE).toBe(3);
    writeFileSync(go, "");
    expect(column((await stage.results()).jobs, "status")).toEqual(["completed", "failed", "completed", "failed"]);
  });

  test("a job that reaches its walltime is said to have", async () => {
    const job = { name: "late", command: "sleep 300", request: { walltime: "1s" } };
    expect((await runStage("late", [job], stageOptions())).jobs).toMatchObject([
      { status: "failed", exitCode: 143, reason: "It reached its walltime." },
    ]);
  });
});
